#include "base/file.h"
#include "cli/cli.h"
#include "cli/render.h"
#include "format/template.h"
#include "inventory/ansible/ansible.h"
#include "inventory/inventory.h"
#include "inventory/source.h"

static int check_target(const struct options *options, struct error *err)
{
    const char *path = options->inventory;
    /* A fault in it is the conversion's to report. */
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

int command_init(const struct options *options)
{
    struct error err = {0};
    struct strlist warnings = {0};
    const char *path = options->inventory;
    if (check_target(options, &err))
        return exit_with(options, &err);
    const char *text =
        options->from ? converted(options, &warnings, &err) : template_text("inventory.example");
    if (!text || file_write(path, text, 0644, &err))
        return exit_with(options, &err);

    print_warnings(options, warnings);
    if (options->json)
        json_print_result(json_pack("{s:s}", "inventory", str_printable(path)), EXIT_DONE);
    else if (!options->quiet)
        printf("Wrote %s. %s, then run `%s`.\n", path,
               options->from ? "Look it over" : "Put your machines' addresses in it",
               command_line(options, "plan"));
    return EXIT_DONE;
}
