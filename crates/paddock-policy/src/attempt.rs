//! An action with all that its source has established about it, and how that source gets a ruling.

use std::fs::File;
use std::net::IpAddr;
use std::time::Duration;

use paddock_services::cloud::Operation;
use paddock_services::{Call, Request};

use crate::action::Action;
use crate::facts::Entry;
use crate::host::Host;
use crate::rule::Rule;
use crate::target::Target;

/// Policy, review and audit behind one call.
pub trait Decider: Send + Sync {
    /// Decides on attempts that happen together or not at all, and records the outcome. It never
    /// waits for a person.
    fn decide(&self, attempts: &[Attempt]) -> Result<Permit, Halt>;

    /// Records a refusal that the caller has found by itself.
    fn record_refusal(&self, action: &Action, caller: Option<i32>, refusal: &Refusal) {
        let attempt = Attempt { action, caller, details: Details::Refused(refusal) };
        // Such an attempt is refused in every mode.
        drop(self.decide(&[attempt]));
    }
}

/// Proof that attempts are allowed, prepared and on record. Whatever acts asks for one.
pub struct Permit {
    /// What to serve in place of the file, or to write in place of what the caller wrote.
    pub substitute: Option<Vec<u8>>,
}

/// Why there is no permit.
pub enum Halt {
    /// Fail the call.
    Refused(Refusal),
    /// A person is being asked. Once they allow it, start over.
    Wait(Ticket),
}

/// Why not, for the agent.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// What refused.
    pub rule: Rule,
    /// The cause.
    pub reason: String,
    /// What would allow it, or what to do instead.
    pub hint: Option<String>,
    /// When it may pass by itself.
    pub retry_after: Option<Duration>,
}

/// Called once, with whether the answer allowed.
pub type OnAnswer = Box<dyn FnOnce(bool) + Send>;
/// Registers a waiter on an open question.
pub type Ticket = Box<dyn FnOnce(OnAnswer) + Send>;

/// One action, as it is about to happen.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    /// What would happen, in the form that records and `proxy test` use.
    pub action: &'a Action,
    /// The thread that acts.
    pub caller: Option<i32>,
    /// What else is known.
    pub details: Details<'a>,
}

/// What is known of an action beyond its name, by its kind.
#[derive(Clone, Copy, Default)]
pub enum Details<'a> {
    /// Nothing.
    #[default]
    None,
    /// Of a file that is read or changed.
    File(FileUse<'a>),
    /// Of a program that is started.
    Spawn(Spawn<'a>),
    /// Of a connection or a datagram.
    Connection(Connection<'a>),
    /// Of an HTTP request.
    Request(Sending<'a>),
    /// A call to a service, with all its arguments.
    Call(&'a Call),
    /// The path and query of a request to Docker.
    Docker(&'a str),
    /// A look-up that would leave the machine, since it is for more than an address.
    Records,
    /// The protocol of a netlink socket.
    Netlink(i32),
    /// It cannot go ahead, whatever policy says.
    Refused(&'a Refusal),
}

/// How a file is read or changed.
#[derive(Clone, Copy, Default)]
pub struct FileUse<'a> {
    /// It is a terminal of the session's, or belongs to one of its processes.
    pub is_inside: bool,
    /// The file that is to be read, if it is open already.
    pub opened: Option<&'a File>,
    /// No copy can stand in for it, because it is written too or is no regular file.
    pub needs_original: bool,
    /// What kind of entry is moved or linked.
    pub moved: Option<Entry>,
    /// It moves only because a folder above it does.
    pub is_carried: bool,
    /// Only its times or attributes change.
    pub is_metadata: bool,
    /// It is a new socket.
    pub is_socket: bool,
    /// It is opened as C's `fopen` does, which the libraries for TLS use and interpreters do not.
    pub is_inheritable: bool,
    /// What a file that is partly code would hold.
    pub content: Option<&'a [u8]>,
    /// The mode that it would have with that content.
    pub mode: u32,
    /// What is written will be judged once it is complete.
    pub is_provisional: bool,
    /// What becomes of the secrets in the file that `content` replaces.
    pub rewrite: Option<&'a Rewrite>,
    /// Why this change could not be saved for undo.
    pub unsaved: Option<&'a str>,
}

/// What an `execve` would run.
#[derive(Clone, Copy)]
pub struct Spawn<'a> {
    /// The program.
    pub target: &'a Target,
    /// Its file, if that can be read.
    pub file: Option<&'a File>,
    /// The program that it is a copy of, if that one hands work outside.
    pub real_name: Option<&'a str>,
}

/// Where a connection or a datagram goes.
#[derive(Clone, Copy, Default)]
pub struct Connection<'a> {
    /// The socket or port belongs to the session.
    pub is_inside: bool,
    /// What passes over it will not be judged request by request.
    pub is_raw: bool,
    /// The address that the name resolved to.
    pub resolved: Option<IpAddr>,
    /// What the client calls the address that it has connected to.
    pub name: Option<&'a Host>,
    /// A datagram's bytes.
    pub payload: &'a [u8],
}

/// A request as the gateway holds it. Its action names only method and URL.
#[derive(Clone, Copy)]
pub struct Sending<'a> {
    /// Its head, and its body as far as that decides what it means.
    pub request: &'a Request<'a>,
    /// All of its body that has been read.
    pub payload: &'a [u8],
    /// What the client calls the address that it has connected to.
    pub name: Option<&'a Host>,
    /// The credential that the gateway will add.
    pub credential: Option<&'a str>,
    /// Whether nothing of the user's ties that to this host.
    pub needs_consent: bool,
    /// Whether that is part of the agent's login.
    pub is_login: bool,
    /// The account that the gateway will sign in to instead, and what is done with it.
    pub account: Option<(&'a str, &'a Operation)>,
    /// Whether that is the key to a model.
    pub is_model_key: bool,
    /// Tells apart a credential in it that is not known to be the user's.
    pub foreign_key: Option<&'a str>,
    /// It asks the agent's model, and so begins a step.
    pub begins_step: bool,
}

/// How new content compares with a file whose secrets the session has seen only as placeholders.
pub struct Rewrite {
    /// The file as the session sees it.
    pub before: Vec<u8>,
    /// With its real values put back, the new content says the same as the old.
    pub is_unchanged: bool,
    /// The name of a secret that would stand under another key or host.
    pub moved: Option<String>,
    /// The name of a secret that would be gone.
    pub lost: Option<String>,
}

impl<'a> Attempt<'a> {
    /// An action of which nothing else is known.
    pub fn bare(action: &'a Action) -> Self {
        Self { action, caller: None, details: Details::None }
    }

    /// How it uses its file.
    pub fn file(&self) -> FileUse<'a> {
        match self.details {
            Details::File(file) => file,
            _ => FileUse::default(),
        }
    }

    /// What it would run.
    pub fn target(&self) -> Option<&'a Target> {
        match self.details {
            Details::Spawn(spawn) => Some(spawn.target),
            _ => None,
        }
    }

    /// Where it connects or sends to.
    pub fn connection(&self) -> Connection<'a> {
        match self.details {
            Details::Connection(connection) => connection,
            Details::Request(sending) => Connection { name: sending.name, ..Connection::default() },
            _ => Connection::default(),
        }
    }
}

impl<'a> FileUse<'a> {
    /// A file that would hold `content`, and have `mode`.
    pub fn holding(content: &'a [u8], mode: u32) -> Self {
        Self { content: Some(content), mode, ..Self::default() }
    }
}

impl<'a> Sending<'a> {
    /// A whole request that carries no credential.
    pub fn plain(request: &'a Request<'a>) -> Self {
        Self {
            request,
            payload: request.body.unwrap_or_default(),
            name: None,
            credential: None,
            needs_consent: false,
            is_login: false,
            account: None,
            is_model_key: false,
            foreign_key: None,
            begins_step: false,
        }
    }
}

impl Refusal {
    /// One without advice.
    pub fn new(rule: Rule, reason: impl ToString) -> Self {
        Self { rule, reason: reason.to_string(), hint: None, retry_after: None }
    }

    /// A person was asked, and said no or nothing.
    pub fn not_approved() -> Self {
        Self::new(Rule::NotApproved, "The user was asked, and did not allow this.")
    }
}
