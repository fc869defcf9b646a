//! A real nginx on loopback, with a certificate from a made-up CA.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use tempfile::TempDir;

pub struct Nginx {
    pub port: u16,
    folder: TempDir,
    process: Child,
}

impl Nginx {
    /// Serves the files in `root`. `/moved` and `/downgraded` redirect to `/bundle`.
    pub fn serve(root: &Path) -> Self {
        let folder = TempDir::new().unwrap();
        certificate(folder.path(), "-subj /CN=ca -keyout ca.key -out ca.pem");
        certificate(
            folder.path(),
            "-subj /CN=host -keyout host.key -out host.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE",
        );
        // Another test can take the port before nginx does.
        let started = (0..5).find_map(|_| start(folder.path(), root));
        let (port, process) = started.expect("nginx does not start");
        Self { port, folder, process }
    }

    pub fn ca(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    pub fn stop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.stop();
    }
}

fn start(folder: &Path, root: &Path) -> Option<(u16, Child)> {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}}
        http {{
            access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
            uwsgi_temp_path t; scgi_temp_path t;
            server {{
                listen 127.0.0.1:{port} ssl; root {root:?};
                ssl_certificate host.pem; ssl_certificate_key host.key;
                location = /moved {{ return 302 /bundle; }}
                location = /downgraded {{ return 302 http://127.0.0.1:{port}/bundle; }}
            }}
        }}"
    );
    fs::write(folder.join("nginx.conf"), config).unwrap();
    // Debian puts it outside an ordinary user's PATH.
    let program = if Path::new("/usr/sbin/nginx").exists() { "/usr/sbin/nginx" } else { "nginx" };
    let mut command = Command::new(program);
    command.args(["-e", "errors", "-c", "nginx.conf", "-p"]).arg(folder);
    let mut process = command.spawn().expect("these tests need nginx");
    // It writes this file once it listens.
    while process.try_wait().unwrap().is_none() {
        if folder.join("pid").exists() {
            return Some((port, process));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    process.wait().unwrap();
    None
}

fn certificate(folder: &Path, options: &str) {
    let output = Command::new("openssl")
        .args("req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '))
        .args(options.split_whitespace())
        .current_dir(folder)
        .output()
        .expect("these tests need openssl");
    assert!(output.status.success(), "{output:?}");
}
