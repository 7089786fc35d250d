#include "base/file.h"
#include "cli/invocation.h"
#include "format/hostlist.h"
#include "inventory/ansible/ansible.h"
#include "inventory/inventory.h"
#include "inventory/source.h"
#include "inventory/starter.h"

static int check_target(const struct options *options, struct error *err)
{
    const char *path = options->inventory;
    if (options->from && (options->operands.count || options->masters)) {
        error_set(err, ERROR_USAGE, "--from takes the hosts from %s", options->from);
        return fail_hint(err, "name only the file to write");
    }
    /* The conversion reports any error in it. */
    const struct cluster *source =
        options->from ? inventory_load(options->from, &(struct error){0}) : NULL;
    if (check_outputs(options, source, err))
        return -1;
    if (!file_exists(path) || options->force)
        return 0;
    error_set(err, ERROR_USAGE, "%s already exists", path);
    return fail_hint(err, "name another file, or replace it with --force");
}

static const char *converted(const struct options *options, struct strlist *warnings,
                             struct error *err)
{
    const char *text = source_read(options->from, err);
    if (!text) {
        error_set_hint(err, "give --from an Ansible inventory in INI or YAML");
        return NULL;
    }
    return ansible_convert(text, options->from, options->inventory, warnings, err);
}

static const char *starter(const struct options *options, struct error *err)
{
    size_t wanted = options->masters ? options->masters : options->operands.count > 0;
    struct strlist masters = {0}, nodes = {0};
    STRLIST_EACH(operand, options->operands) {
        /* A range stays as it was typed, unless it has a control-plane node. */
        struct strlist hosts = {0};
        if (masters.count == wanted || hostlist_expand(operand, &hosts, &(struct error){0}))
            hosts = (struct strlist){&options->operands.items[operand_at], 1};
        STRLIST_EACH(host, hosts)
            strlist_add(masters.count < wanted ? &masters : &nodes, host);
    }
    if (masters.count == wanted)
        return starter_text(masters, nodes, err);
    error_set(err, ERROR_USAGE, "--masters %zu needs at least %s", wanted,
              str_count(wanted, "host"));
    error_set_hint(err, "list the control-plane nodes first, and then the workers");
    return NULL;
}

int command_init(struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->options;
    struct strlist warnings = {0};
    const char *path = options->inventory;
    if (check_target(options, err))
        return -1;
    const char *text = options->from ? converted(options, &warnings, err) : starter(options, err);
    if (!text || file_write(path, text, 0644, err))
        return -1;

    STRLIST_EACH(warning, warnings)
        invocation_warn(invocation, warning);
    json_put(invocation->result, "inventory", str_printable(path));
    if (!options->quiet)
        invocation_print(invocation, "Wrote %s. %s, then run `%s`.\n", path,
                         options->from || options->operands.count
                             ? "Review it"
                             : "Put your machines' addresses in it",
                         command_line(options, "plan"));
    return 0;
}
