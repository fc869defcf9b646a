//! Programs that read, write or delete the files they are given.

use super::Call;
use crate::shell::options::Args;
use crate::shell::paths::{Zone, base_name};
use crate::shell::text::{self, DECODED, FIFO, Output, SOME};
use crate::shell::walk::Walker;
use crate::shell::{Touch, rules};

/// What a program does with its operands.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// Prints them unchanged.
    Print,
    /// Prints some of their lines.
    Select,
    /// Prints something made from them.
    Read,
    /// Decodes them if one of these options is given, and otherwise is like `Read`.
    Decode(&'static str),
    /// Prints them backwards.
    Reverse,
    /// Like `Select`, after a first operand that is a pattern.
    Search,
    /// Like `Read`, after a first operand that is a script; `-i` changes them in place.
    Edit,
    Archive,
    Tee,
    Empty,
    Copy,
    Move,
    Remove,
    Shred,
    MakePipe,
    /// Operands are `if=` and `of=`.
    Dd,
}

/// A program's use of its operands, and its options that take a value.
fn describe(name: &str) -> Option<(Use, &'static str)> {
    Some(match name {
        "cat" | "pv" => (Use::Print, ""),
        "head" | "tail" => (Use::Select, "-n -c --lines --bytes"),
        "sort" => (Use::Select, "-k -t -o -S -T --output"),
        "uniq" | "tac" | "less" | "more" | "bat" => (Use::Select, ""),
        "cut" | "paste" => (Use::Read, "-d -f -c -b"),
        "od" | "hexdump" => (Use::Read, "-A -t -N -j -n -e"),
        "diff" => (Use::Read, "-U -x -I"),
        "wc" | "nl" | "strings" | "cmp" | "comm" | "md5sum" | "sha1sum" | "sha256sum"
        | "sha512sum" | "zcat" | "gzip" | "gunzip" | "bzip2" | "xz" | "zstd" => (Use::Read, ""),
        "base64" | "base32" | "basenc" => (Use::Decode("-d -D --d|ecode"), "-w"),
        "xxd" => (Use::Decode("-r"), "-c -g -l"),
        "uudecode" => (Use::Decode(""), ""),
        "rev" => (Use::Reverse, ""),
        "grep" | "egrep" | "fgrep" | "zgrep" => {
            (Use::Search, "-e -f -m -A -B -C --regexp --file --include --exclude --exclude-dir")
        }
        "rg" => (Use::Search, "-e -f -m -A -B -C -g -t -T --regexp --file --glob --type"),
        "sed" => (Use::Edit, "-e -f --expression --file"),
        "awk" | "gawk" | "mawk" => (Use::Edit, "-f -F -v --file"),
        "jq" | "yq" => (Use::Edit, "-f"),
        "tar" | "zip" => (Use::Archive, "-f -C -T -X --file --directory --exclude"),
        "tee" | "sponge" => (Use::Tee, ""),
        "truncate" => (Use::Empty, "-s -r --size --reference"),
        "cp" => (Use::Copy, "-t -S --target-directory"),
        "install" => (Use::Copy, "-t -m -o -g --target-directory --mode"),
        "mv" => (Use::Move, "-t -S --target-directory"),
        "rm" | "unlink" | "rimraf" | "srm" => (Use::Remove, ""),
        "shred" => (Use::Shred, "-n -s --iterations --size"),
        "mkfifo" | "mknod" => (Use::MakePipe, "-m"),
        "dd" | "dcfldd" => (Use::Dd, ""),
        _ => return None,
    })
}

impl Walker<'_> {
    pub(super) fn file_tool(&mut self, call: Call) -> Option<Output> {
        let (usage, valued) = describe(call.name)?;
        let args = Args::all(call.args, valued);
        let mut files: Vec<_> = args.texts().collect();
        if matches!(usage, Use::Search | Use::Edit) {
            args.values("-f --file").for_each(|file| self.touch(file, Touch::Read));
            if !files.is_empty() && args.value("-e -f --regexp --expression --file").is_none() {
                files.remove(0);
            }
        }
        match usage {
            Use::Print => return Some(self.concatenate(&files, call.input)),
            Use::Select | Use::Search => {
                args.values("-o --output").for_each(|file| self.touch(file, Touch::Write));
                let lines = self.concatenate(&files, call.input);
                // What was every file beneath a folder is now only some of them.
                return Some(if lines.contains("/*\n") {
                    lines.replace("/*\n", &format!("/{SOME}\n")).into()
                } else {
                    lines
                });
            }
            Use::Decode(options) if options.is_empty() || args.has(options) => {
                let encoded = self.concatenate(&files, call.input);
                return Some(self.decode(call, &encoded));
            }
            Use::Reverse if files.is_empty() && text::is_known(call.input) => {
                self.spend(call.input.len());
                return Some(call.input.chars().rev().collect());
            }
            Use::Read | Use::Edit | Use::Reverse | Use::Decode(_) => {
                if usage == Use::Edit && args.has("-i --in-place") {
                    files.iter().for_each(|file| self.touch(file, Touch::Write));
                }
                return Some(text::derived(&self.concatenate(&files, call.input)));
            }
            Use::Tee => {
                for file in files {
                    self.touch(file, Touch::Write);
                    self.store(file, call.input);
                }
                return Some(self.concatenate(&[], call.input));
            }
            Use::Dd => return Some(self.dd(call)),
            Use::Archive => self.archive(call, &args, files),
            Use::Copy | Use::Move => self.copy(usage == Use::Move, &args, &files),
            Use::MakePipe => files.iter().for_each(|file| self.store(file, FIFO)),
            Use::Remove | Use::Shred | Use::Empty => self.discard(call, usage, &args, &files),
        }
        Some(Output::default())
    }

    fn discard(&mut self, call: Call, usage: Use, args: &Args, files: &[&str]) {
        let removes = usage == Use::Remove;
        let recursive = call.name == "rimraf" || (removes && args.has("-r -R --r|ecursive"));
        let action = if recursive { "rm -r" } else { call.name };
        for file in files {
            self.touch(file, if removes { Touch::Delete } else { Touch::Write });
            self.destroy(action, file, recursive);
        }
    }

    fn concatenate(&mut self, files: &[&str], input: &str) -> Output {
        let mut content = String::new();
        for file in if files.is_empty() { &["-"] } else { files } {
            match *file {
                "-" if self.spend(input.len()) => content.push_str(input),
                file => content.push_str(&self.read(file)),
            }
        }
        content.into()
    }

    /// Marks the output as decoded, and adds the plain text when we can work it out.
    pub(super) fn decode(&mut self, call: Call, encoded: &str) -> Output {
        if text::origin(encoded).is_some() {
            return text::derived(encoded);
        }
        let source = if text::is_known(encoded) { encoded.trim().to_owned() } else { call.line() };
        let plain = text::decode_base64(encoded).filter(|_| call.name == "base64");
        format!("{}\n{}", self.labelled(DECODED, &source), plain.unwrap_or_default()).into()
    }

    fn dd(&mut self, call: Call) -> Output {
        let operand = |key| call.args.iter().rev().find_map(|arg| arg.strip_prefix(key));
        let content = self.concatenate(operand("if=").as_slice(), call.input);
        let Some(file) = operand("of=") else { return content };
        self.touch(file, Touch::Write);
        self.store(file, &content);
        Output::default()
    }

    fn archive(&mut self, call: Call, args: &Args, mut files: Vec<&str>) {
        let mut shift = || (!files.is_empty()).then(|| files.remove(0));
        // tar's first argument may be options without a dash.
        let bare = call.name == "tar" && call.args.first().is_some_and(|arg| !arg.starts_with('-'));
        let letters = if bare { shift().unwrap_or("") } else { "" };
        let named_first = call.name == "zip" || letters.contains('f');
        let archive = if named_first { shift() } else { args.value("-f --file") };
        let creates = call.name == "zip" || letters.contains('c') || args.has("-c -r -u --create");
        self.touch(archive.unwrap_or("-"), if creates { Touch::Write } else { Touch::Read });
        self.subshell(|walker| {
            args.values("-C --directory").for_each(|folder| walker.enter(folder));
            let removes = args.has("--remove-files");
            for file in files.iter().filter(|_| creates) {
                walker.touch(file, Touch::Read);
                if removes {
                    walker.destroy("tar --remove-files", file, true);
                }
            }
            Output::default()
        });
    }

    fn copy(&mut self, moves: bool, args: &Args, files: &[&str]) {
        let folder = args.value("-t --target-directory");
        let (target, sources) = match (folder, files.split_last()) {
            (Some(folder), _) => (folder, files),
            (None, Some((last, sources))) => (*last, sources),
            (None, None) => return,
        };
        let into_folder = folder.is_some()
            || sources.len() > 1
            || matches!(base_name(target), "" | "." | "..")
            || target == self.home;
        for source in sources {
            if !self.spend(target.len() / 8) {
                return;
            }
            let content = self.read(source);
            let copy = if into_folder {
                format!("{target}/{}", base_name(source))
            } else {
                target.to_owned()
            };
            self.touch(&copy, Touch::Write);
            self.store(&copy, &content);
            if moves {
                self.touch(source, Touch::Delete);
                let source = self.resolve(source);
                if self.zone(&source) == Zone::Vital {
                    self.raise(rules::MASS_DELETE, &format!("mv {source}"));
                }
            }
        }
    }
}
