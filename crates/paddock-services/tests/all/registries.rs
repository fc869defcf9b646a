use std::path::Path;

use paddock_services::registries::{configured, is_index, linked_origins};

#[test]
fn settings_name_registries() {
    for (path, content, expected) in [
        (
            ".npmrc",
            "registry=https://me:pw@a.test/n/\n#registry=https://old.test\n@s:registry=http://b.test:81\nproxy=http://p.test",
            "https://a.test/n http://b.test:81",
        ),
        (
            ".yarnrc.yml",
            "npmScopes:\n  s:\n    npmRegistryServer: 'https://a.test'",
            "https://a.test",
        ),
        (".yarnrc", "registry \"https://a.test\"", "https://a.test"),
        (
            "pip.conf",
            "[global]\r\nextra_index_url =\r\n  https://a.test\r\n  https://b.test\r\n",
            "https://a.test https://b.test",
        ),
        (
            "uv.toml",
            "extra-index-url = [\n \"https://a.test\",\n]\n[[index]]\nurl = \"https://b.test\" # https://c.test",
            "https://a.test https://b.test",
        ),
        (
            "config.toml",
            "[source.m]\nregistry = \"sparse+https://a.test/i/\"\n[http]\nproxy = \"http://p.test\"",
            "https://a.test/i",
        ),
        (
            ".condarc",
            "channels:\n- https://a.test/t/x/c\n- defaults\nproxy_servers:\n  http: http://p.test",
            "https://a.test",
        ),
        ("go/env", "GOPROXY=https://a.test|https://b.test,direct", "https://a.test https://b.test"),
        (
            "settings.xml",
            "<!-- <mirror><url>https://old.test</url></mirror> --><mirror><url>https://a.test</url></mirror>",
            "https://a.test",
        ),
        (".bundle/config", "BUNDLE_MIRROR__HTTPS://X__TEST/: \"https://a.test\"", "https://a.test"),
    ] {
        let urls: Vec<_> = configured([(Path::new(path), content)], [])
            .into_iter()
            .map(|registry| registry.url)
            .collect();
        assert_eq!(urls.join(" "), expected, "{path}");
    }
    let found = configured(
        [],
        [
            ("CARGO_REGISTRIES_MY_OWN_INDEX", "sparse+https://a.test/"),
            ("HOMEPAGE", "https://b.test"),
        ],
    );
    assert_eq!(
        found.iter().map(|found| (found.name.as_deref(), &*found.origin)).collect::<Vec<_>>(),
        [(Some("my-own"), "https://a.test")]
    );
}

#[test]
fn only_designated_fields_name_hosts_wherever_the_body_is_cut() {
    let json = "application/json";
    for (content_type, body, expected) in [
        (
            "application/octet-stream",
            r#"{"dl":"https://files.test/{crate}","api":"https://no.test"}"#,
            true,
        ),
        (
            json,
            r#"{"readme":"\"dl\":\"https://no.test\"","versions":{"1":{"x":{"dist":{"tarball":"https://no.test"}},"dist":{"tarball":"https:\/\/files.test/a"}}}}"#,
            true,
        ),
        (
            json,
            r#"{"name":"a","version":"1","dl":"https://no.test","files":[{"url":"https://no.test"}]}"#,
            false,
        ),
        (
            "application/vnd.pypi.simple.v1+json",
            r#"{"files":[{"url":"https://files.test/a.whl"}]}"#,
            true,
        ),
        (
            "text/html",
            r#"<!DOCTYPE html><a href="https://files.test/a.whl#x" data-requires-python=">=3">a.whl</a><br/><a href="https://no.test/">home</a>"#,
            true,
        ),
        ("text/html", r#"<div><a href="https://no.test/a.whl">a.whl</a></div>"#, false),
        ("text/markdown", r#"{"dl":"https://no.test"}"#, false),
    ] {
        assert_eq!(
            linked_origins(content_type, body.as_bytes()) == ["https://files.test"],
            expected,
            "{body}"
        );
        for cut in 0..=body.len() {
            assert!(
                linked_origins(content_type, &body.as_bytes()[..cut])
                    .iter()
                    .all(|origin| origin == "https://files.test"),
                "{}",
                &body[..cut]
            );
        }
    }
}

#[test]
fn a_file_that_an_author_published_is_no_index() {
    for (path, content_type, expected) in [
        ("/chart.js", "application/vnd.npm.install-v1+json", true),
        ("/@a%2fb/1.0.0", "application/json; charset=utf-8", true),
        ("/simple/a/", "text/html", true),
        ("/index/config.json", "application/octet-stream", true),
        ("/maven2/g/a/1/a-1-cyclonedx.json", "application/json", false),
        ("/maven2/g/a/1/a-1.%4Ason", "application/json", false),
        ("/maven2/g/a/1/a-1-site.html", "text/html", false),
        ("/maven2/g/a/1/a-1.webmanifest", "application/manifest+json", false),
    ] {
        assert_eq!(is_index(path, content_type), expected, "{path}");
    }
}
