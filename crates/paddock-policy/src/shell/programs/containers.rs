//! Docker and its kin, whose daemon acts outside the session.

use super::Call;
use crate::shell::options::{Args, listed};
use crate::shell::rules;
use crate::shell::text::UNKNOWN;
use crate::shell::walk::Walker;

pub const ENGINES: [&str; 5] = ["docker", "podman", "nerdctl", "docker-compose", "podman-compose"];

/// Words that are followed by a further verb.
const GROUPS: &str = "compose container image volume network system context buildx builder \
    manifest plugin service stack swarm node secret config pod machine";
const READ_ONLY: &str = "ps ls list images info version inspect logs top stats port diff history \
    search events df show exists help wait docker-cli-plugin-metadata";
/// Verbs for which the choice of container or service makes no difference to a person.
const UNTARGETED: &str = "logs build pull";
const GLOBAL_VALUED: &str = "-H -c -l -f -p --host --context --config --log-level --url \
    --connection --file --project-name --project-directory --profile --env-file --progress \
    --ansi";
const RUN_VALUED: &str = "-v -e -p -w -u -h -l -m -a -c --volume --env --env-file --publish \
    --workdir --user --name --hostname --label --memory --cpus --mount --network --net \
    --entrypoint --platform --cap-add --cap-drop --device --pid --ipc --uts --userns \
    --security-opt --restart --add-host --gpus --shm-size --ulimit --tmpfs --volumes-from --pull \
    --link --dns --expose --index";
const OTHER_VALUED: &str =
    "-t -s --tail --since --until --timeout --time --tag --signal --filter --scale --build-arg";
/// Options that an earlier approval still covers. Any other option makes a new family.
const HARMLESS: &str = "-d -i -t -T -q -e -w -l --detach --interactive --tty --rm --name --env \
    --workdir --label --quiet --build --no-deps --wait --timeout --time --progress --ansi \
    --log-level --platform --pull --no-cache --remove-orphans --force-recreate";

impl Walker<'_> {
    pub(super) fn container_engine(&mut self, call: Call) {
        if !ENGINES.contains(&call.name) {
            return;
        }
        let (engine, mut group) = call.name.split_once('-').unwrap_or((call.name, ""));
        let mut global = Args::leading(call.args, GLOBAL_VALUED);
        // `docker compose` runs its plugin as `docker-compose compose`.
        let is_group =
            |word: &&String| (group.is_empty() || group == *word) && listed(word, GROUPS);
        if let Some(word) = global.rest.first().filter(is_group) {
            group = if word == "container" { "" } else { word };
            global.resume(GLOBAL_VALUED);
        }
        let Some((verb, rest)) = global.rest.split_first() else { return };
        let runs = listed(verb, "run exec create") && matches!(group, "" | "compose" | "service");
        let args =
            if runs { Args::leading(rest, RUN_VALUED) } else { Args::all(rest, OTHER_VALUED) };
        // A compose file names the services to follow, so its logs are more than a query.
        let reads = match group {
            "compose" => verb == "config" || (verb != "logs" && listed(verb, READ_ONLY)),
            _ => listed(verb, READ_ONLY),
        };
        if reads || args.has("--help") || global.has("--help --dry-run") {
            return;
        }
        let family = family([engine, group, verb], &global, &args);
        self.raise(rules::DELEGATION, &family);
        match (group, verb.as_str()) {
            ("volume", "rm" | "remove" | "prune") | ("system", "reset") => {
                self.raise(rules::VOLUME, &family)
            }
            (_, "down" | "rm" | "prune") if args.has("-v --volumes") => {
                self.raise(rules::VOLUME, &family)
            }
            ("stack" | "service", "rm" | "remove" | "down") | ("swarm", "leave") => {
                self.raise(rules::CLUSTER, &family)
            }
            (_, "push") => self.found.sends = true,
            _ => {}
        }
        if let Some((_, command)) = args.rest.split_first() {
            // A container's root is not the machine's, so nothing in it is denied outright.
            self.doubtfully(|walker| {
                walker.away(&family, UNKNOWN, |walker| walker.run(command, call.input))
            });
        }
    }
}

/// The words that an approval covers.
fn family(command @ [.., verb]: [&str; 3], global: &Args, args: &Args) -> String {
    let mut words: Vec<_> =
        command.into_iter().filter(|w| !w.is_empty()).map(str::to_owned).collect();
    words.extend(global.spelled(|option| !option.is(HARMLESS)));
    if verb != "logs" {
        words.extend(args.spelled(|option| !option.is(HARMLESS)));
    }
    if !listed(verb, UNTARGETED) {
        words.extend(args.texts().map(str::to_owned).chain(args.rest.first().cloned()));
    }
    words.join(" ")
}
