#include "cli/cli.h"
#include "cli/render/render.h"

#define COMMON "inventory json verbose quiet yes "
#define CONNECTS COMMON "timeout log ask-sudo-password "
#define ON_HOSTS CONNECTS "parallel allow max-unavailable lock-timeout trace "

const struct command commands[] = {
    {"init",
     "[FILE] [MASTER [NODE...]]",
     "write a starter inventory, or convert Ansible's",
     {{"gkube init ubuntu@m1 ubuntu@gpu1", "write ./inventory.yml for a master and a node"},
      {"gkube init", "write it with placeholders"},
      {"gkube init --from config/inventory", "start from DeepOps' inventory"}},
     "inventory",
     COMMON "force from masters",
     command_init,
     SIZE_MAX},
    {"validate",
     "[INVENTORY]",
     "check an inventory without connecting",
     {{"gkube validate inventory.yml", "exit with 2 if it has a mistake"},
      {"gkube validate --json", "print it with every default filled in"}},
     "inventory",
     COMMON,
     command_validate,
     0},
    {"plan",
     "[INVENTORY]",
     "show what `up` would change, and change nothing",
     {{"gkube plan", "list the changes, with diffs"},
      {"gkube plan --check", "look for drift, in a script"}},
     "hosts",
     ON_HOSTS "limit check template skip-check readmit bundle",
     command_plan,
     0},
    {"up",
     "[INVENTORY]",
     "make the cluster match the inventory, and prove that it works",
     {{"gkube up inventory.yml", "build, repair or resume"},
      {"gkube up --limit gpu3 --allow disrupt", "mend one node, even if that takes a reboot"},
      {"gkube up --yes --json --kubeconfig kubeconfig", "in a script"}},
     "hosts",
     ON_HOSTS "limit kubeconfig skip-check readmit bundle",
     command_up,
     0},
    {"add-node",
     "[INVENTORY] [HOST... | GROUP]",
     "join the named hosts, or all that are not in the cluster yet",
     {{"gkube add-node", "join the inventory's new hosts"},
      {"gkube add-node gpu9 --label team=vision", "add a host to the inventory, and join it"},
      {"gkube add-node --count 2 --yes", "create two more machines in the cloud"}},
     "operations",
     ON_HOSTS "limit name label count no-write skip-check bundle",
     command_add_node,
     SIZE_MAX},
    {"remove-node",
     "[INVENTORY] NAME...",
     "drain nodes, reset them, and take them out of the inventory",
     {{"gkube remove-node gpu9", "ask first"},
      {"gkube remove-node gpu8 gpu9 --yes", "in a script"}},
     "operations",
     ON_HOSTS "no-write",
     command_remove_node,
     SIZE_MAX},
    {"upgrade-plugin",
     "[INVENTORY]",
     "move the device plugin to another version, one node first",
     {{"gkube upgrade-plugin", "to the inventory's version"},
      {"gkube upgrade-plugin --version 0.20.2", "to this one, and note it in the inventory"}},
     "operations",
     ON_HOSTS "version recreate-pods no-write",
     command_upgrade_plugin,
     0},
    {"upgrade",
     "[INVENTORY]",
     "move Kubernetes, drivers, toolkit and runtime to the inventory's versions",
     {{"gkube upgrade --check", "show the plan alone"},
      {"gkube upgrade --yes --wait-for-jobs", "let training runs finish first"}},
     "upgrades",
     ON_HOSTS "limit check wait-for-jobs force skip-check",
     command_upgrade,
     0},
    {"status",
     "[INVENTORY]",
     "show the cluster at a glance",
     {{"gkube status", "a row for each host"}, {"gkube status --json", "the same for a script"}},
     "commands",
     CONNECTS "parallel limit",
     command_status,
     0},
    {"gpus",
     "[INVENTORY] [NODE]",
     "show who holds which GPU",
     {{"gkube gpus", "each node's cards"}, {"gkube gpus -d gpu3", "the pods on one node's"}},
     "gpus",
     CONNECTS "parallel details",
     command_gpus,
     1},
    {"verify",
     "[INVENTORY]",
     "prove again that every node's GPUs work in pods",
     {{"gkube verify --limit gpu3", "after a repair"},
      {"gkube verify --strict --junit report.xml", "in CI"}},
     "hosts",
     ON_HOSTS "limit strict junit",
     command_verify,
     0},
    {"doctor",
     "[INVENTORY]",
     "say why a GPU or the cluster does not work, and change nothing",
     {{"gkube doctor --limit gpu3", "find one node's first broken link"},
      {"gkube doctor --report support.tar.gz", "collect the evidence too"}},
     "troubleshooting",
     CONNECTS "parallel limit report skip-check",
     command_doctor,
     0},
    {"kubeconfig",
     "[INVENTORY]",
     "print or save the cluster's credentials",
     {{"gkube kubeconfig --merge", "add the cluster to kubectl's contexts"},
      {"gkube kubeconfig -o research.yaml", "save it in a file of its own"}},
     "commands",
     CONNECTS "output merge",
     command_kubeconfig,
     0},
    {"exec",
     "[INVENTORY] -- COMMAND...",
     "run a command on every host, and fold equal output",
     {{"gkube exec --limit nodes -- nvidia-smi -L", "list every node's cards"},
      {"gkube exec --sudo -- dmesg --level=err", "as root"}},
     "commands",
     CONNECTS "parallel limit sudo",
     command_exec,
     0},
    {"open",
     "[INVENTORY] NAME",
     "lead a local port to jupyter, dashboard or api, through SSH",
     {{"gkube open jupyter", "print its address and password"},
      {"gkube open api --port 6443", "for kubectl, behind a bastion"}},
     "addons",
     CONNECTS "port",
     command_open,
     1},
    {"backup",
     "[INVENTORY]",
     "save etcd, the certificates and the inventory in one file, or check one",
     {{"gkube backup -o research.backup", "the file holds the cluster's keys"},
      {"gkube backup --encrypt", "ask for a passphrase"},
      {"gkube backup --check research.backup", "verify it, and list what it holds"}},
     "backups",
     CONNECTS "output force encrypt check=FILE decrypt",
     command_backup,
     0},
    {"restore",
     "[INVENTORY]",
     "bring the cluster back from a backup or a snapshot",
     {{"gkube restore --from research.backup", "on to a wiped master"},
      {"gkube restore --from research.backup --confirm research", "over a live etcd"},
      {"gkube restore --snapshot latest --confirm research", "from the masters' daily snapshots"}},
     "backups",
     ON_HOSTS "from snapshot confirm kubeconfig skip-check bundle",
     command_restore,
     0},
    {"renew-certs",
     "[INVENTORY]",
     "renew the certificates, master by master",
     {{"gkube renew-certs", "also after they have expired"}},
     "backups",
     CONNECTS "parallel lock-timeout kubeconfig",
     command_renew_certs,
     0},
    {"bundle",
     "[INVENTORY]",
     "collect all that the cluster needs, for hosts without a way out",
     {{"gkube bundle --via builder --list", "name every package, file and image"},
      {"gkube bundle --via builder -o research.bundle", "collect them"}},
     "offline",
     CONNECTS "parallel limit list via output force",
     command_bundle,
     0},
    {"down",
     "[INVENTORY]",
     "destroy the cluster and reset its hosts",
     {{"gkube down --confirm research", "keep the drivers"},
      {"gkube down --confirm research --purge", "remove those that gkube installed"}},
     "operations",
     ON_HOSTS "confirm purge",
     command_down,
     0},
    {"completion",
     "SHELL",
     "print the completions for bash, zsh or fish",
     {{"gkube completion bash", "for ~/.local/share/bash-completion/completions/gkube"}},
     "commands",
     "",
     command_completion,
     1},
    {"help",
     "[COMMAND]",
     "list the commands, or show one's flags and examples",
     {{"gkube help up", "the same as `gkube up --help`"}},
     "commands",
     "man",
     command_help,
     1},
    {0},
};

int exit_status_for(const struct error *err)
{
    switch (err->code) {
    case ERROR_USAGE:
    case ERROR_INVENTORY:
        return EXIT_USAGE;
    case ERROR_LOCKED:
        return EXIT_LOCKED;
    case ERROR_INTERRUPTED:
        return EXIT_INTERRUPTED;
    default:
        return EXIT_FAILED;
    }
}

int exit_with(const struct options *options, const struct error *err)
{
    fputs(error_text(err), stderr);
    if (options->json)
        json_print_result(json_pack("{s:o}", "error", json_error(err)), exit_status_for(err));
    return exit_status_for(err);
}

void print_warnings(const struct options *options, struct strlist warnings)
{
    STRLIST_EACH(warning, warnings) {
        struct event event = {EVENT_WARNING, .message = warning};
        fputs(event_text(&event, DETAIL_PROBLEMS), stderr);
        if (options->json)
            json_print_line(json_event(&event));
    }
}

const char *command_line(const struct options *options, const char *command)
{
    if (str_equal(options->inventory, default_inventory()))
        return str_format("gkube %s", command);
    return str_format("gkube %s -i %s", command, shell_quote(options->inventory));
}
