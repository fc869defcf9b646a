//! Splits arguments into options and operands, the way `getopt_long` does.
//!
//! Sets of options are written as one string: `"-r -R --r|ecursive"`. A bar marks the shortest
//! abbreviation that the program accepts.

pub struct Args<'a> {
    pub options: Vec<Opt<'a>>,
    pub operands: Vec<Operand<'a>>,
    /// With [`Args::leading`], everything from the first operand on.
    pub rest: &'a [String],
}

#[derive(Clone, Copy)]
pub struct Opt<'a> {
    /// Without dashes.
    pub name: &'a str,
    pub long: bool,
    pub value: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub text: &'a str,
    /// Its index among the arguments.
    pub index: usize,
    /// It follows an option, so it may be the value of one that our tables lack.
    pub doubtful: bool,
}

impl<'a> Args<'a> {
    /// Reads options wherever they stand. Those in `valued` take a value.
    pub fn all(args: &'a [String], valued: &str) -> Self {
        Self::parse(args, valued, false)
    }

    /// Reads options up to the first operand.
    pub fn leading(args: &'a [String], valued: &str) -> Self {
        Self::parse(args, valued, true)
    }

    /// After [`Args::leading`], steps over one operand and reads the options that follow it.
    pub fn resume(&mut self, valued: &str) {
        let mut more = Self::leading(self.rest.get(1..).unwrap_or_default(), valued);
        self.options.append(&mut more.options);
        self.rest = more.rest;
    }

    fn parse(args: &'a [String], valued: &str, stop: bool) -> Self {
        let mut parsed = Self { options: Vec::new(), operands: Vec::new(), rest: &[] };
        let mut queue = args.iter().enumerate();
        let mut ended = false;
        let mut doubtful = false;
        while let Some((index, arg)) = queue.next() {
            if ended || arg.len() < 2 || !arg.starts_with('-') {
                if stop {
                    parsed.rest = &args[index..];
                    break;
                }
                parsed.operands.push(Operand { text: arg, index, doubtful });
                doubtful = false;
            } else if arg == "--" {
                (ended, doubtful) = (true, false);
            } else {
                parsed.option(arg, valued, || queue.next().map(|(_, value)| value.as_str()));
                doubtful = parsed.options.last().is_some_and(|option| option.value.is_none());
            }
        }
        parsed
    }

    fn option(&mut self, arg: &'a str, valued: &str, next: impl FnOnce() -> Option<&'a str>) {
        if let Some(long) = arg.strip_prefix("--") {
            let (name, value) = long.split_once('=').map_or((long, None), |(n, v)| (n, Some(v)));
            let mut option = Opt { name, long: true, value };
            if value.is_none() && option.is(valued) {
                option.value = next();
            }
            return self.options.push(option);
        }
        for (at, letter) in arg.char_indices().skip(1) {
            let (name, tail) = arg[at..].split_at(letter.len_utf8());
            let mut option = Opt { name, long: false, value: None };
            if option.is(valued) {
                option.value = if tail.is_empty() { next() } else { Some(tail) };
                return self.options.push(option);
            }
            self.options.push(option);
        }
    }

    pub fn has(&self, set: &str) -> bool {
        self.options.iter().any(|option| option.is(set))
    }

    pub fn values(&self, set: &str) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter(|option| option.is(set)).filter_map(|option| option.value)
    }

    pub fn value(&self, set: &str) -> Option<&'a str> {
        self.values(set).last()
    }

    pub fn texts(&self) -> impl Iterator<Item = &'a str> {
        self.operands.iter().map(|operand| operand.text)
    }

    /// The options that `keep` selects, in an order that does not depend on how they were written.
    pub fn spelled(&self, keep: impl Fn(&Opt) -> bool) -> Vec<String> {
        let spell = |option: &Opt| {
            let dashes = if option.long { "--" } else { "-" };
            let equals = if option.value.is_some() { "=" } else { "" };
            [dashes, option.name, equals, option.value.unwrap_or("")].concat()
        };
        let mut spelled: Vec<_> = self.options.iter().filter(|o| keep(o)).map(spell).collect();
        spelled.sort();
        spelled.dedup();
        spelled
    }
}

impl Opt<'_> {
    pub fn is(&self, set: &str) -> bool {
        let name = self.name.as_bytes();
        set.as_bytes().split(|b| *b == b' ').any(|entry| match entry {
            [b'-', b'-', long @ ..] => {
                self.long && long.first() == name.first() && abbreviates(name, long)
            }
            [b'-', short @ ..] => !self.long && short == name,
            _ => false,
        })
    }
}

fn abbreviates(name: &[u8], entry: &[u8]) -> bool {
    match entry.iter().position(|b| *b == b'|') {
        Some(bar) => {
            name.strip_prefix(&entry[..bar]).is_some_and(|n| entry[bar + 1..].starts_with(n))
        }
        None => name == entry,
    }
}

/// Whether `word` is in `list`, whose entries are separated by spaces or bars and may have a `*`
/// at either end.
pub fn listed(word: &str, list: &str) -> bool {
    list.split([' ', '|']).any(|entry| match (entry.strip_suffix('*'), entry.strip_prefix('*')) {
        (Some(start), _) => word.starts_with(start),
        (_, Some(end)) => word.ends_with(end),
        _ => !entry.is_empty() && word == entry,
    })
}
