//! A team: a signing key, nginx with the bundle, and home folders that have joined.

use paddock_testkit::{World, world};

const NGINX: &str = "daemon off; master_process off; pid pid; events {}
    http {
        access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
        uwsgi_temp_path t; scgi_temp_path t;
        server {
            listen 127.0.0.1:8443 ssl; root www; ssl_certificate host.pem; ssl_certificate_key host.key;
        }
    }";

pub struct Team {
    pub world: World,
    /// The `[fleet]` table and the root that a machine needs.
    pub joined: String,
}

impl Team {
    pub fn new() -> Self {
        let world = world!();
        world.write("team/nginx.conf", NGINX);
        let key = world.ok("cd ~/team; mkdir www
            new='openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256'
            $new -subj /CN=ca -keyout ca.key -out ca.pem
            $new -subj /CN=host -keyout host.key -out host.pem -CA ca.pem -CAkey ca.key \
                -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE
            paddock policy keygen");
        world.spawn("exec nginx -e stderr -c nginx.conf -p ~/team");
        world.until("test -s ~/team/pid");
        let joined = format!(
            "network.extra_ca = ['{}/team/ca.pem']\n[fleet]\nurl = 'https://127.0.0.1:8443/bundle'\n\
             audience = 'laptops'\nkeys = ['{}']\n",
            World::HOME,
            key.trim()
        );
        world.config(&joined);
        Self { world, joined }
    }

    /// Signs and serves a bundle for laptops. `rest` follows its header.
    pub fn publish(&self, version: u32, rest: &str) {
        self.world.write(
            "team/policy.toml",
            format!(
                "version = {version}\naudience = 'laptops'\nexpires = 2999-01-01T00:00:00Z\n{rest}"
            ),
        );
        self.world.ok("cd ~/team; paddock policy sign policy.toml --out www/bundle");
    }

    /// The verdict on connecting to `host`, by a `paddock proxy test` that follows `prefix`.
    pub fn verdict(&self, prefix: &str, host: &str) -> &'static str {
        let ran = self.world.run(&format!(
            r#"{prefix} paddock proxy test '{{"type":"NetConnect","address":"{host}","port":443}}'"#
        ));
        ["allow", "queue", "deny"].get(ran.status as usize).unwrap_or_else(|| panic!("{ran:?}"))
    }
}
