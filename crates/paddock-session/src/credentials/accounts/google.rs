//! Google's application default credentials. To a session, every kind looks like a user's login.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use data_encoding::BASE64URL_NOPAD;
use paddock_base::text::shorten;
use paddock_gateway::{Account, Cloud, Keys, Proof, Uplink, sign_rs256};
use paddock_policy::{Engine, Origin};
use serde_json::{Value, json};

use super::{MARGIN, Reading, text_of};
use crate::files::now;
use crate::outside::runner::Runner;

const ISSUER: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const SHOWN: [&str; 5] =
    ["account", "client_email", "project_id", "quota_project_id", "universe_domain"];
/// Variables that name a server in place of Vertex's own.
const ENDPOINTS: [&str; 2] = ["ANTHROPIC_VERTEX_BASE_URL", "GOOGLE_VERTEX_BASE_URL"];
/// `gcloud` does not say how old the token is that it prints.
const FROM_GCLOUD: Duration = Duration::from_secs(300);

pub fn parse(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().filter(|file: &Value| file["type"].is_string())
}

pub fn serve(text: &str, path: &Path, reading: &Reading) -> Option<String> {
    let Reading { accounts, bindings, engine } = reading;
    let file = parse(text)?;
    let placeholder = bindings.worded("google", &path.display().to_string());
    let mut served = json!({
        "type": "authorized_user", "client_id": "paddock", "client_secret": "none", "refresh_token": placeholder,
    });
    for name in SHOWN.into_iter().filter(|name| file[name].is_string()) {
        served[name] = file[name].clone();
    }
    let name = match file["client_email"].as_str() {
        Some(email) => format!("Google Cloud account {email}"),
        None => "Google Cloud account".into(),
    };
    let urls =
        ENDPOINTS.iter().filter_map(|name| bindings.homes().variable(name, engine.places().site()));
    let runner = Arc::clone(&accounts.runner);
    let path = path.to_owned();
    let source = move |engine: &Engine, uplink: &Uplink| keys_of(&path, &runner, engine, uplink);
    let account = Account::new(name, Cloud::Google, Box::new(source));
    accounts.add(&placeholder, account, urls.filter_map(Origin::parse).collect());
    serde_json::to_string_pretty(&served).ok()
}

fn keys_of(path: &Path, runner: &Runner, engine: &Engine, uplink: &Uplink) -> Result<Keys, String> {
    let file = parse(&text_of(path)?).ok_or("its file is malformed")?;
    let field = |name: &str| file[name].as_str().ok_or_else(|| format!("its file has no {name}"));
    let issuer = field("token_uri").unwrap_or(ISSUER);
    let assertion;
    let form = match field("type")? {
        "authorized_user" => vec![
            ("grant_type", "refresh_token"),
            ("client_id", field("client_id")?),
            ("client_secret", field("client_secret")?),
            ("refresh_token", field("refresh_token")?),
        ],
        "service_account" => {
            assertion = signed_claims(field("client_email")?, field("private_key")?, issuer)?;
            vec![
                ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                ("assertion", &assertion),
            ]
        }
        _ => {
            let arguments = ["auth", "application-default", "print-access-token"];
            let token = runner.run("gcloud", &arguments, &[], engine.places())?;
            return Ok(Keys::new(
                Proof::Token("Bearer", token.trim().into()),
                SystemTime::now() + FROM_GCLOUD,
            ));
        }
    };
    let reply = uplink
        .post_form(engine, issuer, &form)
        .map_err(|error| format!("Google cannot be reached: {error}"))?;
    let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
    let Some(token) = reply["access_token"].as_str() else {
        let code = shorten(reply["error"].as_str().unwrap_or("no token"), 40);
        return Err(format!("Google answered `{code}`; log in again outside the session"));
    };
    let lifetime = Duration::from_secs(reply["expires_in"].as_u64().unwrap_or(3600).min(86_400));
    Ok(Keys::new(
        Proof::Token("Bearer", token.into()),
        SystemTime::now() + lifetime.saturating_sub(MARGIN),
    ))
}

/// The JWT by which a service account asks for a token.
fn signed_claims(email: &str, key: &str, issuer: &str) -> Result<String, String> {
    let issued = now().as_secs();
    let header = json!({ "alg": "RS256", "typ": "JWT" });
    let claims =
        json!({ "iss": email, "scope": SCOPE, "aud": issuer, "iat": issued, "exp": issued + 3600 });
    let signed =
        [header, claims].map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes())).join(".");
    let signature = sign_rs256(key, signed.as_bytes()).ok_or("its private_key is no RSA key")?;
    Ok(format!("{signed}.{}", BASE64URL_NOPAD.encode(&signature)))
}
