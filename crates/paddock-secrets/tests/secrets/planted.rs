//! Values planted in generated configuration of many syntaxes and encodings never come out.

use std::path::Path;

use paddock_secrets::Watchlist;
use paddock_secrets::config::{Evidence, Scrubber, Syntax};

use crate::Random;

const NAMES: [&str; 12] = [
    "API_TOKEN",
    "DB_PASSWORD",
    "client_secret",
    "apiKey",
    "authToken",
    "smtpPass",
    "PGPASSWORD",
    "access-token",
    "private_key",
    "PASSPHRASE",
    "ACME_SECRET_KEY",
    "deploy.password",
];

/// A file's name, how it starts and ends, a harmless line, and ways to set `NAME` to `VALUE`.
#[rustfmt::skip]
const SYNTAXES: &[(&str, &str, &str, &str, &[&str])] = &[
    (".bashrc", "", "", "alias ll='ls -l' # it's short", &["export NAME=VALUE", "declare -x NAME=\"VALUE\"", "typeset -gx NAME='VALUE'", "NAME=VALUE; export A", "  [ -n \"$A\" ] && export NAME=\"VALUE\"", "#export NAME=VALUE", "alias x='tool --NAME VALUE'"]),
    ("config.fish", "", "", "set -g fish_greeting", &["set -gx NAME VALUE", "set --export NAME 'VALUE'"]),
    ("tool.toml", "[tool]\n", "", "port = 5432", &["NAME = \"VALUE\"", "'NAME' = 'VALUE'", "t = { a = 1, NAME = \"VALUE\" }", "NAME = \"\"\"\nVALUE\"\"\""]),
    ("tool.ini", "[main]\n", "", "path = /var/lib/tool", &["NAME=VALUE", "NAME = VALUE", "NAME: VALUE", "\tNAME = \"VALUE\" ; note"]),
    ("tool.yaml", "tool:\n", "", "  verbose: true", &["  NAME: VALUE", "  NAME: 'VALUE'", "  NAME: |\n    VALUE", "  m: {NAME: VALUE, a: 1}", "  l:\n  - name: NAME\n    value: VALUE"]),
    ("tool.json", "{\n", "\"z\": 0}", "\"rev\": \"5f2b9c1de47a8036b1c9e2f4d7a60385c1e9b2d4\",", &["\"NAME\": \"VALUE\",", "\"NAME\":\n\"VALUE\",", "\"a\": {\"NAME\":\"VALUE\"},", "\"args\": [\"--NAME\", \"VALUE\"],", "\"s\": \"{\\\"NAME\\\": \\\"VALUE\\\"}\","]),
    ("tool.xml", "<c>\n", "</c>", "<port>5432</port>", &["<NAME>VALUE</NAME>", "<a NAME=\"VALUE\"/>", "<add key=\"NAME\" value=\"VALUE\"/>", "<NAME><![CDATA[VALUE]]></NAME>"]),
    ("tool.properties", "", "", "org.gradle.jvmargs=-Xmx2g", &["NAME=VALUE", "NAME : VALUE", "NAME VALUE"]),
    ("init.lua", "", "", "local token = lexer.next()", &["vim.g.NAME = 'VALUE'", "setup({ NAME = \"VALUE\" })", "env['NAME'] = 'VALUE'"]),
    ("toolrc", "", "", "timeout 30", &["NAME VALUE", "set NAME \"VALUE\"", "(setq NAME \"VALUE\")", "NAME => 'VALUE',", "NAME := VALUE", "url = https://me:VALUE@a.test/x"]),
];

fn value(random: &mut Random) -> String {
    let letters = b"abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789";
    let mut word = |length: usize| -> String {
        (0..length).map(|_| char::from(*random.pick(letters))).collect()
    };
    let (short, long) = (word(3), word(24));
    let kinds = [
        format!("Z{short}7"),
        format!("Z{long}"),
        format!("Z{short}${short}7"),
        format!("Z{short}-two-words"),
        format!("Z{short}é!7"),
    ];
    random.pick(&kinds).clone()
}

/// `text` as people's editors save it.
fn encoded(random: &mut Random, text: &str) -> Vec<u8> {
    match random.below(6) {
        0 => text.replace('\n', "\r\n").into(),
        1 => format!("\u{feff}{text}").into(),
        // Latin-1.
        2 => text.chars().map(|character| character as u8).collect(),
        3 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => text.into(),
    }
}

#[test]
fn no_planted_value_survives_and_all_come_back() {
    let mut random = Random(2027);
    let known = &Watchlist::default();
    for _ in 0..4000 {
        let (path, head, tail, harmless, forms) = *random.pick(SYNTAXES);
        let values: Vec<_> = (0..1 + random.below(4)).map(|_| value(&mut random)).collect();
        let mut text = head.to_owned();
        for value in &values {
            let line = random
                .pick(forms)
                .replace("NAME", NAMES[random.below(NAMES.len())])
                .replace("VALUE", value);
            text += &format!("{harmless}\n{line}\n");
        }
        let content = encoded(&mut random, &(text + tail));
        let scrubber =
            Scrubber { syntax: Syntax::of(Path::new(path)), evidence: Evidence::Name, known };
        let Ok(scrubbed) =
            scrubber.scrub(&content, |secret| Some(format!("p{}p", secret.span.start)))
        else {
            assert!(content.contains(&0), "{path}: only UTF-16 may be declined");
            continue;
        };
        let inside = String::from_utf8_lossy(&scrubbed.content);
        for value in &values {
            assert!(
                !inside.contains(&value[..4])
                    && !inside.contains("two-words")
                    && !inside.contains("!7"),
                "{value} in {path}:\n{inside}"
            );
        }
        assert_eq!(inside.matches(harmless).count(), values.len(), "{inside}");
        assert_eq!(scrubber.restore(&content, &scrubbed.content, &scrubbed.swaps).content, content);
    }
}
