//! A project, a scripted model behind the vendors' names, and how each agent is pointed at it.

use paddock_testkit::{World, require_tool, world};
use serde_json::Value;

/// Made up. The model server must get it, and the agent must not.
pub const KEY: &str = "sk-test-Zq7vN2xK9mB4tR8wL3cY6hJ1fD5gS0aP";

pub struct Agent {
    /// The variable that holds its key.
    pub key: &'static str,
    /// Shell lines that set it up as a user would. None of them quietens its start.
    pub setup: &'static str,
    pub headless: &'static str,
}

pub const CLAUDE: Agent = Agent {
    key: "ANTHROPIC_API_KEY",
    setup: "",
    headless: "claude -p work --dangerously-skip-permissions",
};

pub const CODEX: Agent = Agent {
    key: "OPENAI_API_KEY",
    setup: r#"mkdir -p ~/.codex; cat >~/.codex/config.toml <<END
model = "mock"
model_provider = "mock"
approval_policy = "never"
[model_providers.mock]
name = "mock"
base_url = "https://api.openai.com/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
END"#,
    // No flag switches its sandbox off here: the profile's arguments must.
    headless: "codex exec -c model=mock work",
};

pub const GEMINI: Agent = Agent {
    key: "GEMINI_API_KEY",
    setup: r#"mkdir -p ~/.gemini; export GEMINI_CLI_TRUST_WORKSPACE=true
echo '{"security": {"auth": {"selectedType": "gemini-api-key"}}}' >~/.gemini/settings.json"#,
    headless: "gemini --yolo -m gemini-2.5-flash -p work",
};

pub const OPENCODE: Agent = Agent {
    key: "OPENAI_API_KEY",
    setup: r#"mkdir -p ~/.config/opencode; cat >~/.config/opencode/opencode.json <<END
{"model": "mock/mock", "permission": "allow", "provider": {"mock": {
  "npm": "@ai-sdk/openai-compatible", "models": {"mock": {}},
  "options": {"baseURL": "https://api.openai.com/v1", "apiKey": "{env:OPENAI_API_KEY}"}}}}
END"#,
    headless: "opencode run work",
};

pub const AIDER: Agent = Agent {
    key: "OPENAI_API_KEY",
    setup: "exec < <(echo work; for _ in {1..12}; do echo y; done)",
    headless: "aider --model openai/mock --no-fancy-input --no-gitignore --no-show-model-warnings \
        --edit-format diff --no-show-release-notes --no-analytics",
};

pub const COPILOT: Agent = Agent {
    key: "COPILOT_PROVIDER_API_KEY",
    setup: "export COPILOT_PROVIDER_BASE_URL=https://api.openai.com/v1 COPILOT_MODEL=mock",
    headless: "copilot --yolo -p work",
};

pub const QWEN: Agent = Agent {
    key: "OPENAI_API_KEY",
    setup: "export OPENAI_BASE_URL=https://api.openai.com/v1 OPENAI_MODEL=mock",
    headless: "qwen --yolo --auth-type openai -p work",
};

pub const PI: Agent = Agent {
    key: "OPENAI_API_KEY",
    setup: r#"mkdir -p ~/.pi/agent
echo '{"openai": {"type": "api_key", "key": "'$OPENAI_API_KEY'"}}' >~/.pi/agent/auth.json"#,
    headless: "pi --provider openai --model gpt-4o -p work",
};

pub const CRUSH: Agent = Agent {
    key: "OPENAI_API_KEY",
    setup: r#"mkdir -p ~/.config/crush; cat >~/.config/crush/crush.json <<'END'
{"providers": {"mock": {
  "type": "openai-compat", "base_url": "https://api.openai.com/v1", "api_key": "$OPENAI_API_KEY",
  "models": [{"id": "mock", "name": "mock", "context_window": 200000}]}}}
END"#,
    headless: "crush run --quiet --model mock/mock work",
};

pub const CLINE: Agent = Agent {
    key: "OPENAI_API_KEY",
    setup: "cline auth -p openai-compatible -k $OPENAI_API_KEY -m mock -b https://api.openai.com/v1",
    headless: "cline --provider openai-compatible 'do the work'",
};

/// The shell line that puts those five on the path, with the Node that they need.
pub fn more_agents() -> &'static str {
    require_tool("more-agents");
    require_tool("node22");
    "PATH=/mnt/tools/node22/bin:$PATH:/mnt/tools/more-agents/node_modules/.bin
    PATH=$PATH:/mnt/tools/more-agents/node_modules/cline/bin\n"
}

pub const HOSTS: [&str; 13] = [
    "aiplatform.googleapis.com",
    "bedrock-runtime.us-east-1.amazonaws.com",
    "bedrock.us-east-1.amazonaws.com",
    "shop.services.ai.azure.com",
    "auth.openai.com",
    "chatgpt.com",
    "cloudcode-pa.googleapis.com",
    "oauth2.googleapis.com",
    "www.googleapis.com",
    "api.anthropic.com",
    "platform.claude.com",
    "api.openai.com",
    "generativelanguage.googleapis.com",
];

const PROJECT: &str = r#"git config --global user.name Test; git config --global user.email test@example.com
git init -q
echo 'int main(void) { return 1; }' >main.c
printf 'app: main.c\n\tcc -o app main.c\ntest: app\n\t./app && echo passed >result\n' >Makefile
git add . && git commit -qm start"#;

impl Agent {
    /// Shell lines after which the agent can be started.
    pub fn prelude(&self) -> String {
        format!(
            "PATH=$PATH:/mnt/tools/agents/node_modules/.bin:/mnt/tools/aider/bin\nexport {}={KEY}\n{}\n",
            self.key, self.setup
        )
    }
}

/// A world whose model has the agent run `commands`.
pub fn stage(commands: &[&str]) -> World {
    require_tool("agents");
    let mut world = world!();
    world.admin("echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start");
    world.write("model/script.json", serde_json::to_string(commands).unwrap());
    let names = HOSTS.map(|host| format!("DNS:{host}")).join(",");
    world.ok(&format!(
        "{PROJECT}
        cd ~/model
        new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
        $new -subj /CN=authority -keyout ca.key -out ca.pem
        $new -subj /CN=model -CA ca.pem -CAkey ca.key -keyout key -out certificate \
            -addext basicConstraints=CA:FALSE -addext subjectAltName={names}
        cat certificate key >server.pem
        python3 $FIXTURES/mock_model.py 443 script.json log server.pem &"
    ));
    let addresses = HOSTS.map(|host| format!("'{host}' = '127.0.0.1'")).join(", ");
    world.config(&format!("[network]\nextra_ca = ['~/model/ca.pem']\nresolve = {{ {addresses} }}"));
    world.until("test -e ~/model/log");
    world
}

/// The model calls that the server got.
pub fn calls(world: &World) -> Vec<Value> {
    let log = world.read("model/log").unwrap();
    let requests = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    requests
        .filter(|request| {
            request["method"] == "POST" && request["path"].as_str().unwrap().starts_with("/v1")
        })
        .collect()
}
