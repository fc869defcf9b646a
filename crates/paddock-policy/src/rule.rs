//! The ids of rules, as records, `proxy test` and meta-rules spell them.

use std::fmt;

use crate::decision::Filter;

macro_rules! rules {
    (scored { $($scored:ident $scored_id:literal,)* } other { $($other:ident $other_id:literal,)* }) => {
        /// What has found something, or has refused.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs, reason = "the decision that names a rule gives its reason")]
        pub enum Rule {
            $($scored,)*
            $($other,)*
            /// One of the rules about command lines, which are a table of their own.
            Command(&'static str),
        }

        impl Rule {
            const SCORED: &[Self] = &[$(Self::$scored),*];

            /// As in settings and output.
            pub fn id(self) -> &'static str {
                match self {
                    $(Self::$scored => $scored_id,)*
                    $(Self::$other => $other_id,)*
                    Self::Command(id) => id,
                }
            }
        }
    };
}

rules! {
    // These can score without denying outright.
    scored {
        Read "read", Change "change", Listen "listen", Delete "delete", Outbound "outbound",
        Send "send", EnvFile "env-file", ProjectSecret "project-secret",
        CredentialStore "credential-store", PrivateKey "private-key", ConfigSecret "config-secret",
        UnsearchableConfig "unsearchable-config", MovesSecret "moves-secret",
        LosesSecret "loses-secret", RunsLater "runs-later", GrantedPlace "granted-place",
        OutsideWorkspace "outside-workspace", NoUndo "no-undo", ExecAsk "exec-ask",
        LoaderInjection "loader-injection", UnknownHost "unknown-host", HostPort "host-port",
        PrivateAddress "private-address", Upload "upload", ResolvesInward "resolves-inward",
        PublicListener "public-listener", HostSocket "host-socket", ControlSocket "control-socket",
        DbusCall "dbus-call", Keyring "keyring", KeyUse "key-use", DockerChange "docker-change",
        DockerDanger "docker-danger", ServiceAsk "service-ask",
        WriteWithCredential "write-with-credential", UnknownKey "unknown-key",
        TokenInCommand "token-in-command", TokenLeaving "token-leaving",
        SecretLeaving "secret-leaving", BareAddress "bare-address", DropSite "drop-site",
        AfterSecret "after-secret", Contained "contained", MildDeviation "mild-deviation",
        SignificantDeviation "significant-deviation", Burst "burst", ManyHosts "many-hosts",
        ReadThenSend "read-then-send", Clipboard "clipboard", ChangesLogin "changes-login",
    }
    other {
        UnknownProgram "unknown-program", FilesDeny "files-deny", OutsideFloor "outside-floor",
        UnreadableCommand "unreadable-command", ExecDeny "exec-deny", ExecAllow "exec-allow",
        UnknownService "unknown-service", AmbiguousRequest "ambiguous-request",
        ServiceDeny "service-deny", Schedule "schedule", NetworkDeny "network-deny",
        MetadataAddress "metadata-address", MalformedHost "malformed-host",
        MalformedRequest "malformed-request", Scheme "scheme", SetId "set-id", GiveAway "give-away",
        UnknownAction "unknown-action", MalformedPath "malformed-path", PaddockOwn "paddock-own",
        OutsideProcess "outside-process", OtherTerminal "other-terminal",
        WorkspaceOnly "workspace-only", ForksOriginal "forks-original",
        Canary "canary", LoginLeaving "login-leaving",
        OversizedPath "oversized-path", Mount "mount", Namespace "namespace",
        Privileged "privileged", Noise "noise", SocketsDeny "sockets-deny",
        NewCredential "new-credential", PlaceholdersOnly "placeholders-only",
        SharedConnection "shared-connection", SessionGrant "session-grant", Sum "sum",
        // The broker, the gateway or the session itself finds these.
        NameMismatch "name-mismatch", PinnedClient "pinned-client", Tunnel "tunnel",
        ForeignCredential "foreign-credential", TokenRights "token-rights", Budget "budget",
        Vault "vault", Account "account", TooLarge "too-large", Body "body", Encoding "encoding",
        Abandoned "abandoned", Upstream "upstream", NotApproved "not-approved",
        NeedsOriginal "needs-original", Unservable "unservable", Unstorable "unstorable",
        UnnamedFile "unnamed-file", TooManyRelays "too-many-relays", Editor "editor",
        Ceiling "ceiling", AuditReadOnly "audit_read_only",
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.id())
    }
}

/// The names that a meta-rule may wait for: those of all filters, and of all rules that score.
pub(crate) fn scoring() -> impl Iterator<Item = &'static str> {
    let commands = crate::shell::RULES.iter().map(|rule| rule.id);
    let rules = Rule::SCORED.iter().map(|rule| rule.id());
    Filter::ALL.map(Filter::name).into_iter().chain(rules).chain(commands)
}

/// Whether `id` names a rule that refuses, unasked, what programs work without.
pub fn is_noise(id: &str) -> bool {
    [Rule::Noise, Rule::Keyring, Rule::SharedConnection].iter().any(|rule| rule.id() == id)
}
