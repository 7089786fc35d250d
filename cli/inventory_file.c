/* The edits that commands make to the inventory. */
#include <sys/stat.h>

#include "base/file.h"
#include "cli/invocation.h"
#include "format/diff.h"
#include "inventory/ansible/ansible.h"
#include "inventory/inventory.h"
#include "inventory/source.h"

/* The text of an Ansible inventory, in any encoding; NULL for another. */
static const char *ansible_text(const char *path)
{
    struct error ignored = {0};
    const char *text = source_read(path, &ignored);
    return text && ansible_recognizes(text) ? text : NULL;
}

static bool is_empty(const struct inventory_change *change)
{
    return !change->added_count && !change->removed.count && !change->plugin_version &&
           !json_object_size(change->counts);
}

int inventory_edit_in_memory(struct invocation *invocation, const struct inventory_change *change,
                             struct error *err)
{
    if (is_empty(change))
        return 0;
    const char *path = invocation->options->inventory, *text = ansible_text(path), *by_hand;
    if (text) {
        invocation->cluster = ansible_change(text, path, change, &by_hand, err);
        return invocation->cluster ? 0 : -1;
    }
    text = file_read(path, NULL, err);
    const char *edited = text ? inventory_apply(text, path, change, err) : NULL;
    if (edited && edited != text)
        invocation->cluster = inventory_parse(edited, path, err);
    if (!edited || !invocation->cluster)
        return -1;
    if (invocation->fleet && edited != text) {
        invocation->fleet->cloud.cluster = invocation->cluster;
        invocation->cluster = cloud_cluster(&invocation->fleet->cloud, (struct strlist){0});
    }
    return 0;
}

static int print_ansible_edit(const struct invocation *invocation, const char *text,
                              const struct inventory_change *change, struct error *err)
{
    const char *by_hand;
    if (!ansible_change(text, invocation->options->inventory, change, &by_hand, err))
        return -1;
    json_put(invocation->result, "inventory_edit", str_or(by_hand, NULL));
    if (*by_hand)
        invocation_print(invocation,
                         "gkube does not write Ansible inventories. Make this edit:\n%s", by_hand);
    return 0;
}

/* The cluster's lock, which every caller holds, keeps two gkubes from editing at once. */
int inventory_edit_on_disk(struct invocation *invocation, const struct inventory_change *change,
                           struct error *err)
{
    json_put(invocation->result, "inventory_diff", NULL);
    json_put(invocation->result, "inventory_edit", NULL);
    if (is_empty(change))
        return 0;
    const struct options *options = invocation->options;
    const char *path = options->inventory, *text = ansible_text(path);
    if (text)
        return print_ansible_edit(invocation, text, change, err);

    text = file_read(path, NULL, err);
    const char *edited = text ? inventory_apply(text, path, change, err) : NULL;
    if (!edited)
        return -1;
    const char *diff = str_printable(diff_unified(text, edited));
    json_put(invocation->result, "inventory_diff", *diff ? diff : NULL);
    if (!*diff)
        return 0;

    if (options->no_write) {
        invocation_print(invocation, "--- %s\n+++ %s\n%s", path, path, diff);
        return 0;
    }
    struct stat status;
    if (file_write(path, edited, stat(path, &status) ? 0644 : status.st_mode & 0777, err))
        return fail_hint(err, "make it writable, or use --no-write and edit it by hand");
    if (!options->quiet)
        invocation_print(invocation, "Updated %s.\n", path);
    return 0;
}
