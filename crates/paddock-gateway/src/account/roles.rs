//! The temporary keys that AWS hands out for a role. The gateway keeps them, and the session gets
//! placeholders for another account.

use std::time::{Duration, SystemTime};

use super::{Account, AwsKeys, Cloud, Keys, Proof};
use crate::hooks::Credentials;

/// AWS itself says when they have expired.
const KEPT_FOR: Duration = Duration::from_secs(36 * 3600);

/// A successful `reply` of STS with placeholders for its keys. `None` if they cannot be found.
pub fn with_placeholders(
    reply: &str,
    from: &Account,
    credentials: &dyn Credentials,
) -> Option<String> {
    let element = |name: &str| {
        let (_, rest) = reply.split_once(&format!("<{name}>"))?;
        Some(rest.split_once('<')?.0.trim()).filter(|text| !text.is_empty())
    };
    let id = element("AccessKeyId")?;
    let secret = element("SecretAccessKey")?;
    let token = element("SessionToken")?;
    // The last part is a name that the caller chose for this one use.
    let role = element("Arn").and_then(|arn| arn.rsplit_once('/')).map(|(role, _)| role);
    let name = role.map_or_else(|| from.name.clone(), |role| format!("AWS role {role}"));
    let real = AwsKeys { id: id.into(), secret: secret.into(), token: Some(token.into()) };
    let keys = Keys::new(Proof::Aws(real), SystemTime::now() + KEPT_FOR);
    let account = Account::new(name, Cloud::Aws, Box::new(move |_, _| Ok(keys.clone())));
    let placeholder = credentials.keep_role(account, id)?;
    let filler = format!("{placeholder}{placeholder}");
    Some(reply.replace(token, &filler).replace(secret, &filler).replace(id, &placeholder))
}
