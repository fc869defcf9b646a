//! What is reported about a command besides its concerns, and how bad input ends.

use std::path::Path;

use paddock_policy::shell::{
    Inspection, MAX_BYTES, MAX_NESTING, Place, Unreadable, delegating_programs, inspect_argv,
    inspect_line, is_interpreter, is_launcher, is_shell,
};

fn place() -> Place<'static> {
    Place { cwd: Path::new("/w"), workspace: Path::new("/w"), home: Path::new("/home/ada") }
}

fn read(line: &str) -> Inspection {
    inspect_line(line, &place()).expect("within the limits")
}

fn exec(argv: &[&str]) -> Result<Inspection, Unreadable> {
    inspect_argv(&argv.iter().map(|arg| (*arg).to_owned()).collect::<Vec<_>>(), &place())
}

fn commands(inspection: &Inspection) -> Vec<String> {
    inspection.commands.iter().map(ToString::to_string).collect()
}

#[test]
fn commands_are_listed_without_their_wrappers() {
    let found = read("A=1 nice /usr/bin/git push origin \"$B\" && echo $(id -u) {a,b}c | env wc");
    assert_eq!(commands(&found), ["git push origin $B", "id -u", "echo $… ac bc", "wc"]);
}

#[test]
fn an_agents_shell_call_is_followed() {
    let line = "source snapshot.sh && eval 'cargo test' < /dev/null && pwd -P >| /tmp/cwd";
    let found = exec(&["/bin/bash", "-c", "-l", line]).unwrap();
    assert_eq!(commands(&found), ["source snapshot.sh", "eval cargo test", "cargo test", "pwd -P"]);
    assert_eq!(found.concerns, []);
}

#[test]
fn arguments_of_an_exec_are_not_expanded() {
    assert_eq!(exec(&["rm", "-rf", "~", "$HOME", "a; rm -rf /"]).unwrap().concerns, []);
    assert_eq!(exec(&["rm", "-rf", "/home/ada"]).unwrap().concerns[0].rule, "wipe-system");
    assert_eq!(exec(&[]), Ok(Inspection::default()));
}

#[test]
fn files_are_those_whose_content_is_touched() {
    for (line, expected) in [
        ("cat ~/.ssh/id_rsa", "Read /home/ada/.ssh/id_rsa"),
        ("ls ~/.ssh; stat a; test -f b; find .; cat $x 2>&1 >/dev/null", ""),
        ("cd sub; sort < ../a >> b", "Read /w/a, Write /w/sub/b"),
        ("grep -A 2 key .env | tee -a log", "Read /w/.env, Write /w/log"),
        ("sed -i s/a/b/ f", "Write /w/f, Read /w/f"),
        ("mv a dir/", "Read /w/a, Write /w/dir/a, Delete /w/a"),
        ("curl -d @$HOME/k -F f=@b -o c x.test", "Read /home/ada/k, Read /w/b, Write /w/c"),
        ("tar czf out.tgz -C ~ .aws", "Write /w/out.tgz, Read /home/ada/.aws"),
        ("ssh host cat /etc/shadow", ""),
    ] {
        let files = read(line).files;
        let files: Vec<_> =
            files.iter().map(|(path, how)| format!("{how:?} {}", path.display())).collect();
        assert_eq!(files.join(", "), expected, "{line}");
    }
}

#[test]
fn destinations_and_sending_are_reported() {
    for (line, url, sends) in [
        ("curl -H 'a: b' -s https://x.test/a", "https://x.test/a", false),
        ("curl -s a.test -s b.test --max-filesize 5", "http://a.test http://b.test", false),
        ("curl --json {} x.test", "http://x.test", true),
        ("wget --post-file=a x.test", "http://x.test", true),
        ("nc x.test 80 < a", "tcp://x.test:80", true),
        ("cat a > /dev/udp/x.test/53", "udp://x.test:53", true),
        ("scp a me@x.test:/b", "ssh://me@x.test/b", true),
        ("scp x.test:b .", "ssh://x.test/b", false),
        ("git push git@x.test:a/b main", "ssh://git@x.test/a/b", true),
        ("echo https://x.test", "", false),
    ] {
        let found = read(line);
        assert_eq!((found.urls.join(" ").as_str(), found.sends), (url, sends), "{line}");
    }
}

#[test]
fn programs_are_recognised_by_name() {
    assert!(is_shell("dash") && !is_shell("ssh"));
    assert!(is_interpreter("python3.13") && !is_interpreter("python-config"));
    assert!(is_launcher("xdg-open") && !is_launcher("openssl"));
    for name in delegating_programs() {
        assert_eq!(exec(&[name, "start", "a", "b"]).unwrap().concerns[0].rule, "runs-outside");
        assert_eq!(exec(&[name, "--version"]).unwrap().concerns, [], "{name}");
    }
}

#[test]
fn no_syntax_hides_the_next_command() {
    for before in [
        "cat <<-A <<'B'\n\t'\n\tA\n\"\nB",
        "x=$(case a in a) echo \")\" ;; esac)",
        "x=$(cat <<E\n'\nE)",
        "echo ${x#'}'} \"${y:-it's}\" ${#z} ${a[$i]//\\}/}",
        "echo $((1 << 2)); ((x <<= 1)); for ((i = 0; i < 1 << 2; i++)) { :; }",
        "echo $[1 << 2]",
        "((cd a; ls) | wc)",
        "case x in @(a|b c)) ;& !(d)) ;;& esac",
        "[[ a =~ (#|\\() ]]",
        "declare -A m=([a]=1 # it's\n [b]=2)",
        "echo `echo \\`echo\\`` a#b $# \\' é$é\\é",
        "f() ( : ); function g() { :; } 2>&-; coproc x; ! time { :; }",
        "if; done ) | && {",
    ] {
        let found = commands(&read(&format!("{before}\nlast one")));
        assert_eq!(found.last().map(String::as_str), Some("last one"), "{before}");
    }
}

#[test]
fn size_is_limited() {
    let longest = "a".repeat(MAX_BYTES);
    assert_eq!(read(&longest).commands.len(), 1);
    assert_eq!(inspect_line(&format!("{longest}a"), &place()), Err(Unreadable::TooLong));
    assert_eq!(exec(&["echo", &longest]), Err(Unreadable::TooLong));
}

#[test]
fn nesting_of_every_kind_is_limited() {
    let openers = [
        "( ",
        "$(",
        "\"$(",
        "<(",
        "${a:-",
        "{ ",
        "if ",
        "for a do ",
        "case a in a) ",
        "f() ",
        "a=(",
        "eval ",
        "env ",
        "xargs ",
        "ssh h ",
        "find -exec ",
        "yarn ",
        "[[ $(",
    ];
    for opener in openers {
        let nest = |levels| inspect_line(&(opener.repeat(levels) + "x"), &place()).map(drop);
        assert_eq!(nest(MAX_NESTING / 2 - 1), Ok(()), "{opener}");
        assert!(nest(5000).is_err(), "{opener}");
    }
    assert_eq!(inspect_line("x='eval $x'; eval $x", &place()), Err(Unreadable::TooDeep));
}

#[test]
fn expansion_is_limited() {
    for bomb in [
        format!("echo {}", "{a,b}".repeat(40)),
        format!("a=aaaa; {}", "a=$a$a; ".repeat(40)),
        format!("echo aaaa {}", "| cat - - - - ".repeat(40)),
    ] {
        assert_eq!(inspect_line(&bomb, &place()), Err(Unreadable::ExpandsTooFar));
    }
}

#[test]
fn long_honest_scripts_stay_readable() {
    let calls: String = (1..40).map(|n| format!("f{n}() {{ f{0}; f{0}; }}\n", n - 1)).collect();
    let loops = "for a in 1 2 3 4 5 6 7 8 9; do ".repeat(12) + &"done; ".repeat(12);
    let list = "list=\"$list some/object/file.o\"\n".repeat(2000);
    for script in [calls, loops, list, "echo {1..99999999};".to_owned()] {
        assert_eq!(read(&format!("{script}\nrm -rf /")).concerns[0].rule, "wipe-system");
    }
}

/// A seeded xorshift generator's choices from `pieces`.
fn soup(seed: u64, pieces: &[&str]) -> String {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let mut next = || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        (state >> 32) as usize
    };
    (0..next() % 24).map(|_| pieces[next() % pieces.len()]).collect()
}

const PIECES: &str = "'¦\"¦`¦\\¦$¦$(¦${¦$((¦$'¦$[¦(¦)¦))¦{¦}¦,¦..¦[[ ¦ ]]¦<¦>¦<<¦<<<¦>&¦|¦&¦;¦;;¦\n¦ ¦ ¦\
    #¦=¦~¦/¦*¦@¦%¦-¦--¦:-¦a¦1¦é¦\0¦\u{FDD0}¦\u{FDE0}¦if ¦fi ¦case ¦ in ¦esac ¦for ¦do ¦done ¦f()¦\
    eval ¦sh ¦-c ¦+o ¦env ¦su ¦xargs ¦-I ¦find ¦-exec ¦printf ¦shift ¦set ¦read ¦cd ¦git push ¦\
    curl ¦ssh ¦docker ¦tmux ¦psql ¦sqlite3 ¦tar ¦mv ¦rm -r ¦python ¦-m ¦kubectl exec ¦base64 -d ";

#[test]
fn any_text_is_read_the_same_twice_and_hides_nothing_before_it() {
    let pieces: Vec<_> = PIECES.split('¦').collect();
    for seed in 0..20_000 {
        let line = format!("rm -rf /\n{}", soup(seed, &pieces));
        let found = read(&line);
        assert!(found.concerns.iter().any(|concern| concern.rule == "wipe-system"), "{line:?}");
        assert_eq!(found, read(&line), "{line:?}");
    }
}

#[test]
fn quoted_text_is_never_a_command() {
    let pieces: Vec<_> = PIECES.split('¦').collect();
    for seed in 0..5_000 {
        let line = format!("echo '{}; rm -rf /'", soup(seed, &pieces).replace('\'', r"'\''"));
        let found = read(&line);
        assert_eq!((found.commands.len(), found.concerns.len()), (1, 0), "{line:?}");
    }
}
