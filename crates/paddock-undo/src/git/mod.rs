//! The little that undo knows about git's files. It never runs git.

pub mod changes;

use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(crate) const INDEX_LIMIT: u64 = 256 << 20;

/// Whether `path` is, or lies in, a `.git`.
pub(crate) fn is_internal(path: &Path) -> bool {
    path.as_os_str().as_bytes().split(|byte| *byte == b'/').any(|part| part == b".git")
}

/// The outermost folder at or above `path` that is named like a repository: `.git` or `NAME.git`.
pub(crate) fn repository(path: &Path, is_bare: impl Fn(&Path) -> bool) -> Option<&Path> {
    let named = |folder: &&Path| match folder.file_name().map(OsStrExt::as_bytes) {
        Some(b".git") => true,
        name => name.is_some_and(|name| name.ends_with(b".git")) && is_bare(folder),
    };
    path.ancestors().filter(named).last()
}

pub(crate) fn is_index(path: &Path) -> bool {
    path.ends_with("index") && is_internal(path)
}

/// Whether `path` is one of git's files that no person reads: an object or an index.
pub(crate) fn is_opaque(path: &Path) -> bool {
    let mut inside = path.iter().skip_while(|part| !part.as_bytes().ends_with(b".git"));
    is_index(path) || inside.any(|part| part == "objects")
}

/// A digest of the entries of an index, without the cached file times.
///
/// `git status` rewrites the index just to refresh those times. Shell prompts and editors run it
/// all the time, and that must not count as an edit by the user.
pub(crate) fn staged(index: &File) -> Option<u64> {
    let mut bytes = Vec::new();
    index.take(INDEX_LIMIT).read_to_end(&mut bytes).ok()?;
    staged_in(&bytes)
}

pub(crate) fn staged_in(index: &[u8]) -> Option<u64> {
    // The index does not say whether its object ids are SHA-1 or SHA-256.
    [20, 32].into_iter().find_map(|id_length| digest(index, id_length))
}

fn digest(index: &[u8], id_length: usize) -> Option<u64> {
    const STAT: usize = 40;
    const MODE: std::ops::Range<usize> = 24..28;
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let compressed = u32::from_be_bytes(*version) == 4;
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(STAT + id_length..)?.first_chunk()?);
        let mut name = STAT + id_length + if flags & 0x4000 == 0 { 2 } else { 4 };
        if compressed {
            name += rest.get(name..)?.iter().position(|byte| byte & 0x80 == 0)? + 1;
        }
        let end = name + rest.get(name..)?.iter().position(|byte| *byte == 0)?;
        if !compressed && (end - name).min(0xfff) != usize::from(flags & 0xfff) {
            return None;
        }
        // FNV-1a, because the digest is stored and must not vary with the compiler.
        for byte in rest[MODE].iter().chain(&rest[STAT..=end]) {
            hash = (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
        }
        rest = rest.get(if compressed { end + 1 } else { (end + 8) & !7 }..)?;
    }
    Some(hash)
}
