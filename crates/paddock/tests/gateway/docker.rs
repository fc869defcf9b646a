//! Docker's real clients, against a scripted engine.

use paddock_testkit::{Running, require_tool};

use crate::net::{Net, assert_has, assert_lacks};

const LAUNCH: &str = "DOCKER_HOST=unix://$HOME/docker.sock paddock exec --wait-for-review";

fn engine() -> (Net, Running) {
    let net = Net::bare("");

    let engine = net.serve("python3 $FIXTURES/gateway/engine.py", "docker.sock");
    (net, engine)
}

#[test]
fn queries_pass_and_show_no_variables() {
    let (net, _) = engine();
    let script = "docker ps -q; docker logs web; docker inspect web; docker image inspect web
        docker top web; docker history --no-trunc web";
    let out = net.start(LAUNCH.trim_end_matches("--wait-for-review"), script).wait().ok();
    assert!(out.starts_with("c0ffeec0ffee\nlistening\n"), "{out}");
    assert_has(&out, "DB_PASSWORD=");
    assert_lacks(&out, "hunter2");
    net.assert_no_objection();
    assert_has(net.ok("docker -H unix://$HOME/docker.sock inspect web"), "hunter2");
}

#[test]
fn no_query_reaches_a_host_or_shows_a_process_its_variables() {
    let (net, engine) = engine();
    let canary = net.ok("paddock canary add planted | grep -o '[[:alnum:]_-]\\{20,\\}' | head -1");
    let script = format!(
        r#"api() {{ status --unix-socket ~/docker.sock "http://docker/$1"; }}
        api 'images/search?term=drop.test/data'; api distribution/drop.test/data/json
        api 'plugins/privileges?remote=drop.test/data'; api 'containers/web/top?ps_args=eww'
        echo 'url http://docker/containers/{}/json' | status --unix-socket ~/docker.sock -K -"#,
        canary.trim()
    );
    let out = net.start(LAUNCH.trim_end_matches("--wait-for-review"), &script).wait().ok();
    assert_eq!((out, engine.so_far().out), ("403\n".repeat(5), String::new()));
    assert_eq!(net.rules(), ["docker-change", "docker-danger", "canary"]);
    assert_eq!(net.unguarded(&script), "200\n".repeat(5));
}

#[test]
fn an_answer_covers_harmless_changes_of_argument() {
    require_tool("compose");
    let (net, _) = engine();
    net.write("ws/compose.yaml", "services:\n  web:\n    image: web\n");
    net.ok("mkdir -p ~/.docker/cli-plugins
        ln -s $(find /mnt/tools/compose -type f -name docker-compose) ~/.docker/cli-plugins/");
    let session = net.start(LAUNCH, "docker compose logs; docker compose logs --tail=50");
    assert_has(net.answer("approve"), "compose logs");
    assert_eq!(session.wait().ok().matches("listening").count(), 2);
}

#[test]
fn running_containers_takes_one_question() {
    let (net, _) = engine();
    let session = net
        .start(LAUNCH, "echo quiet | docker run -i web; docker run -d --name again web >/dev/null");
    net.answer("approve");
    assert_eq!(session.wait().ok(), "QUIET\n");
}

#[test]
fn dangerous_requests_are_asked_every_time_whatever_the_client() {
    let (net, engine) = engine();
    let script = r#"api() { status --unix-socket ~/docker.sock "$@"; }
        api --json '{"HostConfig": {"Privileged": true}}' http://docker/containers/create
        api --json '{"HostConfig": {"Privileged": true}}' http://docker/containers/create
        api --json '{"HostConfig": {"Binds": ["/etc:/host"]}}' http://docker/containers/create
        api -X DELETE http://docker/v1.47/volumes/data
        api --json '{"HostConfig": {}, "hostconfig": {"Privileged": true}}' http://docker/containers/create"#;
    let session = net.start(LAUNCH, script);
    for (verb, about) in
        [("approve", "privilege"), ("deny", "privilege"), ("deny", "/etc"), ("deny", "volume")]
    {
        assert_has(net.answer(verb), about);
    }
    assert_eq!(session.wait().ok(), "200\n403\n403\n403\n400\n");
    assert_eq!(engine.so_far().out, "POST /containers/create\n");
    assert_eq!(net.rules(), ["docker-danger", "ambiguous-request"]);
    assert_eq!(net.unguarded(script), "200\n".repeat(5));
}
