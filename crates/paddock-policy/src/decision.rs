//! Findings, and the verdict that they add up to.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;

use crate::grant::Grant;
use crate::places::Scrubbing;
use crate::rule::Rule;

/// The score of an outright refusal. No threshold can be set this high.
pub const DENY: f64 = 10.0;

macro_rules! filters {
    ($($phase:ident: $($variant:ident $name:literal),*;)*) => {
        /// The eighteen filters, in the order in which they run.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum Filter { $($($variant,)*)* }

        impl Filter {
            /// All of them.
            pub const ALL: [Self; 18] = [$($(Self::$variant,)*)*];

            /// As in settings and output.
            pub fn name(self) -> &'static str {
                match self { $($(Self::$variant => $name,)*)* }
            }

            /// When it runs.
            pub fn phase(self) -> Phase {
                match self { $($(Self::$variant)|* => Phase::$phase,)* }
            }
        }
    };
}

filters! {
    Static: OperationRisk "operation-risk", PathMatch "path-match",
        SensitivePath "sensitive-path-heuristic", Allowlist "allowlist", Argument "argument",
        Capability "capability";
    Pattern: SecretScan "secret-scan", Command "command", DestructiveAction "destructive-action",
        EgressPolicy "egress-policy", DlpGate "dlp-gate", Canary "canary";
    Context: Reputation "reputation", Behavioural "behavioural", Taint "taint",
        SessionContainment "session-containment", RateLimit "rate-limit", EgressRate "egress-rate";
}

/// What a filter looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The action and the rules.
    Static,
    /// What the action carries.
    Pattern,
    /// The session so far. It can raise a question, but never deny.
    Context,
}

/// What a finding is about. Findings about one fact count once, at their highest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// What is done, and to what.
    Deed,
    /// The secrets that it carries.
    Payload,
    /// Whether its arguments are well formed.
    Form,
    /// What is known of the destination.
    Repute,
    /// What the session has read.
    Exposure,
    /// How fast and how unusually the session acts.
    Pace,
}

/// How a finding is enforced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stance {
    /// By its score.
    #[default]
    Scored,
    /// Refused in every mode, whatever the filter's settings.
    Absolute,
    /// Refused with no question and no complaint, because the program works without it.
    Noise,
    /// Only recorded: a setting has switched its enforcement off.
    Ungoverned,
}

/// How sensitive a read was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Taint {
    /// The agent's own login, as it is. Its values are watched, and nothing else follows.
    Login,
    /// A project secret.
    Medium,
    /// A credential store or key. Arms containment.
    High,
}

/// What a read is given in place of the real file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Substitute {
    /// The file with a placeholder for each secret.
    Scrubbed(Scrubbing),
    /// The agent's login, with a placeholder for each token.
    Login,
    /// The file with placeholders for the accounts in it.
    Account(crate::places::AccountFile),
    /// A scrubbed copy of the arguments of a process outside the session.
    Arguments,
    /// The file with every value masked.
    Masked,
    /// Resolver settings without search domains, which local answers would always match.
    Resolver,
    /// The same content, in a file that is the user's own.
    Copy,
    /// The trusted certificates, and the session's own.
    Roots,
    /// The same for a client's own authorities, which then vouch for servers that get no credential.
    ClientRoots,
    /// The same as a Java key store.
    JavaRoots,
    /// What one of Paddock's empty files stands for.
    Served(crate::places::Served),
}

/// One thing that a filter noticed.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// Who noticed.
    pub filter: Filter,
    /// By which rule.
    pub rule: Rule,
    /// What it is about.
    pub fact: Fact,
    /// What it adds, unless it is `lifted`.
    pub score: f64,
    /// A sentence for a person. It may quote the agent.
    pub message: Cow<'static, str>,
    /// What the action is part of, to follow "wants to".
    pub intention: Option<String>,
    /// Advice for the agent.
    pub hint: Option<String>,
    /// How it is enforced.
    pub stance: Stance,
    /// What would allow it.
    pub grant: Option<Grant>,
    /// The change of settings that would allow it, where `grant` has none.
    pub setting: Option<String>,
    /// Would also allow it, and is granted along with `grant`.
    pub related: Option<Grant>,
    /// Granted along with `grant`, because the action will need it next.
    pub also: Option<Grant>,
    /// The folder, domain or command family around `grant`.
    pub wider: Option<Grant>,
    /// A still wider grant that is offered with its risk.
    pub widest: Option<Grant>,
    /// An answer about it is never saved or learned.
    pub sensitive: bool,
    /// A grant covers it.
    pub lifted: bool,
}

impl Finding {
    pub(crate) fn new(
        filter: Filter,
        rule: Rule,
        score: f64,
        message: impl Into<Cow<'static, str>>,
    ) -> Self {
        let fact = match filter {
            Filter::SecretScan | Filter::DlpGate | Filter::Canary => Fact::Payload,
            Filter::Argument => Fact::Form,
            Filter::Reputation => Fact::Repute,
            Filter::Taint | Filter::SessionContainment => Fact::Exposure,
            Filter::Behavioural | Filter::RateLimit | Filter::EgressRate => Fact::Pace,
            _ => Fact::Deed,
        };
        Self {
            filter,
            rule,
            fact,
            score,
            message: message.into(),
            stance: Stance::Scored,
            intention: None,
            hint: None,
            setting: None,
            grant: None,
            related: None,
            also: None,
            wider: None,
            widest: None,
            sensitive: false,
            lifted: false,
        }
    }

    pub(crate) fn granted_by(self, grant: Grant) -> Self {
        Self { grant: Some(grant), ..self }
    }

    pub(crate) fn sensitive(self) -> Self {
        Self { sensitive: true, ..self }
    }

    pub(crate) fn with_stance(self, stance: Stance) -> Self {
        Self { stance, ..self }
    }

    pub(crate) fn governed_if(self, enforce: bool) -> Self {
        if enforce { self } else { self.with_stance(Stance::Ungoverned) }
    }

    /// Whether it adds to the score.
    pub fn counts(&self) -> bool {
        !self.lifted && self.score > 0.0 && self.stance != Stance::Ungoverned
    }
}

/// How urgent a question is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Priority {
    Low,
    Medium,
    High,
    Critical,
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// What policy says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Go ahead.
    Allow,
    /// Ask a person.
    Queue(Priority),
    /// Refuse.
    #[default]
    Deny,
}

/// A verdict with all that led to it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    /// What policy says.
    pub verdict: Verdict,
    /// The sum over distinct facts, after meta-rules.
    pub score: f64,
    /// In the order of their filters.
    pub findings: Vec<Finding>,
    /// The meta-rules that applied: id, adjustment and message.
    pub adjustments: Vec<(String, f64, String)>,
    /// What the session learns if the action goes ahead.
    pub taint: Option<Taint>,
    /// What a read gets in place of the file.
    pub substitute: Option<Substitute>,
    /// What must be done first. The verdict holds only for what is judged afresh after that.
    pub preparation: Option<Preparation>,
    /// What is to be raised when a command of this shell's line starts, each with the shell's id.
    pub deferred: Vec<(i32, crate::shell::Concern)>,
}

/// How a tool gets its way with no question, and with no effect outside sessions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Preparation {
    /// This folder becomes private.
    MakePrivate(PathBuf),
    /// This file of a private folder starts empty.
    Empty(PathBuf),
}

impl Decision {
    /// The findings that add to the score, the weightiest first.
    pub fn objections(&self) -> Vec<&Finding> {
        let mut counted: Vec<_> = self.findings.iter().filter(|f| f.counts()).collect();
        counted.sort_by(|a, b| b.score.total_cmp(&a.score));
        if counted.iter().any(|f| f.filter != Filter::OperationRisk) {
            counted.retain(|f| f.filter != Filter::OperationRisk || f.score >= DENY);
        }
        counted
    }

    /// The finding that best explains the verdict.
    pub fn cause(&self) -> Option<&Finding> {
        let noted = || self.findings.iter().find(|f| f.lifted || f.stance == Stance::Ungoverned);
        let first = || self.objections().first().copied().or(self.findings.first());
        if self.verdict == Verdict::Allow { noted().or_else(first) } else { first() }
    }

    /// Why, in a sentence.
    pub fn reason(&self) -> Cow<'_, str> {
        match self.cause() {
            Some(cause) if cause.lifted => format!("Granted earlier. {}", cause.message).into(),
            Some(cause)
                if self.verdict != Verdict::Allow || cause.filter != Filter::OperationRisk =>
            {
                cause.message.as_ref().into()
            }
            _ => "Routine.".into(),
        }
    }

    /// Whether it is allowed, and needs no record before it takes effect.
    pub fn is_routine(&self) -> bool {
        let notable = |f: &Finding| match f.filter {
            _ if f.stance == Stance::Ungoverned => true,
            Filter::SensitivePath | Filter::Command | Filter::DestructiveAction => true,
            Filter::SecretScan | Filter::DlpGate | Filter::Canary => true,
            _ => false,
        };
        self.verdict == Verdict::Allow && !self.findings.iter().any(notable)
    }

    /// Whether a finding with this stance bears on it.
    pub fn has(&self, stance: Stance) -> bool {
        self.findings.iter().any(|finding| finding.stance == stance && !finding.lifted)
    }

    /// What "allow" would grant, without the related grants.
    pub fn grants(&self) -> Vec<Grant> {
        let mut grants = Vec::new();
        for grant in self.findings.iter().filter(|f| f.counts()).filter_map(|f| f.grant.as_ref()) {
            if !grants.contains(grant) {
                grants.push(grant.clone());
            }
        }
        grants
    }

    /// Whether an answer to it must be neither saved nor learned.
    pub fn is_sensitive(&self) -> bool {
        self.findings.iter().any(|finding| finding.counts() && finding.sensitive)
    }

    /// The flag or setting that would allow it. What it quotes of the action passes `redact`.
    pub fn remedy(&self, redact: &dyn Fn(&str) -> String) -> Option<String> {
        let remedy = |finding: &&Finding| match &finding.setting {
            Some(setting) => Some(format!("{} in config.toml", redact(setting))),
            None => finding.grant.as_ref()?.remedy(redact),
        };
        let mut remedies: Vec<_> = self.objections().iter().filter_map(remedy).collect();
        remedies.dedup();
        (!remedies.is_empty()).then(|| remedies.join("  and  "))
    }
}
