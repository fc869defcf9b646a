//! Random sessions, undone to a random step. `UNDO_SEEDS=5000` runs more of them, and
//! `UNDO_FIRST_SEED` starts further on.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use paddock_undo::{Change, Journal};
use rustix::fs::{AtFlags, CWD, FileType, Mode, RenameFlags, Timespec, Timestamps, XattrFlags};

use crate::world::{HELD, Picture, World, has_writer};

fn seeds(default: u64) -> std::ops::Range<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    number("UNDO_FIRST_SEED", 0)..number("UNDO_SEEDS", default)
}

#[test]
fn undo_and_its_undo_are_exact() {
    seeds(60).for_each(|seed| there_and_back(&World::new(), seed));
}

#[test]
fn also_with_the_journal_on_another_file_system() {
    for seed in seeds(30) {
        there_and_back(&World::with_state_in(Path::new("/dev/shm")), seed + 1_000_000);
    }
}

#[test]
fn an_undo_that_dies_at_any_point_resumes() {
    for seed in seeds(40) {
        let (world, mut rng) = (World::new(), Rng::with_seed(seed + 2_000_000));
        let steps = session(&world, &mut rng);
        let end = world.picture();
        let Some((step, expected)) = rng.choice(&steps) else { continue };
        for _ in 0..2 {
            let history = world.history("s");
            let fatal = rng.usize(1..12);
            let mut die = |progress: paddock_undo::Progress| {
                if progress.done == fatal {
                    resume_unwind(Box::new(()));
                }
            };
            let plan = history.plan(*step, &[], has_writer).unwrap();
            match catch_unwind(AssertUnwindSafe(|| plan.apply(&mut die))) {
                Ok(result) => drop(result.unwrap()),
                Err(_) => assert!(history.plan(*step, &[], has_writer).unwrap().resumes()),
            }
        }
        assert_eq!(world.undo_part("s", *step, &[]).kept, [], "seed {seed}");
        world.assert_is(expected, &format!("seed {seed}, resumed"));
        if end != *expected {
            world.undo("s-undo1");
            world.assert_is(&end, &format!("seed {seed}, resumed and undone"));
        }
    }
}

fn there_and_back(world: &World, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let steps = session(world, &mut rng);
    let end = world.picture();
    let Some((step, expected)) = rng.choice(&steps) else { return };
    let undone = world.undo_part("s", *step, &[]);
    assert_eq!(undone.kept, [], "seed {seed}");
    world.assert_is(expected, &format!("seed {seed}, undone to {step}"));
    if let (Some(id), true) = (undone.id, rng.u8(..4) > 0) {
        assert_eq!(world.undo(&id).kept, [], "seed {seed}");
        world.assert_is(&end, &format!("seed {seed}, undo undone"));
    }
    assert_eq!(world.undo_part("s", steps[0].0, &[]).kept, [], "seed {seed}");
    world.assert_is(&steps[0].1, &format!("seed {seed}, undone to the start"));
}

/// Runs a session in a random tree, and returns how the tree was before each step that changed it.
fn session(world: &World, rng: &mut Rng) -> Vec<(usize, Picture)> {
    let setup = world.session("setup");
    (0..60).for_each(|_| act(&world.root, &setup.journal, rng));
    HELD.take();
    drop(setup);
    fs::remove_dir_all(&world.state).unwrap();
    let agent = world.session("s");
    let mut pictures = Vec::new();
    for index in 0..rng.usize(1..6) {
        agent.journal.step(&index.to_string()).unwrap();
        pictures.push(world.picture());
        (0..rng.usize(1..25)).for_each(|_| act(&world.root, &agent.journal, rng));
    }
    HELD.take();
    // Without `finish`, the journal is as a killed supervisor leaves it.
    if rng.u8(..4) > 0 {
        agent.journal.finish().unwrap();
    }
    drop(agent);
    let Ok(history) = paddock_undo::History::open(&world.state, "s") else { return Vec::new() };
    let steps = history.steps(&[]).into_iter();
    steps
        .map(|step| {
            (step.number, std::mem::take(&mut pictures[step.label.parse::<usize>().unwrap()]))
        })
        .collect()
}

/// One operation. Many fail after they were announced, as the names are chosen blindly.
fn act(root: &Path, journal: &Journal, rng: &mut Rng) {
    let (path, other) = (pick(root, rng), pick(root, rng));
    let announce = |change| journal.before(&path, change).unwrap();
    let metadata = match path.symlink_metadata() {
        Ok(metadata) => metadata,
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => return,
        Err(_) => {
            announce(Change::Create);
            match rng.u8(..12) {
                0..4 => drop(fs::create_dir(&path)),
                4 => drop(symlink(other, &path)),
                5 => drop(rustix::fs::mknodat(CWD, &path, FileType::Fifo, Mode::RWXU, 0)),
                6 => {}
                _ => write(File::create_new(&path), rng),
            }
            return;
        }
    };
    match rng.u8(..14) {
        0..3 if metadata.is_file() => {
            announce(Change::Write);
            write(File::options().write(true).truncate(rng.bool()).open(&path), rng);
        }
        3 | 4 => {
            release(&path);
            announce(Change::Remove);
            if rng.u8(..5) > 0 {
                let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir(&path));
            }
        }
        5..9 if !path.starts_with(&other) && !other.starts_with(&path) => {
            let exchange = rng.u8(..3) == 0;
            release(&other);
            journal.before_rename(&path, &other, exchange).unwrap();
            let flags = if exchange { RenameFlags::EXCHANGE } else { RenameFlags::empty() };
            if rng.u8(..8) > 0 {
                let _ = rustix::fs::renameat_with(CWD, &path, CWD, &other, flags);
            }
        }
        9 => {
            journal.before_link(&path, &other).unwrap();
            let _ = fs::hard_link(&path, &other);
        }
        10 if !metadata.is_symlink() => {
            announce(Change::Metadata);
            let mode = rng.choice([0, 0o200, 0o444, 0o555, 0o700, 0o755, 0o755]).unwrap();
            let _ = fs::set_permissions(&path, Permissions::from_mode(mode));
        }
        11 => {
            announce(Change::Metadata);
            let time = Timespec { tv_sec: rng.i64(0..1 << 30), tv_nsec: 7 };
            let times = Timestamps { last_access: time, last_modification: time };
            let _ = rustix::fs::utimensat(CWD, &path, &times, AtFlags::SYMLINK_NOFOLLOW);
        }
        12 => {
            announce(Change::Metadata);
            let _ = rustix::fs::lsetxattr(&path, "user.note", &[rng.u8(..)], XattrFlags::empty());
        }
        _ => HELD.with_borrow(|held| {
            if let Some(file) = rng.choice(held) {
                scribble(file, rng);
            }
        }),
    }
}

/// A path that passes through real folders only, as the broker's do.
fn pick(root: &Path, rng: &mut Rng) -> PathBuf {
    let mut path = root.to_owned();
    loop {
        path.push(rng.choice(["a", "b", "c", "d", "e"]).unwrap());
        if !path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) || rng.u8(..3) == 0 {
            return path;
        }
    }
}

fn write(file: std::io::Result<File>, rng: &mut Rng) {
    let Ok(file) = file else { return };
    scribble(&file, rng);
    if rng.u8(..3) == 0 {
        HELD.with_borrow_mut(|held| held.push(file));
    }
}

/// The sizes reach each way of saving: packed, linked, and copied whole.
fn scribble(file: &File, rng: &mut Rng) {
    file.set_len(rng.choice([0, 50, 10_000, 70_000]).unwrap()).unwrap();
    file.write_all_at(&rng.u64(..).to_le_bytes(), rng.u64(..40)).unwrap();
}

/// Closes a file that is losing one of several names. The journal follows held files by name, and
/// may not know the others.
fn release(path: &Path) {
    if let Ok(named) = path.symlink_metadata()
        && named.nlink() > 1
    {
        HELD.with_borrow_mut(|held| {
            held.retain(|file| file.metadata().unwrap().ino() != named.ino())
        });
    }
}
