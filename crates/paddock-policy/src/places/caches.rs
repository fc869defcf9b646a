//! Where tools keep what they have fetched or built, and how each is told to use another folder.
//!
//! Code in these folders runs later, in other projects. So no session writes to the real ones.

/// One tool's caches.
#[derive(Clone, Copy, Debug)]
pub struct Cache {
    /// The folder that `variables` name.
    pub home: &'static str,
    /// The caches within it. Without any, all of it is one.
    pub parts: &'static str,
    /// Each as `NAME=VALUE` or `NAME+=VALUE`, where `{}` is the folder that stands in for `home`.
    pub variables: &'static str,
    /// What a stand-in links to in the real folder. A final `/*` means each entry by itself.
    pub linked: &'static str,
}

impl Cache {
    /// The patterns of the caches themselves.
    pub fn folders(&self) -> Vec<String> {
        if self.parts.is_empty() {
            return vec![self.home.to_owned()];
        }
        self.parts.split(' ').map(|part| format!("{}/{part}", self.home)).collect()
    }

    /// Whether any tool may keep anything there, secrets included.
    pub fn is_general(&self) -> bool {
        matches!(self.home, "$XDG_CACHE_HOME" | "$XDG_STATE_HOME")
    }

    const fn whole(home: &'static str, variables: &'static str) -> Self {
        Self { home, parts: "", variables, linked: "" }
    }
}

/// All that are known. One that lies within another comes after it.
pub const CACHES: &[Cache] = &[
    Cache {
        linked: "ms-playwright/* huggingface/hub/*",
        ..Cache::whole("$XDG_CACHE_HOME", "XDG_CACHE_HOME={}")
    },
    Cache::whole("$XDG_STATE_HOME", "XDG_STATE_HOME={}"),
    Cache::whole("$npm_config_cache", "npm_config_cache={}"),
    Cache { home: "$PNPM_HOME", parts: "store .tools", variables: "PNPM_HOME={}", linked: "" },
    Cache::whole("$npm_config_store_dir", "npm_config_store_dir={} pnpm_config_store_dir={}"),
    Cache::whole("$PIP_CACHE_DIR", "PIP_CACHE_DIR={}"),
    Cache::whole("$UV_CACHE_DIR", "UV_CACHE_DIR={}"),
    Cache::whole("$GOCACHE", "GOCACHE={}"),
    Cache {
        linked: "*",
        ..Cache::whole("$PLAYWRIGHT_BROWSERS_PATH", "PLAYWRIGHT_BROWSERS_PATH={}")
    },
    Cache {
        home: "$CARGO_HOME",
        parts: "registry git",
        variables: "CARGO_HOME={}",
        linked: "bin .crates.toml .crates2.json config config.toml credentials credentials.toml",
    },
    Cache { home: "$RUSTUP_HOME", parts: "tmp downloads", variables: "", linked: "" },
    Cache { home: "$GOPATH", parts: "pkg", variables: "GOPATH={}", linked: "bin src" },
    Cache::whole("$GOMODCACHE", "GOMODCACHE={}"),
    Cache {
        home: "$GRADLE_USER_HOME",
        parts: "caches daemon native wrapper jdks workers notifications .tmp",
        variables: "GRADLE_USER_HOME={}",
        linked: "gradle.properties init.gradle init.gradle.kts init.d",
    },
    Cache {
        home: "~/.m2",
        parts: "repository wrapper",
        variables: "MAVEN_OPTS+=-Dmaven.repo.local={}/repository MAVEN_USER_HOME={}",
        linked: "",
    },
    Cache::whole("~/.ivy2", "SBT_OPTS+=-Dsbt.ivy.home={}"),
    Cache::whole("~/.nuget/packages", "NUGET_PACKAGES={}"),
    Cache::whole("~/.bun/install/cache", "BUN_INSTALL_CACHE_DIR={}"),
    Cache::whole("~/.yarn/berry", "YARN_GLOBAL_FOLDER={}"),
    Cache::whole("~/.bundle/cache", "BUNDLE_USER_CACHE={}"),
    Cache::whole("~/.pub-cache", "PUB_CACHE={}"),
    Cache { home: "~/.hex", parts: "packages", variables: "HEX_HOME={}", linked: "hex.config" },
    Cache::whole("$XDG_DATA_HOME/virtualenv", "VIRTUALENV_OVERRIDE_APP_DATA={}"),
    // Their tools use these only where they exist already.
    Cache::whole("~/.ccache", ""),
    Cache::whole("~/.node-gyp", ""),
    Cache::whole("~/.pnpm-store", ""),
];

/// Folders of `~/.cache` that hold only packages and what is built from them.
pub const PACKAGES: &str = "node node-gyp yarn pnpm deno typescript pypoetry pipenv pdm virtualenv
    ccache sccache bazel zig gopls golangci-lint composer coursier black pre-commit fontconfig
    mesa_shader_cache matplotlib huggingface/hub";
