//! Secret recognition, as its callers use it. Tokens are made at run time, so that no scanner
//! takes this file for a leak.

use data_encoding::{BASE32_NOPAD, BASE64, BASE64URL_NOPAD, HEXLOWER, HEXUPPER};
use paddock_secrets::{
    Encoding, Watchlist, is_secret_variable, is_worth_watching, mask_file, redact, redact_args,
    scan, values_in_file,
};
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, RngSeed, TestRng};

fn bytes(seed: u8, len: usize) -> Vec<u8> {
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    (0..len).map(|_| rng.random()).collect()
}

fn alnum(seed: u8, len: usize) -> String {
    BASE64
        .encode(&bytes(seed, len * 2))
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .take(len)
        .collect()
}

fn hex(seed: u8, len: usize) -> String {
    HEXLOWER.encode(&bytes(seed, len / 2))
}

fn github_token() -> String {
    format!("ghp_{}", alnum(1, 36))
}

fn wrapped(text: &str, width: usize, joint: &str) -> String {
    let lines: Vec<_> = text.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
    lines.join(joint)
}

fn pem(label: &str) -> String {
    let body = wrapped(&BASE64.encode(&bytes(2, 250)), 64, "\n");
    format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----")
}

fn found(text: &str) -> Vec<(&str, &str)> {
    scan(text.as_bytes()).map(|found| (found.format.vendor(), &text[found.range])).collect()
}

fn watching(value: &str) -> Watchlist {
    let mut watchlist = Watchlist::default();
    watchlist.insert("KEY", value);
    watchlist
}

fn encodings(watchlist: &Watchlist, text: &str) -> Vec<Encoding> {
    watchlist.find(text.as_bytes()).map(|sighting| sighting.encoding).collect()
}

#[test]
fn tokens_are_found_in_everyday_surroundings() {
    let token = github_token();
    let long = "é ".repeat(3000);
    for before in ["", "A=", "x\\n", "q%3D", "\\u0026", "\x1b[32m", "/home/ann/work/", &long] {
        for after in ["", ".", "\\n", "&x=1", "é"] {
            assert_eq!(found(&format!("{before}{token}{after}")), [("GitHub", &*token)]);
        }
    }
    let remote = format!("https://ann:{token}@git.example.com/a.git");
    assert_eq!(found(&remote), [("GitHub", &*token)]);
    let bot = format!("{}:AA{}", 581_937_264, alnum(3, 33));
    assert_eq!(found(&format!("https://example.com/bot{bot}/send")), [("Telegram", &*bot)]);
}

#[test]
fn private_keys_need_a_body() {
    for label in ["PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
        for key in ["\n", "\r\n", "\\n", "\n    12\t"].map(|joint| pem(label).replace('\n', joint))
        {
            assert_eq!(found(&format!("key: {key} rest")), [("private key", &*key)]);
        }
    }
    assert_eq!(found(&pem("PRIVATE KEY")[..150]).len(), 1);
    assert_eq!(found(&pem("PRIVATE KEY")[..28]), []);
    assert_eq!(found(&pem("CERTIFICATE")), []);
    assert_eq!(found(&pem("PUBLIC KEY")), []);
}

#[test]
fn passwords_in_urls_are_found() {
    for (user, password) in [("app", "hunter2"), ("", "p@ss:w0rd"), ("a@b.example", "x%2Fy9")] {
        let url = format!("redis://{user}:{password}@db.example.com:6379/0");
        assert_eq!(found(&url), [("URL password", password)]);
    }
    for password in ["password", "${PASS}", "$DB_PASS", "<password>", "****", "{}", "%s", ""] {
        assert_eq!(found(&format!("redis://app:{password}@db.example.com")), [], "{password}");
    }
}

#[test]
fn ordinary_strings_are_not_secrets() {
    let uuid = [8, 4, 4, 4, 12].map(|len| hex(4, len)).join("-");
    for text in [
        format!("commit {} sha256:{} 4b1d{}", hex(5, 40), hex(6, 64), hex(7, 38)),
        format!("{uuid} sha512-{}", BASE64.encode(&bytes(8, 64))),
        format!("data:image/png;base64,{}", BASE64.encode(&bytes(9, 300_000))),
        format!("{}/AIza{}/{}", alnum(10, 80), alnum(11, 35), alnum(12, 80)),
        format!("ghp_{} AKIA{}EXAMPLE", "x".repeat(36), "IOSFODNN7"),
        format!("sk-proj-your-key-here-{}", alnum(13, 30)),
        format!("hf_{}", "downloadModelWeightsFromRemoteRepo"),
        format!("glpat-{}", "token-for-the-nightly-build"),
        format!("x{0} {0}x", github_token()),
        "http://localhost:3000/@vite/client ssh://git@example.com:22/a".to_owned(),
    ] {
        assert_eq!(found(&text), []);
    }
}

#[test]
fn redaction_takes_the_value_and_leaves_the_rest() {
    for (text, expected) in [
        ("DB_PASSWORD=abc make all", "DB_PASSWORD=[redacted:DB_PASSWORD] make all"),
        ("x --password 'a b' -v", "x --password '[redacted:password]' -v"),
        ("x --token=abc;ls", "x --token=[redacted:token];ls"),
        ("/a?api_key=abc&page=2", "/a?api_key=[redacted:api_key]&page=2"),
        (
            "-H 'Authorization: Bearer abc' x",
            "-H 'Authorization: Bearer [redacted:Authorization]' x",
        ),
        ("Authorization: OAuth abc", "Authorization: OAuth [redacted:Authorization]"),
        ("X-Api-Key:abc", "X-Api-Key:[redacted:X-Api-Key]"),
        ("Cookie: a=1; b=2; ls", "Cookie: [redacted:Cookie]; ls"),
        (r#"{"clientSecret":"a\"b","n":1}"#, r#"{"clientSecret":"[redacted:clientSecret]","n":1}"#),
        (r#"{\"password\": \"a b\"}"#, r#"{\"password\": \"[redacted:password]\"}"#),
        ("curl -u ann:abc x", "curl -u ann:[redacted:password] x"),
        ("pg://a:password@db", "pg://a:[redacted:URL password]@db"),
        (&format!("TOKEN={} x", github_token()), "TOKEN=[redacted:GitHub] x"),
    ] {
        assert_eq!(redact(text), expected);
        assert_eq!(redact(expected), expected);
    }
    for text in [
        "docker login --password-stdin -u 1000:1000",
        "psql --no-password app",
        "x --token-file /run/t --max-tokens 100 --token $TOKEN --key name",
        "TOKEN=\"$(cat notes)\" TOKEN= ls",
        "if token == other { token::parse() }",
    ] {
        assert!(matches!(redact(text), std::borrow::Cow::Borrowed(_)), "{}", redact(text));
    }
}

#[test]
fn endless_nesting_is_cut_short_and_hidden() {
    let text = "key=".repeat(2000);
    let redacted = redact(&text);
    assert!(redacted.len() < 200 && redacted.ends_with("key=[redacted:secret]"), "{redacted}");
}

#[test]
fn a_token_is_found_at_every_offset_and_next_to_another() {
    let (aws, mailchimp) = (format!("AKIA{}", hex(32, 16).to_uppercase()), hex(33, 32) + "-us7");
    for offset in 0..140 {
        for (filler, joint) in [(" ", " "), ("-", ":")] {
            let text = filler.repeat(offset) + &[&*aws, &mailchimp, &aws].join(joint);
            assert_eq!(found(&text), [("AWS", &*aws), ("Mailchimp", &mailchimp), ("AWS", &aws)]);
        }
    }
}

#[test]
fn arguments_are_redacted_across_their_boundaries() {
    let cases = [
        ("--password", "--password"),
        ("a b", "[redacted:password]"),
        ("kept", "kept"),
        ("--api-key=a b", "--api-key=[redacted:api-key]"),
        ("--token", "--token"),
        ("--verbose", "--verbose"),
        ("SECRET=a b", "SECRET=[redacted:SECRET]"),
        ("-c", "-c"),
        ("TOKEN=abc rm -r build", "TOKEN=[redacted:TOKEN] rm -r build"),
    ];
    let mut args = cases.map(|(arg, _)| arg.to_owned());
    redact_args(&mut args);
    assert_eq!(args, cases.map(|(_, expected)| expected));
}

#[test]
fn secret_variables_are_withheld() {
    for (name, value) in [
        ("PGPASSWORD", "1234"),
        ("MYSQL_PWD", "root"),
        ("npm_config__authToken", "abc"),
        ("AWS_SECRET_ACCESS_KEY", &format!("/{}", alnum(14, 39))),
        ("SECRET_KEY_BASE", "abc"),
        ("GITHUB_TOKEN_2", "abc"),
        ("MISTRAL_API_KEY", "abc"),
        ("MAPS_KEY", &hex(15, 32)),
        ("BW_SESSION", &BASE64.encode(&bytes(16, 64))),
        ("SENTRY_DSN", "https://abc@errors.example.com/1"),
        ("DATABASE_URL", "postgres://app:password@db/app"),
        ("ANYTHING", &github_token()),
        ("GPG_KEY", &pem("PGP PRIVATE KEY BLOCK")),
    ] {
        assert!(is_secret_variable(name, value), "{name}");
    }
}

#[test]
fn everyday_variables_pass() {
    for (name, value) in [
        ("PATH", "/usr/local/bin:/usr/bin"),
        ("PWD", "/srv"),
        ("OLDPWD", "/"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-Xk3j9aQw81Lz/agent.1"),
        ("XAUTHORITY", "/run/user/1000/.mutter-Xwaylandauth.K2J9Z1"),
        ("GIT_AUTHOR_NAME", "Ann"),
        ("GIT_ASKPASS", "helper"),
        ("GIT_CONFIG_KEY_0", "credential.helper"),
        ("KEYMAP", "de"),
        ("TOKENIZERS_PARALLELISM", "false"),
        ("MAX_THINKING_TOKENS", "8000"),
        ("VAULT_TOKEN_FILE", "token.txt"),
        ("PASSWORD_STORE_DIR", "store"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/ann/key.json"),
        ("GPG_KEY", &hex(17, 40).to_uppercase()),
        ("GITHUB_SHA", &hex(18, 40)),
        ("LS_COLORS", "rs=0:di=01;34:*.key=01;31"),
        ("DESKTOP_SESSION", "ubuntu"),
        ("SESSION_MANAGER", "local/box:@/tmp/.ICE-unix/2291,unix/box:/tmp/.ICE-unix/2291"),
        ("DBUS_SESSION_BUS_ADDRESS", &format!("unix:path=/run/bus,guid={}", hex(19, 32))),
        ("HTTPS_PROXY", "http://proxy.example.com:3128"),
        ("API_TOKEN", ""),
    ] {
        assert!(!is_secret_variable(name, value), "{name}");
    }
}

#[test]
fn only_distinctive_values_are_worth_watching() {
    let url = format!("pg://app:{}@db", alnum(20, 20));
    for value in [&github_token(), &hex(21, 32), &alnum(22, 20), &url, &pem("PRIVATE KEY")] {
        assert!(is_worth_watching(value), "{value}");
    }
    for value in [
        "postgres",
        "postgres://postgres:postgres@localhost/app",
        "my-app-production-2024-eu-west-1",
        "2024-01-01T00:00:00.000Z",
        "db.k3j9xq81lzp0w7vt.example.com:5432",
        "/var/lib/k3j9xq81lzp0w7vt",
        "ThisIsOnlyForLocalDevelopment",
        "12983471923847192384",
    ] {
        assert!(!is_worth_watching(value), "{value}");
    }
}

#[test]
fn each_spelling_of_a_watched_value_is_named() {
    let value = format!("{}/+\"é%41\\n{}", alnum(23, 20), alnum(24, 20));
    let (watchlist, raw) = (watching(&value), value.as_bytes());
    let json = value.replace('\\', "\\\\").replace('"', "\\\"").replace('/', "\\/");
    for (text, encoding) in [
        (format!("%{value}"), Encoding::Plain),
        (wrapped(&BASE64.encode(raw), 20, "\r\n"), Encoding::Base64),
        (BASE64.encode(raw).replace('+', "%2B").replace('/', "%2f"), Encoding::Base64),
        (HEXLOWER.encode(raw), Encoding::Hex),
        (HEXUPPER.encode(raw), Encoding::Hex),
        (raw.iter().map(|byte| format!("%{byte:02X}")).collect(), Encoding::Percent),
        (json.replace('é', "\\u00e9"), Encoding::Json),
        (value.chars().map(|c| format!("\\u{:04x}", u32::from(c))).collect(), Encoding::Json),
        (wrapped(&HEXLOWER.encode(raw), 63, "."), Encoding::DnsLabels),
        (wrapped(&BASE32_NOPAD.encode(raw).to_lowercase(), 30, "."), Encoding::DnsLabels),
    ] {
        assert_eq!(encodings(&watchlist, &format!("x {text}.example.com")), [encoding], "{text}");
    }
    assert_eq!(encodings(&watchlist, &value[1..]), []);
}

#[test]
fn a_sighting_carries_label_and_format_and_debug_shows_no_value() {
    let token = github_token();
    let watchlist = watching(&token);
    let host = format!("{}.example.com", wrapped(&token.to_lowercase(), 25, "."));
    let sighting = watchlist.find(host.as_bytes()).next().unwrap();
    assert_eq!((sighting.label, sighting.encoding), ("KEY", Encoding::DnsLabels));
    assert!(sighting.format.unwrap().is_own_host("api.github.com"));
    assert_eq!(watchlist.redact(&host), "[redacted:KEY].example.com");
    assert_eq!(format!("{watchlist:?}"), r#"Watchlist { labels: ["KEY"], .. }"#);
    assert!(watching("").is_empty());
}

#[test]
fn a_later_value_is_seen_even_inside_an_earlier_one() {
    let value = alnum(25, 40);
    let mut watchlist = watching(&value);
    assert_eq!(watchlist.find(value.as_bytes()).count(), 1);
    watchlist.insert("canary", &value[10..30]);
    for padding in [0, 300_000] {
        let text = " ".repeat(padding) + &value;
        let labels: Vec<_> = watchlist.find(text.as_bytes()).map(|seen| seen.label).collect();
        assert_eq!(labels, ["KEY", "canary"]);
    }
}

#[test]
fn harmful_parts_of_a_value_are_watched_alone() {
    let (password, key) = (alnum(26, 20), pem("PRIVATE KEY"));
    let url = watching(&format!("pg://app:{password}@db"));
    assert_eq!(encodings(&url, &password), [Encoding::Plain]);
    assert_eq!(encodings(&watching(&key), key.lines().nth(2).unwrap()), [Encoding::Plain]);
    assert_eq!(watching(&key).redact(&key), "[redacted:KEY]");
}

#[test]
fn values_are_read_from_files_as_people_save_them() {
    let (random, key) = (alnum(27, 24), pem("PRIVATE KEY"));
    let cases = [
        ("\u{feff}export A_KEY=@ # note\r\nPASSWORD=postgres\r\n", "A_KEY"),
        ("PORT=1\nA = '@'\n", "A"),
        ("# OLD_KEY=@\n", "OLD_KEY"),
        ("URL=\"pg://app:@@db/app\"", "URL"),
        ("URL=https://example.com/a?page=1&token=@", "token"),
        ("DB=Server=db;Password=@;Pooling=true", "Password"),
        ("[default]\nregion = eu-west-1\nsecret = @\n", "secret"),
        ("users:\n- name: ann\n  user:\n    token: @\n", "token"),
        ("key: |\n  @\nnext: 1\n", "key"),
        ("{\"a\": [{\"n\": 1, \"auth\": \"@\"}]}", "auth"),
        ("machine example.com\n  login ann password @\n", "password"),
        ("//example.com/:_authToken=@\n", "//example.com/:_authToken"),
        ("db:5432:app:ann:@\n", "value"),
    ];
    for (template, name) in cases {
        let file = template.replacen('@', &random, 1);
        assert_eq!(
            values_in_file(file.as_bytes()),
            [(name.to_owned(), random.clone())],
            "{template}"
        );
        assert!(!mask_file(&file).contains(&random), "{template}");
    }
    for (file, name) in [
        (key.replace('\n', "\r\n"), "private key"),
        (format!("K=\"{key}\"\nB=1"), "K"),
        (format!("K={key}\nB=1"), "K"),
        (format!("{{\"K\": {key:?}}}"), "K"),
    ] {
        assert_eq!(values_in_file(file.as_bytes()), [(name.to_owned(), key.clone())], "{file}");
    }
    let public = format!("CLIENT_ID={random}\nPUBLIC_KEY={random}\nCA=\"{}\"", pem("CERTIFICATE"));
    assert_eq!(values_in_file(public.as_bytes()), []);
}

#[test]
fn values_are_read_before_a_comment_from_a_webhook_and_from_utf_16() {
    let random = alnum(32, 24);
    let utf_16 =
        format!("\u{feff}A={random}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [
        format!("A={random}#note").into_bytes(),
        format!("A={random}#my example key").into_bytes(),
        format!("HOOK=https://chat.test/hooks/12/{random}\n").into_bytes(),
        utf_16,
    ] {
        let values = values_in_file(&file);
        assert!(values.iter().any(|(_, value)| *value == random), "{values:?}");
    }
}

#[test]
fn masking_keeps_structure_and_nothing_else() {
    for (file, expected) in [
        (
            "\u{feff}# a\r\nexport A=b # c\r\nE=\r\n\r\nQ='x7Qz9w' # y",
            "\u{feff}# *\r\nexport A=*\r\nE=\r\n\r\nQ='*' # *",
        ),
        ("A=\"x\nb=y\"\nC=z\\\nd=w\nE='open\nf=g", "A=\"*\"\nC=*\nE='*"),
        ("[main]\nk = x7Qz9w\n; c\nwhat is this\nann:abc=d\n", "[main]\nk = *\n; *\n*\n*\n"),
        (
            "a:\n  - b: x7Qz9w\n    d: |\n      e: f\n\n      g: h\n  - i\n",
            "a:\n  - b: *\n    d: *\n  - *\n",
        ),
        (r#"{"a": ["x7Qz9w", 9184726], "c": {"d": ""}}"#, r#"{"a": ["*", "*"], "c": {"d": ""}}"#),
        ("machine a login b password login", "machine a login b password *"),
        ("k = <<EOT\na=b\nEOT\nn = 1", "k = *\nn = 1"),
        ("c2VjcmV0cGE=\nc2VjcmV0cw==\n", "*\n*\n"),
        (&format!("{{\"{}\": \"a\"}}", github_token()), r#"{"*": "*"}"#),
        (&pem("PRIVATE KEY"), "*"),
        ("MAX_TOKENS=128000\nSESSION_DRIVER=file\n", "MAX_TOKENS=128000\nSESSION_DRIVER=file\n"),
        ("KEY=4096\nMAX_PASSWORD=1234\n", "KEY=*\nMAX_PASSWORD=*\n"),
    ] {
        assert_eq!(mask_file(file), expected.replace('*', "********"));
    }
}

/// Text made of the pieces that the parsers care about.
fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = "\"|'|`|\\|\\u|%|%4|=|:|: |- |#|[|]|{|}|,| |\n|\r|\t|é|\u{a0}|\u{feff}|$|@|/|://|<<|a|1|\
        token|--password|curl -u |Authorization|Cookie|machine |export |-----BEGIN |-----END |\
        PRIVATE KEY|-----|; ";
    let mut pieces: Vec<_> = pieces.split('|').map(str::to_owned).collect();
    pieces.extend([github_token(), alnum(28, 44)]);
    prop::collection::vec(prop::sample::select(pieces), 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_token_survives_no_redaction_or_mask(before in awkward_text(), after in awkward_text()) {
        let token = format!("ghp_{}", alnum(29, 36));
        let text = format!("{before} {token} {after}");
        let mut args = [before, text.clone(), after];
        redact_args(&mut args);
        for cleaned in [&*redact(&text), &watching(&token).redact(&text), &mask_file(&text), &args[1]] {
            prop_assert!(!cleaned.contains(&token), "{cleaned}");
        }
    }

    #[test]
    fn any_value_is_found_again(value in awkward_text(), around in awkward_text()) {
        let text = format!("{around}{value}{around}");
        prop_assert_eq!(watching(&value).redact(&text).contains("[redacted:KEY]"), !value.is_empty());
        for (_, value) in values_in_file(text.as_bytes()) {
            prop_assert!(value.len() >= 16, "{value}");
        }
    }

    #[test]
    fn a_value_is_found_anywhere_in_a_blob(seed in 32u8.., offset in 0..30usize, len in 16..60usize) {
        let value = alnum(seed, len);
        let blob = [bytes(30, offset), value.clone().into(), bytes(31, 7)].concat();
        let watchlist = watching(&value);
        for (codec, encoding) in [
            (BASE64, Encoding::Base64),
            (BASE64URL_NOPAD, Encoding::Base64),
            (BASE32_NOPAD, Encoding::Base32),
        ] {
            prop_assert_eq!(encodings(&watchlist, &codec.encode(&blob)), [encoding]);
        }
    }
}
