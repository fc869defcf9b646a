//! Swapping secrets for placeholders, and back when a session has rewritten the file.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use data_encoding::BASE64;

use super::{Scrubber, Secret, Unvouched, Wrapping};
use crate::escapes::Escapes;
use crate::search::Needles;

/// Content with a placeholder for each secret.
pub struct Scrubbed {
    /// Every other byte is as it was.
    pub content: Vec<u8>,
    /// What was taken out.
    pub swaps: Vec<Swap>,
}

/// One secret, and what stands in its place. It has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct Swap {
    /// The secret, and where it stood.
    pub secret: Secret,
    /// The placeholder as it is written.
    stand_in: String,
    /// The secret as it was written.
    written: Vec<u8>,
    /// The quote that it stood in.
    quote: Option<u8>,
}

impl Swap {
    /// Adds those of `earlier` whose secret the file no longer holds in that place.
    pub fn keep_earlier(current: &mut Vec<Self>, mut earlier: Vec<Self>) {
        let held: HashSet<_> = current.iter().map(|swap| identity(&swap.secret)).collect();
        earlier.retain(|swap| !held.contains(&identity(&swap.secret)));
        drop(held);
        current.extend(earlier.into_iter().take(super::MAX_SECRETS));
    }
}

/// What a session wrote, with the real values back in it.
pub struct Restored {
    /// What the file is to hold.
    pub content: Vec<u8>,
    /// The name of a secret that would stand under another key or host than before.
    pub moved: Option<String>,
    /// The name of a secret that the file would no longer hold.
    pub lost: Option<String>,
}

impl Scrubber<'_> {
    /// Swaps each secret for what `placeholder` gives, which must need no escapes. One for which
    /// it gives nothing stays.
    pub fn scrub(
        &self,
        content: &[u8],
        mut placeholder: impl FnMut(&Secret) -> Option<String>,
    ) -> Result<Scrubbed, Unvouched> {
        let mut scrubbed =
            Scrubbed { content: Vec::with_capacity(content.len()), swaps: Vec::new() };
        let mut copied = 0;
        for secret in self.find(content)? {
            let Some(placeholder) = placeholder(&secret) else { continue };
            let stand_in = match &secret.wrapping {
                Wrapping::Plain => placeholder,
                Wrapping::Base64(front) => {
                    BASE64.encode(format!("{front}{placeholder}").as_bytes())
                }
            };
            scrubbed.content.extend_from_slice(&content[copied..secret.span.start]);
            scrubbed.content.extend_from_slice(stand_in.as_bytes());
            copied = secret.span.end;
            let written = content[secret.span.clone()].to_vec();
            let quote = quote_around(content, &secret.span);
            scrubbed.swaps.push(Swap { secret, stand_in, written, quote });
        }
        scrubbed.content.extend_from_slice(&content[copied..]);
        Ok(scrubbed)
    }

    /// Puts the secrets of `swaps` back into `new`, which is to replace the real content `old`.
    pub fn restore(&self, old: &[u8], new: &[u8], swaps: &[Swap]) -> Restored {
        let (content, restored) = put_back(new, swaps);
        if is_same_logins(old, &content) {
            return Restored { content: old.to_vec(), moved: None, lost: None };
        }
        // Under a plain key the next session would read it, and under another host that would get it.
        let after = self.find(&content).unwrap_or_default();
        let earlier: HashSet<_> = swaps.iter().map(|swap| identity(&swap.secret)).collect();
        let has_stayed = |position: usize| {
            let secret = after.get(after.partition_point(|secret| secret.span.end <= position));
            secret.is_some_and(|secret| {
                secret.span.start <= position && earlier.contains(&identity(secret))
            })
        };
        let moved = restored.into_iter().find(|(position, _)| !has_stayed(*position));

        let kept: HashSet<_> = after.iter().map(|secret| &secret.value).collect();
        let before = self.find(old).unwrap_or_default();
        let lost = before.into_iter().find(|secret| !kept.contains(&secret.value));
        Restored {
            moved: moved.map(|(_, swap)| swap.secret.name.clone()),
            lost: lost.map(|secret| secret.name),
            content,
        }
    }
}

/// `new` with secrets for its placeholders, and where each of them starts.
fn put_back<'s>(new: &[u8], swaps: &'s [Swap]) -> (Vec<u8>, Vec<(usize, &'s Swap)>) {
    // One value can be written in several ways, which come back in their order.
    let mut spellings: HashMap<&str, Vec<&Swap>> = HashMap::new();
    for swap in swaps {
        spellings.entry(&swap.stand_in).or_default().push(swap);
    }
    let needles = spellings.keys().map(|stand_in| (stand_in.as_bytes().to_vec(), *stand_in));
    let mut hits = Needles::new(needles.collect()).find_all(new);
    hits.sort_unstable_by_key(|&(start, end, _)| (start, std::cmp::Reverse(end)));

    let mut content = Vec::with_capacity(new.len());
    let mut restored = Vec::new();
    let mut used: HashMap<&str, usize> = HashMap::new();
    let mut copied = 0;
    for (start, end, stand_in) in hits {
        if start < copied || content.len() > super::MAX_BYTES {
            continue;
        }
        let count = used.entry(stand_in).or_default();
        let all = &spellings[stand_in];
        let swap = all[(*count).min(all.len() - 1)];
        *count += 1;
        // A tool leaves out the quotes that the placeholder does not need, and the secret may.
        let now = quote_around(new, &(start..end));
        let is_simple =
            swap.written.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_./+".contains(byte));
        let quote = swap.quote.filter(|_| !is_simple && now != swap.quote && start > copied);
        let margin = usize::from(quote.is_some() && now.is_some());
        content.extend_from_slice(&new[copied..start - margin]);
        content.extend(quote);
        restored.push((content.len(), swap));
        content.extend_from_slice(&swap.written);
        content.extend(quote);
        copied = end + margin;
    }
    content.extend_from_slice(&new[copied..]);
    (content, restored)
}

fn quote_around(content: &[u8], span: &Range<usize>) -> Option<u8> {
    let before = *content.get(span.start.checked_sub(1)?)?;
    (b"\"'".contains(&before) && content.get(span.end) == Some(&before)).then_some(before)
}

/// All that says what a secret is for.
fn identity(secret: &Secret) -> [Option<&str>; 6] {
    let Secret { name, value, origin, path_before, registry, place, .. } = secret;
    [
        Some(name),
        Some(value),
        Some(place),
        origin.as_deref(),
        path_before.as_deref(),
        registry.as_deref(),
    ]
}

/// Whether both are lists of URLs with the same logins. After each use of one, git's credential
/// store writes it anew in its own spelling, moves it to the top, and drops older ones for that user.
fn is_same_logins(old: &[u8], new: &[u8]) -> bool {
    let logins = |content: &[u8]| -> Option<Vec<(String, String)>> {
        let lines = str::from_utf8(content).ok()?.lines().filter(|line| !line.is_empty());
        let login = |line: &str| {
            let (scheme, rest) = line.split_once("://").filter(|_| !line.contains(' '))?;
            let (login, host) = rest.rsplit_once('@').unwrap_or(("", rest));
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            let account = format!("{scheme} {user} {}", host.trim_end_matches('/'));
            let plain = |text: &str| Escapes::Percent.undo(text).into_owned();
            Some((plain(&account), plain(password)))
        };
        lines.map(login).collect()
    };
    let (Some(old), Some(new)) = (logins(old), logins(new)) else { return false };
    // The first line for an account is the one that counts.
    let first = |logins: Vec<(String, String)>| logins.into_iter().rev().collect::<HashMap<_, _>>();
    first(old) == first(new)
}
