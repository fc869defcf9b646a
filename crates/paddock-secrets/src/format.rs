//! The table of token formats, indexed at compile time.
//!
//! Rows are text and the index holds offsets, not pointers. So the table needs neither
//! construction nor relocation, and costs a process nothing until it is read.

use std::fmt;

const TABLE: &str = concat!(
    include_str!("formats/ai.txt"),
    include_str!("formats/cloud.txt"),
    include_str!("formats/commerce.txt"),
    include_str!("formats/development.txt"),
    include_str!("formats/workplace.txt"),
    include_str!("formats/generic.txt"),
);

/// One kind of token from one vendor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    vendor: Span,
    kind: Span,
    shape: Span,
    /// The first literal in `shape`.
    anchor: Span,
    hosts: Span,
}

impl Format {
    /// Every known format.
    #[cfg(test)]
    pub(crate) fn all() -> &'static [Format] {
        &FORMATS
    }

    /// Who issues the token, or the name of a standard such as `JWT`.
    pub fn vendor(&self) -> &'static str {
        self.vendor.text()
    }

    /// What the token is, such as `personal token`.
    pub fn kind(&self) -> &'static str {
        self.kind.text()
    }

    /// The vendor's own host suffixes. Standards and package registries have none.
    pub fn hosts(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.hosts.text().split_ascii_whitespace()
    }

    /// Whether `host`, given without a port, is one of [`hosts`](Self::hosts) or lies beneath one.
    pub fn is_own_host(&self, host: &str) -> bool {
        let host = host.strip_suffix('.').unwrap_or(host).as_bytes();
        self.hosts().any(|suffix| {
            host.len().checked_sub(suffix.len()).is_some_and(|at| {
                host[at..].eq_ignore_ascii_case(suffix.as_bytes())
                    && (at == 0 || host[at - 1] == b'.')
            })
        })
    }

    /// The shape in three pieces: what precedes the anchor, the anchor, and what follows it.
    pub(crate) fn shape(&self) -> (&'static str, &'static str, &'static str) {
        let before = Span { start: self.shape.start, end: self.anchor.start };
        let after = Span { start: self.anchor.end, end: self.shape.end };
        (before.text(), self.anchor.text(), after.text())
    }
}

impl fmt::Debug for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Format").field(&self.vendor()).field(&self.kind()).finish()
    }
}

pub(crate) const URL_PASSWORD: &Format = &FORMATS[SHAPED_ROWS];
pub(crate) const PRIVATE_KEY: &Format = &FORMATS[SHAPED_ROWS + 1];

/// The prefilter: false if no anchor starts with these bytes.
#[inline]
pub(crate) fn may_start_anchor(head: [u8; 4]) -> bool {
    let bit = filter_bit(head);
    FILTER[bit / 64] >> (bit % 64) & 1 != 0
}

/// The formats whose anchor starts `text`, in table order.
pub(crate) fn anchored_at(text: &[u8]) -> impl Iterator<Item = &'static Format> {
    let head = text.first_chunk().map_or(0, |&pair| u16::from_be_bytes(pair));
    BY_HEAD[BY_HEAD.partition_point(|&(other, _)| other < head)..]
        .iter()
        .take_while(move |&&(other, _)| other == head)
        .map(|&(_, row)| &FORMATS[usize::from(row)])
        .filter(move |format| text.starts_with(format.anchor.text().as_bytes()))
}

const ROWS: usize = {
    let mut rows = 0;
    let mut at = next_row(0);
    while at < TABLE.len() {
        rows += 1;
        at = next_row(position(b'\n', at, TABLE.len()));
    }
    rows
};

/// The last two rows have no shape.
const SHAPED_ROWS: usize = ROWS - 2;

static FORMATS: [Format; ROWS] = {
    assert!(TABLE.len() <= u16::MAX as usize, "the table has outgrown its offsets");
    let mut formats = [parse_row(next_row(0)); ROWS];
    let mut row = 0;
    let mut at = next_row(0);
    while row < ROWS {
        formats[row] = parse_row(at);
        at = next_row(position(b'\n', at, TABLE.len()));
        row += 1;
    }
    formats
};

/// Row numbers, sorted stably by the first two bytes of their anchors.
static BY_HEAD: [(u16, u16); SHAPED_ROWS] = {
    let mut sorted = [(0, 0); SHAPED_ROWS];
    let mut row = 0;
    while row < SHAPED_ROWS {
        let head = u16::from_be_bytes([FORMATS[row].anchor.byte(0), FORMATS[row].anchor.byte(1)]);
        let mut slot = row;
        while slot > 0 && sorted[slot - 1].0 > head {
            sorted[slot] = sorted[slot - 1];
            slot -= 1;
        }
        sorted[slot] = (head, row as u16);
        row += 1;
    }
    sorted
};

const FILTER_BITS: u32 = 16;

static FILTER: [u64; (1 << FILTER_BITS) / 64] = {
    let mut filter = [0; (1 << FILTER_BITS) / 64];
    let mut row = 0;
    while row < SHAPED_ROWS {
        let anchor = FORMATS[row].anchor;
        let (mut third, last) = match anchor.end - anchor.start {
            0 | 1 => panic!("an anchor needs two bytes or more"),
            2 => (b'0', b'z'),
            _ => (anchor.byte(2), anchor.byte(2)),
        };
        while third <= last {
            let bit = filter_bit([anchor.byte(0), anchor.byte(1), third, 0]);
            filter[bit / 64] |= 1 << (bit % 64);
            third += 1;
        }
        row += 1;
    }
    filter
};

/// Hashes the first three bytes. Four are quicker to load, and the shift drops the last.
const fn filter_bit(head: [u8; 4]) -> usize {
    ((u32::from_le_bytes(head) << 8).wrapping_mul(0x9E37_79B1) >> (32 - FILTER_BITS)) as usize
}

const fn parse_row(start: usize) -> Format {
    let end = position(b'\n', start, TABLE.len());
    let first = position(b'|', start, end);
    let second = position(b'|', first + 1, end);
    let third = position(b'|', second + 1, end);
    assert!(third < end, "a row needs four columns");

    let shape = Span::trimmed(second + 1, third);
    let mut anchor = shape.start as usize;
    let shape_end = shape.end as usize;
    if shape.byte(0) == b'{' {
        anchor = position(b'}', anchor, shape_end) + 1;
    }
    Format {
        vendor: Span::trimmed(start, first),
        kind: Span::trimmed(first + 1, second),
        shape,
        anchor: Span::trimmed(anchor, position(b'{', anchor, shape_end)),
        hosts: Span::trimmed(third + 1, end),
    }
}

/// Skips blank lines and comments.
const fn next_row(mut at: usize) -> usize {
    while at < TABLE.len() && matches!(TABLE.as_bytes()[at], b'#' | b'\n') {
        at = position(b'\n', at, TABLE.len()) + 1;
    }
    at
}

/// Where `byte` next occurs in the table, or `end`.
const fn position(byte: u8, mut at: usize, end: usize) -> usize {
    let table = TABLE.as_bytes();
    while at < end && table[at] != byte {
        at += 1;
    }
    at
}

/// A stretch of the table.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Span {
    start: u16,
    end: u16,
}

impl Span {
    const fn trimmed(mut start: usize, mut end: usize) -> Span {
        let table = TABLE.as_bytes();
        while start < end && table[start] == b' ' {
            start += 1;
        }
        while start < end && table[end - 1] == b' ' {
            end -= 1;
        }
        Span { start: start as u16, end: end as u16 }
    }

    const fn byte(self, index: usize) -> u8 {
        TABLE.as_bytes()[self.start as usize + index]
    }

    fn text(self) -> &'static str {
        &TABLE[self.start.into()..self.end.into()]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn at_least_150_vendors_are_known() {
        let standards = ["JWT", "URL password", "private key", "age"];
        let vendors: HashSet<_> = FORMATS
            .iter()
            .filter(|format| !standards.contains(&format.vendor()))
            .map(|format| format.vendor().to_lowercase())
            .collect();
        assert!(vendors.len() >= 150, "only {} vendors", vendors.len());
    }

    #[test]
    fn the_shapeless_rows_come_last() {
        assert_eq!((URL_PASSWORD.vendor(), PRIVATE_KEY.vendor()), ("URL password", "private key"));
    }

    #[test]
    fn own_hosts_match_whole_labels() {
        let github = anchored_at(b"ghp_").next().unwrap();
        for host in ["github.com", "api.github.com", "API.GitHub.com."] {
            assert!(github.is_own_host(host), "{host}");
        }
        for host in ["", "com", "notgithub.com", "github.com.example.org", "égithub.com"] {
            assert!(!github.is_own_host(host), "{host}");
        }
    }
}
