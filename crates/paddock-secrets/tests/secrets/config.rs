//! Finding secrets in configuration, and the hosts that they belong to.

use std::path::Path;

use paddock_secrets::Watchlist;
use paddock_secrets::config::{Evidence, Scrubber, Secret, Syntax, Unvouched, Wrapping};

use crate::Random;

/// A path, its content with `«»` around each token, and the tokens' origins (`-` for none).
#[rustfmt::skip]
const FILES: &[(&str, &str, &str)] = &[
    (".npmrc", "//a.test/x/:_authToken=«one»\nalways-auth=true\n; //b.test:8443/:_authToken = \"«two»\" # old\n", "https://a.test https://b.test:8443"),
    (".npmrc", "registry=http://auth:81/\n_auth=«dTpw»\n//auth:81/:_password=«cA==»\n@auth:registry=https://c.test\n", "http://auth:81 http://auth:81"),
    (".npmrc", "_authToken=«one»\n//a.test/:_authToken=${NPM}\nodd_secret=«two»", "- -"),
    (".yarnrc.yml", "npmRegistries:\n  \"//a.test\":\n    npmAuthToken: «one»\nnpmScopes:\n  s:\n    npmAuthIdent: 'me:«two»'\n    npmRegistryServer: \"https://b.test\"\nnpmAuthToken: \"«${T:-three}»\"\n", "https://a.test https://b.test -"),
    ("env.nu", "$env.OPENROUTER_API_KEY = \"«one»\"\nif [ $token = x ] { print $password }\n", "-"),
    ("profile.ps1", "$env:AZURE_CLIENT_SECRET = '«o~n.e»'\r\n$apiKey=\"«two»\"\r\n", "- -"),
    (".netrc", "machine a.test\n# machine old.test password «zero»\n# the password\n login password\n password «o#ne»\ndefault login me password \"«t wo»\"\n", "https://old.test https://a.test -"),
    (".git-credentials", "https://x-access-token:«one»@a.test\nhttps://«two»:x-oauth-basic@b.test:443/r\nhttp://me:«a@b»@c.test\nhttps://me:«a/b»@d.test\n", "https://a.test https://b.test http://c.test -"),
    ("gh/hosts.yml", "a.test:\n    users:\n        me:\n            oauth_token: «one»\n    oauth_token: «one» # mine\nb.test: { oauth_token: «two», user: me }\nc.test:\n  oauth_token: >-\n    «three»\n", "https://a.test https://a.test https://b.test https://c.test"),
    (".pypirc", "[main]\nusername = __token__\npassword = «o #ne»\n[own]\npassword:\n  «two»\nrepository: https://a.test/up\n#[old]\n#password=«three»\n", "- https://a.test -"),
    ("pip.conf", "[global]\nindex-url = https://me:«one»@a.test/simple\nextra-index-url =\n  https://«sixteen-letters-long»@b.test\n", "https://a.test https://b.test"),
    ("uv.toml", "[[index]]\nurl = 'https://me:«one»@a.test/s?token=«two»'\n", "https://a.test https://a.test"),
    (".condarc", "channels:\n  - https://a.test/t/«sixteen-letters-long»/c\n", "https://a.test"),
    (".condarc", "channels:\n  - https://mygitlab.com/t/«sixteen-letters-long»/c\n", "https://mygitlab.com"),
    ("go/env", "GOPROXY=https://me:«one»@a.test,https://me:«two»@b.test|direct\n", "https://a.test https://b.test"),
    ("credentials.toml", "[registry]\ntoken = \"«one»\" # token = '«old»'\n[registries.own]\ntoken = \"\"\"\n«two»\"\"\"\n", "- - -"),
    ("config.toml", "[registries.own]\nindex = \"sparse+https://a.test/i/\"\ntoken = \"Bearer «one»\"\ncredential-provider = \"cargo:token\"\n[registries]\nb = { index = \"https://b.test\", token = \"«two»\" }\n", "https://a.test https://b.test"),
    ("config.json", "{\"auths\":{\"https://a.test/v1/\":{\"auth\":\"«dTpw»\"},\"b.test:5000\":{\"identitytoken\":\n\"«two»\"}},\"credsStore\":\"pass\"}", "https://a.test https://b.test:5000"),
    ("providers.json", r#"{"a":{"auth":{"accessToken":"«Zq7vN2xK9mB4tR8wL3cY»","x":1}},"secrets":{"b":"«q7Zk2XvR9bLm4TcW»"},"password":["«k2XvR9bLm4TcWq7Z»"]}"#, "- - -"),
    ("tool.json", "{\"secrets\": {\n  \"work\": \"«q7Zk2XvR9bLm4TcW»\"\n}, \"build\": \"k2XvR9bLm4TcWq7Z\"}", "-"),
    ("settings.xml", "<server><password>\n «one»\n</password><id>m</id></server><!-- <server><id>o</id><password><![CDATA[«t<wo»]]></password></server> -->\n<server><password>${env.P}</password></server><mirror><id>m</id><url>https://a.test/m</url></mirror>", "https://a.test -"),
    ("gradle.properties", "ownUrl=https://a.test\nownPassword=«one»\nsigning.password : «two»\napiKey «three»\n# set the password here\n", "https://a.test - -"),
    (".bundle/config", "---\nBUNDLE_MY___GEMS__TEST: \"me:«one»\"\nBUNDLE_HTTPS://B__TEST/X/: \"«two»\"\nBUNDLE_BUILD__PG: \"--x\"\nBUNDLE_PATH: \"v\"\n", "https://my-gems.test https://b.test"),
    (".gitconfig", "[http \"https://a.test/\"]\n\textraheader = AUTHORIZATION: basic «dTpw»\n[url \"https://me:«two»@b.test/\"]\n\tinsteadOf = ssh://git@b.test/\n[credential]\n\thelper = \"!f() { echo password=«three»; }; f\"\n[user]\n\tsigningkey = k\n", "https://a.test https://b.test -"),
    (".bashrc", "declare -x A_TOKEN=\"«one»\"\ntypeset -x DB_PASSWORD='«pa$$ word»' B=1\nexport PGPASSWORD=«a$b» PORT=1\nX_SECRET=«xy» run it\n: ${MY_TOKEN:=«two»}\n", "- - - - -"),
    (".bashrc", "export JIRA_URL=https://a.test\nexport JIRA_API_TOKEN=«one»\nexport OTHER_TOKEN=«two» # note\n# export OLD_PASSWORD=«three»\n", "https://a.test - -"),
    (".bashrc", "alias db='mysql -u me -p«one» app'\nalias up='curl -u me:«two» -H \"Authorization: Bearer «three»\" x'\nsshpass -p «four» ssh a\nrun --password «five» --api-key=«six» -v\n", "- - - - - -"),
    (".zshrc", "export PASSWORD='«it'\\''s»'\nexport DATABASE_URL=postgres://me:«one»@db/app\nexport https_proxy=me:«two»@proxy:3128\n", "- - -"),
    ("config.fish", "set -gx API_TOKEN «one»\nset --export DB_PASSWORD \"«t wo»\"\nset -l password «three»\n", "- - -"),
    ("fish_variables", "SETUVAR --export API_TOKEN:«one\\x2dtwo»\nSETUVAR DB:postgres\\x3a//me\\x3a«three»\\x40db\nSETUVAR fish_color_cwd:green\n", "- -"),
    (".cshrc", "setenv API_TOKEN «one»\n", "-"),
    ("mise/config.toml", "[env]\nDB_PASSWORD = \"«one»\"\nPIN_PASSWORD = «1234»\nNODE_ENV = 'test'\n", "- -"),
    (".curlrc", "user = \"me:«one»\"\n-u me:«two»\nheader = \"Authorization: Bearer «three»\"\noauth2-bearer «four»\nproxy-user = me:«five»\n", "- - - - -"),
    (".wgetrc", "http_password = «one two»\n", "-"),
    ("env.nu", "$env.OPENROUTER_API_KEY = \"«one»\"\nif [ $token = x ] { print $password }\n", "-"),
    ("profile.ps1", "$env:AZURE_CLIENT_SECRET = '«o~n.e»'\r\n$apiKey=\"«two»\"\r\n", "- -"),
    (".netrc", "machine a.test login «one» password x-oauth-basic\nmachine b.test\npassword x-oauth-basic\nlogin «two»\n", "https://a.test https://b.test"),
    (".npmrc", "registry=https://a.test/«q7Zk2XvR9bLm4TcW»/team/npm/\n", "https://a.test"),
    (".git-credentials", "https://me:«one»@a.test%3a8443\n", "https://a.test:8443"),
    ("work.inc", "[http \"https://a.test\"]\n\textraHeader = \"PRIVATE-TOKEN: «one»\"\n[sendemail]\n\tsmtpPass = «two»\n\tsmtppass = «three»\n", "https://a.test - -"),
    ("settings.json", "{\"env\": {\"ANTHROPIC_BASE_URL\": \"https://a.test\", \"ANTHROPIC_AUTH_TOKEN\": \"«one»\", \"X_SECRET\": \"«t\\\"wo»\"},\n\"mcpServers\": {\"m\": {\"url\": \"https://b.test/mcp\", \"headers\": {\"Authorization\": \"Bearer «three»\"}},\n\"n\": {\"command\": \"x\", \"args\": [\"--token\", \"«four»\", \"--api-key=«five»\"]}}}", "https://a.test - https://b.test - -"),
    ("config.toml", "[model_providers.a]\nbase_url = \"https://a.test/v1\"\nexperimental_bearer_token = \"«one»\"\n[mcp_servers.m]\nurl = \"https://b.test\"\n[mcp_servers.m.http_headers]\nX-Api-Key = \"«two»\"\n", "https://a.test https://b.test"),
    ("tool.yaml", "servers:\n- url: https://a.test\n  token: «one»\n- url: https://b.test\n  password: «t wo» # note\nenv:\n  - name: API_TOKEN\n    value: «three»\napi_keys:\n  - «q7Zk2XvR9bLm4TcW»\n  - acme=«Lm4TcWq7Zk2XvR9b»\n", "https://a.test https://b.test - - -"),
    ("NuGet.Config", "<add key=\"ClearTextPassword\" value=\"«one»\" />\n<key>Password</key><string>«two»</string>", "- -"),
    ("init.lua", "vim.env.API_TOKEN = \"«one»\"\nvim.fn.setenv('DB_PASSWORD', '«two»')\nlocal token = next_token\n", "- -"),
    (".msmtprc", "account me\npassword «one»\n# my old token was «q7Zk2XvR9bLm4TcW»\n", "- -"),
    ("gem/credentials", "---\n:rubygems_api_key: «one»\n:work: «q7Zk2XvR9bLm4TcW»\n", "- -"),
    ("tool/token", "«one»\n", "-"),
    (".pgpass", "db:5432:app:me:«one»\n", "-"),
    ("app.ini", "db = \"Server=x;Password=«one»;Pooling=true\"\n", "-"),
];

/// Lines that hold no secret, each under the name of a file that it could stand in.
#[rustfmt::skip]
const HARMLESS: &[(&str, &str)] = &[
    (".bashrc", r#"export GITHUB_TOKEN=$(gh auth token) A_SECRET="$(pass show "a b")" B_TOKEN=`cat x`
export NPM_TOKEN="$GITHUB_TOKEN" C_TOKEN=${D_TOKEN:-} E_TOKEN="${A}:${B}" F_PASSWORD=$1 G_TOKEN="$@"
export PASSWORD_STORE_DIR=~/store VAULT_TOKEN_FILE=token.txt SECRETS="$HOME/.secrets" PGPORT=5432
export MAX_THINKING_TOKENS=8000 GPG_KEY=3AA5C34371567BD23AA5C34371567BD2DEADBEEF TOKEN=
export PROMPT_COMMAND='history -a' REV=5f2b9c1de47a8036b1c9e2f4d7a60385c1e9b2d4 SSH_ASKPASS=helper
alias pass=gopass gettoken='gcloud auth print-access-token'
alias pw='pwgen 20'
read -rs -p "Password: " password; echo "Bad token: try again"; local token=$2
[ -z "$API_TOKEN" ] || [ "$token" = none ] || curl -H "Authorization: Bearer $API_TOKEN" -u "$USER:$PASS" x
case $1 in --password) shift ;; --token=*) ;; esac
pass init
docker run -u 1000:1000 -p 80:80 x; mysql -p app; mkdir -p secrets; source ~/.secrets.sh
curl https://github.com/a/b/raw/5f2b9c1de47a8036b1c9e2f4d7a60385c1e9b2d4/x.sh https://me:$PW@a.test
# Ask for the password: it is needed once"#),
    ("config.fish", "set -gx API_TOKEN (cat ~/token)\nset -gx PASSWORD $argv[1]\nset -e TOKEN\nfunction token\nend"),
    (".gitconfig", "[user]\nsigningkey = 3AA5C34371567BD2\nsigningKey = ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIq7Zk2XvR9bLm4TcW\n[credential \"https://a.test\"]\nhelper = store\nusername = me\nuseHttpPath = true\n[alias]\ntoken = \"!gh auth token\"\n[url \"ssh://git@a.test:22/\"]\ninsteadOf = https://first.last-name.company@a.test/\n[branch \"fix-token\"]\nmerge = refs/heads/fix-token\n[http]\ncookieFile = ~/.cookies"),
    ("config", "Host a\n  PasswordAuthentication no\n  NumberOfPasswordPrompts 3\n  PreferredAuthentications publickey,password\n  IdentityFile ~/.ssh/id_key\n  HostKeyAlgorithms ssh-ed25519-cert-v01@openssh.com,rsa-sha2-512"),
    ("gpg.conf", "default-key 3AA5C34371567BD23AA5C34371567BD2DEADBEEF\nkeyserver hkps://keys.a.test\nkeyid-format 0xlong"),
    (".npmrc", "always-auth=true\nauth-type=web\n//a.test/:_authToken=${NPM_TOKEN}\n@auth:registry=https://a.test/"),
    (".claude.json", r#"{"claudeCodeFirstTokenDate": "2025-06-01T10:00:00.000Z", "userID": "5f2b9c1de47a8036b1c9e2f4d7a60385c1e9b2d45f2b9c1de47a8036b1c9e2f4",
"oauthAccount": {"accountUuid": "9b2f1c7e-4d3a-4b8e-a1f0-6c5d2e8b7a91"}, "lastTotalInputTokens": 123456789, "lastSessionId": "9b2f1c7e-4d3a-4b8e-a1f0-6c5d2e8b7a91",
"apiKeyHelper": "get-key", "hasToken": true, "apiKey": "{env:KEY}", "token": null, "secrets": [], "allow": ["Bash(gh auth token:*)", "token", "other"],
"env": {"API_TOKEN": "${API_TOKEN}", "SECRET": "op://vault/item"}}"#),
    ("config.toml", "env_key = \"OPENAI_API_KEY\"\nbearer_token_env_var = \"GH_PAT\"\ncredential-provider = \"cargo:token\"\nmodel_auto_compact_token_limit = 200000\n\"npm:prettier\" = \"3\"\nchecksum = \"sha256:5f2b9c1de47a8036b1c9e2f4d7a60385\""),
    ("init.lua", "local token = os.getenv('TOKEN')\nopts.api_key = key\nvim.g.leader_key = '<Space>'\nif token == 'x' then end"),
    ("settings.xml", "<privateKey>${user.home}/.ssh/id</privateKey><password>${env.P}</password>"),
];

fn scrubber<'a>(path: &str, known: &'a Watchlist) -> Scrubber<'a> {
    Scrubber { syntax: Syntax::of(Path::new(path)), evidence: Evidence::Name, known }
}

fn find(path: &str, content: &str) -> Vec<Secret> {
    scrubber(path, &Watchlist::default()).find(content.as_bytes()).unwrap()
}

/// `content` with `«»` around each secret.
fn marked(content: &str, secrets: &[Secret]) -> String {
    let mut marked = content.to_owned();
    for secret in secrets.iter().rev() {
        marked.insert(secret.span.end, '»');
        marked.insert(secret.span.start, '«');
    }
    marked
}

#[test]
fn secrets_are_found_and_bound_however_the_file_is_saved() {
    let mut wrong = Vec::new();
    for (path, expected, origins) in FILES {
        for expected in
            [expected.to_string(), format!("\u{feff}{}", expected.replace('\n', "\r\n"))]
        {
            let content = expected.replace(['«', '»'], "");
            let secrets = find(path, &content);
            let seen: Vec<_> =
                secrets.iter().map(|own| own.origin.as_deref().unwrap_or("-")).collect();
            if marked(&content, &secrets) != expected || seen.join(" ") != *origins {
                wrong.push(format!("{path}: {:?} {seen:?}", marked(&content, &secrets)));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn references_code_and_settings_stay() {
    let found = HARMLESS.iter().map(|(path, content)| marked(content, &find(path, content)));
    let wrong: Vec<_> = found
        .flat_map(|marked| {
            marked.lines().filter(|line| line.contains('«')).map(String::from).collect::<Vec<_>>()
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn secrets_arrive_unescaped_and_unwrapped() {
    let login = |user: &str| Wrapping::Base64(user.into());
    for (path, content, value, wrapping, registry) in [
        (".npmrc", "_auth=dTpw", "p", login("u:"), None),
        (".npmrc", "//a.test/:_password=\"cA==\"", "p", login(""), None),
        (".git-credentials", "https://me:a%40b@a.test", "a@b", Wrapping::Plain, None),
        (
            "credentials.toml",
            "[registries.own]\ntoken = \"a\\\"b\"",
            "a\"b",
            Wrapping::Plain,
            Some("own"),
        ),
        (
            "settings.xml",
            "<server><id>m</id><password>a&amp;b</password></server>",
            "a&b",
            Wrapping::Plain,
            Some("m"),
        ),
        ("fish_variables", "SETUVAR A_TOKEN:a\\x2db", "a-b", Wrapping::Plain, None),
    ] {
        let [secret] = &find(path, content)[..] else { panic!("{content}") };
        assert_eq!(
            (&*secret.value, &secret.wrapping, secret.registry.as_deref()),
            (value, &wrapping, registry)
        );
    }
}

#[test]
fn references_are_reported_with_their_origin() {
    let content = "//a.test/:_authToken=${NPM}\n# //old.test/:_authToken=${NPM}\ncache=${HOME}/c\n";
    let found = scrubber(".npmrc", &Watchlist::default()).references(content.as_bytes());
    let found: Vec<_> = found.iter().map(|own| (&*own.variable, &*own.origin)).collect();
    assert_eq!(found, [("NPM", "https://a.test")]);
}

#[test]
fn a_known_value_is_secret_under_any_name() {
    let mut known = Watchlist::default();
    known.insert("KEY", "two-words-9");
    let content = "note = two-words-9\nother = two-words-99\n";
    let secrets = scrubber("rc", &known).find(content.as_bytes()).unwrap();
    assert_eq!(marked(content, &secrets), "note = «two-words-9»\nother = two-words-99\n");
}

#[test]
fn arguments_are_values_up_to_their_end() {
    let expected = "tool\0--password=«a b»\0--token\0«c d»\0--verbose\0-e\0DB_SECRET=«e f»\0sh -c 'X_TOKEN=«gg» run'\0mysql\0-p«hh»\0";
    let content = expected.replace(['«', '»'], "");
    let known = &Watchlist::default();
    let scrubber = Scrubber { syntax: Syntax::Arguments, evidence: Evidence::Name, known };
    assert_eq!(marked(&content, &scrubber.find(content.as_bytes()).unwrap()), expected);
}

#[test]
fn in_a_script_only_a_value_that_looks_secret_is_one() {
    let expected = "token = next\nPASSWORD = 'postgres'\nAPI_TOKEN = '«q7Zk2XvR9bLm4TcW»'\nrev = 'Lm4TcWq7Zk2XvR9b'\n\
        SECRET_KEY = 'django-insecure-7x!k2q@w9z#v4m8b1n5c3j6h0g_f+d=s^r*t&p%l-y'\n";
    let content = expected.replace(['«', '»'], "");
    let known = Watchlist::default();
    let scrubber = Scrubber { evidence: Evidence::Value, ..scrubber("deploy", &known) };
    assert_eq!(marked(&content, &scrubber.find(content.as_bytes()).unwrap()), expected);
}

#[test]
fn what_cannot_be_searched_is_not_declared_clean() {
    let known = Watchlist::default();
    let find = |content: &[u8]| scrubber("rc", &known).find(content).err();
    assert_eq!(find(b"t\0o\0k\0e\0n\0"), Some(Unvouched::Binary));
    assert_eq!(find(&vec![b' '; (64 << 20) + 1]), Some(Unvouched::TooLarge));
    assert_eq!(find("token=a\n".repeat(10_001).as_bytes()), Some(Unvouched::TooMany));
}

#[test]
fn damaged_files_keep_their_bytes_and_lose_their_tokens() {
    let mut random = Random(7);
    let known = Watchlist::default();
    let pieces = [
        "\n", "\r", " ", "\"", "'", "=", ":", "#", "\\", "é", "token", "password", "://", "@", "{",
        "}", "[", "<", ">", "<server>", "</", "- ", "a", "$", "(", "\\x", "<!--", "-->",
        "machine ",
    ];
    for _ in 0..20_000 {
        let path = random.pick(FILES).0;
        let content = format!("{}\nMY_TOKEN=\"sesame\"\n", random.text(&pieces, 14));
        let scrubber = scrubber(path, &known);
        let mut count = 0;
        let scrubbed = scrubber.scrub(content.as_bytes(), |_| {
            count += 1;
            Some(format!("stand{count}in"))
        });
        let scrubbed = scrubbed.unwrap();
        assert!(
            !String::from_utf8_lossy(&scrubbed.content).contains("sesame"),
            "{path} {content:?}"
        );
        let restored = scrubber.restore(content.as_bytes(), &scrubbed.content, &scrubbed.swaps);
        assert_eq!(String::from_utf8_lossy(&restored.content), content, "{path}");
        assert_eq!((restored.moved, restored.lost), (None, None), "{path} {content:?}");
    }
}

#[test]
fn a_certificate_spells_no_secret_by_chance() {
    let mut random = Random(11);
    let known = Watchlist::default();
    for _ in 0..2_000 {
        let der: Vec<_> = (0..380 + random.below(60)).map(|_| random.below(256) as u8).collect();
        let lines: Vec<_> = der.chunks(48).map(|line| data_encoding::BASE64.encode(line)).collect();
        let body = lines.join("\n");
        let pem = format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
        assert!(scrubber("ca.pem", &known).find(pem.as_bytes()).unwrap().is_empty(), "{pem}");
    }
}

#[test]
fn a_value_that_is_appended_is_a_secret_too() {
    let known = Watchlist::default();
    for (file, text) in
        [(".bashrc", "export API_KEY+=q7Zk2mVx9Lp4\n"), ("Makefile", "PASSWORD+=q7Zk2mVx9Lp4\n")]
    {
        assert_eq!(scrubber(file, &known).find(text.as_bytes()).unwrap().len(), 1, "{text}");
    }
}
