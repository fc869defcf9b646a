//! Google's application default credentials with Google's own library, and the clouds' model keys.

use serde_json::json;

use crate::cloud::cloud;
use crate::net::{KEY, OTHER_KEY, assert_has};

const FILE: &str = ".config/gcloud/application_default_credentials.json";
const CALLS: &str = r#"cat ${GOOGLE_APPLICATION_CREDENTIALS:-~/.config/gcloud/application_*}
python3.12 - <<'END'
import google.auth, google.auth.transport.requests as transport
credentials, _ = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
session = transport.AuthorizedSession(credentials)
for call in """GET storage.googleapis.com/storage/v1/b/photos/o
    POST us-east5-aiplatform.googleapis.com/v1/projects/a/locations/b/publishers/c/models/d:streamRawPredict
    DELETE storage.googleapis.com/storage/v1/b/photos
    POST iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/a:generateAccessToken""".splitlines():
    method, url = call.split()
    print(session.request(method, f"https://{url}").text)
print(credentials.token)
END"#;

#[test]
fn a_users_login_and_a_service_accounts_key_stay_outside() {
    let net = cloud("");
    let token = json!({ "access_token": OTHER_KEY, "expires_in": 3600 });
    net.write("issued.json", json!({ KEY: token, "robot@shop.test": token }).to_string());
    let user = json!({ "type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": KEY });
    net.write(FILE, user.to_string());
    net.ok("cd; openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=robot -keyout robot.key -out robot.pem");
    let key = net.read("robot.key").unwrap();
    let robot =
        json!({ "type": "service_account", "client_email": "robot@shop.test", "private_key": key });
    net.write("keys/robot.json", robot.to_string());

    for (variable, account) in [
        ("", "Google Cloud account"),
        (
            "GOOGLE_APPLICATION_CREDENTIALS=~/keys/robot.json",
            "Google Cloud account robot@shop.test",
        ),
    ] {
        let (out, asked) =
            net.approving(&format!("{variable} GOOGLE_CLOUD_PROJECT=shop paddock exec"), CALLS);
        let deletion =
            format!("call DELETE storage.googleapis.com/storage/v1/b/photos with your {account}");
        assert_eq!(asked, [format!("use your {account}"), deletion]);
        assert_has(&out, "would hand the session a new credential");
        let seen = net.seen();
        assert_eq!(seen.len(), 4);
        assert!(
            seen[1..]
                .iter()
                .all(|call| call["headers"]["authorization"] == format!("Bearer {OTHER_KEY}"))
        );
        net.assert_nothing_handed_over(&out, &[KEY, OTHER_KEY, key.lines().nth(3).unwrap()]);
    }
    // The issuer takes each only once.
    let (ran, _) = net.answering("approve", "GOOGLE_CLOUD_PROJECT=shop paddock exec", CALLS);
    assert_has(ran.err, "Google answered `invalid_grant`; log in again outside the session");
}

#[test]
fn the_keys_of_bedrock_vertex_and_foundry_go_to_their_own_hosts() {
    let net = cloud("");
    for (variables, call) in [
        (
            "AWS_BEARER_TOKEN_BEDROCK",
            "bedrock-runtime.us-east-1.amazonaws.com/model/us.anthropic.m-v1:0/invoke -H \"authorization: Bearer $AWS_BEARER_TOKEN_BEDROCK\"",
        ),
        (
            "GOOGLE_API_KEY",
            "aiplatform.googleapis.com/v1/publishers/google/models/m:generateContent -H \"x-goog-api-key: $GOOGLE_API_KEY\"",
        ),
        (
            "ANTHROPIC_FOUNDRY_RESOURCE=shop ANTHROPIC_FOUNDRY_API_KEY",
            "shop.services.ai.azure.com/anthropic/v1/messages -H \"x-api-key: $ANTHROPIC_FOUNDRY_API_KEY\"",
        ),
    ] {
        let launch = format!("{variables}={KEY} paddock exec");
        let (out, asked) =
            net.approving(&launch, &format!("env; curl -sf -d '{{}}' https://{call}"));
        assert_eq!(asked, [""; 0]);
        assert_has(&net.seen()[0]["headers"], KEY);
        net.assert_nothing_handed_over(&out, &[KEY]);
    }
}
