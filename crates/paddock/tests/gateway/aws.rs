//! AWS's own clients, against a server that checks each signature.

use crate::cloud::cloud;
use crate::net::{Net, assert_has, assert_lacks, printed};

/// All made up, and known to `cloud.py`.
const ID: &str = "AKIAQ3EGRVZ7J4N6YB2C";
const SECRET: &str = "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";
const ROLE: [&str; 3] = [
    "ASIAQ3EGRVZ7K2M5XW4T",
    "Tn8Vq2Lx5Rb9Kw3Zc7Hm1Fd6Gs4Jy0PeUa2Ni8Ob",
    "IQoJb3Wk7Xs2Lq9Vd4Rt6Hn1Bz8Mc3Gy5Fp0Ju",
];
const EXEC: &str = "paddock exec";

fn with_profile(settings: &str) -> Net {
    let net = cloud(settings);
    net.write(".aws/config", "[default]\nregion = us-east-1\ns3 =\n  multipart_threshold = 6MB\n");
    let keys = format!("aws_access_key_id={ID}\r\naws_secret_access_key = {SECRET}\r\n");
    net.write(".aws/credentials", format!("\u{feff}# old: {}\r\n[default]\r\n{keys}", ROLE[1]));
    net
}

#[test]
fn one_question_covers_reads_and_model_calls_and_changes_ask_by_action() {
    let net = with_profile("");
    let (out, asked) = net.approving(
        EXEC,
        r#"cat ~/.aws/config ~/.aws/credentials
        aws sts get-caller-identity
        python3.12 - <<'END'
import boto3
print(boto3.client("dynamodb").list_tables()["TableNames"])
boto3.client("s3").list_objects_v2(Bucket="photos", Prefix="a b+c/é")
boto3.client("bedrock-runtime").invoke_model(modelId="arn:aws:bedrock:us-east-1:1:profile/m-v1:0", body="{}")
ec2 = boto3.client("ec2")
ec2.describe_instances()
ec2.stop_instances(InstanceIds=["i-1"])
ec2.stop_instances(InstanceIds=["i-2"])
ec2.terminate_instances(InstanceIds=["i-1"])
print(boto3.client("secretsmanager").get_secret_value(SecretId="a")["SecretString"])
END"#,
    );
    let with = |what: &str| format!("call {what} with your AWS profile default");
    let changes = ["ec2:StopInstances", "ec2:TerminateInstances", "secretsmanager:GetSecretValue"];
    assert_eq!(asked[0], "use your AWS profile default");
    assert_eq!(asked[1..], changes.map(with));
    for part in ["123456789012", "orders", "stored", "multipart_threshold = 6MB"] {
        assert_has(&out, part);
    }
    assert!(net.seen().iter().all(|request| request["key"] == ID));
    net.assert_nothing_handed_over(&out, &[ID, SECRET, ROLE[1]]);
}

#[test]
fn uploads_and_downloads_keep_their_bytes_and_ask_once_for_a_bucket() {
    let net = with_profile("");
    net.ok("mkdir up; head -c 14M /dev/urandom > up/large; echo a > 'up/a b+c%é~(1)'; seq 999 | gzip > packed");
    let (_, asked) = net.approving(
        EXEC,
        r#"aws s3 cp --quiet --recursive up s3://photos/
        python3.12 - <<'END'
import boto3, botocore.config, pathlib, requests
s3 = boto3.client("s3", config=botocore.config.Config(signature_version="s3v4"))
packed = pathlib.Path("packed").read_bytes()
s3.put_object(Bucket="photos", Key="packed", Body=packed, ContentEncoding="gzip")
assert s3.get_object(Bucket="photos", Key="packed")["Body"].read() == packed
for file in pathlib.Path("up").iterdir():
    assert s3.get_object(Bucket="photos", Key=file.name)["Body"].read() == file.read_bytes()
url = s3.generate_presigned_url("get_object", {"Bucket": "photos", "Key": "a b+c%é~(1)"})
assert requests.get(url).text == "a\n"
END"#,
    );
    assert_eq!(asked, ["call s3:PutObject on photos with your AWS profile default"]);
    assert!(net.seen().iter().all(|request| request["key"] == ID));
}

#[test]
fn keys_come_from_variables_a_helper_or_single_sign_on() {
    let net = cloud("");
    let [id, secret, token] = ROLE;
    let helpers =
        format!(r#"{{"Version": 1, "AccessKeyId": "{ID}", "SecretAccessKey": "{SECRET}"}}"#);
    net.write("safe/keys.json", helpers);
    net.write(
        ".aws/config",
        "[profile helper]\ncredential_process = cat ~/safe/keys.json\n\
        [profile company]\nsso_session = work\nsso_account_id = 123456789012\nsso_role_name = dev\n\
        [sso-session work]\nsso_region = us-east-1\nsso_start_url = https://issuer.test/start\n",
    );
    net.ok(r#"mkdir -p ~/.aws/sso/cache
        echo '{"accessToken": "Hq8Lw1Vn6Rb3Xk9Cm2Py", "expiresAt": "2100-01-01T00:00:00Z"}' \
            > ~/.aws/sso/cache/$(printf work | sha1sum | cut -c1-40).json"#);
    let (out, asked) = net.approving(
        &format!(
            "AWS_ACCESS_KEY_ID={id} AWS_SECRET_ACCESS_KEY={secret} AWS_SESSION_TOKEN={token} {EXEC}"
        ),
        r#"env; python3.12 - <<'END'
import boto3
for profile in None, "helper", "company":
    client = boto3.Session(profile_name=profile).client("bedrock-runtime")
    print(client.invoke_model(modelId="m", body="{}")["body"].read())
END"#,
    );
    let accounts = ["keys from the environment", "profile helper", "profile company"];
    assert_eq!(asked, accounts.map(|account| format!("use your AWS {account}")));
    let keys: Vec<_> =
        net.seen().iter().filter_map(|seen| seen["key"].as_str().map(String::from)).collect();
    assert_eq!(keys, [id, ID, id]);
    net.assert_nothing_handed_over(&out, &[SECRET, secret, token, "Hq8Lw1Vn6Rb3Xk9Cm2Py"]);
}

#[test]
fn no_reply_hands_out_new_credentials() {
    let net = with_profile("");
    let (out, asked) = net.approving(
        EXEC,
        r#"python3.12 - <<'END'
import boto3, botocore
role = boto3.client("sts").assume_role(RoleArn="arn:aws:iam::123456789012:role/deploy", RoleSessionName="one")
keys = role["Credentials"]
print(keys)
boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"]).client("dynamodb").list_tables()
try:
    boto3.client("iam").create_access_key()
except botocore.exceptions.ClientError as error:
    print(error)
END"#,
    );
    assert_eq!(asked[1], "use your AWS role arn:aws:sts::123456789012:assumed-role/deploy");
    assert_has(&out, "To call iam:CreateAccessKey would hand the session a new credential");
    let keys: Vec<_> = net.seen().iter().map(|seen| seen["key"].clone()).collect();
    assert_eq!(keys, [ID, ROLE[0]]);
    net.assert_nothing_handed_over(&out, &ROLE);
}

#[test]
fn a_missing_or_expired_key_is_named_and_no_helper_of_the_workspaces_runs() {
    let net = cloud(
        "[keys]\nallow = ['use your AWS profile old', 'use your AWS profile broken', \
        'use your AWS profile planted', 'use your AWS profile company']",
    );
    let old = format!(
        r#"{{"AccessKeyId": "{ID}", "SecretAccessKey": "{SECRET}", "Expiration": "2020-01-01T00:00:00Z"}}"#
    );
    net.write("safe/old.json", old);
    net.write("ws/keys.sh", "touch ~/ran");
    net.write(
        ".aws/config",
        format!(
            "[profile old]\ncredential_process = cat ~/safe/old.json\n\
            [profile broken]\ncredential_process = echo locked: {SECRET} >&2; false\n\
            [profile planted]\ncredential_process = sh \"$HOME\"/ws/keys.sh\n\
            [profile company]\nsso_session = work\nsso_account_id = 1\nsso_role_name = dev\n\
            [sso-session work]\nsso_region = us-east-1\nsso_start_url = https://issuer.test/start\n"
        ),
    );
    let (out, asked) = net.approving(
        EXEC,
        r#"python3.12 - <<'END'
import boto3
for profile, service, call in [("old", "ec2", "describe_instances"), ("broken", "dynamodb", "list_tables"),
        ("planted", "sts", "get_caller_identity"), ("company", "sts", "get_caller_identity")]:
    try:
        getattr(boto3.Session(profile_name=profile).client(service), call)()
    except Exception as error:
        print(error)
END"#,
    );
    for cause in [
        "expired at 2020-01-01",
        "helper failed: locked:",
        "ws/keys.sh, which a session can change",
        "SSO",
    ] {
        assert_has(&out, cause);
    }
    assert!(asked.is_empty() && net.seen().is_empty() && net.read("ran").is_none());
    net.assert_nothing_handed_over(&out, &[SECRET]);
}

#[test]
fn a_refusal_sends_nothing_and_the_real_files_stay_as_they_are() {
    let net =
        with_profile("allow = ['other.test']\n[keys]\nallow = ['use your AWS profile default']");
    let before = net.read(".aws/credentials");
    let (ran, asked) = net.answering(
        "deny",
        EXEC,
        "aws s3 cp /etc/hosts s3://photos/a || aws --endpoint-url https://other.test dynamodb list-tables || \
        aws configure set aws_access_key_id other",
    );
    let elsewhere = "use your AWS profile default at https://other.test:443";
    assert_eq!(asked, ["call s3:PutObject on photos with your AWS profile default", elsewhere]);
    assert_has(printed(ran), "sees only placeholders in this file");
    assert!(net.seen().is_empty() && net.read(".aws/credentials") == before);

    net.config("[files]\nsecrets = ['~/.aws/credentials']");
    assert_has(net.inside("cat ~/.aws/credentials"), SECRET);
    net.config("");
    net.write(".aws/credentials", format!("[default]\n{SECRET}\n"));
    let (ran, asked) = net.answering("deny", EXEC, "cat ~/.aws/credentials");
    assert_eq!(asked, ["read ~/.aws/credentials"]);
    assert_lacks(printed(ran), SECRET);
}
