/* The tables of `gkube gpus`. */
#include "cli/render/render.h"

enum {
    BAR_WIDTH = 16
};

/* Only what is free looks empty, and only what is full looks full. */
static const char *bar(const json_t *use)
{
    long allocated = json_long(use, "allocated"), total = json_long(use, "total");
    int filled = allocated >= total ? BAR_WIDTH : (int)MAX(1, allocated * BAR_WIDTH / total);
    char *text = str_format("[%*s]", BAR_WIDTH, "");
    memset(text + 1, '.', BAR_WIDTH);
    memset(text + 1, '#', allocated ? (size_t)filled : 0);
    return text;
}

static const char *with_unit(const char *amount, const json_t *resource)
{
    const char *unit = json_text(resource, "unit");
    return unit ? str_format("%s %s", amount, unit) : amount;
}

static const char *ratio(const json_t *use, const json_t *resource)
{
    return with_unit(str_format("%ld/%ld", json_long(use, "allocated"), json_long(use, "total")),
                     resource);
}

static const char *name_of(const json_t *pod)
{
    return str_format("%s/%s", str_or(json_text(pod, "namespace"), ""),
                      str_or(json_text(pod, "name"), ""));
}

long gpus_share_of(const json_t *pod, const json_t *gpu)
{
    long rest = json_long(pod, "allocated");
    JSON_EACH(share, json_at(pod, "gpus")) {
        if (gpu && json_long(share, "index") == json_long(gpu, "index"))
            return json_long(share, "allocated");
        rest -= json_long(share, "allocated");
    }
    return gpu ? 0 : MAX(rest, 0);
}

long gpus_unplaced(const json_t *resource)
{
    long amount = 0;
    JSON_EACH(pod, json_at(resource, "pods"))
        amount += gpus_share_of(pod, NULL);
    return amount;
}

static void add_pods(struct text_table *table, const json_t *resource, const json_t *gpu)
{
    JSON_EACH(pod, json_at(resource, "pods"))
        if (gpus_share_of(pod, gpu))
            table_add(table,
                      LIST_OF("", "", "", "", "",
                              str_format("  %s: %s", name_of(pod),
                                         with_unit(str_format("%ld", gpus_share_of(pod, gpu)),
                                                   resource))));
}

static void add_resource(struct text_table *table, const json_t *node, const json_t *resource,
                         bool with_pods)
{
    const json_t *gpus = json_at(resource, "gpus");
    size_t first = table->count;
    JSON_EACH(gpu, gpus) {
        table_add(table, LIST_OF("", "", "", str_format("%ld", json_long(gpu, "index")), bar(gpu),
                                 ratio(gpu, resource)));
        if (with_pods)
            add_pods(table, resource, gpu);
    }
    if (!json_array_size(gpus))
        table_add(table, LIST_OF("", "", "", "all", bar(resource), ratio(resource, resource)));
    else if (gpus_unplaced(resource))
        table_add(table, LIST_OF("", "", "", "?", "",
                                 with_unit(str_format("%ld", gpus_unplaced(resource)), resource)));
    if (with_pods)
        add_pods(table, resource, NULL);

    const char **cells = table->rows[first].items;
    cells[0] = str_format("%s%s", json_text(node, "name"),
                          json_is_true(json_at(node, "ready")) ? "" : " (NotReady)");
    cells[1] = json_text(node, "sharing");
    cells[2] = json_text(resource, "name");
}

static const char *pending_text(const json_t *pending, bool with_pods)
{
    if (!json_array_size(pending))
        return "";
    if (!with_pods)
        return str_format("\nPending: %s; -d says why.\n",
                          str_count(json_array_size(pending), "pod"));
    struct text_table table = {0};
    table_add(&table, LIST_OF("PENDING", "REQUESTS", "REASON"));
    JSON_EACH(pod, pending)
        table_add(&table, LIST_OF(name_of(pod),
                                  str_format("%ld %s", json_long(pod, "requested"),
                                             json_text(pod, "resource")),
                                  str_or(json_text(pod, "reason"), "-")));
    return str_format("\n%s", table_text(table));
}

const char *gpus_text(const json_t *report, bool with_pods)
{
    const char *pending = pending_text(json_at(report, "pending"), with_pods);
    if (!json_array_size(json_at(report, "nodes")))
        return str_printable(str_format("No GPUs are allocatable.\n%s", pending));

    struct text_table table = {0};
    table_add(&table, LIST_OF("NODE", "SHARING", "RESOURCE", "GPU", "USE", "ALLOCATED"));
    JSON_EACH(node, json_at(report, "nodes"))
        JSON_EACH(resource, json_at(node, "resources"))
            add_resource(&table, node, resource, with_pods);
    JSON_EACH(total, json_at(report, "totals"))
        table_add(&table, LIST_OF("Total", "", json_text(total, "name"), "", bar(total),
                                  ratio(total, total)));
    return str_printable(str_format("%s%s", table_text(table), pending));
}
