//! Tools keep state in their own folders with no question, and with no effect outside sessions.

use crate::home::{Home, assert_has};

/// A tool that nobody has heard of. It counts its runs in `folder`, and keeps a history there.
fn with_tool(folder: &str) -> Home {
    let home = Home::with("");
    let tool = format!(
        "#!/usr/bin/python3
import pathlib
folder = pathlib.Path.home() / '{folder}'
folder.mkdir(parents=True, exist_ok=True)
with open(folder / 'history', 'a+') as history:
    history.seek(0)
    print(history.read(), end='')
runs = folder / 'runs.json'
runs.write_text(str(int(runs.read_text()) + 1 if runs.exists() else 1))
print(runs.read_text())
"
    );
    home.write(".local/bin/frob", tool);
    home.ok("chmod +x ~/.local/bin/frob");
    home
}

#[test]
fn a_tools_folder_becomes_private_and_stays_so() {
    for folder in [".frob", ".config/frob", ".local/frob", ".local/share/frob/deeper"] {
        let home = with_tool(folder);
        let first = home.unattended("frob; frob");
        assert_has(&first.err, "is there only for sessions here");
        assert_eq!(first.ok() + &home.quietly("frob"), "1\n2\n3\n");
        assert_eq!(home.ok(&format!("find ~/{folder} -type f 2> /dev/null || true")), "");
        home.ok("paddock clean");
        assert_eq!(home.quietly("frob"), "1\n");
    }
}

#[test]
fn the_users_settings_show_there_and_their_history_and_data_do_not() {
    let home = with_tool(".frob");
    home.write(".frob/runs.json", "7");
    home.write(".frob/history", "what the user typed\n");
    home.write(".frob/tasks.data", "private\n");
    assert_eq!(home.quietly("frob"), "8\n");
    for attempt in ["cat ~/.frob/tasks.data", "cd ~/.frob; mv tasks.data runs.json; cat runs.json"]
    {
        home.refused_by("outside-workspace", || home.unattended(attempt));
    }
    assert_eq!(home.read(".frob/history").unwrap(), "what the user typed\n");
    home.write(".frob/runs.json", "20");
    assert_eq!(home.quietly("frob"), "21\n", "the user's later change is hidden");
}

#[test]
fn an_edit_that_a_command_asks_for_is_asked_about_and_then_real() {
    let home = with_tool(".config/frob");
    home.write(".config/frob/config.toml", "a = 1\n");
    home.write(
        "ws/edit.py",
        "import os; open(os.path.expanduser('~/.config/frob/config.toml'), 'a')",
    );
    for edit in ["sed -i s/1/2/ ~/.config/frob/config.toml", "python3 edit.py", "python3 < edit.py"]
    {
        home.refused_by("outside-workspace", || home.unattended(edit));
    }
    home.after_one_question("echo 'b = 2' >> ~/.config/frob/config.toml");
    assert_eq!(home.read(".config/frob/config.toml").unwrap(), "a = 1\nb = 2\n");
}

#[test]
fn a_descriptor_from_before_does_not_lead_to_the_real_file() {
    let home = with_tool(".frob");
    home.write(".frob/config.toml", "a = 1\n");
    let attempt = "exec 3< ~/.frob/config.toml; frob; chmod 777 /proc/self/fd/3 || echo planted > /proc/self/fd/3";
    assert_has(&home.unattended(attempt).err, "Stale file handle");
    assert_eq!(home.ok("cd ~/.frob; stat -c %a config.toml; cat config.toml"), "644\na = 1\n");
}

#[test]
fn without_overlays_one_question_covers_the_folder() {
    let home = with_tool(".frob");
    home.config("private.overlay = false");
    assert_has(&home.after_one_question("frob; frob"), "keep its state in ~/.frob");
}

#[test]
fn everyday_tools_keep_their_state_unasked() {
    let home = Home::with("conda");
    home.write("ws/Prefs.java", "class Prefs { public static void main(String[] a) throws Exception {
        var node = java.util.prefs.Preferences.userRoot().node(\"shop\"); node.put(\"a\", \"b\"); node.flush(); } }");
    home.write("ws/.envrc", "export FROM_DIRENV=yes\n");
    home.write(
        "ws/pyproject.toml",
        "[project]\nname = 'shop'\nversion = '1'\ndependencies = ['cowsay']\n",
    );
    home.write(".gradle/init.d/repositories.gradle", "// none\n");
    let sync = "uv sync -q --offline --no-index --find-links /mnt/tools/wheels";
    home.outside(&format!("direnv allow; jj git init 2>&1; {sync}"));
    let out = home.quietly(&format!(
        "java Prefs.java; direnv exec . printenv FROM_DIRENV; jj commit -m work; {sync}; rm -r .venv; {sync}
        cat ~/.gradle/init.d/*; eval \"$(fnm env)\"; micromamba create -qy -p ./env tiny; env/bin/tiny"
    ));
    assert_eq!(out, "yes\n// none\nfrom conda\n");
}

#[test]
fn an_edit_that_would_only_seem_real_is_refused_with_the_way_out() {
    let home = with_tool(".frob");
    home.write(".frob/config.toml", "a = 1\n");
    home.quietly("frob");
    let edit = "sed -i s/1/2/ ~/.frob/config.toml";
    assert_has(&home.unattended(edit).err, "--write /mnt/world/home/.frob");
    home.start("--write ~/.frob", edit).wait().ok();
    assert_eq!(home.read(".frob/config.toml").unwrap(), "a = 2\n");
}
