//! Pasting an image. A session cannot reach the display, so the user's own program fetches it.

use std::io;
use std::path::PathBuf;

use paddock_policy::places::Places;

const MAX_IMAGE: u64 = 64 << 20;
const KIND: &str = "image/png";
const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

/// Each program, the variable that names its display, and its arguments for a list of what the
/// clipboard holds and for the image.
pub const PROGRAMS: [(&str, &str, &str, &str); 2] = [
    ("wl-paste", "WAYLAND_DISPLAY", "--list-types", "--no-newline --type image/png"),
    (
        "xclip",
        "DISPLAY",
        "-selection clipboard -t TARGETS -o",
        "-selection clipboard -t image/png -o",
    ),
];

/// What a session runs under those names. Any other use goes to the real program, inside.
pub const STAND_IN: &str = r#"#!/bin/sh
case "${0##*/} $* " in
  xclip*" TARGETS "* | wl-paste*" -l "* | wl-paste*" --list-types "*) exec cat "${0%/*}/kinds" ;;
  xclip*" image/png"*" -o"* | xclip*" -o"*" image/png "* | wl-paste*"image/png "*) exec cat "${0%/*}/image" ;;
esac
command -p "${0##*/}" "$@"
"#;

pub fn is_present(places: &Places) -> bool {
    program(places).is_some()
}

/// Names the image, if there is one, and nothing else.
pub fn kinds(places: &Places) -> io::Result<Vec<u8>> {
    let listed = run(places, false)?;
    let has_image = listed.split(|&byte| byte == b'\n').any(|kind| kind == KIND.as_bytes());
    Ok(if has_image { format!("{KIND}\n").into() } else { Vec::new() })
}

pub fn image(places: &Places) -> io::Result<Vec<u8>> {
    // Some owners of the clipboard answer with their text, whatever is asked for.
    let image = Some(run(places, true)?).filter(|content| content.starts_with(SIGNATURE));
    image.ok_or_else(|| io::Error::other("the clipboard holds no image"))
}

fn program(places: &Places) -> Option<(PathBuf, &'static str, &'static str)> {
    PROGRAMS.into_iter().find_map(|(name, display, list, fetch)| {
        places.site().variables.get(display)?;
        Some((super::trusted(places, name)?, list, fetch))
    })
}

fn run(places: &Places, wants_image: bool) -> io::Result<Vec<u8>> {
    let (program, list, fetch) = program(places).ok_or(io::ErrorKind::NotFound)?;
    let mut command = super::command(&program, &super::search_path(places));
    command.args(if wants_image { fetch } else { list }.split(' '));
    super::output_of(command, super::in_memory()?, MAX_IMAGE)
}
