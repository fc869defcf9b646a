//! Answers that hold for one project.

use crate::home::{Home, assert_has};

#[test]
fn a_project_answer_holds_there_and_in_its_work_trees_until_it_is_forgotten() {
    let home = Home::with("project");
    home.ok("git worktree add -q ~/side; mkdir ~/other; echo KEY=Zt4Hq8Lw1Vn6Rb3Xk9Cm2Py7Jd5Gf0Se | tee {.,~/side,~/other}/.env");
    let (ran, questions) = home.answering("approve --project", "", "cat .env");
    assert_eq!((ran.status, questions.len()), (0, 1));
    assert_eq!(home.ok("git status --short --ignored"), "!! .env\n");
    home.quietly("cat .env");
    home.ok("cd ~/side; paddock exec -- cat .env");
    home.refused_by("env-file", || home.run("cd ~/other; paddock exec -- cat .env"));

    assert_has(&home.ok("cd ~/other; paddock rules"), "see --all");
    assert_has(&home.ok("paddock rules"), "files.secrets");
    assert_has(&home.run("paddock rules forget absent").err, "no saved answer is called `absent`");
    home.ok("paddock rules forget $(paddock rules | cut -d' ' -f1)");
    home.refused_by("env-file", || home.unattended("cat .env"));
}

#[test]
fn it_combines_with_widening_and_forgetting_keeps_other_grants() {
    let home = Home::with("");
    home.config("files.read = ['~/dotfiles/plans.txt']");
    home.write("notes/other", "");
    home.answering("approve --project --widen", "", "cat ~/notes/diary.md");
    home.quietly("cat ~/notes/other");
    home.ok("paddock rules forget ~/notes");
    home.refused_by("outside-workspace", || home.unattended("cat ~/notes/other"));
    home.quietly("cat ~/dotfiles/plans.txt");
}

#[test]
fn it_is_offered_for_signing_and_not_for_credentials_or_hooks() {
    let home = Home::with("project");
    home.ok("mkdir ~/.ssh ~/.aws; echo key > ~/.aws/credentials; ssh-keygen -qN '' -t ed25519 -f ~/.ssh/id
        eval $(ssh-agent -a /tmp/agent); ssh-add -q ~/.ssh/id; echo 'export SSH_AUTH_SOCK=/tmp/agent' >> ~/.bashrc
        git config --global gpg.format ssh; git config --global user.signingkey ~/.ssh/id.pub");
    let sign = "git commit -S -qm signed --allow-empty";
    let script = format!("{sign}; echo date > .git/hooks/pre-push; cat ~/.aws/credentials");
    let (_, questions) = home.answering("approve --project", "", &script);
    let offered: Vec<_> = questions
        .iter()
        .map(|question| question["choices"].to_string().contains("\"project\""))
        .collect();
    assert_eq!(offered, [true, false, false]);
    home.quietly(sign);
}

#[test]
fn gnupg_finds_its_keys_through_keyboxd_and_cannot_change_them() {
    let home = Home::with("");
    home.outside("echo 'PATH=/mnt/tools/conda/bin:$PATH' >> ~/.bashrc; . ~/.bashrc; mkdir -m 700 ~/.gnupg; echo use-keyboxd > ~/.gnupg/common.conf
        echo keyboxd-program /mnt/tools/conda/libexec/keyboxd >> ~/.gnupg/common.conf
        gpg-agent --daemon > /dev/null 2>&1; gpg --batch --passphrase '' --quick-gen-key ada@example.com ed25519 2>&1; gpg -k 2>&1");
    assert_has(&home.quietly("gpg --list-keys --trust-model always"), "ada@example.com");
    assert_has(
        &home.after_one_question("echo a | gpg --trust-model always --clearsign > signed"),
        "sign by GnuPG",
    );
    home.unattended("gpg --batch --yes --expert --delete-keys $(gpg -k --with-colons | grep -m1 fpr | cut -d: -f10)");
    home.outside("gpg --verify signed");
}

#[test]
fn paddocks_settings_in_a_repository_of_dotfiles_come_with_the_way_out() {
    let home = Home::with("");
    home.ok("mkdir ~/dotfiles/paddock; touch ~/dotfiles/paddock/config.toml; rm -rf ~/.config/paddock; ln -s ~/dotfiles/paddock ~/.config/");
    let add =
        |paths: &str| home.run(&format!("cd ~/dotfiles; paddock exec -- git add -A -- {paths}"));
    home.refused_by("paddock-own", || add("."));
    assert_has(&home.ok("cd ~/dotfiles; paddock why"), "git add -A -- ':!PATH'");
    add("':!paddock'").ok();
}
