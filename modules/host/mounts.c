#include "host/mounts.h"

/* The words after `name` in the line that begins with it. */
static struct strlist words_for(const struct facts *facts, const char *key, const char *name)
{
    struct strlist lines = facts_found(facts, key);
    STRLIST_EACH(line, lines)
        if (str_starts(line, str_format("%s ", name)))
            return str_words(line + strlen(name));
    return (struct strlist){0};
}

struct mount mount_of(const struct facts *facts, const char *name)
{
    struct strlist words = words_for(facts, "mount", name),
                   unmounted = words_for(facts, "unmounted", name);
    if (words.count < 4)
        return (struct mount){0};
    struct strlist options = str_split(words.items[3], ',');
    return (struct mount){
        .folder = words.items[0],
        .point = words.items[1],
        .type = words.items[2],
        .is_read_only = strlist_has(options, "ro"),
        .is_noexec = strlist_has(options, "noexec"),
        /* ZFS mounts its own. */
        .returns_at_boot = strlist_has(options, "listed") || str_equal(words.items[2], "zfs"),
        .unmounted = unmounted.count ? unmounted.items[0] : NULL,
    };
}

/* Lines of "MOUNT DIRECTORY DROP_IN". */
int check_missing_disks(const struct facts *facts, struct error *err)
{
    struct strlist lines = facts_found(facts, "missing-disk"), disks = {0}, files = {0},
                   evidence = {0};
    STRLIST_EACH(line, lines) {
        struct strlist words = str_words(line);
        if (words.count != 3)
            continue;
        strlist_add_once(&disks, words.items[0]);
        strlist_add_once(&files, str_equal(words.items[2], "/etc/fstab") ? "its line in /etc/fstab"
                                                                         : words.items[2]);
        strlist_add(&evidence, str_format("%s is on %s", words.items[1], words.items[0]));
    }
    if (!disks.count)
        return 0;
    error_set(err, ERROR_CHECK,
              "no disk is mounted at %s, and Kubernetes does not start without its data",
              strlist_join(disks, ", "));
    error_set_detail(err, strlist_join(evidence, "\n"));
    error_set_check(err, CHECK_MISSING_DISK);
    return fail_hint(err,
                     "mount it, list it in /etc/fstab, and reboot; if you have moved that data or "
                     "it is lost for good, remove %s and run `systemctl daemon-reload`",
                     strlist_join(files, " and "));
}
