//! Keys, source files and settings.

use std::fs;
use std::path::Path;

use paddock_fleet::{Config, Error, keygen, load, sign, status};

use crate::publisher::{NOW, Publisher, mode, source};

#[test]
fn a_key_is_private_and_never_overwritten() {
    let publisher = Publisher::new();
    publisher.publish(0, &source(1));
    let key = publisher.path("key0");
    let before = fs::read(&key).unwrap();
    assert_eq!((mode(&key), mode(&publisher.path("bundle"))), (0o600, 0o644));
    assert!(keygen(&key).is_err());
    assert!(sign(&publisher.path("source"), &key, &key, NOW, &|_| Ok(())).is_err());
    assert_eq!(fs::read(&key).unwrap(), before);
}

#[test]
fn a_bad_source_is_explained_and_leaves_the_bundle_alone() {
    let publisher = Publisher::new();
    let good = publisher.publish(0, &source(1).replace("2030-01-02T00:00:00Z", "'2030-01-02T00Z'"));
    for (text, hint) in [
        (source(2).replace("audience", "audiense"), "audiense"),
        (source(2).replace("T00:00:00Z", ""), "an offset"),
        (source(2).replace("2030", "1960"), "in the past"),
        (source(2) + "[revoke]\ntoken = []", "`token`"),
        (source(2) + "[revoke]\nkeys = ['alice']", "not a public key"),
        (source(2) + &format!("[revoke]\nkeys = ['{}']", publisher.keys[0]), "the signing key"),
        (source(2) + &format!("allow = ['{}']", "a".repeat(1 << 20)), "1 MiB"),
    ] {
        let message = publisher.sign(0, &text).unwrap_err().to_string();
        assert!(message.contains(hint), "{message}");
    }
    fs::write(publisher.path("source"), source(2)).unwrap();
    let [source, key, out] = ["source", "key0", "bundle"].map(|name| publisher.path(name));
    let error = sign(&source, &key, &out, NOW, &|rules| Err(rules.into())).unwrap_err();
    assert!(error.to_string().contains("[network]\ndeny = [\"v2.test\"]"), "{error}");
    assert_eq!(fs::read_to_string(out).unwrap(), good);
}

#[test]
fn no_fleet_reads_nothing_and_half_a_fleet_is_an_error() {
    // Any read beneath a file that is no folder would fail.
    let state = Path::new("/dev/null");
    let export_only: Config = toml::from_str("otlp_endpoint = 'https://a.test'").unwrap();
    assert_eq!(load(state, &export_only, NOW).unwrap(), None);
    assert_eq!(status(state, &export_only, NOW).unwrap().to_string(), "No fleet is configured");
    for text in ["fail_closed = true", "url = 'u'", "url = 'u'\naudience = 'a'\nkeys = ['k']"] {
        let config = toml::from_str(text).unwrap();
        assert!(matches!(load(state, &config, NOW), Err(Error::Setting { .. })), "{text}");
    }
    assert!(toml::from_str::<Config>("fail_close = true").is_err());
}
