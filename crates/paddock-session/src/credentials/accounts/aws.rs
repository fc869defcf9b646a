//! AWS: keys in variables, and the profiles of its two files. To a session, every profile looks
//! like one with plain keys.

use std::sync::Arc;
use std::time::SystemTime;

use data_encoding::BASE32_NOPAD;
use paddock_gateway::{Account, AwsKeys, Cloud, Keys, Proof};
use paddock_policy::places::{AccountFile, Places};
use paddock_policy::{Engine, Origin};
use paddock_secrets::{is_secret_pair, is_worth_watching};
use serde_json::Value;

use super::ini::{self, Section, Setting};
use super::{FROM_FILE, Reading, good_until, text_of};
use crate::credentials::bindings::{Bindings, is_passed};
use crate::outside::runner::{self, Runner};

const KEY_VARIABLES: [&str; 3] =
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
/// How the settings begin by which AWS's own client must fetch a profile's keys.
const FETCHED: [&str; 4] = ["role_arn", "sso_", "login_session", "web_identity_token_file"];
/// And those that say anything else about its keys.
const OF_KEYS: [&str; 11] = [
    "aws_access_key_id",
    "aws_secret",
    "aws_session",
    "aws_security",
    "credential_",
    "source_profile",
    "role_",
    "external_id",
    "mfa_",
    "duration_seconds",
    "x_",
];

/// Each variable that holds a part of the keys, with its value and its placeholder.
pub fn from_variables(reading: &Reading) -> Vec<(&'static str, String, String)> {
    let Reading { accounts, bindings, engine } = reading;
    let variable =
        |name: &str| bindings.homes().variable(name, engine.places().site()).map(String::from);
    let [Some(id), Some(secret), token] = KEY_VARIABLES.map(variable) else { return Vec::new() };
    if is_passed(engine.settings(), KEY_VARIABLES[1]) {
        return Vec::new();
    }
    let placeholder = key_id(bindings, &id);
    let filler = placeholder.repeat(2);
    let real = AwsKeys {
        id: id.trim().into(),
        secret: secret.trim().into(),
        token: token.as_deref().map(|token| token.trim().into()),
    };
    let expiry = variable("AWS_CREDENTIAL_EXPIRATION");
    let source = move |_: &Engine, _: &_| {
        Ok(Keys::new(Proof::Aws(real.clone()), good_until(expiry.as_deref())?))
    };
    let name = "AWS keys from the environment".into();
    accounts.add(
        &placeholder,
        Account::new(name, Cloud::Aws, Box::new(source)),
        endpoints(reading),
    );
    let mut replaced =
        vec![(KEY_VARIABLES[0], id, placeholder), (KEY_VARIABLES[1], secret, filler.clone())];
    replaced.extend(token.map(|token| (KEY_VARIABLES[2], token, filler + "TOKEN")));
    replaced
}

/// It has the length and the letters of a real one.
pub fn key_id(bindings: &Bindings, seed: &str) -> String {
    format!("PADDOCK{}", &BASE32_NOPAD.encode(&bindings.mark(seed))[..13])
}

pub fn serve(text: &str, kind: AccountFile, reading: &Reading) -> Option<String> {
    let origins = endpoints(reading);
    let mut served =
        String::from("# Paddock holds the real keys, and signs each request with them.\n");
    for section in
        ini::parse(text)?.iter().filter(|section| !section.title.starts_with("sso-session"))
    {
        served.push_str(&format!("\n[{}]\n", section.title));
        for setting in section.settings.iter().filter(|setting| is_shown(setting)) {
            served.push_str(&format!("{} = {}\n", setting.name, setting.value));
            for nested in setting.nested.iter().filter(|nested| is_shown(nested)) {
                served.push_str(&format!("  {} = {}\n", nested.name, nested.value));
            }
        }
        let has_keys = is_fetched(section)
            || ["aws_access_key_id", "credential_process"]
                .iter()
                .any(|name| section.get(name).is_some());
        if let Some(profile) = profile_of(section, kind).filter(|_| has_keys) {
            let id = key_id(reading.bindings, &format!("profile {profile}"));
            served
                .push_str(&format!("aws_access_key_id = {id}\naws_secret_access_key = {id}{id}\n"));
            let runner = Arc::clone(&reading.accounts.runner);
            let name = format!("AWS profile {profile}");
            let source = move |engine: &Engine, _: &_| keys_of(&profile, &runner, engine.places());
            reading.accounts.add(
                &id,
                Account::new(name, Cloud::Aws, Box::new(source)),
                origins.clone(),
            );
        }
    }
    Some(served)
}

fn is_shown(setting: &Setting) -> bool {
    let Setting { name, value, .. } = setting;
    let is_of_keys = FETCHED.iter().chain(&OF_KEYS).any(|start| name.starts_with(start));
    let has_password = value.contains("://") && value.contains('@');
    !is_of_keys && !has_password && !is_secret_pair(name, value) && !is_worth_watching(value)
}

fn is_fetched(section: &Section) -> bool {
    section
        .settings
        .iter()
        .any(|setting| FETCHED.iter().any(|start| setting.name.starts_with(start)))
}

fn profile_of(section: &Section, kind: AccountFile) -> Option<String> {
    let name = match section.title.strip_prefix("profile ") {
        _ if kind == AccountFile::AwsCredentials || section.title == "default" => &section.title,
        name => name?.trim().trim_matches(['"', '\'']),
    };
    Some(name.into())
}

/// Each section of both files, those with keys first.
fn sections(places: &Places) -> Vec<(AccountFile, Section)> {
    let of_kind = |kind| {
        let texts = places.account_files(kind).filter_map(|path| text_of(path).ok());
        texts.filter_map(|text| ini::parse(&text)).flatten().map(move |section| (kind, section))
    };
    [AccountFile::AwsCredentials, AccountFile::AwsConfig].into_iter().flat_map(of_kind).collect()
}

/// The servers that the user's variables and profiles name in place of AWS's own.
fn endpoints(reading: &Reading) -> Vec<Origin> {
    let places = reading.engine.places();
    let variables = reading.bindings.homes().variables(places.site());
    let is_endpoint =
        |name: &str| name.starts_with("AWS_ENDPOINT_URL") || name == "ANTHROPIC_BEDROCK_BASE_URL";
    let in_variables = variables.filter(|(name, _)| is_endpoint(name)).map(|(_, url)| url);
    let sections = sections(places);
    let settings = sections.iter().flat_map(|(_, section)| &section.settings);
    let settings = settings.flat_map(|setting| [setting].into_iter().chain(&setting.nested));
    let in_files =
        settings.filter(|setting| setting.name == "endpoint_url").map(|setting| &*setting.value);
    in_variables.chain(in_files).filter_map(Origin::parse).collect()
}

/// In the order in which AWS's clients look for them.
fn keys_of(profile: &str, runner: &Runner, places: &Places) -> Result<Keys, String> {
    let all = sections(places);
    if sections_of(profile, &all).any(is_fetched) {
        check_sources(profile, &all, places)?;
        let arguments =
            ["configure", "export-credentials", "--profile", profile, "--format", "process"];
        return from_helper(&runner.run("aws", &arguments, &[], places)?);
    }
    for section in sections_of(profile, &all) {
        if let Some(id) = section.get("aws_access_key_id") {
            let secret =
                section.get("aws_secret_access_key").ok_or("it has no aws_secret_access_key")?;
            let token = section.get("aws_session_token").or(section.get("aws_security_token"));
            let real =
                AwsKeys { id: id.into(), secret: secret.into(), token: token.map(Into::into) };
            return Ok(Keys::new(Proof::Aws(real), SystemTime::now() + FROM_FILE));
        }
        if let Some(helper) = section.get("credential_process") {
            return from_helper(&runner.run_line(helper, places)?);
        }
    }
    Err("it no longer has any keys".into())
}

/// Checks the helpers of the profiles from which a role gets its own keys.
fn check_sources(
    profile: &str,
    all: &[(AccountFile, Section)],
    places: &Places,
) -> Result<(), String> {
    let mut name = profile;
    // A longer chain is a loop.
    for _ in all {
        let get = |setting| sections_of(name, all).find_map(|section| section.get(setting));
        get("credential_process").map_or(Ok(()), |helper| runner::check(helper, places))?;
        let Some(source) = get("source_profile") else { break };
        name = source;
    }
    Ok(())
}

fn sections_of<'a>(
    profile: &str,
    all: &'a [(AccountFile, Section)],
) -> impl Iterator<Item = &'a Section> {
    let its = all
        .iter()
        .filter(move |(kind, section)| profile_of(section, *kind).as_deref() == Some(profile));
    its.map(|(_, section)| section)
}

fn from_helper(printed: &str) -> Result<Keys, String> {
    let json: Value = serde_json::from_str(printed).map_err(|_| "its helper printed no JSON")?;
    let text = |name: &str| json[name].as_str().filter(|text| !text.is_empty());
    let required = |name: &str| text(name).ok_or_else(|| format!("its helper gave no {name}"));
    let real = AwsKeys {
        id: required("AccessKeyId")?.into(),
        secret: required("SecretAccessKey")?.into(),
        token: text("SessionToken").map(Into::into),
    };
    Ok(Keys::new(Proof::Aws(real), good_until(text("Expiration"))?))
}
