//! Substring search that sets nothing up for short texts, and skips most of a long one.

use std::sync::OnceLock;

/// Where `needle`, which must not be empty, first occurs at or after `from`.
pub(crate) fn find(text: &[u8], from: usize, needle: &[u8]) -> Option<usize> {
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

/// The length of a sample.
const SAMPLE: usize = 8;
/// Needles from this length on are found by samples. Each shorter one costs a search of its own.
const SAMPLED_FROM: usize = 12;
const MAX_STRIDE: usize = 24;

/// Many needles, each with a tag.
#[derive(Clone)]
pub(crate) struct Needles<T> {
    needles: Vec<(Vec<u8>, T)>,
    index: OnceLock<Index>,
}

/// Every occurrence of a needle covers one of the samples that lie `stride` apart in the text.
#[derive(Clone)]
struct Index {
    stride: usize,
    /// Rules out nearly all samples with one look.
    sieve: Box<[u64; 1024]>,
    /// Each sample that a needle can show, with the needle and the offset in it. Sorted.
    samples: Vec<(u64, usize, usize)>,
}

impl<T: Copy> Needles<T> {
    /// Bytes times needles: the most work that a search may take without the index.
    const MAX_UNINDEXED_WORK: usize = 8192;

    pub(crate) fn new(needles: Vec<(Vec<u8>, T)>) -> Self {
        Needles { needles, index: OnceLock::new() }
    }

    /// Every occurrence as start, end and tag, overlapping ones included, in no given order.
    pub(crate) fn find_all(&self, text: &[u8]) -> Vec<(usize, usize, T)> {
        if text.len().saturating_mul(self.needles.len()) >= Self::MAX_UNINDEXED_WORK {
            self.index.get_or_init(|| Index::new(self.needles.iter().map(|(bytes, _)| &bytes[..])));
        }
        let index = self.index.get();
        let mut hits = Vec::new();
        for (start, number) in index.iter().flat_map(|index| index.candidates(text)) {
            let (needle, tag) = &self.needles[number];
            if text[start..].starts_with(needle) {
                hits.push((start, start + needle.len(), *tag));
            }
        }
        let left_out = |(needle, _): &&(Vec<u8>, T)| index.is_none() || needle.len() < SAMPLED_FROM;
        for (needle, tag) in self.needles.iter().filter(left_out) {
            let mut from = 0;
            while let Some(start) = find(text, from, needle) {
                hits.push((start, start + needle.len(), *tag));
                from = start + 1;
            }
        }
        hits
    }
}

impl Index {
    fn new<'a>(needles: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        let sampled = needles.enumerate().filter(|(_, needle)| needle.len() >= SAMPLED_FROM);
        let stride = sampled
            .clone()
            .fold(MAX_STRIDE, |most, (_, needle)| most.min(needle.len() - SAMPLE + 1));
        let mut sieve = Box::new([0; 1024]);
        let mut samples = Vec::new();
        for (number, needle) in sampled {
            for (offset, sample) in samples_of(needle, 1).take(stride) {
                let (word, bit) = place(sample);
                sieve[word] |= bit;
                samples.push((sample, number, offset));
            }
        }
        samples.sort_unstable();
        Self { stride, sieve, samples }
    }

    /// Where a needle may start, and which.
    fn candidates<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = (usize, usize)> + 'a {
        let sifted = samples_of(text, self.stride).filter(|&(_, sample)| {
            let (word, bit) = place(sample);
            self.sieve[word] & bit != 0
        });
        sifted.flat_map(|(at, sample)| {
            let first = self.samples.partition_point(|known| known.0 < sample);
            let same = self.samples[first..].iter().take_while(move |known| known.0 == sample);
            same.filter_map(move |&(_, number, offset)| Some((at.checked_sub(offset)?, number)))
        })
    }
}

fn samples_of(bytes: &[u8], stride: usize) -> impl Iterator<Item = (usize, u64)> {
    (0..)
        .step_by(stride)
        .map_while(|at| Some((at, u64::from_ne_bytes(*bytes.get(at..)?.first_chunk::<SAMPLE>()?))))
}

/// A sample's word and bit in the sieve.
fn place(sample: u64) -> (usize, u64) {
    let hash = sample.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48;
    (hash as usize / 64, 1 << (hash % 64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_occurrence_is_found_once_with_and_without_the_index() {
        let mut state = 1u64;
        let mut letter = |_| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            b"aaab"[(state >> 62) as usize]
        };
        for (size, shortest) in [(200, 3), (3000, 3), (3000, 12), (3001, 20), (3002, 40)] {
            let text: Vec<_> = (0..size).map(&mut letter).collect();
            let starts =
                (0..30).map(|n| (n * 5, shortest + n)).chain([(size - shortest, shortest)]);
            let all: Vec<_> =
                starts.map(|(at, len)| text[at..at + len].to_vec()).zip(0..).collect();
            let mut expected = Vec::new();
            for (needle, tag) in &all {
                let places = (0..size).filter(|&at| text[at..].starts_with(needle));
                expected.extend(places.map(|at| (at, at + needle.len(), *tag)));
            }
            let needles = Needles::new(all);
            let mut hits = needles.find_all(&text);
            hits.sort_unstable();
            expected.sort_unstable();
            assert_eq!(hits, expected);
            assert_eq!(needles.index.get().is_some(), size > 200);
        }
    }
}
