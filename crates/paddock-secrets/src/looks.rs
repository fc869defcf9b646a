//! What a string looks like: words, a dummy from documentation, a path, or chance.

/// Anything shorter could be a word or an abbreviation.
pub(crate) const SHORTEST_RANDOM: usize = 16;

/// Whether `value` is long and mostly chance, unlike a name, number, date, path or address.
pub(crate) fn like_random(value: &str) -> bool {
    if value.len() < SHORTEST_RANDOM || value.contains(char::is_whitespace) || value.contains("://")
    {
        return false;
    }
    let noise: usize = value
        .split(['-', '_', '.', '/', ':', ','])
        .map(str::as_bytes)
        .filter(|piece| piece.len() > 3 && !piece.iter().all(u8::is_ascii_digit))
        .filter(|piece| !like_words(piece))
        .map(<[u8]>::len)
        .sum();
    noise >= 12
        && !like_dummy(value.as_bytes())
        && !like_path(value)
        && !like_host(value)
        && !like_reference(value)
}

/// Whether `value` is random, and could be neither an identifier nor an expression.
pub(crate) fn like_token(value: &str) -> bool {
    let letters: Vec<u8> = value.bytes().filter(|byte| !byte.is_ascii_digit()).collect();
    like_random(value)
        && letters.len() < value.len()
        && value.bytes().all(is_token_byte)
        && !has_long_words(&letters)
}

/// Whether a machine that makes tokens or passwords would use `byte`.
pub(crate) fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
        || matches!(byte, b'!' | b'#'..=b'&' | b'*' | b'+' | b'-'..=b'/' | b'=' | b'@' | b'^' | b'_' | b'~')
}

/// Whether most of `letters` is words of four letters or more, as in `testEdPrivateKey`.
fn has_long_words(letters: &[u8]) -> bool {
    let words = letters.chunk_by(|a, b| a.is_ascii_alphabetic() && b.is_ascii_lowercase());
    let is_word = |word: &&[u8]| {
        word.len() >= 4 && is_pronounceable(word) && word.iter().any(|byte| *byte > b'f')
    };
    words.filter(is_word).map(<[u8]>::len).sum::<usize>() * 5 >= letters.len() * 3
}

/// Whether nearly all of `text` is pronounceable words, in any of the usual identifier styles.
pub(crate) fn like_words(text: &[u8]) -> bool {
    let mut total = 0;
    let mut in_words = 0;
    for piece in text.split(|byte| !byte.is_ascii_alphanumeric()) {
        total += piece.len();
        let shouted = !piece.iter().any(u8::is_ascii_lowercase);
        let same_word = |a: &u8, b: &u8| {
            a.is_ascii_alphabetic() && (b.is_ascii_lowercase() || shouted && b.is_ascii_uppercase())
        };
        let words = piece.chunk_by(same_word).filter(|word| is_pronounceable(word));
        in_words += words.map(<[u8]>::len).sum::<usize>();
    }
    total > 0 && in_words * 5 >= total * 4
}

fn is_pronounceable(word: &[u8]) -> bool {
    let is_vowel = |byte: &u8| b"aeiouy".contains(&byte.to_ascii_lowercase());
    let vowels = word.iter().filter(|byte| is_vowel(byte)).count();
    word.len() >= 3
        && vowels * 6 >= word.len()
        && word.split(is_vowel).all(|consonants| consonants.len() <= 4)
}

/// Whether `body` only shows where a secret goes, or says itself that it protects nothing.
pub(crate) fn like_dummy(body: &[u8]) -> bool {
    // Each is long enough not to turn up in a random token.
    const MARKS: [&str; 11] = [
        "example",
        "xxxxxx",
        "your-",
        "your_",
        "placeholder",
        "redacted",
        "changeme",
        "-insecure-",
        "abcdefgh",
        "0123456789",
        "1234567890",
    ];
    let seen = body.iter().fold(0u128, |seen, byte| seen | 1 << (byte & 127));
    (seen.count_ones() as usize) < (body.len() / 3).min(8)
        || MARKS
            .iter()
            .map(|mark| mark.as_bytes())
            .any(|mark| body.windows(mark.len()).any(|window| window.eq_ignore_ascii_case(mark)))
}

/// Whether `value` only stands for a value: `$NAME`, `${name}`, `{name}`, `<name>`, `%s`, `***`.
pub(crate) fn like_reference(value: &str) -> bool {
    let is_name = |name: &str| {
        let all = |case: fn(&u8) -> bool| name.bytes().all(|byte| case(&byte) || byte == b'_');
        all(u8::is_ascii_lowercase)
            || all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
    };
    match value.as_bytes() {
        [b'$', b'{' | b'(', ..] | [b'%', b's'] | [b'%', b'(', .., b')', b's'] => true,
        [b'{', .., b'}'] | [b'<', .., b'>'] | [b'[', .., b']'] | [b'{', b'{', ..] => {
            value.bytes().filter(u8::is_ascii_digit).count() <= 1
        }
        [b'$', ..] => is_name(&value[1..]),
        bytes => bytes.iter().all(|byte| b"*.".contains(byte)) || value.starts_with("[redacted"),
    }
}

/// Whether `value` names a file.
pub(crate) fn like_path(value: &str) -> bool {
    let Some(rest) = value.strip_prefix('/') else {
        return ["~/", "./", "../"].iter().any(|start| value.starts_with(start));
    };
    // One base64 secret in 64 starts with a slash, but hardly any goes on with a folder's name.
    rest.split_once(['/', '.']).is_some_and(|(top, _)| {
        top.len() >= 3 && (top == "Users" || top.bytes().all(|byte| byte.is_ascii_lowercase()))
    })
}

/// Host names, mail addresses and file names: lower case, with a short last label.
fn like_host(value: &str) -> bool {
    let name =
        value.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(':').unwrap_or(value);
    !name.bytes().any(|byte| byte.is_ascii_uppercase())
        && name.rsplit_once('.').is_some_and(|(_, last)| {
            (2..=8).contains(&last.len()) && last.bytes().all(|byte| byte.is_ascii_lowercase())
        })
}
