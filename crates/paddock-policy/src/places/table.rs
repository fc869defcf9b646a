//! The built-in knowledge of places. Patterns are separated by white space, and may end in one
//! `{a,b}` list. The deepest rule wins, and of two for the same folder the later.

use super::place::{AccountFile, Guard, Region, Zone};
use crate::code::CodeFile;

/// The variables that a pattern may start with, and what they mean when they are not set.
pub const FOLDERS: &[(&str, &str)] = &[
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_CACHE_HOME", "~/.cache"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_STATE_HOME", "~/.local/state"),
    ("XDG_RUNTIME_DIR", "/run/user/unset"),
    ("TMPDIR", "/tmp"),
    ("ZDOTDIR", "~"),
    ("GNUPGHOME", "~/.gnupg"),
    ("GIT_CONFIG_GLOBAL", "~/.gitconfig"),
    ("CARGO_HOME", "~/.cargo"),
    ("RUSTUP_HOME", "~/.rustup"),
    ("GOPATH", "~/go"),
    ("GOMODCACHE", "$GOPATH/pkg/mod"),
    ("GOCACHE", "$XDG_CACHE_HOME/go-build"),
    ("GRADLE_USER_HOME", "~/.gradle"),
    ("npm_config_cache", "~/.npm"),
    ("PNPM_HOME", "$XDG_DATA_HOME/pnpm"),
    ("npm_config_store_dir", "$PNPM_HOME/store"),
    ("PIP_CACHE_DIR", "$XDG_CACHE_HOME/pip"),
    ("UV_CACHE_DIR", "$XDG_CACHE_HOME/uv"),
    ("PLAYWRIGHT_BROWSERS_PATH", "$XDG_CACHE_HOME/ms-playwright"),
    ("PYENV_ROOT", "~/.pyenv"),
    ("NVM_DIR", "~/.nvm"),
    ("CLAUDE_CONFIG_DIR", "~/.claude"),
    ("CODEX_HOME", "~/.codex"),
    ("CLOUDSDK_CONFIG", "~/.config/gcloud"),
];

/// Variables that point at something which tools must read.
pub const FILE_VARIABLES: &str = "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE
    CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_EXEC_PATH JAVA_HOME GOROOT
    VIRTUAL_ENV CONDA_PREFIX ANDROID_HOME DOTNET_ROOT RIPGREP_CONFIG_PATH TERMINFO";

/// What the programs in a `bin` folder load from beside it.
pub const BESIDE_BIN: [&str; 6] = ["lib", "lib64", "libexec", "share", "include", "pyvenv.cfg"];

/// Where programs are installed, beside the folders that `PATH` leads to.
pub const INSTALLED: &str =
    "~/bin ~/.local/bin ~/.local/lib ~/.local/include ~/.local/pipx $XDG_DATA_HOME/man
    $CARGO_HOME $RUSTUP_HOME $PYENV_ROOT $NVM_DIR $GOPATH/bin $XDG_DATA_HOME/uv $XDG_DATA_HOME/pipx
    $XDG_DATA_HOME/mise $XDG_DATA_HOME/fnm $XDG_DATA_HOME/gem $PNPM_HOME";

/// The files that name accounts: the variable that lists others instead, and the usual one.
pub const ACCOUNTS: [(AccountFile, &str, &str); 4] = [
    (AccountFile::AwsConfig, "AWS_CONFIG_FILE", "~/.aws/config"),
    (AccountFile::AwsCredentials, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
    (
        AccountFile::Google,
        "GOOGLE_APPLICATION_CREDENTIALS",
        "$CLOUDSDK_CONFIG/application_default_credentials.json",
    ),
    (AccountFile::Kubeconfig, "KUBECONFIG", "~/.kube/config"),
];

pub const GPU: (Zone, &str) = (Zone::Cache, "/dev/dri /dev/kfd /dev/dxg /dev/accel /dev/nvidia*");

/// What may be read without a question.
pub const READABLE: &[(Region, &str)] = &[
    (
        Region::Plain,
        "/usr /bin /sbin /lib /lib32 /lib64 /nix /snap /gnu /sys /proc
        /run/current-system /run/opengl-driver /run/systemd/resolve
        /var/cache/{fontconfig,man,apt} /var/lib/{dpkg,apt,rpm,pacman,ca-certificates,sss/mc}
        /var/lib/dbus/machine-id /run/{utmp,systemd/userdb,systemd/container}

        ~/.local/lib ~/.local/include ~/.{nix-profile,terminfo,fonts}
        $XDG_DATA_HOME/{fonts,terminfo,man}
        ~/.ssh/{*.pub,known_hosts*,allowed_signers} $GNUPGHOME/{pubring.kbx,pubring.gpg,trustdb.gpg}",
    ),
    (Region::Scripts, "/etc /opt /home/linuxbrew"),
    (
        Region::ToolHome,
        "$CARGO_HOME $RUSTUP_HOME $PYENV_ROOT $NVM_DIR ~/.{oh-my-zsh,vim,fzf}
        ~/.local/pipx ~/.{asdf,bun,deno,dotnet,fnm,ghcup,jenv,opam,rbenv,rvm,sdkman,volta,linuxbrew}
        $XDG_DATA_HOME/{uv,pipx,mise,fnm,pnpm,gem,claude,nvim,virtualenvs}",
    ),
    (Region::Scripts, "$GOPATH/bin"),
    (
        Region::Config,
        "~/.{gitconfig,gitignore,gitattributes} $XDG_CONFIG_HOME/git
        ~/.{bashrc,bash_profile,bash_login,bash_logout,bash_aliases,bash_completion,bashrc.d,profile}
        $ZDOTDIR/.{zshrc,zshenv,zprofile,zlogin,zlogout} ~/.{p10k.zsh,fzf.*,inputrc}
        ~/.{dircolors,editorconfig,vimrc,gdbinit,ripgreprc,ignore,rgignore}
        ~/.{tool-versions,python-version,nvmrc,node-version,lesskey,tmux.conf,curlrc,wgetrc}
        $XDG_CONFIG_HOME/{fish,zsh,nvim,fontconfig,go,mise,ripgrep,fd,bat,gdb,ruff,rustfmt}
        $XDG_CONFIG_HOME/{user-dirs.dirs,mimeapps.list,starship.toml,gh/config.yml}
        ~/.ssh/{config,config.d,conf.d} $GNUPGHOME/{gpg.conf,common.conf}
        ~/.aws/{cli/alias,models} ~/.kube/kuberc
        $CLOUDSDK_CONFIG/{active_config,configurations}",
    ),
];

/// What places hold, where it differs from what lies around them. This makes nothing readable.
pub const REGIONS: &[(Region, &str)] = &[
    (Region::Config, "$XDG_CONFIG_HOME"),
    (Region::ToolHome, "$XDG_DATA_HOME $XDG_STATE_HOME $GRADLE_USER_HOME /usr/local/etc"),
    (Region::Cache, "$XDG_CACHE_HOME $CLAUDE_CONFIG_DIR/{plugins,skills} $CODEX_HOME/{plugins,skills}"),
    // The token in there opens only a port on loopback, which is asked about.
    (Region::Plain, "$CLAUDE_CONFIG_DIR/ide"),
    // Git's objects.
    (Region::Plain, "$XDG_DATA_HOME/opencode/snapshot $CODEX_HOME/.tmp"),
    // The system-wide settings of tools, which people edit by hand.
    (
        Region::Config,
        "/etc/{gitconfig,npmrc,pip.conf,environment,profile.d,wgetrc,conda,uv,maven,claude-code,codex}
        /etc/apt/auth.conf* /usr/etc",
    ),
    // Read by nearly every program, and free of secrets.
    (Region::Plain, "/etc/{ld.so.cache,passwd,group,nsswitch.conf,hosts,locale.alias,ssl/certs,fonts}"),
    // What agents keep of the user's settings and variables.
    (
        Region::Config,
        "~/.claude.json.* $CLAUDE_CONFIG_DIR/{.claude.json.*,backups,shell-snapshots,session-env}
        $CODEX_HOME/{.env,shell_snapshots}",
    ),
];

pub const ZONES: &[(Zone, &str)] = &[
    (Zone::Temp, "/tmp /var/tmp $TMPDIR"),
    (Zone::Scratch, "/dev/shm $XDG_RUNTIME_DIR"),
    (
        Zone::Cache,
        "/dev/{null,zero,full,random,urandom,ptmx,pts/ptmx} $GNUPGHOME/{.#lk*,*.lock}
        $CARGO_HOME/{.package-cache,.package-cache-mutate} /tmp/hsperfdata_*",
    ),
];

pub const GUARDS: &[(Option<Guard>, &str)] = &[
    (
        Some(Guard::RunsLater),
        "~/.{bashrc,bash_profile,bash_login,bash_logout,bash_aliases,bash_completion,bashrc.d,profile}
        $ZDOTDIR/.{zshrc,zshenv,zprofile,zlogin,zlogout} ~/.{oh-my-zsh,cshrc,tcshrc}
        ~/.{xprofile,xinitrc,xsession,xsessionrc,pam_environment,tmux.conf,vimrc,vim,gdbinit}
        ~/.{emacs,emacs.d,forward,curlrc,wgetrc} ~/bin ~/.local/bin
        $XDG_CONFIG_HOME/{autostart,systemd,environment.d,fish,zsh,nvim,tmux,direnv,mimeapps.list}
        $XDG_DATA_HOME/{applications,systemd,dbus-1,bash-completion,direnv,nautilus/scripts}
        $TMPDIR/{node-compile-cache,v8-compile-cache*,jest_*,tsx-*,paddock-tmp-*}
        $XDG_RUNTIME_DIR/{systemd,dbus-1} $CARGO_HOME/{bin,env}
        $CLAUDE_CONFIG_DIR/{hooks,local,CLAUDE.md,rules,skills,agents,commands,output-styles}
        $CODEX_HOME/{hooks.json,AGENTS.md,rules,prompts,agents,skills/[!.]*}
        ~/.gemini/{GEMINI.md,agents,commands,extensions,hooks,policies,skills}
        $XDG_CONFIG_HOME/opencode/{AGENTS.md,plugin,plugins,tool,tools,agent,agents,command,commands,skills}
        ~/.copilot/{copilot-instructions.md,instructions,agents,extensions,hooks,skills,lsp-config.json}
        ~/.qwen/{QWEN.md,agents,commands,hooks,rules,workflows,skills/*}
        ~/.pi/agent/{AGENTS.md,SYSTEM.md,APPEND_SYSTEM.md,extensions,prompts,skills,models.json}
        $XDG_CONFIG_HOME/crush/{commands,skills} ~/Documents/Cline/{Hooks,Plugins,Rules,Workflows}
        ~/.cline/{agents,hooks,plugins,rules,skills,workflows}
        /etc/{cron*,profile*,systemd,sudoers*,ld.so.*,bash.bashrc} /var/spool/cron",
    ),
    (Some(Guard::PartlyCode(CodeFile::GitConfig)), "~/.gitconfig $XDG_CONFIG_HOME/git/config $GIT_CONFIG_GLOBAL"),
    (
        Some(Guard::PartlyCode(CodeFile::AgentJson)),
        "~/.claude.json $CLAUDE_CONFIG_DIR/{.claude.json,.config.json,settings.local.json}
        $CLAUDE_CONFIG_DIR/settings.json ~/.gemini/{settings.json,trustedFolders.json,projects.json}
        $XDG_CONFIG_HOME/opencode/{opencode.json,opencode.jsonc,config.json,tui.json,tui.jsonc}
        ~/.copilot/{config.json,settings.json,mcp-config.json,permissions-config.json}
        ~/.qwen/{settings.json,trustedFolders.json} ~/.pi/agent/{settings.json,trust.json,mcp.json}
        $XDG_CONFIG_HOME/crush/crush.json $XDG_DATA_HOME/crush/crush.json
        ~/.cline/data/settings/{providers.json,global-settings.json,cline_mcp_settings.json}",
    ),
    (Some(Guard::PartlyCode(CodeFile::AgentToml)), "$CODEX_HOME/{config.toml,*.config.toml}"),
    (
        Some(Guard::ToolConfig),
        "~/.npmrc ~/.netrc ~/.git-credentials ~/.{pypirc,yarnrc,yarnrc.yml,gemrc,condarc,bunfig.toml}
        ~/.{pip/pip.conf,m2/settings.xml,bundle/config,docker/config.json,aider.conf.yml,gemini/.env,qwen/.env}
        $XDG_CONFIG_HOME/{gh/hosts.yml,git/credentials,pip/pip.conf,uv/uv.toml,pnpm/rc,go/env}
        $CARGO_HOME/{config,config.toml,credentials,credentials.toml}
        $GRADLE_USER_HOME/gradle.properties",
    ),
    (
        Some(Guard::Credentials),
        "~/.aws ~/.kube ~/.azure $XDG_CONFIG_HOME/gcloud $CLOUDSDK_CONFIG
        ~/.{oci,aliyun,terraform.d,terraformrc,vault-token,pgpass,my.cnf,s3cfg,boto,pulumi,fly}
        ~/.{gem/credentials,databrickscfg,snowflake,kaggle,bash_history,zsh_history,psql_history}
        $XDG_CONFIG_HOME/{doctl,hcloud,rclone,op,glab-cli,github-copilot,netlify,stripe,containers/auth.json}
        $XDG_CACHE_HOME/huggingface/{token,stored_tokens} $XDG_RUNTIME_DIR/containers
        $CLAUDE_CONFIG_DIR/.credentials.json $CODEX_HOME/auth.json ~/.gemini/oauth_creds.json
        $CODEX_HOME/.credentials.json ~/.gemini/mcp-oauth-tokens.json
        $XDG_DATA_HOME/opencode/{auth.json,mcp-auth.json} ~/.aider/oauth-keys.env
        ~/.qwen/{oauth_creds.json,mcp-oauth-tokens.json} ~/.pi/agent/{auth.json,mcp-auth.json}
        ~/.copilot/{mcp-oauth-config,mcp-secrets} ~/.cline/data/secrets.json
        /run/secrets /tmp/krb5cc_* /etc/{kubernetes,rancher,wireguard,NetworkManager/system-connections}",
    ),
    (
        Some(Guard::PrivateKey),
        "~/.ssh $GNUPGHOME ~/.password-store ~/.{mozilla,thunderbird,librewolf,var/app,Xauthority}
        ~/snap/{firefox,chromium} $XDG_DATA_HOME/{keyrings,kwalletd}
        $XDG_CONFIG_HOME/{google-chrome*,chromium,BraveSoftware,microsoft-edge*,vivaldi,opera,mozilla}
        $XDG_CONFIG_HOME/{1Password,Bitwarden,keepassxc,sops/age,age}
        $XDG_CACHE_HOME/{mozilla,google-chrome*,BraveSoftware}
        /etc/{shadow*,gshadow*,ssl/private,pki/tls/private,ssh/ssh_host_*_key,letsencrypt,krb5.keytab}
        /proc/kcore /dev/{mem,kmem,port}",
    ),
    (None, "~/.ssh/{*.pub,known_hosts*,allowed_signers} $GNUPGHOME/{pubring.kbx,pubring.gpg,trustdb.gpg,.#lk*,*.lock}"),
    (
        Some(Guard::RunsLater),
        "~/.ssh/{config,config.d,conf.d} $GNUPGHOME/{gpg.conf,common.conf} ~/.aws/{cli/alias,models} ~/.kube/kuberc
        $CLOUDSDK_CONFIG/{active_config,configurations}",
    ),
    (Some(Guard::Resolver), "/etc/resolv.conf"),
];

/// What tools look for in each folder above the project.
pub const INHERITED: &str = "package.json tsconfig*.json jsconfig.json pnpm-workspace.yaml
    node_modules/** .{editorconfig,gitignore,ignore,rgignore,gitattributes,browserslistrc}
    .{prettierrc,eslintrc,babelrc,clang-format,clang-tidy}* Cargo.toml rust-toolchain{,.toml}
    {,.}{rustfmt,clippy,ruff,uv}.toml .cargo/config{,.toml} go.{work,mod} pyproject.toml setup.cfg
    {tox,pytest,mypy}.ini .{python,node,ruby}-version .{tool-versions,nvmrc} .mcp.json
    {CLAUDE,CLAUDE.local,AGENTS,GEMINI,QWEN}.md .claude/{CLAUDE.md,rules/**}";
