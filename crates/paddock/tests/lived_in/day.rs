//! A scripted working day, twice.

use crate::home::{Home, wants};

#[test]
fn the_first_day_asks_five_questions_and_the_second_none() {
    let home = Home::with("pipx_tools conda project siblings pre_commit django");
    let day = home.ok("cat $FIXTURES/lived_in/day.sh");
    home.outside("cp -r /mnt/tools/playwright/node_modules/playwright-core vendor/; echo vendor/playwright-core >> .gitignore");
    home.ok("cp $FIXTURES/lived_in/browse.js .");
    let (first, questions) = home.answering("approve --project", "", &day);
    let wanted = [
        "set up this repository's hooks",
        "read ~/ws/.env",
        "connect to 127.0.0.1:5432",
        "push to the repository ~/remotes/shop.git",
        "read the repository ~/src/billing",
    ];
    let asked = wants(&questions);
    let is_as_wanted = asked.iter().zip(wanted).all(|(asked, wanted)| asked.starts_with(wanted));
    assert!(
        first.status == 0 && asked.len() == wanted.len() && is_as_wanted,
        "{asked:#?}\n{first:#?}"
    );
    let second = home.quietly(&day);
    assert!(second.contains("from conda") && second.contains("moo"), "{second}");
}
