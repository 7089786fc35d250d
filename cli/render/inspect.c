/* The tables of `kubectl inspect gpushare`, which people's scripts parse. */
#include "cli/render/render.h"
#include "diagnosis/gpu_use.h"

#define RULE "--------------------------------------------------\n"

static const json_t *memory_of(const json_t *node)
{
    const json_t *memory = json_find(json_at(node, "resources"), "name", GPUSHARE_RESOURCE);
    return json_long(memory, "total") ? memory : NULL;
}

static const char *ratio(const json_t *use)
{
    return str_format("%ld/%ld", json_long(use, "allocated"), json_long(use, "total"));
}

static long percent(long allocated, long total)
{
    return total ? allocated * 100 / total : 0;
}

static const char *cluster_use(const json_t *nodes)
{
    long allocated = 0, total = 0;
    JSON_EACH(node, nodes) {
        allocated += json_long(memory_of(node), "allocated");
        total += json_long(memory_of(node), "total");
    }
    return str_format("%ld/%ld (%ld%%)\n", allocated, total, percent(allocated, total));
}

static const char *address_of(const json_t *node)
{
    return str_or(json_text(node, "address"), "unknown");
}

static struct strlist summary_row(const json_t *node, size_t columns, bool has_pending)
{
    const json_t *memory = memory_of(node);
    struct strlist row = list_of(LIST_OF(json_text(node, "name"), address_of(node)));
    for (size_t i = 0; i < columns; i++)
        strlist_add(&row, ratio(json_array_get(json_at(memory, "gpus"), i)));
    if (has_pending)
        strlist_add(&row, gpus_unplaced(memory) ? str_format("%ld", gpus_unplaced(memory)) : "");
    strlist_add(&row, ratio(memory));
    return row;
}

static const char *summary(const json_t *nodes)
{
    size_t columns = 0;
    bool has_pending = false;
    const char *unit = NULL;
    JSON_EACH(node, nodes) {
        columns = MAX(columns, json_array_size(json_at(memory_of(node), "gpus")));
        has_pending |= gpus_unplaced(memory_of(node)) > 0;
        unit = str_or(unit, json_text(memory_of(node), "unit"));
    }

    struct strlist heading = list_of(LIST_OF("NAME", "IPADDRESS"));
    struct text_table table = {0};
    for (size_t i = 0; i < columns; i++)
        strlist_add(&heading, str_format("GPU%zu(Allocated/Total)", i));
    if (has_pending)
        strlist_add(&heading, "PENDING(Allocated)");
    strlist_add(&heading, str_format("GPU Memory(%s)", str_or(unit, "")));
    APPEND(table.rows, table.count) = heading;
    JSON_EACH(node, nodes)
        if (memory_of(node))
            APPEND(table.rows, table.count) = summary_row(node, columns, has_pending);
    return str_format("%s" RULE "Allocated/Total GPU Memory In Cluster:\n%s", table_text(table),
                      cluster_use(nodes));
}

static const char *node_details(const json_t *node)
{
    const json_t *memory = memory_of(node), *gpus = json_at(memory, "gpus");
    size_t columns = json_array_size(gpus) + (gpus_unplaced(memory) > 0);
    struct strlist heading = list_of(LIST_OF("NAME", "NAMESPACE"));
    struct text_table table = {0};
    for (size_t i = 0; i < columns; i++)
        strlist_add(&heading, i < json_array_size(gpus) ? str_format("GPU%zu(Allocated)", i)
                                                        : "Pending(Allocated)");
    APPEND(table.rows, table.count) = heading;

    JSON_EACH(pod, json_at(memory, "pods")) {
        struct strlist row = list_of(
            LIST_OF(str_or(json_text(pod, "name"), ""), str_or(json_text(pod, "namespace"), "")));
        for (size_t i = 0; i < columns; i++)
            strlist_add(&row, str_format("%ld", gpus_share_of(pod, json_array_get(gpus, i))));
        APPEND(table.rows, table.count) = row;
    }
    long allocated = json_long(memory, "allocated"), total = json_long(memory, "total");
    table_add(&table, LIST_OF("Allocated :",
                              str_format("%ld (%ld%%)", allocated, percent(allocated, total))));
    table_add(&table, LIST_OF("Total :", str_format("%ld", total)));
    return str_format("\nNAME:       %s\nIPADDRESS:  %s\n\n%s" RULE, json_text(node, "name"),
                      address_of(node), table_text(table));
}

const char *inspect_text(const json_t *report, bool with_pods)
{
    const json_t *nodes = json_at(report, "nodes");
    if (!with_pods)
        return str_printable(summary(nodes));
    struct strbuf text = {0};
    JSON_EACH(node, nodes)
        if (memory_of(node))
            strbuf_add(&text, node_details(node));
    strbuf_addf(&text, "\n\nAllocated/Total GPU Memory In Cluster:  %s", cluster_use(nodes));
    return str_printable(text.data);
}
