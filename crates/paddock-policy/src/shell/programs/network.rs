//! Network clients: where they connect, what they send, and what comes back.

use super::Call;
use crate::shell::options::Args;
use crate::shell::paths::base_name;
use crate::shell::text::{self, DOWNLOADED, Output, PROMPT, SOCKET, UNKNOWN};
use crate::shell::walk::Walker;
use crate::shell::{Touch, rules};

/// The options of a web client. Each takes a value, `saves` aside.
struct WebClient {
    /// The value is sent, or names a file to send after an `@`.
    data: &'static str,
    /// The value names a file to send.
    upload: &'static str,
    output: &'static str,
    other: &'static str,
    /// Options that save the body under the URL's last name. If there are none, it always is.
    saves: &'static str,
}

const CURL: WebClient = WebClient {
    data: "-d -F --data --data-binary --data-ascii --data-raw --data-urlencode --json --form",
    upload: "-T --upload-file",
    output: "-o --output",
    other: "-H -X -u -A -e -b -c -x -m -w -K -E -r -C -D --url --header --request --user \
        --user-agent --referer --cookie --cookie-jar --proxy --max-time --write-out --config \
        --cert --key --cacert --retry --retry-delay --connect-timeout --proto --resolve --noproxy \
        --unix-socket --output-dir --limit-rate --max-redirs",
    saves: "-O --remote-name",
};
const WGET: WebClient = WebClient {
    data: "--post-data --body-data",
    upload: "--post-file --body-file",
    output: "-O --output-document",
    other: "-o -a -P -U -T -t -i -e -l -w -A -R --header --method --user --password --timeout \
        --tries --user-agent --directory-prefix",
    saves: "",
};
const RSYNC_VALUED: &str = "-e -f -T --rsh --exclude --include --filter --exclude-from \
    --include-from --files-from --port";
const SSH_VALUED: &str = "-b -B -c -D -e -E -F -i -I -J -l -L -m -o -O -p -Q -R -S -w -W";

impl Walker<'_> {
    pub(super) fn network_client(&mut self, call: Call) -> Option<Output> {
        Some(match call.name {
            "curl" => self.web_client(call, &CURL),
            "wget" | "wget2" => self.web_client(call, &WGET),
            "http" | "https" | "xh" => self.httpie(call),
            "nc" | "ncat" | "netcat" | "nc.openbsd" | "nc.traditional" | "telnet" => {
                self.netcat(call)
            }
            "socat" => self.socat(call),
            "openssl" => self.openssl(call),
            "ssh" | "autossh" | "mosh" => self.ssh(call)?,
            "scp" | "sftp" => self.remote_copy(call, "-c -F -i -J -l -o -P -S -b"),
            "rsync" => self.remote_copy(call, RSYNC_VALUED),
            _ => return None,
        })
    }

    fn web_client(&mut self, call: Call, client: &WebClient) -> Output {
        let args = Args::all(
            call.args,
            &[client.data, client.upload, client.output, client.other].join(" "),
        );
        for data in args.values(client.data) {
            self.found.sends = true;
            let value =
                data.split_once('=').filter(|_| !data.starts_with('@')).map_or(data, |(_, v)| v);
            if let Some(file) = value.strip_prefix(['@', '<']) {
                self.touch(file.split(';').next().unwrap_or(file), Touch::Read);
            }
        }
        for file in args.values(client.upload) {
            self.found.sends = true;
            self.touch(file, Touch::Read);
        }
        let mut saved: Vec<_> = args.values(client.output).collect();
        let by_name = saved.is_empty() && (client.saves.is_empty() || args.has(client.saves));
        let is_address = |text: &str| text.contains("://");
        // The value of an option that we do not know rarely looks like a host.
        let is_host = |text: &str| {
            let host = text.split(['/', ':']).next().unwrap_or(text);
            host == "localhost" || host.contains('.') || !text::is_known(host)
        };
        let operands =
            args.operands.iter().filter(|o| !o.doubtful || is_address(o.text) || is_host(o.text));
        let urls: Vec<_> =
            operands.map(|operand| operand.text).chain(args.values("--url")).collect();
        let body = self.labelled(DOWNLOADED, &urls.join(" "));
        for url in urls {
            match url.strip_prefix("file://") {
                Some(file) => self.touch(file, Touch::Read),
                None if is_address(url) => self.url(url),
                None => self.url(&format!("http://{url}")),
            }
            saved.extend(url.split('?').next().map(base_name).filter(|_| by_name));
        }
        for file in &saved {
            self.touch(file, Touch::Write);
            self.store(file, &body);
        }
        let prints =
            saved.is_empty() || saved.iter().any(|file| matches!(*file, "-" | "/dev/stdout"));
        if prints { body.into() } else { UNKNOWN.into() }
    }

    fn httpie(&mut self, call: Call) -> Output {
        let args = Args::all(call.args, "-a -o --auth --output");
        let mut words =
            args.texts().skip_while(|word| word.bytes().all(|b| b.is_ascii_uppercase()));
        match words.next() {
            Some(url) if url.contains("://") => self.url(url),
            Some(url) => self.url(&format!("http://{url}")),
            None => {}
        }
        self.found.sends |= !call.input.is_empty() || words.any(|item| item.contains(['=', '@']));
        self.labelled(DOWNLOADED, &call.line()).into()
    }

    fn netcat(&mut self, call: Call) -> Output {
        let args = Args::all(call.args, "-e -c -p -s -w -q -i -x -X --exec --sh-exec");
        let address = args.texts().take(2).collect::<Vec<_>>().join(":");
        if !args.has("-l --listen -U") && !address.is_empty() {
            self.url(&format!("{}://{address}", if args.has("-u") { "udp" } else { "tcp" }));
        }
        let serves_shell = args.values("-e -c --exec --sh-exec").any(starts_shell);
        self.connection(call, serves_shell)
    }

    fn socat(&mut self, call: Call) -> Output {
        let mut networked = false;
        let mut serves_shell = false;
        for (kind, target) in call.args.iter().filter_map(|arg| arg.split_once(':')) {
            let kind = kind.to_ascii_lowercase();
            let target = target.split(',').next().unwrap_or(target);
            if kind == "exec" || kind == "system" {
                serves_shell |= starts_shell(target.trim_matches(['\'', '"']));
            } else if kind == "file" || kind == "open" {
                self.touch(target, Touch::Read);
                self.found.sends = true;
            } else if ["tcp", "udp", "ssl", "openssl"].iter().any(|start| kind.starts_with(start)) {
                networked = true;
                // A listener has only a port.
                if target.contains(':') {
                    self.url(&format!("tcp://{target}"));
                }
            }
        }
        if networked { self.connection(call, serves_shell) } else { text::derived(call.input) }
    }

    fn openssl(&mut self, call: Call) -> Output {
        let value = |name| call.args.windows(2).find(|pair| pair[0] == name).map(|pair| &pair[1]);
        if let Some(address) = value("-connect") {
            self.url(&format!("tcp://{address}"));
            return self.connection(call, false);
        }
        let file = value("-in").map(|file| self.read(file));
        let input = file.as_deref().unwrap_or(call.input);
        match call.args.iter().any(|arg| arg == "-d") {
            true => self.decode(call, input),
            false => text::derived(input),
        }
    }

    /// A raw connection that carries standard input and output.
    fn connection(&mut self, call: Call, serves_shell: bool) -> Output {
        self.found.sends |= !call.input.is_empty();
        let received = self.labelled(SOCKET, &call.line());
        if serves_shell || call.input.contains(PROMPT) {
            self.check_origin(&received);
        }
        received.into()
    }

    fn ssh(&mut self, call: Call) -> Option<Output> {
        let mut args = Args::leading(call.args, SSH_VALUED);
        let host = args.rest.first()?;
        args.resume(SSH_VALUED);
        let port = args.value("-p").map(|port| format!(":{port}")).unwrap_or_default();

        self.url(&format!("ssh://{}{port}", host.trim_start_matches("ssh://")));

        self.found.sends |= !call.input.is_empty();
        // We cannot know the remote home folder, so ours stands in for it.
        let home = self.home.to_string();
        self.away(&format!("ssh {host}"), &home, |walker| match args.rest {
            [] => walker.child_shell(call.input, &[], ""),
            command => walker.child_shell(&command.join(" "), &[], call.input),
        });
        Some(UNKNOWN.into())
    }

    fn remote_copy(&mut self, call: Call, valued: &str) -> Output {
        let args = Args::all(call.args, valued);
        let paths: Vec<_> = args.texts().collect();
        let Some((target, sources)) = paths.split_last() else { return Output::default() };
        for (index, path) in paths.iter().enumerate() {
            let is_target = index == sources.len();
            match remote_url(path) {
                Some(url) => {
                    self.url(&url);
                    self.found.sends |= is_target && !sources.is_empty();
                }
                None if call.name == "sftp" => self.url(&format!("ssh://{path}")),
                None => self.touch(path, if is_target { Touch::Write } else { Touch::Read }),
            }
        }
        let deletes = args.options.iter().any(|option| {
            option.long && option.name.starts_with("del") && option.name != "delay-updates"
        });
        if let Some(source) = sources.first().filter(|_| deletes && !args.has("-n --dry-run")) {
            // Without a final slash, only the source's own name beneath the target is mirrored.
            let mirror = format!("{}/{}", target.trim_end_matches('/'), base_name(source));
            match remote_url(target) {
                Some(_) => self.raise(rules::MASS_DELETE, &format!("rsync --delete {mirror}")),
                None => {
                    _ = self.doubtfully(|walker| {
                        walker.destroy("rsync --delete", &mirror, true);
                        Output::default()
                    })
                }
            }
        }
        UNKNOWN.into()
    }
}

/// The URL for `scheme://…` or `host:path`; `None` for a local path.
pub fn remote_url(place: &str) -> Option<String> {
    let (host, path) =
        place.split_once(':').filter(|(host, _)| !host.is_empty() && !host.contains('/'))?;
    match path.starts_with("//") {
        true => (host != "file").then(|| place.to_owned()),
        false => Some(format!("ssh://{host}/{}", path.trim_start_matches('/'))),
    }
}

fn starts_shell(command: &str) -> bool {
    let mut words = command.split_whitespace().map(base_name);
    let program = words.next().unwrap_or("");
    super::is_shell(program) && words.all(|word| word.starts_with('-') || word.contains('&'))
}
