//! The verbs with which tools destroy things that live outside the file system.

use super::{Call, verbs};
use crate::shell::options::Args;
use crate::shell::rules::{
    CLOUD, CLUSTER, DATABASE, HOST, PACKAGE, REF_DELETE, REPOSITORY, Rule, STORAGE,
};
use crate::shell::text::{Output, UNKNOWN};
use crate::shell::walk::Walker;

/// Rules with the patterns, in the language of [`verbs`], that raise them.
type Losses = &'static [(&'static Rule, &'static str)];

fn describe(name: &str) -> Option<Losses> {
    Some(match name {
        "aws" => &[
            (
                CLOUD,
                "* delete-*|terminate-*|purge-*|batch-delete-*|schedule-key-deletion|close-account",
            ),
            (CLOUD, "s3 rb|rm, s3 sync --delete"),
        ],
        "gcloud" => &[(
            CLOUD,
            ".. delete|destroy, storage rm, storage rsync --delete-unmatched-destination-objects",
        )],
        "gsutil" | "s3cmd" => &[(CLOUD, "rm|rb|del, rsync -d")],
        "az" => &[(CLOUD, ".. delete|delete-batch|purge")],
        "doctl" | "hcloud" | "linode-cli" | "oci" | "openstack" | "ibmcloud" | "scw"
        | "wrangler" | "fly" | "flyctl" | "railway" | "neonctl" | "pscale" | "turso" => {
            &[(CLOUD, ".. delete|destroy|terminate")]
        }
        "bq" => &[(DATABASE, "rm")],
        "rclone" => &[(CLOUD, "purge|delete|sync")],
        "terraform" | "tofu" | "terragrunt" => &[(
            CLOUD,
            "destroy, apply -destroy|--destroy, run-all|run destroy, state rm, workspace delete",
        )],
        "pulumi" => &[(CLOUD, "destroy|down, stack rm")],
        "cdk" | "cdktf" | "sam" | "serverless" | "sls" | "sst" | "vercel" | "vagrant" | "azd" => {
            &[(CLOUD, "destroy|delete|remove|rm|down")]
        }
        "heroku" | "firebase" | "netlify" => {
            &[(CLOUD, "destroy|*:destroy|*:delete"), (DATABASE, "pg:reset|database:remove")]
        }
        "kubectl" | "oc" => {
            &[(CLUSTER, "delete|drain|delete-project, replace --force, apply --prune")]
        }
        "helm" | "helmfile" => &[(CLUSTER, "uninstall|delete|del|un|destroy")],
        "eksctl" | "kops" | "kind" | "minikube" | "k3d" | "kubeadm" | "argocd" | "flux" => {
            &[(CLUSTER, "delete|reset|uninstall, cluster|app delete")]
        }
        "etcdctl" => &[(DATABASE, "del --prefix|--from-key")],
        "gh" | "glab" => &[(REPOSITORY, "repo|release|issue|gist|project delete")],
        "npm" | "pnpm" | "yarn" => &[(PACKAGE, "unpublish")],
        "cargo" | "gem" => &[(PACKAGE, "yank")],
        "dotnet" => &[(PACKAGE, "nuget delete"), (DATABASE, "ef database drop")],
        "crane" | "skopeo" => &[(PACKAGE, "delete")],
        "dropdb" => &[(DATABASE, "..")],
        "pg_restore" => &[(DATABASE, "-c|--clean -d|--dbname")],
        "mongorestore" => &[(DATABASE, "--drop")],
        "mysqladmin" | "mariadb-admin" => &[(DATABASE, "drop")],
        "prisma" => &[(DATABASE, "migrate reset, db push --force-reset|--accept-data-loss")],
        "supabase" => &[(DATABASE, "db reset"), (CLOUD, "projects delete")],
        "rails" | "rake" => &[(
            DATABASE,
            ".. db:drop*|db:reset|db:purge*|db:migrate:reset|db:schema:load|db:truncate_all",
        )],
        "manage.py" | "django-admin" | "django" => &[(DATABASE, "flush|reset_db, migrate * zero")],
        "artisan" => &[(DATABASE, "migrate:fresh|migrate:reset|migrate:refresh|db:wipe")],
        "console" => &[(DATABASE, "doctrine:database:drop|doctrine:schema:drop")],
        "mix" => &[(DATABASE, "ecto.drop|ecto.reset")],
        "alembic" => &[(DATABASE, "downgrade base")],
        "flyway" | "liquibase" => &[(DATABASE, "clean|drop-all|dropAll")],
        "sqlx" | "diesel" => &[(DATABASE, "database|db drop|reset")],
        "sequelize" | "sequelize-cli" | "typeorm" | "knex" | "dbmate" => {
            &[(DATABASE, "db:drop|db:migrate:undo:all|schema:drop|drop, migrate:rollback --all")]
        }
        "lvremove" | "vgremove" | "pvremove" => &[(STORAGE, "*")],
        "zfs" | "zpool" => &[(STORAGE, "destroy|labelclear")],
        "btrfs" => &[(STORAGE, "sub* del*")],
        "cryptsetup" => &[(STORAGE, "luksFormat|luksErase|erase")],
        "mdadm" => &[(STORAGE, "--zero-superblock|--create")],
        "nvme" => &[(STORAGE, "format|sanitize")],
        "hdparm" => &[(STORAGE, "--security-erase|--security-erase-enhanced")],
        "restic" | "borg" => &[(STORAGE, "forget|delete|prune")],
        "systemctl" | "loginctl" => &[(HOST, "poweroff|reboot|halt|kexec")],
        "init" | "telinit" => &[(HOST, "0|6")],
        "crontab" => &[(HOST, "-r")],
        _ => return None,
    })
}

/// Options that take a value in every tool above that has them.
const VALUED: &str =
    "--namespace --context --profile --region --project --output --format --timeout";

impl Walker<'_> {
    pub(super) fn losses(&mut self, call: Call) {
        // `npx tool@version`
        let call = Call { name: call.name.split('@').next().unwrap_or(call.name), ..call };
        if matches!(call.name, "npm" | "pnpm" | "yarn" | "bun") {
            self.package_script(call);
        }
        let Some(losses) = describe(call.name) else { return };
        let args = Args::all(call.args, VALUED);
        match (call.name, args.texts().next()) {
            ("gh" | "glab", Some("api")) => return self.api_request(call),
            ("kubectl" | "oc", _) if verbs::might_match("exec", call, &args) => {
                return self.pod_command(call);
            }
            _ => {}
        }
        let rehearses = args.options.iter().any(|option| {
            option.is("--dry-run --dryrun --help --preview-only")
                && !matches!(option.value, Some("none" | "false"))
        });
        if rehearses
            || call.args.last().is_some_and(|arg| matches!(arg.as_str(), "-h" | "-help"))
            || (call.name == "aws" && args.texts().last() == Some("help"))
        {
            return;
        }
        if let Some((rule, _)) =
            losses.iter().find(|(_, patterns)| verbs::might_match(patterns, call, &args))
        {
            self.raise(rule, &verbs::family(call, VALUED));
        }
    }

    /// `yarn prisma …` runs the project's copy of a tool.
    fn package_script(&mut self, call: Call) {
        if let Some((name, args)) = call.args.split_first().filter(|_| call.name != "npm") {
            self.nested(|walker| {
                walker.losses(Call { name, args, ..call });
                Output::default()
            });
        }
    }

    fn api_request(&mut self, call: Call) {
        let args =
            Args::all(call.args, "-X -H -f -F -q --method --header --field --raw-field --jq");
        if args.value("-X --method").is_some_and(|method| method.eq_ignore_ascii_case("delete")) {
            let path = args.texts().nth(1).unwrap_or("").trim_start_matches('/');
            let rule = if path.contains("/git/refs/") { REF_DELETE } else { REPOSITORY };
            self.raise(rule, &format!("{} api DELETE {path}", call.name));
        }
    }

    fn pod_command(&mut self, call: Call) {
        let Some(dashes) = call.args.iter().position(|arg| arg == "--") else { return };
        let place = verbs::family(Call { args: &call.args[..dashes], ..call }, VALUED);
        let command = &call.args[dashes + 1..];
        self.doubtfully(|walker| {
            walker.away(&place, UNKNOWN, |walker| walker.run(command, call.input))
        });
    }
}
