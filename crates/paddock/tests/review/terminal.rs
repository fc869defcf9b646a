//! A person's terminal: a tmux window in the world, with an interactive shell in it.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use paddock_testkit::{World, quote, timeout};

/// Well over the quiet that a question wants before its answer.
const STILL_TIME: Duration = Duration::from_millis(1500);
/// A key that would not count yet is faint. This is how one that would is drawn.
const LIT: &str = "\x1b[36m[d]";

pub struct Terminal<'a> {
    world: &'a World,
    tmux: String,
}

impl<'a> Terminal<'a> {
    /// A shell at its prompt.
    pub fn open(world: &'a World) -> Self {
        static OPENED: AtomicU32 = AtomicU32::new(0);
        let tmux = format!("tmux -f /dev/null -L window{}", OPENED.fetch_add(1, Relaxed));
        world.ok(&format!("{tmux} new -d -x 110 -y 36 env PS1='ready$ ' bash --norc"));
        let terminal = Self { world, tmux };
        terminal.shows("ready$");
        terminal
    }

    /// Runs a script, and prints `status=N` after it.
    pub fn run(world: &'a World, script: &str) -> Self {
        let terminal = Self::open(world);
        let file = format!("{}.sh", terminal.tmux.rsplit(' ').next().unwrap());
        world.write(&file, script);
        terminal.enter(&format!("clear; bash ~/{file}; echo status=$?"));
        terminal
    }

    /// Runs a script in a session.
    pub fn exec(world: &'a World, flags: &str, script: &str) -> Self {
        Self::run(world, &format!("exec paddock exec {flags} -- bash -c {}", quote(script)))
    }

    pub fn tmux(&self, command: &str) -> String {
        self.world.ok(&format!("{} {command}", self.tmux))
    }

    /// Presses keys, named as for `tmux send-keys`.
    pub fn keys(&self, keys: &str) {
        self.tmux(&format!("send-keys {keys}"));
    }

    /// Types a line.
    pub fn enter(&self, line: &str) {
        self.keys(&format!("-l {} \\; send-keys Enter", quote(line)));
    }

    pub fn screen(&self) -> String {
        self.tmux("capture-pane -p")
    }

    /// The screen with its colours, and the cursor and modes that go with it.
    pub fn state(&self) -> String {
        let modes = "#{cursor_x} #{cursor_y} #{cursor_flag} #{alternate_on} #{mouse_any_flag} \
            #{scroll_region_upper} #{scroll_region_lower} #{keypad_cursor_flag} #{wrap_flag}";
        self.tmux(&format!("capture-pane -pe \\; display -p '{modes}'"))
    }

    /// Waits until the screen holds `text`, and gives all of it.
    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        self.wait(text, || Some(self.screen()).filter(|screen| screen.contains(text)))
    }

    #[track_caller]
    pub fn hides(&self, text: &str) -> String {
        self.wait("no more of it", || Some(self.screen()).filter(|screen| !screen.contains(text)))
    }

    /// Waits until the keys of a question light up.
    #[track_caller]
    pub fn armed(&self) {
        self.wait("a question", || self.state().contains(LIT).then_some(()));
    }

    #[track_caller]
    pub fn answer(&self, key: char) {
        self.armed();
        self.keys(&key.to_string());
    }

    /// Presses each key once, after the screen has been still for a while. It is for what does not
    /// show when keys begin to count: a question printed as lines, or an agent that is still drawing.
    #[track_caller]
    pub fn press_when_still(&self, keys: &str) {
        for key in keys.split(' ') {
            let mut last_change = (self.screen(), Instant::now());
            self.wait("a still screen", || {
                let screen = self.screen();
                if screen != last_change.0 {
                    last_change = (screen, Instant::now());
                }
                (last_change.1.elapsed() > STILL_TIME).then_some(())
            });
            self.keys(key);
        }
    }

    #[track_caller]
    pub fn wait<T>(&self, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            if let Some(found) = look() {
                return found;
            }
            assert!(started.elapsed() < timeout(), "waited for {what:?} on:\n{}", self.screen());
            std::thread::sleep(Duration::from_millis(80));
        }
    }
}
