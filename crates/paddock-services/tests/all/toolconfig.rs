use std::path::Path;

use paddock_services::toolconfig::{Encoding, references, rewrite};

use crate::Random;

/// A path, its content with `«»` around each token, and the tokens' origins (`-` for none).
#[rustfmt::skip]
const FILES: &[(&str, &str, &str)] = &[
    (".npmrc", "//a.test/x/:_authToken=«one»\nalways-auth=true\n; //b.test:8443/:_authToken = \"«two»\" # old\n", "https://a.test https://b.test:8443"),
    (".npmrc", "registry=http://auth:81/\n_auth=«dTpw»\n//auth:81/:_password=«cA==»\n@auth:registry=https://c.test\n", "http://auth:81 http://auth:81"),
    (".npmrc", "_authToken=«one»\n//a.test/:_authToken=${NPM}\nodd_secret=«two»", "- -"),
    (".yarnrc.yml", "npmRegistries:\n  \"//a.test\":\n    npmAuthToken: «one»\nnpmScopes:\n  s:\n    npmAuthIdent: 'me:«two»'\n    npmRegistryServer: \"https://b.test\"\nnpmAuthToken: \"«${T:-three}»\"\n", "https://a.test https://b.test -"),
    (".netrc", "machine a.test\n# machine old.test password «zero»\n# the password\n login password\n password «o#ne»\ndefault login me password \"«t wo»\"\n", "https://old.test https://a.test -"),
    (".git-credentials", "https://x-access-token:«one»@a.test\nhttps://«two»:x-oauth-basic@b.test:443/r\nhttp://me:«a@b»@c.test\nhttps://me:«a/b»@d.test\n", "https://a.test https://b.test http://c.test -"),
    ("gh/hosts.yml", "a.test:\n    users:\n        me:\n            oauth_token: «one»\n    oauth_token: «one» # mine\nb.test: { oauth_token: «two», user: me }\nc.test:\n  oauth_token: >-\n    «three»\n", "https://a.test https://a.test https://b.test https://c.test"),
    (".pypirc", "[main]\nusername = __token__\npassword = «o #ne»\n[own]\npassword:\n  «two»\nrepository: https://a.test/up\n#[old]\n#password=«three»\n", "- https://a.test -"),
    ("pip.conf", "[global]\nindex-url = https://me:«one»@a.test/simple\nextra-index-url =\n  https://«sixteen-letters-long»@b.test\n", "https://a.test https://b.test"),
    ("uv.toml", "[[index]]\nurl = 'https://me:«one»@a.test/s?token=«two»'\n", "https://a.test https://a.test"),
    (".condarc", "channels:\n  - https://a.test/t/«sixteen-letters-long»/c\n", "https://a.test"),
    ("go/env", "GOPROXY=https://me:«one»@a.test,https://me:«two»@b.test|direct\n", "https://a.test https://b.test"),
    ("credentials.toml", "[registry]\ntoken = \"«one»\" # token = '«old»'\n[registries.own]\ntoken = \"\"\"\n«two»\"\"\"\n", "- - -"),
    ("config.toml", "[registries.own]\nindex = \"sparse+https://a.test/i/\"\ntoken = \"Bearer «one»\"\ncredential-provider = \"cargo:token\"\n[registries]\nb = { index = \"https://b.test\", token = \"«two»\" }\n", "https://a.test https://b.test"),
    ("config.json", "{\"auths\":{\"https://a.test/v1/\":{\"auth\":\"«dTpw»\"},\"b.test:5000\":{\"identitytoken\":\n\"«two»\"}},\"credsStore\":\"pass\"}", "https://a.test https://b.test:5000"),
    ("settings.xml", "<server><password>\n «one»\n</password><id>m</id></server><!-- <server><id>o</id><password><![CDATA[«t<wo»]]></password></server> -->\n<server><password>${env.P}</password></server><mirror><id>m</id><url>https://a.test/m</url></mirror>", "https://a.test -"),
    ("gradle.properties", "ownUrl=https://a.test\nownPassword=«one»\nsigning.password : «two»\napiKey «three»\n# set the password here\n", "https://a.test - -"),
    (".bundle/config", "---\nBUNDLE_MY___GEMS__TEST: \"me:«one»\"\nBUNDLE_HTTPS://B__TEST/X/: \"«two»\"\nBUNDLE_BUILD__PG: \"--x\"\nBUNDLE_PATH: \"v\"\n", "https://my-gems.test https://b.test"),
    (".gitconfig", "[http \"https://a.test/\"]\n\textraheader = AUTHORIZATION: basic «dTpw»\n[url \"https://me:«two»@b.test/\"]\n\tinsteadOf = ssh://git@b.test/\n[credential]\n\thelper = \"!f() { echo password=«three»; }; f\"\n[user]\n\tsigningkey = k\n", "https://a.test https://b.test -"),
];

#[test]
fn tokens_are_swapped_and_bound_however_the_file_is_saved() {
    let mut wrong = Vec::new();
    for (path, marked, origins) in FILES {
        for marked in [marked.to_string(), format!("\u{feff}{}", marked.replace('\n', "\r\n"))] {
            let mut seen = Vec::new();
            let out = rewrite(Path::new(path), &marked.replace(['«', '»'], ""), &mut |token| {
                seen.push(token.origin.unwrap_or("-".into()));
                format!("«{}»", token.value)
            });
            if out != marked || seen.join(" ") != *origins {
                wrong.push(format!("{path}: {out:?} {seen:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn tokens_arrive_unescaped_with_their_encoding() {
    for (path, content, value, encoding, registry) in [
        (".npmrc", "_auth=dTpw", "dTpw", Encoding::Base64UserPassword, None),
        (".npmrc", "//a.test/:_password=\"cA==\"", "cA==", Encoding::Base64Password, None),
        (".git-credentials", "https://me:a%40b@a.test", "a@b", Encoding::Plain, None),
        (
            "credentials.toml",
            "[registries.own]\ntoken = \"a\\\"b\"",
            "a\"b",
            Encoding::Plain,
            Some("own"),
        ),
        (
            "settings.xml",
            "<server><id>m</id><password>a&amp;b</password></server>",
            "a&b",
            Encoding::Plain,
            Some("m"),
        ),
    ] {
        let out = rewrite(Path::new(path), content, &mut |token| {
            assert_eq!((token.value, token.encoding, token.registry), (value, encoding, registry));
            "SWAPPED".into()
        });
        assert!(out.contains("SWAPPED"), "{content}");
    }
}

#[test]
fn references_are_reported_with_their_origin() {
    let content = "//a.test/:_authToken=${NPM}\n# //old.test/:_authToken=${NPM}\ncache=${HOME}/c\n";
    let found: Vec<_> = references(Path::new(".npmrc"), content)
        .into_iter()
        .map(|found| (found.variable, found.origin))
        .collect();
    assert_eq!(found, [("NPM".to_owned(), Some("https://a.test".to_owned()))]);
}

#[test]
fn damaged_files_keep_their_bytes_and_lose_their_tokens() {
    let mut random = Random(7);
    let pieces = [
        "\n", "\r", " ", "\"", "'", "=", ":", "#", "\\", "é", "token", "password", "://", "@", "{",
        "}", "[", "<", ">", "<server>", "- ", "a",
    ];
    for _ in 0..8_000 {
        let path = Path::new(FILES[random.below(FILES.len())].0);
        let junk = random.text(&pieces, 14);
        assert_eq!(rewrite(path, &junk, &mut |token| token.value.to_owned()), junk);
        let out = rewrite(path, &format!("{junk}\nmy_token = \"sesame\"\n"), &mut |_| "x".into());
        assert!(!out.contains("sesame"), "{path:?} {out:?}");
    }
}
