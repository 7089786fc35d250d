#include "cli/flags.h"

#include <stddef.h>

#include "components/preflight/preflight.h"
#include "diagnosis/diagnosis.h"

#define AT(field) .offset = offsetof(struct options, field)

const struct flag flags[] = {
    {"inventory", 'i', TEXT, AT(inventory), "FILE",
     "the file to write; else $GKUBE_INVENTORY, else ./inventory.yml", "init"},
    {"inventory", 'i', TEXT, AT(inventory), "FILE",
     "the inventory; else $GKUBE_INVENTORY, else ./inventory.yml"},
    {"diff", 0, SWITCH, AT(diff), NULL, "also list every action, with each file's diff"},
    {"check", 0, INPUT_FILE, AT(file_to_check), "FILE",
     "verify this backup and list its contents, without connecting", "backup"},
    {"check", 0, SWITCH, AT(check), NULL, "change nothing; exit with 3 if anything differs"},
    {"encrypt", 0, SWITCH, AT(encrypt), NULL,
     "ask for a passphrase, unless $GKUBE_BACKUP_PASSPHRASE has one"},
    {"decrypt", 0, INPUT_FILE, AT(file_to_decrypt), "FILE",
     "print this backup as a plain tar, without connecting"},
    {"template", 0, SWITCH, AT(template), NULL, "only print what would be sent to the cloud"},
    {"count", 0, COUNT, AT(count), "N", "create N more machines in the cloud"},
    {"masters", 0, COUNT, AT(masters), "N", "the first N hosts are control-plane nodes (1)"},
    {"port", 0, COUNT, AT(port), "N", "listen on this port of 127.0.0.1"},
    {"details", 'd', SWITCH, AT(details), NULL, "list the pods too"},
    {"strict", 0, SWITCH, AT(strict), NULL,
     "fail what could not be tested, as when all GPUs are in use"},
    {"deep", 0, SWITCH, AT(deep), NULL,
     "also measure every idle GPU, and the links within each node"},
    {"fabric", 0, SWITCH, AT(fabric), NULL,
     "also measure an all-reduce across nodes, and name a slow one"},
    {"report", 0, OUTPUT_FILE, AT(report), "FILE", "with --deep or --fabric: write an HTML report",
     "verify"},
    {"report", 0, OUTPUT_FILE, AT(report), "FILE", "write a support .tar.gz, without secrets"},
    {"skip-check", 0, CHECKS, AT(skipped_checks), "NAME,...", "skip these checks"},
    {"readmit", 0, LIST, AT(readmitted), "NAME", "join this host again, although it was removed"},
    {"bundle", 0, INPUT_FILE, AT(bundle), "FILE", "install from this bundle, and download nothing"},
    {"list", 0, SWITCH, AT(list), NULL, "print what a bundle would contain"},
    {"via", 0, LIST, AT(collectors), "HOST",
     "an online host with the same OS that downloads; may be repeated"},
    {"junit", 0, OUTPUT_FILE, AT(junit), "FILE", "write a JUnit report"},
    {"kubeconfig", 0, OUTPUT_FILE, AT(kubeconfig), "FILE",
     "where to save the kubeconfig; else ~/.kube/gkube/NAME.yaml"},
    {"output", 'o', OUTPUT_FILE, AT(output), "FILE", "save to this file"},
    {"merge", 0, SWITCH, AT(merge), NULL, "save to $KUBECONFIG, else ~/.kube/config"},
    {"user", 0, TEXT, AT(user), "NAME", "for this member of a team, and not the administrator"},
    {"valid-for", 0, DURATION, AT(valid_for), "DURATION",
     "with --user: from 10m to 365d; 30d by default"},
    {"force", 0, SWITCH, AT(force), NULL, "upgrade a driver that has no rollback", "upgrade"},
    {"force", 0, SWITCH, AT(force), NULL, "replace the file if it exists"},
    {"from", 0, INPUT_FILE, AT(from), "FILE", "the Ansible inventory to convert", "init"},
    {"from", 0, INPUT_FILE, AT(from), "FILE", "the backup to restore", "restore"},
    {"snapshot", 0, TEXT, AT(snapshot), "NAME", "the daily etcd snapshot to restore, or latest"},
    {"name", 0, TEXT, AT(name), "NAME", "the new node's name, if not its address"},
    {"reason", 0, TEXT, AT(reason), "TEXT", "why, for `status` and `doctor` to show"},
    {"label", 0, LIST, AT(labels), "KEY=VALUE", "a label for the new nodes; may be repeated"},
    {"version", 0, TEXT, AT(version), "VERSION",
     "the plugin's version; else the inventory's, else the default"},
    {"wait-for-jobs", 0, OPTIONAL_DURATION, AT(wait_for_jobs), "[DURATION]",
     "before a drain, let the node's jobs finish; give up after DURATION"},
    {"recreate-pods", 0, SWITCH, AT(recreate_pods), NULL,
     "evict pods that hold a GPU's UUID, if a controller owns them"},
    {"no-write", 0, SWITCH, AT(no_write), NULL, "print the inventory's edit, and do not make it"},
    {"confirm", 0, TEXT, AT(confirm), "CLUSTER", "agree to lose this cluster's current data"},
    {"purge", 0, SWITCH, AT(purge), NULL,
     "also remove the driver and toolkit that gkube installed"},
    {"if-needed", 0, SWITCH, AT(if_needed), NULL,
     "only hosts with a new kernel, driver or core library"},
    {"os", 0, SWITCH, AT(os), NULL, "install the distribution's updates instead; reboot if needed"},
    {"rolling", 0, SWITCH, AT(rolling), NULL,
     "node by node: drain, run the command, verify, uncordon"},
    {"sudo", 0, SWITCH, AT(sudo), NULL, "run the command as root"},
    {"man", 0, SWITCH, AT(man), NULL, "print the man page"},
    {"limit", 0, TEXT, AT(limit), "PATTERN",
     "only these hosts: names, ranges, globs, roles, label=value"},
    {"allow", 0, EFFECTS, AT(allowed), "EFFECT,...",
     "agree to disrupt, delete-data or delete-machines"},
    {"max-unavailable", 0, COUNT, AT(max_unavailable), "N", "disrupt at most N nodes at once (1)"},
    {"parallel", 0, COUNT, AT(parallel), "N", "work on at most N hosts at once (64)"},
    {"timeout", 0, DURATION, AT(timeout), "DURATION", "a limit for the whole run, such as 1h30m"},
    {"lock-timeout", 0, DURATION, AT(lock_timeout), "DURATION",
     "wait this long if another run holds the cluster's lock"},
    {"log", 0, OUTPUT_FILE, AT(log), "FILE", "write the log here, not to ~/.local/state/gkube"},
    {"trace", 0, OUTPUT_FILE, AT(trace), "FILE", "write a timeline that ui.perfetto.dev opens"},
    {"ask-sudo-password", 'K', SWITCH, AT(ask_sudo_password), NULL,
     "ask once for the hosts' sudo password"},
    {"yes", 'y', SWITCH, AT(yes), NULL, "agree to create machines in a cloud", "up add-node"},
    {"yes", 'y', SWITCH, AT(yes), NULL, "agree to drain and remove the nodes", "remove-node"},
    {"yes", 'y', SWITCH, AT(yes), NULL, "agree to drain and upgrade the nodes", "upgrade"},
    {"yes", 'y', SWITCH, AT(yes), NULL, "agree to drain the nodes", "drain reboot"},
    {"yes", 'y', SWITCH, AT(yes), NULL, "with --rolling, agree to drain the nodes", "exec"},
    {"yes", 'y', SWITCH, AT(yes), NULL, "has no effect; accepted so that scripts can pass it"},
    {"json", 0, SWITCH, AT(json), NULL, "print JSON, one object a line"},
    {"verbose", 'v', SWITCH, AT(verbose), NULL, "has no effect", "init validate"},
    {"verbose", 'v', SWITCH, AT(verbose), NULL, "show every step, diff and command output"},
    {"quiet", 'q', SWITCH, AT(quiet), NULL, "show no progress; with --json, only the result"},
    {"help", 'h', SWITCH, AT(help), NULL, "show this help"},
    {0},
};

static bool is_for(const struct flag *flag, const struct command *command)
{
    return !flag->only || strlist_has(str_words(flag->only), command->name);
}

bool command_takes(const struct command *command, const struct flag *flag)
{
    for (const struct flag *earlier = flags; earlier < flag; earlier++)
        if (str_equal(earlier->name, flag->name) && is_for(earlier, command))
            return false;
    return is_for(flag, command) &&
           (str_equal(flag->name, "help") || strlist_has(str_words(command->flags), flag->name));
}

const struct flag *flag_named(const struct command *command, const char *word)
{
    EACH_FLAG(flag, command)
        if (str_equal(word, str_format("--%s", flag->name)) ||
            (flag->letter && str_equal(word, str_format("-%c", flag->letter))))
            return flag;
    return NULL;
}

struct strlist skippable_checks(const struct command *command)
{
    return command->run == command_doctor ? doctor_names() : preflight_names();
}
