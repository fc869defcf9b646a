//! The real `kubectl`, against a real API server.

use paddock_testkit::require_tool;

use crate::cloud::CLIENTS;
use crate::net::{KEY, Net, OTHER_KEY, assert_has, printed};

#[test]
fn one_question_covers_a_contexts_reads_and_the_rest_asks() {
    require_tool("cloud");
    let net = Net::bare("");
    net.serve(&format!("{CLIENTS} bash -e $FIXTURES/gateway/cluster.sh"), "cluster/ready");
    let before = net.read(".kube/config");
    let (out, asked) = net.approving(
        "paddock exec",
        "kubectl config view --raw
        for context in certificate token plugin; do kubectl --context $context auth whoami; done
        kubectl get pods,configmaps -A; kubectl describe pod web; kubectl auth can-i list pods
        timeout 1 kubectl get pods --watch || true
        kubectl create configmap one; kubectl create configmap two
        kubectl get secret database -o yaml
        ! kubectl create token default 2>&1
        ! kubectl config use-context token 2>&1",
    );
    let with = |what: &str| format!("{what} with your Kubernetes context certificate");
    let contexts = ["certificate", "token", "plugin"]
        .map(|name| format!("use your Kubernetes context {name}"));
    assert_eq!(asked[..3], contexts);
    assert_eq!(asked[3..], ["write configmaps in default", "read secrets in default"].map(with));
    for part in [
        "by-certificate",
        "by-token",
        "by-plugin",
        "c3RvcmVk",
        "would hand the session a new credential",
    ] {
        assert_has(&out, part);
    }
    let key = before.as_deref().unwrap().split("client-key-data: ").nth(1).unwrap();
    net.assert_nothing_handed_over(&out, &[KEY, OTHER_KEY, &key[60..120]]);
    assert_eq!(net.read(".kube/config"), before);

    net.configure("[keys]\nallow = ['use your Kubernetes context certificate']");
    let script = "kubectl exec web -- true || kubectl label pod web a=b || \
        curl -sf https://127.0.0.1:6443/api/v1/pods";
    let (ran, asked) = net.answering("deny", "paddock exec", script);
    assert_eq!(asked[..2], ["use pods/exec in default", "write pods in default"].map(with));
    assert!(ran.status != 0);
    assert_has(printed(ran), "Paddock: The user was asked, and did not allow this");
    assert_has(net.ok(&format!("{CLIENTS} kubectl get pods")), "web");
}
