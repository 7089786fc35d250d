#include "workflows/bundle.h"

#include <sys/stat.h>

#include "cli/invocation.h"
#include "workflows/workflows.h"

static void print_listing(const json_t *listing)
{
    JSON_EACH(package, json_at(listing, "packages"))
        printf("package %s %s %s\n", json_text(package, "system"), json_text(package, "name"),
               json_text(package, "version"));
    JSON_EACH(file, json_at(listing, "files"))
        printf("file %s\n", str_printable(json_text(file, "url")));
    JSON_EACH(image, json_at(listing, "images"))
        printf("image %s %s\n", json_text(image, "processor"),
               str_printable(json_text(image, "name")));
}

static void print_summary(const struct options *options, const json_t *listing)
{
    struct stat status = {0};
    stat(options->output, &status);
    printf("Saved %s: %s, %s and %s, in %lld MB.\nNext: %s --bundle %s\n", options->output,
           str_count(json_array_size(json_at(listing, "packages")), "package"),
           str_count(json_array_size(json_at(listing, "files")), "file"),
           str_count(json_array_size(json_at(listing, "images")), "image"),
           (long long)status.st_size / 1000000, command_line(options, "up"),
           shell_quote(options->output));
}

static int check_hosts_answered(const struct run *run, struct error *err)
{
    EACH_MEMBER(member, run) {
        if (!member->error)
            continue;
        error_set(err, member->error->code, "what %s needs is not known", member->host->name);
        return fail_hint(err, "leave it out with `--limit`, if another host is just like it");
    }
    return 0;
}

int command_bundle(const struct options *options)
{
    struct error err = {0};
    if (options->list == (options->output != NULL)) {
        error_set(&err, ERROR_USAGE, "give either -o FILE, or --list");
        return exit_with(options, &err);
    }
    struct invocation invocation;
    if (invocation_load(&invocation, options, &err) || check_output_is_new(options, &err) ||
        invocation_observe(&invocation, &workflow_bundle, NULL, &err) ||
        check_hosts_answered(invocation.run, &err))
        return invocation_end(&invocation, NULL, &err, 0);

    /* The board has no line for a collector. */
    invocation_end_progress(&invocation);
    json_t *listing = bundle_make(invocation.run, options->collectors, options->output, &err);
    if (!listing)
        return invocation_end(&invocation, NULL, &err, 0);
    if (!options->json && options->list)
        print_listing(listing);
    else if (!options->json)
        print_summary(options, listing);
    json_put(listing, "bundle", options->output ? str_printable(options->output) : NULL);
    return invocation_end(&invocation, listing, NULL, EXIT_DONE);
}
