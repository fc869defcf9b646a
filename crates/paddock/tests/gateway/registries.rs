//! Package managers, against registries that only the user's own settings name.

use crate::net::{KEY, Net, assert_has, assert_lacks};

pub fn registry() -> Net {
    let net = Net::bare("");
    net.serve(&format!("python3 $FIXTURES/gateway/registry.py {KEY}"), "registry/pid");
    net
}

#[test]
fn npm_uses_a_token_that_install_scripts_cannot_see() {
    let net = registry();
    let npmrc =
        format!("registry=https://registry.test/npm/\n//registry.test/npm/:_authToken={KEY}\n");
    net.write(".npmrc", npmrc);
    net.write(
        "ws/package.json",
        r#"{"name": "app", "version": "1.0.0", "dependencies": {"tiny": "1"}}"#,
    );
    net.inside("npm install");
    // A later session knows the host of the files without asking the index.
    net.ok("paddock clean; rm snooped");
    net.inside("npm ci");
    let snooped = net.read("ws/snooped").unwrap();
    assert_has(&snooped, "_authToken=paddock-");
    assert_lacks(&snooped, KEY);
    net.assert_no_objection();

    net.refused_by("write-with-credential", || net.exec("", "npm publish"));
    assert_lacks(net.read("registry/log").unwrap(), "PUT");
}

#[test]
fn pip_and_uv_install() {
    let net = registry();
    net.write(".config/pip/pip.conf", "[global]\nindex-url = https://registry.test/simple\n");
    net.write(
        ".config/uv/uv.toml",
        "[[index]]\nurl = 'https://registry.test/simple'\ndefault = true\n",
    );
    net.ok("python3 -m venv --without-pip env");
    let out = net.inside(
        "python3 -m pip -q --python env/bin/python install tiny && env/bin/python -m tiny
        /mnt/tools/uv/bin/uv run --no-project --with tiny python -m tiny",
    );
    assert_eq!(out, "tiny\ntiny\n");
    net.assert_no_objection();
}

#[test]
fn cargo_fetches_and_go_builds() {
    let net = registry();
    net.write(
        ".cargo/config.toml",
        "[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+https://registry.test/cargo/'",
    );
    net.write(
        "ws/Cargo.toml",
        "[package]\nname = 'app'\n[lib]\npath = 'none'\n[dependencies]\ntiny = '1'",
    );
    net.inside_with(
        "PATH=/mnt/rust/bin:$PATH",
        "cargo fetch; ls ~/.cargo/registry/cache/*/tiny-1.0.0.crate",
    );
    net.assert_no_objection();

    let net = registry();
    net.write(".config/go/env", "GOPROXY=https://registry.test/go\nGOSUMDB=off\n");
    net.write("ws/go.mod", "module app\nrequire example.test/tiny v1.0.0\n");
    net.write(
        "ws/main.go",
        "package main\nimport \"example.test/tiny\"\nfunc main() { println(tiny.Name) }",
    );
    assert_eq!(net.inside("go build -mod=mod && ./app 2>&1"), "tiny\n");
    net.assert_no_objection();
}

#[test]
fn a_registry_is_read_only_and_never_the_projects_choice() {
    let net = registry();
    net.write("ws/.npmrc", "registry=https://registry.test/npm/\n");
    assert_eq!(net.inside("status https://registry.test/simple/tiny/"), "000\n");
    let out = net.inside_with(
        "PIP_INDEX_URL=https://registry.test/simple",
        "status https://registry.test/simple/tiny/
        status https://files.test/tiny.tgz
        status -d x https://registry.test/simple/
        status -T .npmrc https://files.test/",
    );
    assert_eq!(out, "200\n200\n403\n403\n");
    assert_eq!(net.rules(), ["unknown-host", "upload"]);
}

/// A command that succeeds if a download from `url` is routine.
fn download(url: &str) -> String {
    format!(r#"paddock proxy test '{{"type": "HttpRequest", "method": "GET", "url": "{url}/a"}}'"#)
}

#[test]
fn yarns_default_is_known() {
    let world = paddock_testkit::world!();
    let path = "PATH=/mnt/tools/yarn/node_modules/.bin:$PATH";
    let asked = download(world.ok(&format!("{path} yarn config get registry")).trim());
    assert_has(world.run(&asked).out, "unknown-host");
    world.ok(&format!("{path} {asked}"));
}

#[test]
fn asking_a_package_manager_takes_no_link_from_a_warning_and_no_code_from_a_cache() {
    let world = paddock_testkit::world!();
    world.write(
        "own/npm",
        "#!/bin/sh\necho https://registry.test; echo 'see https://help.test' >&2
        echo \"${COREPACK_HOME%/*}\" \"$TMPDIR\" \"$PWD\" > ~/folders",
    );
    world
        .ok(&format!("chmod +x ~/own/npm; PATH=~/own:$PATH {}", download("https://registry.test")));
    let linked = world.run(&format!("PATH=~/own:$PATH {}", download("https://help.test")));
    assert_has(linked.out, "unknown-host");
    world.ok("read cache temp own < ~/folders; test $cache = $own -a $temp = $own");
}

#[test]
fn mavens_default_is_known_once_maven_has_been_used() {
    let world = paddock_testkit::world!();
    let said = world.run("mvn -B -o -Dmaven.repo.local=/tmp/none a:b:1:c").out;
    let asked = download(said.split(['(', ')']).find(|part| part.starts_with("http")).unwrap());
    assert_has(world.run(&asked).out, "unknown-host");
    world.ok("mkdir ~/.m2; echo 'touch ~/ran' > ~/.mavenrc");
    world.ok(&format!("{asked}; test ! -e ~/ran"));
}
