//! Follows a parsed script as a shell would, through every branch, and runs nothing.

mod builtins;
mod expand;
mod report;
mod streams;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use super::syntax::{self, Body, Ending, Part, Pipeline, Stage, Word};
use super::text::{self, Output, UNKNOWN};
use super::{
    Command, EXPANSION_ALLOWANCE, Inspection, MAX_BYTES, MAX_EXPANSION_FACTOR, MAX_NESTING, Place,
    Unreadable, rules,
};

pub struct Walker<'a> {
    pub found: Inspection,
    pub cwd: Rc<str>,
    pub home: Cow<'a, str>,
    workspace: Cow<'a, str>,
    /// Set while reading commands that run on another machine or in a container.
    elsewhere: Option<String>,
    variables: BTreeMap<String, String>,
    /// Earlier values of variables, to put back when a subshell ends.
    replaced: Vec<(String, Option<String>)>,
    /// `$0`, `$1` and so on. Empty when they are unknown.
    parameters: Vec<String>,
    /// The source of each function. It is taken out during a call, which ends recursion.
    functions: BTreeMap<String, Rc<str>>,
    /// What the script has itself put into files.
    contents: BTreeMap<String, Rc<str>>,
    /// Descriptors that are open on `/dev/tcp`, with what they deliver.
    sockets: Vec<(u8, Rc<str>)>,
    /// The addresses and encoded texts that origins are labelled with, each with its command.
    sources: Vec<(String, Option<Arc<Command>>)>,
    /// Whether the next program is the one that is being started.
    pub is_first: bool,
    /// Whether what is being read could not be recognised when it starts.
    pub is_untraceable: bool,
    /// The outermost program being read that the shell starts by itself.
    pub started: Option<Arc<Command>>,
    /// Whether a branch or unseen code may have set a variable that we believe to be empty.
    branched: bool,
    depth: usize,
    spent: usize,
    budget: usize,
    failure: Option<Unreadable>,
}

impl<'a> Walker<'a> {
    pub fn new(place: &Place<'a>, size: usize) -> Result<Self, Unreadable> {
        if size > MAX_BYTES {
            return Err(Unreadable::TooLong);
        }
        let folder = |path: &'a std::path::Path| path.components().as_path().to_string_lossy();
        Ok(Self {
            found: Inspection::default(),
            cwd: folder(place.cwd).into(),
            home: folder(place.home),
            workspace: folder(place.workspace),
            elsewhere: None,
            variables: BTreeMap::new(),
            replaced: Vec::new(),
            parameters: Vec::new(),
            functions: BTreeMap::new(),
            contents: BTreeMap::new(),
            sockets: Vec::new(),
            sources: Vec::new(),
            is_first: false,
            is_untraceable: false,
            started: None,
            branched: false,
            depth: 0,
            spent: 0,
            budget: EXPANSION_ALLOWANCE + MAX_EXPANSION_FACTOR * size,
            failure: None,
        })
    }

    /// Reads `source` as commands of the current shell.
    pub fn source(&mut self, source: &str, input: &str) -> Output {
        if !self.spend(source.len()) {
            return Output::default();
        }
        match syntax::parse(source, self.depth) {
            Ok(script) => self.script(&script, input),
            Err(limit) => self.fail(limit),
        }
    }

    /// Reads `source` as commands of a new shell, whose `$0` and so on are `parameters`.
    pub fn child_shell(&mut self, source: &str, parameters: &[String], input: &str) -> Output {
        let outer = mem::replace(&mut self.parameters, parameters.to_vec());
        let output = self.subshell(|walker| walker.source(source, input));
        self.parameters = outer;
        output
    }

    /// Goes one level deeper, and afterwards forgets changes to the folder and to variables.
    pub fn subshell(&mut self, walk: impl FnOnce(&mut Self) -> Output) -> Output {
        let cwd = Rc::clone(&self.cwd);
        let mark = self.replaced.len();
        let output = self.nested(walk);
        self.cwd = cwd;
        for (name, value) in self.replaced.drain(mark..).rev() {
            match value {
                Some(value) => self.variables.insert(name, value),
                None => self.variables.remove(&name),
            };
        }
        output
    }

    /// Every recursion passes through here.
    pub fn nested(&mut self, walk: impl FnOnce(&mut Self) -> Output) -> Output {
        if self.depth >= MAX_NESTING || self.failure.is_some() {
            return self.fail(Unreadable::TooDeep);
        }
        self.depth += 1;
        let output = walk(self);
        self.depth -= 1;
        output
    }

    /// Accounts for work on `bytes` of text, which keeps the total linear in the command's size.
    /// False means stop.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > self.budget {
            self.fail::<()>(Unreadable::ExpandsTooFar);
        }
        self.failure.is_none()
    }

    /// Whether there is room to read a loop's or function's body once more with other values. A
    /// big honest script must not become unreadable through these second looks.
    pub fn can_repeat(&self) -> bool {
        self.spent < self.budget / 4 && self.depth < MAX_NESTING / 2
    }

    fn fail<T: Default>(&mut self, limit: Unreadable) -> T {
        self.failure.get_or_insert(limit);
        T::default()
    }

    fn script(&mut self, script: &[Pipeline], input: &str) -> Output {
        let mut output = Output::default();
        for pipeline in script {
            // A background job may outlive the shell, and then belongs to no line.
            let outer = self.is_untraceable;
            self.is_untraceable |= pipeline.ending == Ending::Background;
            output += self.pipeline(pipeline, input);
            self.is_untraceable = outer;
            self.branched |= pipeline.ending == Ending::Condition;
        }
        output
    }

    fn pipeline(&mut self, pipeline: &Pipeline, input: &str) -> Output {
        if let [stage] = &pipeline.stages[..]
            && pipeline.ending != Ending::Background
        {
            return self.stage(stage, input);
        }
        let mut piped: Option<Output> = None;
        for stage in &pipeline.stages {
            let input = piped.as_deref().unwrap_or(input);
            piped = Some(self.subshell(|walker| walker.stage(stage, input)));
        }
        piped.unwrap_or_default()
    }

    fn body(&mut self, body: &Body, input: &str) -> Output {
        self.branched |= !matches!(body, Body::Simple(_));
        match body {
            Body::Simple(words) => self.simple(words, input),
            Body::Group(script) => self.nested(|walker| walker.script(script, input)),
            Body::Subshell(script) => self.subshell(|walker| walker.script(script, input)),
            Body::For { name, values, body } => self.for_loop(name, values, body, input),
            Body::Function { name, source, body } => self.define(name, source, body),
            Body::Test(words) => {
                for word in words {
                    self.expand_whole(word, input);
                }
                Output::default()
            }
        }
    }

    fn simple(&mut self, words: &[Word], input: &str) -> Output {
        let assigning = words.iter().take_while(|word| expand::is_assignment(word)).count();
        let (assignments, command) = words.split_at(assigning);
        let declares = matches!(command.first().map(Vec::as_slice),
            Some([Part::Bare(name)]) if builtins::declares(name));
        let mut argv = Vec::with_capacity(command.len());
        for word in command {
            if declares && expand::is_assignment(word) {
                argv.push(self.expand_whole(word, input));
            } else {
                self.expand(word, input, &mut argv);
            }
        }
        let assign_and_call = |walker: &mut Self| {
            for word in assignments {
                let assignment = walker.expand_whole(word, input);
                walker.assign(&assignment);
            }
            walker.call(&argv, input)
        };
        // Assignments before a command last only for it, but what `read` sets must outlive it.
        match argv.first() {
            Some(name) if assigning > 0 && name != "read" => self.subshell(assign_and_call),
            Some(_) => self.call(&argv, input),
            None => assign_and_call(self),
        }
    }

    fn call(&mut self, argv: &[String], input: &str) -> Output {
        let Some(name) = argv.first() else { return Output::default() };
        if !self.can_repeat() {
            return self.run(argv, input);
        }
        let Some((name, source)) = self.functions.remove_entry(name) else {
            return self.run(argv, input);
        };
        let outer = mem::replace(&mut self.parameters, argv.to_vec());
        let output = self.nested(|walker| walker.source(&source, input));
        self.parameters = outer;
        self.functions.insert(name, source);
        output
    }

    fn for_loop(&mut self, name: &str, words: &[Word], body: &[Pipeline], input: &str) -> Output {
        let mut values = Vec::new();
        for word in words {
            self.expand(word, input, &mut values);
        }
        if values.is_empty() {
            values.push(text::unknown(name));
        }
        let mut output = Output::default();
        for value in values {
            self.set(name, value);
            output += self.nested(|walker| walker.script(body, input));
            if !self.can_repeat() {
                break;
            }
        }
        output
    }

    /// A body is read where it is defined, since not every way of calling it can be seen.
    fn define(&mut self, name: &str, source: &str, body: &Stage) -> Output {
        if multiplies(name, body) {
            self.raise(rules::FORK_BOMB, &format!("{name}() {source}"));
        }
        self.functions.remove(name);
        let outer = mem::take(&mut self.parameters);
        self.subshell(|walker| walker.stage(body, UNKNOWN));
        self.parameters = outer;
        self.spend(source.len());
        self.functions.insert(name.to_owned(), source.into());
        Output::default()
    }
}

/// Whether a function starts itself twice, in parallel, before any test that could stop it.
fn multiplies(name: &str, function: &Stage) -> bool {
    let (Body::Group(script) | Body::Subshell(script)) = &function.body else { return false };
    let is_simple = |stage: &Stage| matches!(stage.body, Body::Simple(_));
    let is_call = |stage: &&Stage| stage.literal_program() == Some(name);
    let mut calls = 0;
    let mut parallel = false;
    for pipeline in script.iter().take_while(|pipeline| {
        pipeline.ending != Ending::Condition && pipeline.stages.iter().all(is_simple)
    }) {
        let here = pipeline.stages.iter().filter(is_call).count();
        calls += here;
        parallel |= here > 1 || (here == 1 && pipeline.ending == Ending::Background);
    }
    calls > 1 && parallel
}
