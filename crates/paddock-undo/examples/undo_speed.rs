//! Times the journal against native calls: `undo_speed [WORK_FOLDER [STATE_FOLDER [FILE_BYTES]]]`.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use paddock_undo::{Change, History, Journal, Options};
use tempfile::TempDir;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const FILES: usize = 10_000;
const ROUNDS: usize = 5;

fn main() -> Result {
    let mut arguments = std::env::args().skip(1);
    let [work, state] =
        [(); 2].map(|()| arguments.next().map_or_else(std::env::temp_dir, PathBuf::from));
    let size = arguments.next().map_or(Ok(2000), |size| size.parse())?;
    let rounds = (0..ROUNDS).map(|_| round(&work, &state, size)).collect::<Result<Vec<_>>>()?;
    println!("{FILES} files of {size} bytes, median of {ROUNDS} rounds");
    for (index, (name, _)) in rounds[0].iter().enumerate() {
        let mut times: Vec<_> = rounds.iter().map(|round| round[index].1.as_secs_f64()).collect();
        times.sort_by(f64::total_cmp);
        let median = times[ROUNDS / 2];
        println!("{name:32}{:8.1} ms{:8.2} µs each", median * 1e3, median * 1e6 / FILES as f64);
    }
    Ok(())
}

fn round(work: &Path, state: &Path, size: usize) -> Result<Vec<(&'static str, Duration)>> {
    let (scratch, state) = (TempDir::new_in(work)?, TempDir::new_in(state)?);
    let root = scratch.path().canonicalize()?;
    let names = |tree: &str| -> Vec<_> {
        (0..FILES).map(|index| root.join(format!("{tree}/{}/{index}.c", index / 100))).collect()
    };
    let journal = |id| {
        let skip = Box::new(|_: &Path| false);
        let options =
            Options { workspace: root.clone(), max_size: 2 << 30, skip, has_writer: |_| false };
        Journal::new(state.path(), id, options)
    };
    let (tree, copy, new) = (names("tree"), names("copy"), names("new"));
    for path in &tree {
        fs::create_dir_all(path.parent().ok_or("no parent")?)?;
        fs::write(path, vec![b'x'; size])?;
    }

    let mut times = Vec::new();
    let mut time = |name, work: &dyn Fn() -> Result| {
        let start = Instant::now();
        work().map(|()| times.push((name, start.elapsed())))
    };
    time("cp -a", &|| {
        let status = Command::new("cp").args(["-a", "tree", "copy"]).current_dir(&root).status()?;
        Ok(status.success().then_some(()).ok_or("cp failed")?)
    })?;
    // Files that a user deletes are usually on disk already.
    rustix::fs::syncfs(fs::File::open(&root)?)?;
    time("delete, native", &|| Ok(copy.iter().try_for_each(fs::remove_file)?))?;
    let deleting = journal("delete");
    time("delete, journaled", &|| {
        tree.iter().try_for_each(|path| {
            deleting.before(path, Change::Remove)?;
            Ok(fs::remove_file(path)?)
        })
    })?;
    time("finish after deleting", &|| Ok(deleting.finish().map(drop)?))?;
    time("open, plan and restore", &|| {
        Ok(History::open(state.path(), "delete")?
            .plan(1, &[], |_| false)?
            .apply(&mut |_| {})
            .map(drop)?)
    })?;

    let creating = journal("create");
    let announce = |paths: &[PathBuf]| {
        Ok(paths.iter().try_for_each(|it| creating.before(it, Change::Create))?)
    };
    time("Create in an old folder", &|| announce(&copy))?;
    creating.step("unpack")?;
    creating.before(&root.join("new"), Change::Create)?;
    time("Create in a new folder", &|| announce(&new))?;
    fs::rename(root.join("tree"), root.join("new"))?;
    time("step after creating", &|| Ok(creating.step("next")?))?;
    Ok(times)
}
