#include "cli/flags.h"

#include <stddef.h>

#include "diagnosis/diagnosis.h"

#define AT(field) offsetof(struct options, field)

const struct flag flags[] = {
    {"inventory", 'i', TEXT, AT(inventory), "FILE",
     "the inventory; else $GKUBE_INVENTORY, else ./inventory.yml"},
    {"check", 0, SWITCH, AT(check), NULL, "exit with 3 if anything would change"},
    {"check", 0, INPUT_FILE, AT(file_to_check), "FILE",
     "verify this backup and list what it holds, without connecting"},
    {"encrypt", 0, SWITCH, AT(encrypt), NULL,
     "ask for a passphrase, unless $GKUBE_BACKUP_PASSPHRASE has one"},
    {"decrypt", 0, INPUT_FILE, AT(file_to_decrypt), "FILE",
     "print this backup as a plain tar, without connecting"},
    {"diff", 0, SWITCH, AT(diff), NULL, "also list every action, with the diff of each file"},
    {"template", 0, SWITCH, AT(template), NULL,
     "print what would be sent to the cloud, and no more"},
    {"count", 0, COUNT, AT(count), "N", "create N more machines in the cloud"},
    {"masters", 0, COUNT, AT(masters), "N", "the first N hosts are masters (1)"},
    {"port", 0, COUNT, AT(port), "N", "listen on this port of 127.0.0.1"},
    {"details", 'd', SWITCH, AT(details), NULL, "list the pods too"},
    {"strict", 0, SWITCH, AT(strict), NULL, "fail a node whose GPUs are all in use"},
    {"report", 0, OUTPUT_FILE, AT(report), "FILE",
     "write a support archive, a .tar.gz without secrets"},
    {"skip-check", 0, CHECKS, AT(skipped_checks), "NAME,...", "leave these checks out"},
    {"readmit", 0, LIST, AT(readmitted), "NAME", "join this host again, although it was removed"},
    {"bundle", 0, INPUT_FILE, AT(bundle), "FILE", "install from this bundle, and download nothing"},
    {"list", 0, SWITCH, AT(list), NULL, "print what a bundle would hold"},
    {"via", 0, LIST, AT(collectors), "HOST",
     "a connected host of the same system that collects; may be repeated"},
    {"junit", 0, OUTPUT_FILE, AT(junit), "FILE", "write a JUnit report"},
    {"kubeconfig", 0, OUTPUT_FILE, AT(kubeconfig), "FILE",
     "where to save credentials; else ~/.kube/gkube/NAME.yaml"},
    {"output", 'o', OUTPUT_FILE, AT(output), "FILE", "save to this file"},
    {"merge", 0, SWITCH, AT(merge), NULL, "save to $KUBECONFIG, else ~/.kube/config"},
    {"force", 0, SWITCH, AT(force), NULL,
     "replace a file that exists; upgrade a driver that cannot be put back"},
    {"from", 0, INPUT_FILE, AT(from), "FILE",
     "the Ansible inventory to convert, or the backup to restore"},
    {"snapshot", 0, TEXT, AT(snapshot), "NAME",
     "a master's daily snapshot to restore: its name, or latest"},
    {"name", 0, TEXT, AT(name), "NAME", "the new node's name, if not its address"},
    {"label", 0, LIST, AT(labels), "KEY=VALUE", "a label for the new nodes; may be repeated"},
    {"version", 0, TEXT, AT(version), "VERSION",
     "the plugin's version; else the inventory's, else the default"},
    {"wait-for-jobs", 0, SWITCH, AT(wait_for_jobs), NULL, "let GPU pods finish, and evict none"},
    {"recreate-pods", 0, SWITCH, AT(recreate_pods), NULL,
     "evict pods that hold a GPU's UUID, if a controller owns them"},
    {"no-write", 0, SWITCH, AT(no_write), NULL,
     "print the edit to the inventory instead of making it"},
    {"confirm", 0, TEXT, AT(confirm), "CLUSTER",
     "agree to lose what the cluster of this name holds"},
    {"purge", 0, SWITCH, AT(purge), NULL,
     "also remove the driver and toolkit that gkube installed"},
    {"sudo", 0, SWITCH, AT(sudo), NULL, "run the command as root"},
    {"man", 0, SWITCH, AT(man), NULL, "print the man page"},
    {"limit", 0, TEXT, AT(limit), "PATTERN",
     "only these hosts: names, ranges, globs, roles, label=value"},
    {"allow", 0, EFFECTS, AT(allowed), "EFFECT,...",
     "agree to disrupt, delete-data or delete-machines"},
    {"max-unavailable", 0, COUNT, AT(max_unavailable), "N", "disrupt at most N nodes at once (1)"},
    {"parallel", 0, COUNT, AT(parallel), "N", "work on at most N hosts at once (64)"},
    {"timeout", 0, DURATION, AT(timeout), "DURATION",
     "give up on the whole run after 90s, 20m, 1h30m, ..."},
    {"lock-timeout", 0, DURATION, AT(lock_timeout), "DURATION",
     "wait this long if another run holds the cluster's lock"},
    {"log", 0, OUTPUT_FILE, AT(log), "FILE", "write the log here, not to ~/.local/state/gkube"},
    {"trace", 0, OUTPUT_FILE, AT(trace), "FILE", "write a timeline that ui.perfetto.dev opens"},
    {"ask-sudo-password", 'K', SWITCH, AT(ask_sudo_password), NULL,
     "ask once for the password that sudo wants on the hosts"},
    {"yes", 'y', SWITCH, AT(yes), NULL,
     "agree to new machines, and to what the command is named for"},
    {"json", 0, SWITCH, AT(json), NULL, "print JSON, one object a line"},
    {"verbose", 'v', SWITCH, AT(verbose), NULL, "also show diffs and the hosts' output"},
    {"quiet", 'q', SWITCH, AT(quiet), NULL, "show no progress"},
    {"help", 'h', SWITCH, AT(help), NULL, "show this help"},
    {0},
};

bool command_takes(const struct command *command, const struct flag *flag)
{
    bool is_namesake = flag > flags && str_equal(flag[-1].name, flag->name);
    const char *word = is_namesake ? str_format("%s=%s", flag->name, flag->value) : flag->name;
    return str_equal(word, "help") || strlist_has(str_words(command->flags), word);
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
