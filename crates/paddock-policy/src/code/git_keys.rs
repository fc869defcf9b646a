//! The keys of git's config that are known to be harmless.
//!
//! A pattern is `section.name` or `section.*.name`. A `*` in the name stays within the name: if it
//! could span a subsection, `diff.colormoved*` would cover the program in `diff.colormovedX.command`.

use paddock_services::glob as wildcard;

/// How a repository is laid out, and who works in it.
const REPOSITORY: &str = "core.repositoryformatversion core.filemode core.bare
    core.logallrefupdates core.symlinks core.ignorecase core.precomposeunicode core.autocrlf
    core.eol core.safecrlf core.sparsecheckout* core.longpaths core.sharedrepository sparse.*
    extensions.objectformat extensions.refstorage extensions.worktreeconfig
    extensions.relativeworktrees worktree.guessremote worktree.userelativepaths i18n.*
    user.name user.email user.useconfigonly author.* committer.* init.defaultbranch
    branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base
    branch.*.gh-merge-base branch.autosetup* submodule.active submodule.recurse submodule.fetchjobs
    submodule.*.active submodule.*.branch submodule.*.fetchrecursesubmodules submodule.*.ignore
    submodule.*.shallow submodule.alternate* lfs.repositoryformatversion lfs.*.access
    lfs.*.locksverify";

/// What git prints.
const DISPLAY: &str = "advice.* blame.* color.* color.*.* column.* grep.* log.* pretty.* status.*
    stash.show* branch.sort tag.sort versionsort.* core.abbrev core.quotepath core.whitespace
    core.warnambiguousrefs commit.status commit.verbose
    diff.algorithm diff.colormoved* diff.*context diff.dirstat diff.*prefix diff.ignoresubmodules
    diff.indentheuristic diff.relative diff.renamelimit diff.renames diff.stat* diff.submodule
    diff.wordregex diff.wserrorhighlight diff.*.algorithm diff.*.cachetextconv diff.*.funcname
    diff.*.xfuncname diff.*.wordregex difftool.prompt mergetool.prompt mergetool.keepbackup
    format.pretty format.numbered format.signoff format.subjectprefix notes.displayref
    fetch.output fetch.showforcedupdates interactive.singlekey promisor.quiet";

/// How quickly git works, and in how much room.
const TUNING: &str = "commitgraph.* feature.* index.* pack.* reftable.* splitindex.*
    core.bigfilethreshold core.commitgraph core.*compression core.deltabasecachelimit
    core.multipackindex core.packedgit* core.preloadindex core.splitindex core.*timeout
    core.untrackedcache checkout.workers checkout.thresholdforparallelism gc.aggressive* gc.auto*
    gc.bigpackthreshold gc.writecommitgraph maintenance.auto* repack.usedelta* repack.writebitmaps
    fetch.negotiationalgorithm fetch.parallel fetch.unpacklimit fetch.writecommitgraph
    transfer.unpacklimit http.lowspeed* http.maxrequests http.postbuffer http.version
    protocol.version push.negotiate push.usebitmaps uploadpack.allowfilter";

/// How git's own commands do their work.
const HABITS: &str = "am.keepcr am.threeway apply.ignorewhitespace apply.whitespace
    checkout.defaultremote checkout.guess commit.cleanup commit.gpgsign tag.gpgsign rerere.*
    merge.autostash merge.conflictstyle merge.directoryrenames merge.ff merge.log merge.renamelimit
    merge.renames merge.renormalize merge.stat merge.verbosity merge.*.name revert.reference
    rebase.abbreviatecommands rebase.auto* rebase.backend rebase.missingcommitscheck
    rebase.rebasemerges rebase.stat pull.autostash pull.ff pull.rebase fetch.all fetch.prune
    fetch.recursesubmodules push.autosetupremote push.followtags push.useforceifincludes
    remote.*.tagopt remote.*.prune remote.*.promisor remote.*.partialclonefilter
    remote.*.gh-resolved remote.*.followremotehead remote.*.skip* receive.denycurrentbranch
    receive.denynonfastforwards";

/// How a cherry-pick or a revert of several commits goes on.
const SEQUENCE: &str = "options.mainline options.*commit* options.edit options.signoff
    options.record-origin options.allow-* options.strategy-option options.gpg-sign
    options.default-msg-cleanup";

/// Keys that are harmless only with one of these values.
const CHOICES: &[(&str, &str)] = &[
    // Any other value is a command.
    ("submodule.*.update", "checkout rebase merge none"),
    ("options.strategy", "ort recursive resolve octopus ours subtree"),
    ("core.fsmonitor", "true false"),
    ("core.pager pager.*", "cat false"),
    // Git writes it at the start of lines in a rebase's plan, so it must be no word.
    ("core.commentchar core.commentstring", "# ; % | $ ! @ : // auto"),
    // With any other, a plain push can change a branch of another name.
    ("push.default", "simple current nothing"),
    // The other value drops a check.
    ("fetch.fsckobjects receive.fsckobjects transfer.fsckobjects http.sslverify", "true"),
];

/// Whether the entry names no program and no other config, and has no later command destroy anything.
pub(super) fn is_harmless(key: &str, value: &str) -> bool {
    match CHOICES.iter().find(|(keys, _)| is_listed(keys, key)) {
        Some((_, values)) => values.split(' ').any(|known| known == value),
        None => {
            [REPOSITORY, DISPLAY, TUNING, HABITS, SEQUENCE].iter().any(|list| is_listed(list, key))
        }
    }
}

pub(super) fn is_listed(list: &str, key: &str) -> bool {
    let Some((section, has_subsection, name)) = parts(key) else { return false };
    let mut patterns = list.split_ascii_whitespace().filter_map(parts);
    patterns.any(|known| (known.0, known.1) == (section, has_subsection) && wildcard(known.2, name))
}

/// A key's section, whether it has a subsection, and its name. Only a subsection can hold dots.
fn parts(key: &str) -> Option<(&str, bool, &str)> {
    let (section, rest) = key.split_once('.')?;
    Some(rest.rsplit_once('.').map_or((section, false, rest), |(_, name)| (section, true, name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_subsection_passes_a_program_off_as_harmless() {
        let lists = [REPOSITORY, DISPLAY, TUNING, HABITS, SEQUENCE].join(" ");
        for pattern in lists.split_ascii_whitespace().filter(|key| !key.starts_with("color.")) {
            let known = pattern.replace('*', "a");
            assert!(is_harmless(&known, "1"), "{known}");
            for program in ["command", "textconv", "driver", "cmd", "mergeoptions", "uploadpack"] {
                assert!(!is_harmless(&format!("{known}.{program}"), "./a"), "{known}.{program}");
            }
        }
    }
}
