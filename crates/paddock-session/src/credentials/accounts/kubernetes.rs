//! Kubeconfigs. To a session, every user has a plain token, and every cluster has the session's
//! authority. Only the fields that are named here are shown.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use data_encoding::BASE64;
use paddock_gateway::{Account, Cloud, Keys, Proof, ServerTls};
use paddock_policy::places::{AccountFile, Places};
use paddock_policy::{Engine, Origin};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{FROM_FILE, MAX_FILE, Reading, good_until, text_of};
use crate::files::read_file;
use crate::outside::runner::Runner;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Kubeconfig {
    current_context: Option<String>,
    clusters: Option<Vec<Named>>,
    contexts: Option<Vec<Named>>,
    users: Option<Vec<Named>>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    #[serde(default, alias = "cluster", alias = "context", alias = "user")]
    fields: Value,
    /// The folder of its file, from which its paths count.
    #[serde(skip)]
    folder: PathBuf,
}

pub fn parse(text: &str) -> Option<Kubeconfig> {
    let parsed: Kubeconfig = serde_saphyr::from_str(text).ok()?;
    let has_password =
        |cluster: &Named| cluster.text("server").is_some_and(|url| url.contains('@'));
    let is_plain = !parsed.clusters.iter().flatten().any(has_password);
    is_plain.then_some(parsed)
}

pub fn serve(text: &str, authority: &str, reading: &Reading) -> Option<String> {
    let file = parse(text)?;
    add_accounts(reading);
    let list = |entries: &Option<Vec<Named>>,
                kind: &str,
                shown: &[&str],
                added: &dyn Fn(&Named) -> Value| {
        let entry = |entry: &Named| {
            let mut fields = added(entry);
            for name in shown.iter().filter(|name| !entry.fields[name].is_null()) {
                fields[name] = entry.fields[name].clone();
            }
            json!({ "name": entry.name, kind: fields })
        };
        entries.iter().flatten().map(entry).collect::<Value>()
    };
    let authority = json!({ "certificate-authority-data": BASE64.encode(authority.as_bytes()) });
    let token = |user: &Named| json!({ "token": placeholder(&user.name, reading) });
    let served = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": file.current_context.as_deref().unwrap_or_default(),
        "clusters": list(&file.clusters, "cluster", &["server"], &|_| authority.clone()),
        "contexts": list(&file.contexts, "context", &["cluster", "user", "namespace"], &|_| json!({})),
        "users": list(&file.users, "user", &["as", "as-uid", "as-groups"], &token),
    });
    serde_saphyr::to_string(&served).ok()
}

fn placeholder(user: &str, reading: &Reading) -> String {
    reading.bindings.worded("kubernetes", &format!("user {user}"))
}

/// Contexts that differ only by their namespace are one account, which is named after the first.
fn add_accounts(reading: &Reading) {
    let all = merged(reading.engine.places());
    let mut contexts: Vec<_> = all.contexts.iter().flatten().collect();
    contexts.sort_by_key(|context| Some(&context.name) != all.current_context.as_ref());
    for context in contexts {
        let Some((cluster, user)) = all.ends_of(&context.name) else { continue };
        let Some(server) = cluster.text("server") else { continue };
        let Some(origin) = crate::credentials::homes::origin(server) else { continue };
        let runner = Arc::clone(&reading.accounts.runner);
        let name = context.name.clone();
        let bound_to = origin.clone();
        let source =
            move |engine: &Engine, _: &_| keys_of(&name, &bound_to, &runner, engine.places());
        let after_scheme = server.split_once("://").map_or(server, |(_, rest)| rest);
        let base_path =
            after_scheme.find('/').map_or("", |start| after_scheme[start..].trim_end_matches('/'));
        let name = format!("Kubernetes context {}", context.name);
        let account = Account::beneath(base_path.into(), name, Cloud::Kubernetes, Box::new(source));
        reading.accounts.add(&placeholder(&user.name, reading), account, vec![origin]);
    }
}

/// All the files as one. Of two entries with one name, the first counts.
fn merged(places: &Places) -> Kubeconfig {
    let mut all = Kubeconfig::default();
    for path in places.account_files(AccountFile::Kubeconfig) {
        let Some(file) = text_of(path).ok().and_then(|text| parse(&text)) else { continue };
        let current = all.current_context.take().filter(|name| !name.is_empty());
        all.current_context = current.or(file.current_context);
        let lists = [
            (&mut all.clusters, file.clusters),
            (&mut all.contexts, file.contexts),
            (&mut all.users, file.users),
        ];
        for (list, more) in lists {
            let folder = places.as_written(path).with_file_name("");
            let more =
                more.into_iter().flatten().map(|entry| Named { folder: folder.clone(), ..entry });
            list.get_or_insert_default().extend(more);
        }
    }
    all
}

impl Kubeconfig {
    /// The cluster and the user of a context.
    fn ends_of(&self, context: &str) -> Option<(&Named, &Named)> {
        fn named<'a>(list: &'a Option<Vec<Named>>, name: &str) -> Option<&'a Named> {
            list.iter().flatten().find(|entry| entry.name == name)
        }
        let context = named(&self.contexts, context)?;
        named(&self.clusters, context.text("cluster")?)
            .zip(named(&self.users, context.text("user")?))
    }
}

impl Named {
    fn text(&self, name: &str) -> Option<&str> {
        self.fields[name].as_str().filter(|text| !text.is_empty())
    }

    /// What `NAME-data` holds, or else the file that `NAME` names.
    fn content(&self, name: &str) -> Result<Option<Vec<u8>>, String> {
        if let Some(data) = self.text(&format!("{name}-data")) {
            let data: String = data.split_whitespace().collect();
            return BASE64
                .decode(data.as_bytes())
                .map(Some)
                .map_err(|_| format!("its {name}-data is no base64"));
        }
        let read = |path: &Path| {
            read_file(path, MAX_FILE)
                .map_err(|error| format!("{} cannot be read: {error}", path.display()))
        };
        self.text(name).map(|path| read(&self.folder.join(path))).transpose()
    }
}

fn keys_of(
    context: &str,
    bound_to: &Origin,
    runner: &Runner,
    places: &Places,
) -> Result<Keys, String> {
    let all = merged(places);
    let (cluster, user) = all.ends_of(context).ok_or("it is no longer in your kubeconfig")?;
    if cluster.text("server").and_then(crate::credentials::homes::origin).as_ref() != Some(bound_to)
    {
        return Err("its server has changed, so run the command again".into());
    }
    let mut tls = ServerTls {
        authorities: cluster.content("certificate-authority")?.unwrap_or_default(),
        identity: user.content("client-certificate")?.zip(user.content("client-key")?),
        server_name: cluster.text("tls-server-name").map(String::from),
        is_unchecked: cluster.fields["insecure-skip-tls-verify"] == true,
    };
    let in_file =
        user.content("tokenFile")?.map(|token| String::from_utf8_lossy(&token).trim().to_owned());
    let of_provider = user.fields["auth-provider"]["config"]["id-token"].as_str();
    let mut token = in_file.or(user.text("token").or(of_provider).map(String::from));
    let mut until = SystemTime::now() + FROM_FILE;
    if token.is_none() && user.fields["exec"].is_object() {
        let status = run_plugin(cluster, user, &tls, runner, places)?;
        let text =
            |name: &str| status[name].as_str().filter(|text| !text.is_empty()).map(String::from);
        let identity = text("clientCertificateData").zip(text("clientKeyData"));
        tls.identity =
            identity.map(|(certificate, key)| (certificate.into(), key.into())).or(tls.identity);
        token = text("token");
        until = good_until(status["expirationTimestamp"].as_str())?;
    }
    let proof = match (token, user.text("username").zip(user.text("password"))) {
        (Some(token), _) => Proof::Token("Bearer", token.into()),
        (None, Some((name, password))) => {
            Proof::Token("Basic", BASE64.encode(format!("{name}:{password}").as_bytes()).into())
        }
        (None, None) => Proof::None,
    };
    let mut keys = Keys::new(proof, until);
    keys.tls = Some(Arc::new(tls));
    Ok(keys)
}

/// Gives the `status` of the plugin's `ExecCredential`.
fn run_plugin(
    cluster: &Named,
    user: &Named,
    tls: &ServerTls,
    runner: &Runner,
    places: &Places,
) -> Result<Value, String> {
    let plugin = &user.fields["exec"];
    let command = plugin["command"].as_str().ok_or("its plugin has no command")?;
    let program = if command.contains('/') { user.folder.join(command) } else { command.into() };
    let mut spec = json!({ "interactive": false });
    if plugin["provideClusterInfo"] == true {
        let authorities = BASE64.encode(&tls.authorities);
        spec["cluster"] = json!({ "server": cluster.fields["server"], "certificate-authority-data": authorities });
    }
    let about =
        json!({ "apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec })
            .to_string();
    let items = |name: &str| plugin[name].as_array().into_iter().flatten();
    let arguments: Vec<_> = items("args").filter_map(Value::as_str).collect();
    let variables = items("env")
        .filter_map(|variable| variable["name"].as_str().zip(variable["value"].as_str()));
    let variables: Vec<_> = variables.chain([("KUBERNETES_EXEC_INFO", &*about)]).collect();
    let printed = runner.run(&program.display().to_string(), &arguments, &variables, places)?;
    let mut credential: Value =
        serde_json::from_str(&printed).map_err(|_| "its plugin printed no JSON")?;
    credential
        .get_mut("status")
        .map(Value::take)
        .ok_or_else(|| "its plugin gave no credential".into())
}
