use paddock_services::Body;
use paddock_services::cloud::Effect::{Change, Credential, Model, Read, Role, Secret};
use paddock_services::cloud::{Api, Effect, operation};

use crate::sent;

fn effect(api: Api, head: &str, body: &str) -> Option<Effect> {
    operation(api, &sent(head, body).with(|_| Body::Whole)).ok().map(|found| found.effect)
}

fn aws(service: &str, head: &str, body: &str) -> Option<Effect> {
    effect(Api::Aws { service, host: &format!("{service}.us-east-1.amazonaws.com") }, head, body)
}

#[test]
fn an_aws_operation_is_known_by_its_words() {
    for (expected, names) in [
        (
            Read,
            "ec2:DescribeInstances iam:ListAccessKeys dynamodb:BatchGetItem logs:FilterLogEvents",
        ),
        (Read, "secretsmanager:ListSecrets iam:GetAccountPasswordPolicy iam:GetAccessKeyLastUsed"),
        (
            Change,
            "ec2:RunInstances sqs:ReceiveMessage iam:DeleteAccessKey secretsmanager:PutSecretValue",
        ),
        (Change, "novel:Frobnicate athena:StartQueryExecution iam:CreateAccountAlias"),
        (
            Secret,
            "secretsmanager:BatchGetSecretValue kms:Decrypt ssm:GetParameters ec2:GetPasswordData",
        ),
        (Role, "sts:AssumeRole sts:GetSessionToken sts:AssumeRoot"),
        (
            Credential,
            "ecr:GetAuthorizationToken iam:CreateAccessKey redshift:GetClusterCredentials",
        ),
        (Credential, "lightsail:GetInstanceAccessDetails iam:CreateLoginProfile ec2:CreateKeyPair"),
    ] {
        for (service, name) in names.split(' ').filter_map(|name| name.split_once(':')) {
            assert_eq!(
                aws(service, "POST /", &format!("Action={name}&Version=1")),
                Some(expected),
                "{name}"
            );
            assert_eq!(
                aws(service, &format!("POST /\nx-amz-target: A_1.{name}"), "{}"),
                Some(expected)
            );
            assert_eq!(
                aws(service, &format!("POST /service/A/operation/{name}"), ""),
                Some(expected)
            );
        }
    }
}

#[test]
fn every_reading_of_an_aws_request_counts() {
    for (service, head, body, expected) in [
        ("ec2", "POST /?Action=DescribeInstances", "Action=RunInstances", Some(Change)),
        ("ec2", "POST /\nx-amz-target: A.DescribeInstances", "%41ction=RunInstances", Some(Change)),
        ("ec2", "GET /?Action=RunInstances", "", Some(Change)),
        ("lambda", "DELETE /functions/f?Action=ListFunctions", "", Some(Change)),
        ("lambda", "GET /functions\nx-http-method-override: DELETE", "", None),
        ("lambda", "GET /functions", "", Some(Read)),
        ("lambda", "GET /functions/refresh-token", "", Some(Secret)),
        ("codeartifact", "POST /v1/authorization-token", "", Some(Credential)),
        ("s3", "PUT /photos/a\nx-amz-target: A.GetObject", "", Some(Change)),
        ("s3", "GET /photos/password", "", Some(Read)),
        ("s3express", "GET /?session", "", Some(Credential)),
        ("bedrock", "POST /model/m/converse-stream", "{}", Some(Model)),
        ("lambda", "POST /model/m/invoke", "{}", Some(Change)),
    ] {
        assert_eq!(aws(service, head, body), expected, "{head}");
    }
    for host in ["a.execute-api.us-east-1.amazonaws.com", "ec2-1-2-3-4.compute-1.amazonaws.com"] {
        assert_eq!(effect(Api::Aws { service: "s3", host }, "GET /", ""), Some(Change));
    }
}

#[test]
fn googles_verbs_follow_a_colon_or_name_a_call() {
    for (service, head, expected) in [
        ("compute", "GET /compute/v1/projects/a/zones", Read),
        ("logging", "POST /v2/entries:list", Read),
        (
            "pubsub",
            "POST /google.pubsub.v1.Publisher/ListTopics\ncontent-type: application/grpc",
            Read,
        ),
        ("pubsub", "POST /v1/projects/a/topics/b:publish", Change),
        ("storage", "POST /upload/storage/v1/b/a/o/b:list", Change),
        ("firestore", "POST /v1/documents/x%3Aget", Change),
        ("storage", "POST /a/b:generateContent", Change),
        ("aiplatform", "POST /v1/publishers/google/models/m:generateContent", Model),
        ("secretmanager", "GET /v1/projects/a/secrets/b/versions/1:access", Secret),
        ("cloudkms", "POST /v1/projects/a/cryptoKeys/b:decrypt", Secret),
        ("iam", "POST /v1/projects/a/serviceAccounts/b/keys", Credential),
        ("iam", "POST /v1/projects/a/serviceAccounts/b:signJwt", Credential),
    ] {
        let host = format!("{service}.googleapis.com");
        assert_eq!(effect(Api::Google(&host), head, ""), Some(expected), "{head}");
    }
}

#[test]
fn on_a_cluster_only_plain_reads_are_reads() {
    let default = "/api/v1/namespaces/default";
    for (head, expected) in [
        ("GET /version".to_owned(), Some(Read)),
        ("GET /apis/apps/v1/deployments?watch=true".into(), Some(Read)),
        ("GET /api/v1/namespaces/secrets".into(), Some(Read)),
        (format!("GET {default}/pods/secrets/log"), Some(Read)),
        ("GET /api/v1/watch/secrets".into(), Some(Secret)),
        (format!("GET {default}/%73ecrets/a"), Some(Secret)),
        (format!("GET {default}/pods/../secrets"), None),
        (format!("GET {default}%2Fsecrets"), None),
        (format!("GET {default}/pods/a/exec?command=id"), Some(Change)),
        ("GET /api/v1/nodes/a/proxy/run".into(), Some(Change)),
        ("GET /api/v1/pods\nimpersonate-user: admin".into(), Some(Change)),
        ("GET /v3/tokens".into(), Some(Change)),
        (format!("POST {default}/serviceaccounts/a/token"), Some(Credential)),
    ] {
        assert_eq!(effect(Api::Kubernetes(""), &head, ""), expected, "{head}");
    }
    let shared = Api::Kubernetes("/clusters/a");
    assert_eq!(effect(shared, "GET /clusters/a/api/v1/secrets", ""), Some(Secret));
    assert_eq!(effect(shared, "GET /clusters/ab/api/v1/pods", ""), None);
}
