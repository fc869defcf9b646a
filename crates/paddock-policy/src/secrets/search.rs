//! Substring search that sets nothing up for short texts.

use std::sync::OnceLock;

use aho_corasick::AhoCorasick;

/// Where `needle`, which must not be empty, first occurs at or after `from`.
pub(super) fn find(text: &[u8], from: usize, needle: &[u8]) -> Option<usize> {
    // `memmem` first asks the processor for its features, and in a virtual machine that one
    // question costs more than searching a page by hand.
    let rest = text.get(from..)?;
    let found = if text.len() < 4096 {
        rest.windows(needle.len()).position(|window| window[0] == needle[0] && window == needle)
    } else {
        memchr::memmem::find(rest, needle)
    };
    found.map(|at| from + at)
}

/// Many needles, each with a tag. An automaton is built only once a search is large enough to pay
/// for it.
#[derive(Clone)]
pub(super) struct Needles<T> {
    needles: Vec<(Vec<u8>, T)>,
    automaton: OnceLock<Option<AhoCorasick>>,
}

impl<T: Copy> Needles<T> {
    /// Searching this many bytes, summed over the needles, takes about as long as a build.
    const WORTH_A_BUILD: usize = 1 << 18;

    pub(super) fn new(needles: Vec<(Vec<u8>, T)>) -> Self {
        Needles { needles, automaton: OnceLock::new() }
    }

    /// Every occurrence as start, end and tag, overlapping ones included, in no given order.
    pub(super) fn find_all(&self, text: &[u8]) -> Vec<(usize, usize, T)> {
        if text.len().saturating_mul(self.needles.len()) >= Self::WORTH_A_BUILD {
            // Should the build fail, the search below gives the same answer more slowly.
            self.automaton
                .get_or_init(|| AhoCorasick::new(self.needles.iter().map(|(bytes, _)| bytes)).ok());
        }
        if let Some(Some(automaton)) = self.automaton.get() {
            return automaton
                .find_overlapping_iter(text)
                .map(|hit| (hit.start(), hit.end(), self.needles[hit.pattern().as_usize()].1))
                .collect();
        }
        let mut hits = Vec::new();
        for (needle, tag) in &self.needles {
            let mut from = 0;
            while let Some(start) = find(text, from, needle) {
                hits.push((start, start + needle.len(), *tag));
                from = start + 1;
            }
        }
        hits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_search_builds_the_automaton_and_the_answer_stays() {
        let needles = Needles::new(vec![(b"aba".to_vec(), 0), (b"bab".to_vec(), 1)]);
        let expected = [(0, 3, 0), (1, 4, 1), (2, 5, 0)];
        let mut text = b"ababa".to_vec();
        for (len, built) in [(200, false), (1 << 17, true)] {
            text.resize(len, b' ');
            let mut hits = needles.find_all(&text);
            hits.sort_unstable();
            assert_eq!(hits, expected);
            assert_eq!(needles.automaton.get().is_some(), built);
        }
    }
}
