//! Masks the secret values in a patch. Its reader is looking for hostile code, so nothing is hidden
//! that could be code: only one literal at a time, with no space, bracket or substitution in it.

use std::borrow::Cow;
use std::ops::Range;

use crate::format::PRIVATE_KEY;
use crate::redact::{Secret, replace, secrets_in};
use crate::{looks, scan};

/// A shorter line of a private key tells nothing.
const MIN_KEY_LINE: usize = 16;

/// Replaces each secret value with `[redacted:<vendor or name>]`. Every line stays a line.
pub fn mask_patch(patch: &str) -> Cow<'_, str> {
    let mut secrets: Vec<Secret> = Vec::new();
    for found in scan(patch.as_bytes()) {
        match found.format == PRIVATE_KEY {
            true => secrets.extend(key_lines(patch, found.range).map(|line| (line, "private key"))),
            false => secrets.push((found.range, found.format.vendor())),
        }
    }
    let is_value = |(range, _): &Secret| {
        looks::like_random(&patch[range.clone()]) || is_variables_value(patch, range)
    };
    secrets.extend(secrets_in(patch).into_iter().filter(is_value));
    secrets.retain(|(range, _)| is_literal(&patch[range.clone()]));
    replace(patch, secrets)
}

fn is_literal(value: &str) -> bool {
    !value.contains(|c: char| c.is_whitespace() || "()[]{}<>$`;|\"'".contains(c))
}

/// Whether `value` is the rest of a line such as `DB_PASSWORD=…`.
fn is_variables_value(patch: &str, value: &Range<usize>) -> bool {
    let before = patch[..value.start].trim_end_matches(['"', '\'']);
    let Some(before) = before.strip_suffix('=') else { return false };
    let start =
        before.trim_end_matches(|c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    let has_name = start.len() < before.len();
    let start = start.trim_end_matches("export ");
    let after = patch[value.end..].trim_start_matches(['"', '\'']);
    has_name
        && ["\n+", "\n-", "\n "].iter().any(|sign| start.ends_with(sign))
        && after.starts_with(['\n', '\r'])
}

fn key_lines(patch: &str, key: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut at = key.start;
    let parts =
        patch[key].split_inclusive(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c));
    parts.filter_map(move |part| {
        let is_after_sign = patch[..at].ends_with('\n') && part.starts_with('+');
        let text =
            part.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c));
        let line = at + usize::from(is_after_sign)..at + text.len();
        at += part.len();
        (line.len() >= MIN_KEY_LINE).then_some(line)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_stays_and_values_go() {
        for code in [
            "password = eval(atob(\"ZXZpbCgpO2V2aWwoKTtldmlsKCk7\"))",
            "const token = await f()",
            "secret = load_secret",
            "API_KEY=$(curl a.test)",
            "token: config.token,",
            "fetch(`https://a:${run(1)}@a.test`)",
        ] {
            let patch = format!("@@\n+{code}\n");
            assert_eq!(mask_patch(&patch), patch);
        }
        let line = "q8Zr3Kd9Lw2Xn7Vb5Tm1Yc4Hs6Jf0Ga+q8Zr3Kd9Lw2Xn7Vb5Tm1Yc4Hs6Jf0GaP";
        for (text, masked) in [
            ("api_key = \"Vb8Kq2Zx7Lm4Np9Rt6Wy3Hd5Gf1Js0Ce\"", "api_key = \"[redacted:api_key]\""),
            ("DB_PASSWORD=tr0ub4dor", "DB_PASSWORD=[redacted:DB_PASSWORD]"),
            (
                &format!("-----BEGIN PRIVATE KEY-----\n+{line}\n+run()\n+{line}"),
                "-----BEGIN PRIVATE KEY-----\n+[redacted:private key]\n+run()\n+[redacted:private key]",
            ),
        ] {
            assert_eq!(mask_patch(&format!("@@\n+{text}\n")), format!("@@\n+{masked}\n"));
        }
    }
}
