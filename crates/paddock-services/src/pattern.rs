//! The two kinds of pattern: globs in the user's rules, and routes in our tables.

/// Whether `text` matches `pattern`, in which `*` stands for any run of characters.
pub fn glob(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail));
    inner
        .and_then(|inner| {
            middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1))
        })
        .is_some()
}

/// [`glob`], blind to letter case.
pub(crate) fn folded_glob(pattern: &str, text: &str) -> bool {
    glob(&fold(pattern), &fold(text))
}

/// Folds case by way of upper case, as Go does: the long s and the Kelvin sign become ASCII.
pub(crate) fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

pub(crate) fn segments(path: &str) -> Vec<&str> {
    path.split('/').filter(|segment| !segment.is_empty()).collect()
}

/// Whether a path matches a route such as `pulls|issues/*/**`.
/// `*` is one segment, `**` any number of them, and `|` separates choices.
pub(crate) fn route(pattern: &str, path: &[&str]) -> bool {
    if pattern.is_empty() {
        return path.is_empty();
    }
    let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    if first == "**" {
        return (0..=path.len()).any(|skip| route(rest, &path[skip..]));
    }
    path.split_first().is_some_and(|(segment, tail)| {
        (first == "*" || one_of(first, segment)) && route(rest, tail)
    })
}

/// Whether `word` is among choices such as `PUT|PATCH`.
pub(crate) fn one_of(choices: &str, word: &str) -> bool {
    choices.as_bytes().split(|byte| *byte == b'|').any(|choice| choice == word.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::glob;

    #[test]
    fn wildcards_are_anchored_at_both_ends() {
        assert!(glob("git push origin *", "git push origin main"));
        assert!(glob("a*b*c", "a-b-b-c"));
        assert!(!glob("ab*ba", "aba"));
        assert!(!glob("git *", "xgit push"));
    }
}
