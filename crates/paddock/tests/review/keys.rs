//! ssh and GnuPG work through the user's key agents, and the keys stay outside.

use paddock_testkit::{World, world};

use crate::support::*;

const AGENT: &str = "export SSH_AUTH_SOCK=~/agent.sock";

fn with_ssh_key() -> World {
    let world = world!();
    world.ok(&format!(
        "mkdir -m700 ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519
        {AGENT}; ssh-agent -a $SSH_AUTH_SOCK; ssh-add
        git init -q; git commit -q --allow-empty -m start"
    ));
    world
}

#[test]
fn git_over_ssh_asks_once() {
    let mut world = with_ssh_key();
    world.admin(
        "mount -t tmpfs -o mode=755 tmpfs /etc/ssh/ssh_config.d
        printf 'Host forge\n HostName 127.0.0.1\n Port 2222\n' >/etc/ssh/ssh_config.d/forge.conf",
    );
    world.ok(r#"cd; ssh-keygen -qt ed25519 -N '' -f host
        echo "[127.0.0.1]:2222 $(cat host.pub)" >.ssh/known_hosts
        /usr/sbin/sshd -f /dev/null -h ~/host -p 2222 -o ListenAddress=127.0.0.1 -o PidFile=none \
            -o StrictModes=no -o AuthorizedKeysFile=.ssh/id_ed25519.pub"#);
    let outside = world.until(&format!("{AGENT}; git ls-remote forge:ws HEAD"));

    let script =
        "git ls-remote forge:ws HEAD && git ls-remote forge:ws HEAD && ! cat ~/.ssh/id_ed25519";
    let session = waiting_after(&world, AGENT, script);
    let item = answer(&world, "2222", "approve");
    assert!(item.to_string().contains("with your ssh keys"), "{item}");
    assert_eq!(session.wait().ok(), outside.repeat(2));
    assert_eq!(endings(&world), ["approved"]);
    assert_eq!(world.rules(), ["host-port", "private-key"]);

    world.write(
        ".ssh/config",
        "Include none.conf work.conf\nControlMaster auto\nControlPath ~/.ssh/cm-%C\n",
    );
    world.write(".ssh/work.conf", "Host work\n HostName 127.0.0.1\n Port 2222\n");
    world.config("keys.allow = ['log in to localhost:2222 with your ssh keys']");
    let flags = "--fail-on-block --allow-host 127.0.0.1:2222";
    let inside = world.ok(&format!("{AGENT}; paddock exec {flags} -- git ls-remote work:ws HEAD"));
    assert_eq!(inside, outside);
    world.refused_by("runs-later", || world.exec("", "echo ProxyCommand a >> ~/.ssh/work.conf"));
    world.write(".ssh/config", "Include *\n");
    world.refused_by("private-key", || world.exec("", "cat ~/.ssh/id_ed25519"));
}

#[test]
fn signing_by_ssh_asks_once_and_a_denial_stops_it() {
    let world = with_ssh_key();
    world.ok(r#"git config gpg.format ssh; git config user.signingKey ~/.ssh/id_ed25519.pub
        echo "test@example.com $(cat ~/.ssh/id_ed25519.pub)" >~/.ssh/allowed_signers
        git config gpg.ssh.allowedSignersFile ~/.ssh/allowed_signers"#);
    signs_after_one_question(&world, AGENT, "cat ~/.ssh/id_ed25519");
}

#[test]
fn signing_by_gnupg_asks_once_and_a_denial_stops_it() {
    let world = world!();
    world.ok("gpg --batch --passphrase '' --quick-generate-key 'Test <test@example.com>' ed25519
        gpg --list-keys; git init -q; git commit -q --allow-empty -m start");
    let take = "cat ~/.gnupg/private-keys-v1.d/*; gpg --batch --export-secret-keys";
    signs_after_one_question(&world, "", take);
}

/// `take` prints the private key when nothing guards it.
fn signs_after_one_question(world: &World, prelude: &str, take: &str) {
    let script = "git commit -qS --allow-empty -m one && git commit -qS --allow-empty -m two";
    for (reply, commits) in [("deny", "N\n"), ("approve", "G\nG\nN\n")] {
        let session = waiting_after(world, prelude, script);
        answer(world, "KeyUse", reply);
        let ran = session.wait();
        assert_eq!(world.ok("git log --format=%G?"), commits, "{ran:?}");
    }
    assert_eq!(world.objections().len(), 2, "{:#?}", world.objections());
    assert_eq!(endings(world), ["denied", "approved"]);
    assert_eq!(world.exec("", take).out, "");
    assert_ne!(world.ok(take), "");
}
