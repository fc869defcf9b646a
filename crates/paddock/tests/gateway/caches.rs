//! Real package managers work inside, with overlays and without, and leave the real caches as they were.

use crate::net::{KEY, Net, assert_lacks};
use crate::registries::registry;

const PATH: &str = "PATH=/mnt/rust/bin:/mnt/tools/uv/bin:/mnt/tools/pnpm/node_modules/.bin:$PATH";
/// Outside a session each tool must be told whom to trust.
const TRUST: &str =
    "export {SSL_CERT_FILE,NODE_EXTRA_CA_CERTS,PIP_CERT,CARGO_HTTP_CAINFO}=$HOME/pki/ca.pem
    export npm_config_cafile=$SSL_CERT_FILE MAVEN_OPTS=-Dmaven.wagon.http.ssl.insecure=true";
/// Every file of the caches, with its mode, time and content.
const FINGERPRINT: &str = "cd
    find .cache .local .npm .cargo .m2 go -path '.local/*/paddock' -prune -o ! -type d ! -name '.package-cache*' \
        -printf '%p %m %T@ ' -exec sh -c 'sha256sum < \"$0\" || true' {} ';' 2> /dev/null | sort || true";

fn outside(net: &mut Net, script: &str) -> String {
    net.write("hosts", "127.0.0.1 localhost registry.test files.test\n");
    net.admin("mount --bind /mnt/world/home/hosts /etc/hosts");
    let out = net.ok(&format!("export {PATH}; {TRUST}\n{script}"));
    net.admin("umount /etc/hosts");
    out
}

/// `job` starts from nothing in the workspace, and fetches `download`, unless that is in a cache.
fn works_privately(setup: impl Fn(&Net), job: &str, download: &str) {
    for overlay in [true, false] {
        let mut net = registry();
        setup(&net);
        let variables = format!("{PATH} PADDOCK_PRIVATE_OVERLAY={overlay}");
        let downloads = |net: &Net| {
            let log = net.ok("cat ~/registry/log; : > ~/registry/log");
            log.lines().filter(|line| line.contains(download) && line.contains(" 200 ")).count()
        };
        let inside = |net: &Net| {
            let before = net.ok(FINGERPRINT);
            net.inside_with(&variables, job);
            assert_eq!(net.ok(FINGERPRINT), before, "overlay: {overlay}");
            net.assert_no_objection();
            downloads(net)
        };

        assert_ne!(inside(&net), 0);
        assert_eq!(inside(&net), 0, "the next session here fetched it again; overlay: {overlay}");
        outside(&mut net, &format!("paddock clean\n{job}"));
        assert_ne!(downloads(&net), 0);
        let fetched = inside(&net);
        assert!(fetched == 0 || !overlay, "what the user has cached was fetched again");
    }
}

fn node_project(net: &Net) {
    net.write(
        ".npmrc",
        format!("registry=https://registry.test/npm/\n//registry.test/npm/:_authToken={KEY}\n"),
    );
    net.write("ws/package.json", r#"{"name": "app", "dependencies": {"tiny": "1"}}"#);
}

fn python_project(net: &Net) {
    net.write(".config/pip/pip.conf", "[global]\nindex-url = https://registry.test/simple\n");
    net.write(
        ".config/uv/uv.toml",
        "[[index]]\nurl = 'https://registry.test/simple'\ndefault = true\n",
    );
}

fn cargo_project(net: &Net) {
    net.write(
        ".cargo/config.toml",
        "[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+https://registry.test/cargo/'",
    );
    net.write(
        "ws/Cargo.toml",
        "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\ntiny = '1'",
    );
    net.write("ws/src/lib.rs", "");
}

#[test]
fn npm() {
    let job =
        "rm -rf node_modules; npm install --prefer-offline --ignore-scripts; ls node_modules/tiny";
    works_privately(node_project, job, "tiny.tgz");
}

#[test]
fn pnpm() {
    let job = "rm -rf node_modules; pnpm install --ignore-scripts; ls node_modules/tiny/";
    works_privately(node_project, job, "tiny.tgz");
}

#[test]
fn pip() {
    let job = "rm -rf site; python3 -m pip -q install --target site tiny; python3 site/tiny.py";
    works_privately(python_project, job, ".whl");
}

#[test]
fn uv() {
    let job =
        "rm -rf .venv; uv -q venv; uv pip install tiny 2> said; ! grep -i warning said || exit 1
        .venv/bin/python -m tiny";
    works_privately(python_project, job, ".whl");
}

#[test]
fn cargo() {
    works_privately(cargo_project, "cargo build 2> said; ! grep -i warning said", "/download");
}

#[test]
fn go() {
    let setup = |net: &Net| {
        net.write(".config/go/env", "GOPROXY=https://registry.test/go\nGOSUMDB=off\n");
        net.write("ws/go.mod", "module app\nrequire example.test/tiny v1.0.0\n");
        net.write("ws/app.go", "package app\nimport \"example.test/tiny\"\nconst A = tiny.Name");
    };
    works_privately(setup, "go build -mod=mod", ".zip");
}

#[test]
fn maven() {
    let setup = |net: &Net| {
        net.write(
            ".m2/settings.xml",
            "<settings><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf>
            <url>https://registry.test/maven</url></mirror></mirrors></settings>",
        );
        net.write(
            "ws/pom.xml",
            "<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><parent>
            <groupId>test</groupId><artifactId>tiny</artifactId><version>1</version></parent></project>",
        );
    };
    works_privately(setup, "mvn -B -q validate", "tiny-1.pom ");
}

#[test]
fn playwright() {
    // Debian's Chromium stands in for the one that Playwright would have downloaded.
    let setup = |net: &Net| {
        net.configure("allow = ['files.test']");
        let browser =
            ".cache/ms-playwright/chromium_headless_shell-1194/chrome-linux/headless_shell";
        net.write(browser, "#!/bin/sh\nexec /usr/lib/chromium/chromium --host-resolver-rules='MAP * ~NOTFOUND' \"$@\"\n");
        net.ok(&format!("chmod +x ~/{browser}"));
        net.write(
            "ws/render.js",
            "(async () => {
                const browser = await require('/mnt/tools/playwright/node_modules/playwright-core').chromium.launch();
                const page = await browser.newPage();
                if (await page.evaluate('6 * 7') !== 42) process.exit(1);
                await browser.close();
            })()",
        );
    };
    let job = "export PLAYWRIGHT_SKIP_BROWSER_GC=1 PLAYWRIGHT_DOWNLOAD_HOST=https://files.test PLAYWRIGHT_SKIP_VALIDATE_HOST_REQUIREMENTS=1
        /mnt/tools/playwright/node_modules/.bin/playwright-core install ffmpeg; node render.js";
    works_privately(setup, job, "ffmpeg-linux");
}

#[test]
fn building_inside_and_outside_in_turn_rebuilds_nothing() {
    let mut net = registry();
    cargo_project(&net);
    assert!(outside(&mut net, "cargo build 2>&1").contains("Compiling tiny"));
    assert_lacks(net.inside_with(PATH, "cargo build 2>&1"), "Compiling");
    assert_lacks(outside(&mut net, "cargo build 2>&1"), "Compiling");
}
