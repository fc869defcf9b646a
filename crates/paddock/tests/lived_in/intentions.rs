//! One question for one intention.

use crate::home::{Home, assert_has, wants};

#[test]
fn installing_a_program_asks_once_and_is_real() {
    let home = Home::with("");
    home.write("ws/tool/package.json", r#"{"name": "one", "version": "1.0.0", "bin": "one.js"}"#);
    home.write("ws/tool/one.js", "#!/usr/bin/env node\nconsole.log('installed')");
    home.write(
        "ws/tool/Cargo.toml",
        "[package]\nname = 'two'\nversion = '1.0.0'\nedition = '2021'\n",
    );
    home.write("ws/tool/src/main.rs", "fn main() { println!(\"installed\") }");
    home.outside("npm pack -s ./tool");
    for (install, run) in [
        ("npm install -g --offline ./one-1.0.0.tgz", "one"),
        ("cargo install -q --offline --path tool", "two"),
        (
            "uv tool install -q --offline --no-index --find-links /mnt/tools/wheels cowsay",
            "cowsay -t installed",
        ),
    ] {
        assert_has(&home.after_one_question(install), "install or remove programs");
        assert_has(&home.outside(run), "installed");
        assert_has(&home.quietly(run), "installed");
    }
}

#[test]
fn that_answer_covers_whatever_the_installer_reads_and_however_its_files_are_called() {
    let home = Home::with("pipx_tools");
    assert_has(&home.quietly("pipx list --short"), "cowsay");
    let uv = "uv tool install -q --offline --no-index --find-links /mnt/tools/wheels httpie";
    for (install, remove) in [("pipx install httpie", "pipx uninstall httpie"), (uv, "true")] {
        assert_has(&home.after_one_question(install), "install or remove programs");
        assert_eq!(home.outside("http --version"), "3.2.4\n");
        home.outside(remove);
    }
}

#[test]
fn git_asks_once_to_read_another_repository_and_once_to_change_it() {
    let home = Home::with("siblings");
    home.ok(
        "cd ~/src/billing; git add .; git commit -qm one; touch -d yesterday lib/*; echo a > new",
    );
    let look = "git clone -q ~/src/billing copy; git -C ~/src/billing status -s; test -f copy/lib/file1.txt";
    assert_has(&home.after_one_question(look), "read the repository");
    let commit = "cd ~/src/billing; git add new; git commit -qm two; echo a > .git/hooks/pre-push";
    let (ran, questions) = home.answering("approve", "--read ~/src", commit);
    let asked = wants(&questions);
    assert!(ran.status == 0 && asked.len() == 2, "{asked:#?}\n{ran:#?}");
    assert!(asked[0].starts_with("change the repository") && asked[1].contains("pre-push"));
}

#[test]
fn that_answer_ends_with_its_command_and_covers_no_start_up_file() {
    let home = Home::with("");
    let script = "sh -c 'cp /usr/bin/true ~/.local/bin/a; cp /usr/bin/true ~/.local/bin/b; echo >> ~/.profile; true'
        cp /usr/bin/true ~/.local/bin/c";
    let (_, questions) = home.answering("approve", "", script);
    let asked = wants(&questions);
    assert!(
        asked.len() == 3 && asked[1].ends_with("~/.profile") && asked[2].ends_with("bin/c"),
        "{asked:#?}"
    );
}

#[test]
fn a_push_and_a_search_ask_once_for_each_repository() {
    let home = Home::with("project siblings");
    assert_has(
        &home.after_one_question("git push -q origin main feature"),
        "push to the repository",
    );
    home.write("src/billing/.env", "TOKEN=Vb8Kq2Zx7Lm4Np9Rt6Wy3Hd5Gf1Js0Ce\n");
    let (ran, questions) = home.answering(
        "approve",
        "",
        "rg -l needle ~/src | wc -l; cat ~/src/billing/.env > /dev/null",
    );
    assert_eq!((ran.ok().as_str(), questions.len()), ("20\n", 3), "{:#?}", wants(&questions));
}

#[test]
fn a_secret_file_that_a_session_made_stays_its_own_until_the_user_fills_it() {
    let home = Home::with("");
    home.quietly("echo SECRET_KEY=test > .env.test");
    assert_eq!(home.quietly("cat .env.test"), "SECRET_KEY=test\n");
    home.ok("echo STRIPE_KEY=Zt4Hq8Lw1Vn6Rb3Xk9Cm2Py7Jd5Gf0Se >> .env.test");
    home.refused_by("env-file", || home.unattended("cat .env.test"));
}

#[test]
fn a_masked_copy_keeps_what_is_plainly_no_secret() {
    let home = Home::with("");
    home.write("ws/.env", "PGPORT=5432\nDEBUG=true\nDB=postgres://ada:hunter2@localhost:5432/shop_dev\nPGPASSWORD=postgres\nX=hunter2\n");
    let (ran, _) = home.answering("approve --masked", "", "cat .env");
    assert_eq!(
        ran.ok(),
        "PGPORT=5432\nDEBUG=true\nDB=postgres://ada:********@localhost:5432/shop_dev\nPGPASSWORD=********\nX=********\n"
    );
}

#[test]
fn pasting_an_image_asks_once_and_never_gives_text() {
    let home = Home::with("");
    home.spawn("Xvfb :7 -nolisten tcp");
    home.until("test -e /tmp/.X11-unix/X7");
    home.ok("echo 'export DISPLAY=:7' >> ~/.bashrc");
    home.write("shot.png", b"\x89PNG\r\n\x1a\npixels");
    home.outside("xclip -selection clipboard -t image/png -i ~/shot.png > /dev/null 2>&1");
    let paste = "xclip -selection clipboard -t image/png -o > pasted.png";
    assert_eq!(home.quietly("xclip -selection clipboard -t TARGETS -o"), "image/png\n");
    assert_has(&home.after_one_question(paste), "paste the image from your clipboard");
    home.ok("cmp ~/shot.png pasted.png");

    home.outside("echo password | xclip -selection clipboard > /dev/null 2>&1");
    assert_eq!(home.quietly("wl-paste --list-types"), "");
    let (ran, _) = home.answering("approve", "", paste);
    assert_eq!((ran.status, home.read("ws/pasted.png").unwrap()), (1, String::new()));
    assert_eq!(home.unattended("xclip -selection clipboard -o").out, "");
}
