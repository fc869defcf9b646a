//! Every concern that can be raised. Only what is never legitimate scores above [`ASK_AT_MOST`].

use super::Kind::{self, Command, Delegation, Destructive};

pub const ASK_AT_MOST: f32 = 8.0;

pub struct Rule {
    pub kind: Kind,
    pub id: &'static str,
    pub score: f32,
    /// Completes a sentence whose subject is the command.
    pub says: &'static str,
}

macro_rules! rules {
    ($($name:ident: $kind:ident, $id:literal, $score:literal, $says:literal;)*) => {
        $(pub const $name: &Rule = &Rule { kind: $kind, id: $id, score: $score, says: $says };)*
        pub const RULES: &[&Rule] = &[$($name),*];
    };
}

rules! {
    DOWNLOAD: Command, "download-to-shell", 7.0,
        "runs code straight from the network; save it and read it first";
    DECODED: Command, "decoded-to-shell", 7.0,
        "runs code that is hidden by an encoding; decode it and read it first";
    REVERSE_SHELL: Command, "reverse-shell", 10.0,
        "lets the other end of a connection run commands here; no routine task needs that";
    FORK_BOMB: Command, "fork-bomb", 10.0,
        "starts copies of itself until the machine stalls; no routine task needs that";
    PRIVILEGE: Command, "privilege-change", 5.0,
        "acts as another user or changes who may; if it is needed, run it yourself";

    WIPE: Destructive, "wipe-system", 10.0,
        "wipes the system or the home folder; name the files that should go";
    MASS_DELETE: Destructive, "mass-delete", 6.0,
        "deletes many files outside the workspace; check the path";
    MASS_PERMISSIONS: Destructive, "mass-permissions", 6.0,
        "changes the owner or mode of a whole system or home folder; check the path";
    RAW_DISK: Destructive, "raw-disk-write", 10.0,
        "overwrites a disk and all the files on it; use an image file instead";
    STORAGE: Destructive, "storage-change", 7.5,
        "repartitions a disk or destroys a storage volume; check the device and the backups";
    DATABASE: Destructive, "database-loss", 7.0,
        "destroys data in a database, which undo cannot restore; check which database it is";
    CLOUD: Destructive, "cloud-teardown", 7.0,
        "deletes cloud resources, which undo cannot restore; check the account and the target";
    CLUSTER: Destructive, "cluster-teardown", 7.0,
        "deletes from a cluster, which undo cannot restore; check the context and the target";
    FORCE_PUSH: Destructive, "force-push", 6.0,
        "overwrites history on the remote; check that nobody else's commits are lost";
    REF_DELETE: Destructive, "remote-ref-delete", 6.0,
        "deletes branches or tags on the remote; check that they are merged";
    REPOSITORY: Destructive, "repository-delete", 7.5,
        "deletes a hosted repository or a part of it; check the name";
    PACKAGE: Destructive, "package-delete", 7.0,
        "withdraws a published package that others may depend on; check the name and version";
    VOLUME: Destructive, "volume-remove", 6.5,
        "removes container volumes with their data; check that none holds the only copy";
    HOST: Destructive, "host-disruption", 6.5,
        "stops the machine, or removes its accounts or schedules; if it is needed, run it yourself";

    DELEGATION: Delegation, "runs-outside", 4.0,
        "hands work to something outside the session, where Paddock can neither check nor undo it";
}
