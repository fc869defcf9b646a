//! A world in which `cloud.py` answers for AWS, Google Cloud and the agents' vendors.

use std::time::Duration;

use paddock_testkit::{Ran, require_tool};

use crate::net::{Net, json};

const HOSTS: &str = "sts.us-east-1.amazonaws.com ec2.us-east-1.amazonaws.com
    dynamodb.us-east-1.amazonaws.com secretsmanager.us-east-1.amazonaws.com iam.amazonaws.com
    photos.s3.us-east-1.amazonaws.com photos.s3.amazonaws.com bedrock-runtime.us-east-1.amazonaws.com
    portal.sso.us-east-1.amazonaws.com oauth2.googleapis.com storage.googleapis.com
    secretmanager.googleapis.com iamcredentials.googleapis.com us-east5-aiplatform.googleapis.com
    aiplatform.googleapis.com shop.services.ai.azure.com api.anthropic.com platform.claude.com
    api.openai.com auth.openai.com api.deepseek.com openrouter.ai mcp.test issuer.test other.test";

/// The clouds' clients, with their search for a metadata service switched off.
pub const CLIENTS: &str = "export PATH=$PATH:/mnt/tools/cloud/bin AWS_EC2_METADATA_DISABLED=true \
    NO_GCE_CHECK=true AWS_REGION=us-east-1 AWS_DEFAULT_REGION=us-east-1 AWS_CA_BUNDLE=~/pki/ca.pem;";

/// `settings` go on in the `[network]` table.
pub fn cloud(settings: &str) -> Net {
    require_tool("cloud");
    let hosts: Vec<_> = HOSTS.split_whitespace().collect();
    let mut net = Net::for_names(&hosts.join(" "));
    // A helper that runs outside the session looks names up by itself.
    net.admin("echo 127.0.0.1 localhost portal.sso.us-east-1.amazonaws.com > /mnt/hosts; mount --bind /mnt/hosts /etc/hosts");
    let fixed: Vec<_> = hosts.iter().map(|host| format!("'{host}' = '127.0.0.1'")).collect();
    net.config(&format!(
        "[network]\nextra_ca = ['~/pki/ca.pem']\nresolve = {{ {} }}\n{settings}",
        fixed.join(", ")
    ));
    net.serve("/mnt/tools/cloud/bin/python $FIXTURES/gateway/cloud.py", "seen.jsonl");
    net
}

impl Net {
    /// Runs a script in a session, and gives each question the `answer`. Also gives what the
    /// questions were about. `launch` is the command line up to the `--`.
    pub fn answering(&self, answer: &str, launch: &str, script: &str) -> (Ran, Vec<String>) {
        let mut running = self.start(&format!("{CLIENTS} {launch} --wait-for-review"), script);
        let mut asked = Vec::new();
        while running.is_running() {
            let open = json(&self.ok("paddock review list --json"));
            if let Some(question) = open.get(0) {
                let wants = question["wants"].as_str().unwrap();
                asked.push(wants.split(", and first").next().unwrap().to_owned());
                self.run(&format!("paddock review {answer} {}", question["id"]));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        (running.wait(), asked)
    }

    /// The same for a script that must succeed, with each question approved.
    #[track_caller]
    pub fn approving(&self, launch: &str, script: &str) -> (String, Vec<String>) {
        let (ran, asked) = self.answering("approve", launch, script);
        (ran.ok(), asked)
    }

    /// Fails if the log holds one of `secrets`, or says that the session was contained.
    #[track_caller]
    pub fn assert_nothing_handed_over(&self, printed: &str, secrets: &[&str]) {
        let log = self.ok("paddock audit export");
        for secret in secrets {
            assert!(!printed.contains(secret) && !log.contains(secret), "{secret} in {printed}");
        }
        assert!(!log.contains("contained") && !log.contains("credential-store"), "{log}");
    }
}
