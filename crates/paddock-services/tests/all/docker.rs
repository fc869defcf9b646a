use paddock_services::Body;
use paddock_services::docker::{self, Class, Family};

use crate::{Random, sent};

const CREATE: &str = "POST /v1.47/containers/create";

fn class(head: &str, body: &str) -> String {
    match docker::calls(&sent(head, body).with(docker::needs_body), &|path| path.starts_with("/w"))
    {
        Ok(Class::Query) => "query".into(),
        Ok(Class::Change { family }) => family.to_string(),
        Ok(Class::Dangerous { .. }) => "danger".into(),
        Err(_) => "refuse".into(),
    }
}

#[test]
fn endpoints_have_classes() {
    for (head, expected) in [
        ("HEAD /_ping", "query"),
        ("GET /v1.47/containers/json?all=1", "query"),
        ("GET /v1.47/containers/c/json", "query"),
        ("GET /v5.0.0-dev/libpod/containers/c/logs", "query"),
        ("GET /volumes", "query"),
        ("GET /v5/libpod/volumes/v/export", "copy"),
        ("GET /containers/c/archive?path=/", "copy"),
        ("GET /containers/json/%65xport", "copy"),
        ("GET /images/a/b/get", "copy"),
        ("GET /containers/c/attach/ws", "run"),
        ("POST /containers/c/start", "run"),
        ("POST /exec/e/start", "exec"),
        ("POST /images/create?fromImage=a%2Fb", "pull"),
        ("POST /images/create?fromImage=a\nuser-agent: compose/v2", "run"),
        ("POST /build?networkmode=default", "build"),
        ("POST /build?networkmode=host", "danger"),
        ("POST /build?t=a&buildargs=%7B%7D&cgroupparent=&remote=client-session&version=2", "build"),
        ("POST /v5/libpod/build?isolation=3&nsoptions=%5B%7B%22Name%22:%22user%22%7D%5D", "build"),
        ("POST /v5/libpod/build?nsoptions=%5B%7B%22Name%22:%22pid%22%7D%5D", "danger"),
        ("POST /v5/libpod/build?remote=/home", "danger"),
        ("POST /v5/libpod/build?cacheto=a", "danger"),
        ("POST /v5/libpod/build/?never-heard-of=1", "danger"),
        ("POST /images/a/tag?repo=b&tag=c", "build"),
        ("POST /images/create?fromSrc=-", "pull"),
        ("POST /images/create?fromSrc=/home/backup.tar", "danger"),
        ("POST /v5/libpod/images/import?URL=/home/backup.tar", "danger"),
        ("GET /containers/c/top?p%C5%BF_args=auxe", "danger"),
        ("DELETE /containers/c?v=null", "danger"),
        ("POST /containers/c/stop", "stop"),
        ("DELETE /containers/c?force=1&v=0", "remove"),
        ("DELETE /containers/c?force=1&v=1", "danger"),
        ("DELETE /volumes/v", "danger"),
        ("POST /volumes%2Fprune", "danger"),
        ("POST /images/a/b/push", "danger"),
        ("POST /plugins/pull", "danger"),
        ("POST /services/create", "danger"),
        ("GET /swarm/unlockkey", "danger"),
        ("POST /build\ncontent-type: application/x-www-form-urlencoded", "refuse"),
    ] {
        assert_eq!(class(head, ""), expected, "{head}");
    }
    assert!(
        Family::Run.covers(Family::Pull)
            && !Family::Pull.covers(Family::Run)
            && !Family::Run.covers(Family::Exec)
    );
}

#[test]
fn settings_that_reach_the_host_are_dangerous() {
    // What version 28 of the client sends for `docker run -d -v /w:/w img`.
    assert_eq!(class(CREATE, include_str!("docker-run.json")), "run");
    for (settings, expected) in [
        (r#""Binds":["data:/d","/anonymous"],"SecurityOpt":["no-new-privileges"]"#, "run"),
        (r#""Mounts":[{"Type":"bind","Source":"/w/a"},{"Type":"volume","Source":"v"}]"#, "run"),
        (r#""env":{"http_proxy":"a","HTTP_PROXY":"a"},"netns":{"nsmode":"bridge"}"#, "run"),
        (r#""Binds":["/w/../etc:/e"]"#, "danger"),
        (r#""Binds":["/work:/e"]"#, "danger"),
        (r#""Mounts":[{"Type":"bind","Source":"/"}]"#, "danger"),
        (
            r#""Mounts":[{"Type":"volume","VolumeOptions":{"DriverConfig":{"Options":{"device":"/etc","o":"bind"}}}}]"#,
            "danger",
        ),
        (r#""mounts":[{"type":"tmpfs","source":"/","options":["rbind"]}]"#, "danger"),
        (r#""CapAdd":"ALL""#, "danger"),
        (r#""PidMode":"host""#, "danger"),
        (r#""netns":{"nsmode":"host"}"#, "danger"),
        (r#""MaskedPaths":[]"#, "danger"),
        (r#""Devices":[{}]"#, "danger"),
        (r#""VolumesFrom":["c"]"#, "danger"),
        (r#""VolumesFrom":["no-new-privileges"]"#, "danger"),
        (r#""Volumes":{"/data":{}},"LogConfig":{"Config":{"max-size":"1m"}}"#, "run"),
        (r#""Volumes":{"/:/host":{}}"#, "danger"),
        (r#""LogConfig":{"Config":{"path":"/home/.bashrc"}}"#, "danger"),
        (r#""LogConfig":{"Config":{"path=/home/a":"b"}}"#, "danger"),
        (r#""mounts":[{"type":"tmpfs","options":["rw","size=1m"]}]"#, "run"),
        (r#""mounts":[{"type":"proc","source":"/w"}]"#, "danger"),
        (r#""overlay_volumes":[{"source":"/w","options":["ro,lowerdir=/etc"]}]"#, "danger"),
        (r#""volumes":[{"Name":"a","Options":["volume-opt=device=/"]}]"#, "danger"),
        (
            r#""Mounts":[{"Type":"volume","Source":"a","Target":"/a,volume-opt=device=/"}]"#,
            "danger",
        ),
        (r#""Bindſ":["/:/h"]"#, "danger"),
        (r#""Privileged":true,"privileged":false"#, "refuse"),
    ] {
        for body in [format!("{{{settings}}}"), format!(r#"{{"HostConfig":{{{settings}}}}}"#)] {
            assert_eq!(class(CREATE, &body), expected, "{body}");
        }
    }
    assert_eq!(class("POST /v1.23/containers/c/start", r#"{"Privileged":true}"#), "danger");
    assert_eq!(class("POST /containers/c/exec", r#"{"Privileged":true}"#), "danger");
    assert_eq!(class("POST /networks/create", r#"{"Driver":"bridge","Options":{}}"#), "run");
    assert_eq!(class("POST /volumes/create", r#"{"Driver":"local","Name":"v"}"#), "run");
    assert_eq!(
        class(
            "POST /volumes/create",
            r#"{"DriverOpts":{"type":"overlay","device":"/w","o":"lowerdir=/"}}"#
        ),
        "danger"
    );
}

#[test]
fn letter_case_hides_nothing() {
    let mut random = Random(5);
    for _ in 0..300 {
        let body = format!(
            r#"{{"{}":{{"{}":true}}}}"#,
            random.recase("HostConfig"),
            random.recase("Privileged")
        );
        assert_eq!(class(CREATE, &body), "danger", "{body}");
    }
}

#[test]
fn inspection_hides_variables() {
    let shows = |head| docker::shows_environment(&sent(head, "").with(|_| Body::No));
    assert!(shows("GET /v1.47/containers/c/json") && !shows("GET /v1.47/containers/c/logs"));
    let hidden = docker::hide_environment(br#"{"Config":{"Env":["A=b=c"],"Tty":true}}"#).unwrap();
    assert_eq!(hidden, br#"{"Config":{"Env":["A=[hidden by Paddock]"],"Tty":true}}"#);
}
