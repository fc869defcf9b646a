//! Tells a secret from what else stands under a secret's name: references, code and settings.

use crate::looks;

/// Whether `value` is a placeholder that some session has left behind.
pub(super) fn is_placeholder(value: &str) -> bool {
    value.starts_with("paddock-") && value.contains("-placeholder-")
}

/// The variable's name, if `value` is nothing but a reference. One with a default holds a token.
pub(super) fn variable(value: &str) -> Option<&str> {
    let name = match value.strip_prefix("${") {
        Some(rest) => rest.strip_suffix('}')?.trim_end_matches(['?', '-', ':']),
        None => value.strip_prefix('$').filter(|_| looks::like_reference(value))?,
    };
    let name = name.strip_prefix("env.").unwrap_or(name);
    (!name.is_empty() && name.bytes().all(is_variable_byte)).then_some(name)
}

/// Whether `value` is put together from variables, or is the output of a command.
///
/// A `$` inside a word is part of a password, unless only references and punctuation are around it.
pub(super) fn is_computed(value: &str) -> bool {
    if value.contains("$(") || value.starts_with('`') || value.matches('`').count() >= 2 {
        return true;
    }
    let mut pieces = value.split('$');
    let mut rest = String::from(pieces.next().unwrap_or_default());
    let mut has_variable = false;
    for piece in pieces {
        let (name, after) = match piece.strip_prefix('{') {
            Some(inner) => inner.split_once('}').unwrap_or((inner, "")),
            None => {
                piece.split_at(piece.bytes().take_while(|byte| is_variable_byte(*byte)).count())
            }
        };
        let default = name.split_once(":-").or_else(|| name.split_once(":="));
        if default.is_some_and(|(_, default)| default.contains(char::is_alphanumeric)) {
            return false;
        }
        let is_variable = piece.starts_with('{')
            || piece.len() == 1 && rest.is_empty()
            || !name.is_empty() && looks::like_reference(&format!("${name}"))
            || rest.is_empty() && looks::like_words(name.as_bytes());
        has_variable |= is_variable;
        rest.push_str(if is_variable { after } else { piece });
    }
    let starts_with_variable = value.starts_with('$') && !looks::like_random(&rest);
    let has_braces = value.contains("${") && !looks::like_random(&rest);
    if has_variable {
        starts_with_variable || has_braces || !rest.contains(char::is_alphanumeric)
    } else {
        !value.starts_with('$') && looks::like_reference(value) || is_lookup(value)
    }
}

/// A command or an address from which a tool gets the secret: `!pass show x`, `op://vault/item`.
fn is_lookup(value: &str) -> bool {
    let is_command = value.starts_with('!') && value.contains(' ');
    let is_windows_variable = value.len() > 2 && value.starts_with('%') && value.ends_with('%');
    let prefixes = ["{env:", "{file:", "env:", "file:", "cmd:", "keyring:", "{{"];
    // Some settings take the name of the variable that holds the key.
    let is_variable_name = ["_KEY", "_TOKEN"].iter().any(|ending| value.ends_with(ending))
        && value.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    is_command
        || is_windows_variable
        || is_variable_name
        || prefixes.iter().any(|prefix| value.starts_with(prefix))
}

/// Whether `value` is a piece of a script's syntax: a pattern, or the description of an option.
pub(super) fn is_syntax(value: &str) -> bool {
    let is_pattern =
        value.contains("*.") || value.starts_with(['(', '[', ':', '<']) || value.starts_with("-[");
    value.chars().filter(|c| c.is_alphanumeric()).count() < 2
        || is_pattern && !looks::like_random(value)
}

/// Whether `value` is a date, or names a public key, whatever the name beside it says.
pub(super) fn is_public(name: &str, value: &str) -> bool {
    let is_date = matches!(
        value.as_bytes(),
        [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _]
            | [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', ..]
    );
    let is_public_key =
        ["ssh-", "ecdsa-sha2-", "key::", "age1"].iter().any(|start| value.starts_with(start))
            || value.starts_with("-----BEGIN ") && !value.contains("PRIVATE");
    let digits = value.trim_start_matches("0x").trim_end_matches('!');
    let is_fingerprint = matches!(digits.len(), 16 | 40)
        && digits.bytes().all(|byte| byte.is_ascii_digit() || (b'A'..=b'F').contains(&byte))
        && crate::names::meaning(name) == crate::names::Meaning::Ambiguous;
    let is_hash = ["sha1", "sha256", "sha384", "sha512"]
        .iter()
        .any(|hash| value.strip_prefix(hash).is_some_and(|rest| rest.starts_with(['-', ':'])));
    // Git's names the key to sign with.
    let is_signing_key =
        name.rsplit('.').next() == Some("signingkey") || name == "signingKey" && value.len() <= 42;
    is_date || is_public_key || is_fingerprint || is_hash || is_signing_key
}

fn is_variable_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}
