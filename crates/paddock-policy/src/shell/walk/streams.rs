//! Redirections, and what flows through them.

use std::rc::Rc;

use super::Walker;
use crate::shell::Touch;
use crate::shell::syntax::{Body, Redirect, Stage, Target};
use crate::shell::text::{Output, SOCKET, UNKNOWN};

/// Where a command's standard input and output lead, if they are redirected.
#[derive(Default)]
struct Streams {
    input: Option<Rc<str>>,
    output: Option<String>,
}

impl Walker<'_> {
    pub(super) fn stage(&mut self, stage: &Stage, input: &str) -> Output {
        if !self.spend(1 + stage.redirects.len()) {
            return Output::default();
        }
        let open_sockets = self.sockets.len();
        let mut streams = Streams::default();
        for redirect in &stage.redirects {
            self.redirect(redirect, input, &mut streams);
        }
        let output = self.body(&stage.body, streams.input.as_deref().unwrap_or(input));
        if stage.literal_program() != Some("exec") {
            self.sockets.truncate(open_sockets);
        }
        match (streams.output, streams.input) {
            (Some(path), _) => {
                self.store(&path, &output);
                Output::default()
            }
            // `$(<file)`
            (None, Some(content)) if matches!(&stage.body, Body::Simple(w) if w.is_empty()) => {
                self.spend(content.len());
                content.to_string().into()
            }
            _ => output,
        }
    }

    fn redirect(&mut self, redirect: &Redirect, input: &str, streams: &mut Streams) {
        let descriptor = redirect.descriptor;
        let content = match &redirect.target {
            Target::HereString(word) => Some((self.expand_whole(word, input) + "\n").into()),
            Target::HereDocument { body, expands: true } => {
                Some(self.expand_text(body.get()).into())
            }
            Target::HereDocument { body, .. } => {
                self.spend(body.get().len()).then(|| body.get().into())
            }
            Target::Read(word) | Target::Write(word) | Target::Duplicate(word) => {
                let path = self.expand_whole(word, input);
                let duplicate = matches!(redirect.target, Target::Duplicate(_));
                let reads = matches!(redirect.target, Target::Read(_));
                let copied = path.parse().ok().filter(|_| duplicate).and_then(|n| self.socket(n));
                if let Some(socket) = copied.or_else(|| self.dial(&path)) {
                    self.found.sends |= descriptor == 1;
                    if self.socket(descriptor).is_none() {
                        self.sockets.push((descriptor, Rc::clone(&socket)));
                    }
                    Some(socket)
                } else if duplicate && (path == "-" || !path.contains(['/', '.'])) {
                    None
                } else if reads {
                    Some(self.read(&path))
                } else {
                    self.touch(&path, Touch::Write);
                    if descriptor == 1 {
                        streams.output = Some(path);
                    }
                    None
                }
            }
        };
        if descriptor == 0 && content.is_some() {
            streams.input = content;
        }
    }

    /// What `path` delivers, if it is one of bash's network devices.
    fn dial(&mut self, path: &str) -> Option<Rc<str>> {
        let mut names = path.splitn(5, '/');
        let [Some(""), Some("dev"), Some(scheme @ ("tcp" | "udp")), Some(host), Some(port)] =
            std::array::from_fn(|_| names.next())
        else {
            return None;
        };
        let url = format!("{scheme}://{host}:{port}");
        self.url(&url);
        Some(self.labelled(SOCKET, &url).into())
    }

    /// Notes that a file is read, and gives its content as far as it is known.
    pub fn read(&mut self, path: &str) -> Rc<str> {
        self.touch(path, Touch::Read);
        self.stored(path).unwrap_or_else(|| UNKNOWN.into())
    }

    /// What the script has put into a file.
    pub fn stored(&mut self, path: &str) -> Option<Rc<str>> {
        if self.contents.is_empty() {
            return None;
        }
        let path = self.resolve(path);
        let content = Rc::clone(self.contents.get(&path)?);
        self.spend(content.len()).then_some(content)
    }

    pub fn store(&mut self, path: &str, content: &str) {
        let path = self.resolve(path);
        if content == UNKNOWN || path.starts_with("/dev/") && !path.starts_with("/dev/shm/") {
            self.contents.remove(&path);
        } else if self.spend(content.len()) {
            self.contents.insert(path, content.into());
        }
    }

    /// What `descriptor` delivers, if it is connected to the network.
    pub fn socket(&self, descriptor: u8) -> Option<Rc<str>> {
        self.sockets.iter().find(|(open, _)| *open == descriptor).map(|(_, text)| Rc::clone(text))
    }
}
