/* The tables of `gkube gpus`. */
#include "cli/render/render.h"

#include "diagnosis/gpu_use.h"

enum {
    BAR_WIDTH = 8,
    LINE_WIDTH = 100,
    MOST_IDLE = 10,
    MOST_WAITING = 5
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

static const char *age_text(const json_t *pod)
{
    long minutes = json_long(pod, "age_seconds") / 60, hours = minutes / 60;
    if (!json_is_integer(json_at(pod, "age_seconds")))
        return "not started";
    return hours >= 24 ? str_format("age %ldd%ldh", hours / 24, hours % 24)
           : hours     ? str_format("age %ldh%ldm", hours, minutes % 60)
                       : str_format("age %ldm", minutes);
}

static double gib(const json_t *object, const char *key)
{
    return (double)json_long(object, key) / 1024;
}

static const char *holder_text(const json_t *pod, const char *amount)
{
    const json_t *processes = json_at(pod, "processes");
    const char *use = json_is_integer(processes) && !json_integer_value(processes)
                          ? ", no CUDA process"
                      : json_is_integer(json_at(pod, "memory_used_mib"))
                          ? str_format(", %.1f GiB used", gib(pod, "memory_used_mib"))
                          : "";
    return str_format("%s: %s, %s%s", name_of(pod), amount, age_text(pod), use);
}

/* Broken at blanks, and indented further from the second line on. */
static void add_wrapped(struct strbuf *out, int indent, const char *text)
{
    struct strlist words = str_words(text);
    size_t start = out->length;
    STRLIST_EACH(word, words) {
        if (!word_at) {
            strbuf_addf(out, "%*s%s", indent, "", word);
        } else if (out->length - start + 1 + strlen(word) <= LINE_WIDTH) {
            strbuf_addf(out, " %s", word);
        } else {
            start = out->length + 1;
            strbuf_addf(out, "\n%*s%s", indent + 2, "", word);
        }
    }
    strbuf_add(out, "\n");
}

/* A table with lines between its rows, which do not widen its columns. */
struct sheet {
    struct text_table table;
    struct strbuf *below; /* each row */
    size_t count;
    bool with_pods;
};

static void add_row(struct sheet *sheet, const char *const *cells)
{
    table_add(&sheet->table, cells);
    APPEND(sheet->below, sheet->count) = (struct strbuf){0};
}

static void add_line(struct sheet *sheet, const char *text)
{
    add_wrapped(&sheet->below[sheet->count - 1], 2, text);
}

static bool is_too_wide(struct strlist lines)
{
    STRLIST_EACH(line, lines)
        if (strlen(line) > LINE_WIDTH)
            return true;
    return false;
}

/* If the first column makes it too wide, the longest names there get lines of their own. */
static const char *sheet_text(struct sheet *sheet)
{
    struct strlist lines = str_lines(table_text(sheet->table));
    const char **names = NEW_ARRAY(const char *, sheet->count);
    if (is_too_wide(lines)) {
        for (size_t i = 1; i < sheet->count; i++) {
            const char **cell = sheet->table.rows[i].items;
            if (strlen(*cell) > strlen("Total")) {
                names[i] = *cell;
                *cell = "";
            }
        }
        lines = str_lines(table_text(sheet->table));
    }
    struct strbuf text = {0};
    for (size_t i = 0; i < MIN(sheet->count, lines.count); i++) {
        if (names[i])
            strbuf_addf(&text, "%s\n", names[i]);
        strbuf_addf(&text, "%s\n%s", lines.items[i], strbuf_text(&sheet->below[i]));
    }
    return strbuf_text(&text);
}

static void add_pods(struct sheet *sheet, const json_t *resource, const json_t *gpu)
{
    JSON_EACH(pod, sheet->with_pods ? json_at(resource, "pods") : NULL) {
        long share = gpus_share_of(pod, gpu);
        if (share)
            add_line(sheet,
                     str_format("%s%s",
                                holder_text(pod, with_unit(str_format("%ld", share), resource)),
                                json_is_true(json_at(pod, "idle")) ? ", idle" : ""));
    }
}

static void add_gpu(struct sheet *sheet, const json_t *node, const json_t *resource,
                    const json_t *gpu)
{
    const json_t *device = gpu_device(node, json_long(gpu, "index"));
    const char *utilization = json_is_integer(json_at(device, "utilization"))
                                  ? str_format("%ld%%", json_long(device, "utilization"))
                                  : "-";
    const char *memory =
        json_is_integer(json_at(device, "memory_used_mib")) && json_long(device, "memory_total_mib")
            ? str_format("%.1f/%.0f GiB", gib(device, "memory_used_mib"),
                         gib(device, "memory_total_mib"))
            : "-";
    add_row(sheet,
            LIST_OF("", "", "", str_format("%ld", json_long(gpu, "index")),
                    str_format("%s %s", bar(gpu), ratio(gpu, resource)), utilization, memory));
    add_pods(sheet, resource, gpu);
}

static const char *allocation_text(const json_t *resource)
{
    return str_format("%s %s", bar(resource), ratio(resource, resource));
}

static void add_resource(struct sheet *sheet, const json_t *node, const json_t *resource)
{
    const json_t *gpus = json_at(resource, "gpus");
    size_t first = sheet->count;
    JSON_EACH(gpu, gpus)
        add_gpu(sheet, node, resource, gpu);
    if (!json_array_size(gpus))
        add_row(sheet, LIST_OF("", "", "", "all", allocation_text(resource)));
    else if (gpus_unplaced(resource))
        add_row(sheet, LIST_OF("", "", "", "?",
                               with_unit(str_format("%ld", gpus_unplaced(resource)), resource)));
    add_pods(sheet, resource, NULL);

    const char **cells = sheet->table.rows[first].items;
    cells[0] = json_text(node, "name");
    cells[1] = json_text(node, "sharing");
    cells[2] = json_text(resource, "name");
}

static const char *device_text(const json_t *device)
{
    struct strlist parts = {0};
    if (json_text(device, "serial"))
        strlist_add(&parts, str_format("serial %s", json_text(device, "serial")));
    if (json_text(device, "pci"))
        strlist_add(&parts, str_format("PCI %s", json_text(device, "pci")));
    strlist_add_once(&parts, json_text(device, "uuid"));
    return str_or(strlist_join(parts, ", "), "one that the Node's labels count");
}

static void add_state(struct sheet *sheet, const json_t *node)
{
    const char *name = json_text(node, "name");
    struct strlist states = {0};
    if (!json_is_true(json_at(node, "ready")))
        strlist_add(&states, "NotReady");
    if (json_is_true(json_at(node, "quarantined")))
        strlist_add(&states, "quarantined");
    else if (json_is_true(json_at(node, "cordoned")))
        strlist_add(&states, "cordoned");
    if (states.count)
        add_line(sheet, str_format("%s is %s", name, strlist_join(states, " and ")));

    size_t unknown = 0;
    JSON_EACH(device, json_at(node, "devices")) {
        const char *state = json_text(device, "state");
        if (str_equal(state, DEVICE_UNKNOWN))
            unknown++;
        else if (!str_equal(state, DEVICE_PRESENT))
            add_line(sheet, str_format("%s GPU: %s", state, device_text(device)));
    }
    if (unknown)
        add_line(sheet, str_format("nvidia-smi on %s gave no figures for %s", name,
                                   str_count(unknown, "GPU")));
}

static const char *nodes_text(const json_t *report, bool with_pods)
{
    struct sheet sheet = {.with_pods = with_pods};
    add_row(&sheet, LIST_OF("NODE", "SHARING", "RESOURCE", "GPU", "ALLOCATED", "UTIL", "MEMORY"));
    JSON_EACH(node, json_at(report, "nodes")) {
        JSON_EACH(resource, json_at(node, "resources"))
            add_resource(&sheet, node, resource);
        add_state(&sheet, node);
    }
    JSON_EACH(total, json_at(report, "totals_by_sharing"))
        add_row(&sheet, LIST_OF("Total", json_text(total, "sharing"), json_text(total, "name"), "",
                                allocation_text(total)));
    return sheet_text(&sheet);
}

static const char *amount_text(const json_t *sum, const char *key)
{
    return with_unit(str_format("%ld", json_long(sum, key)), sum);
}

static const char *namespaces_text(const json_t *sums)
{
    struct sheet sheet = {0};
    add_row(&sheet, LIST_OF("NAMESPACE", "SHARING", "RESOURCE", "PODS", "ALLOCATED", "IDLE"));
    JSON_EACH(sum, sums)
        add_row(&sheet,
                LIST_OF(str_or(json_text(sum, "namespace"), ""), json_text(sum, "sharing"),
                        json_text(sum, "resource"), str_format("%ld", json_long(sum, "pods")),
                        amount_text(sum, "allocated"),
                        json_long(sum, "unknown")
                            ? str_format("%s (%ld unknown)", amount_text(sum, "idle"),
                                         json_long(sum, "unknown"))
                            : amount_text(sum, "idle")));
    return json_array_size(sums) ? str_format("\n%s", sheet_text(&sheet)) : "";
}

struct holder {
    const json_t *node, *resource, *pod;
};

static int oldest_first(const void *a, const void *b)
{
    const json_t *first = ((const struct holder *)a)->pod,
                 *second = ((const struct holder *)b)->pod;
    long one = json_long(first, "age_seconds"), other = json_long(second, "age_seconds");
    return one != other ? (one < other) - (one > other)
                        : strcmp(str_or(json_text(first, "name"), ""),
                                 str_or(json_text(second, "name"), ""));
}

static const char *idle_text(const json_t *report, bool with_pods)
{
    struct holder *holders = NULL;
    size_t count = 0;
    JSON_EACH(node, json_at(report, "nodes"))
        JSON_EACH(resource, json_at(node, "resources"))
            JSON_EACH(pod, json_at(resource, "pods"))
                if (json_is_true(json_at(pod, "idle")))
                    APPEND(holders, count) = (struct holder){node, resource, pod};
    if (!count)
        return "";
    qsort(holders, count, sizeof(*holders), oldest_first);

    struct strbuf text = {0};
    strbuf_add(&text, "\nIdle in a sample of a second or less, which may be a pause in a job:\n");
    size_t shown = with_pods ? count : MIN(count, MOST_IDLE);
    for (const struct holder *holder = holders; holder < holders + shown; holder++) {
        const char *amount =
            with_unit(str_format("%ld", json_long(holder->pod, "allocated")), holder->resource);
        add_wrapped(&text, 2,
                    holder_text(holder->pod,
                                str_format("%s on %s", amount, json_text(holder->node, "name"))));
    }
    if (shown < count)
        strbuf_addf(&text, "  and %zu more; -d lists them.\n", count - shown);
    return text.data;
}

static const char *pending_text(const json_t *pending, bool with_pods)
{
    if (!json_array_size(pending))
        return "";
    if (!with_pods)
        return str_format("\nPending: %s; -d says why.\n",
                          str_count(json_array_size(pending), "pod"));
    struct strbuf text = {0};
    strbuf_add(&text, "\nPending:\n");
    JSON_EACH(pod, pending)
        add_wrapped(&text, 2,
                    str_format("%s requests %ld %s: %s", name_of(pod), json_long(pod, "requested"),
                               json_text(pod, "resource"),
                               str_or(json_text(pod, "reason"), "not scheduled yet")));
    return text.data;
}

static const char *number_text(const json_t *object, const char *key)
{
    return str_format("%g", json_number_value(json_at(object, key)));
}

static void add_waiting(struct sheet *sheet, const json_t *waiting, bool shows_all)
{
    JSON_EACH(job, waiting) {
        if (!shows_all && job_at == MOST_WAITING) {
            add_line(sheet,
                     str_format("and %zu more; -d lists them.", json_array_size(waiting) - job_at));
            break;
        }
        const char *gpus = number_text(job, "gpus");
        add_line(
            sheet,
            str_format("%s %s waits%s: %s", json_text(job, "kind"), json_text(job, "name"),
                       json_is_null(json_at(job, "gpus"))
                           ? ""
                           : str_format(" for %s GPU%s", gpus, str_equal(gpus, "1") ? "" : "s"),
                       json_text(job, "reason")));
    }
}

static const char *teams_text(const json_t *teams, bool shows_all)
{
    struct sheet sheet = {0};
    add_row(&sheet, LIST_OF("TEAM", "SHARE", "USED", "BORROWED", "WAITING"));
    JSON_EACH(team, teams) {
        add_row(&sheet, LIST_OF(json_text(team, "name"), number_text(team, "share"),
                                number_text(team, "used"),
                                str_format("%s of %ld", number_text(team, "borrowed"),
                                           json_long(team, "borrow")),
                                str_format("%zu", json_array_size(json_at(team, "waiting")))));
        add_waiting(&sheet, json_at(team, "waiting"), shows_all);
    }
    return json_array_size(teams) ? str_format("\n%s", sheet_text(&sheet)) : "";
}

const char *gpus_text(const json_t *report, bool with_pods)
{
    json_t *others = json_array();
    JSON_EACH(pod, json_at(report, "pending"))
        if (!json_find(json_at(report, "teams"), "name", str_or(json_text(pod, "namespace"), "")))
            json_push(others, pod);
    const char *pending = str_format("%s%s", teams_text(json_at(report, "teams"), with_pods),
                                     pending_text(others, with_pods));
    if (!json_array_size(json_at(report, "nodes")))
        return str_printable(str_format("No GPUs are allocatable.\n%s", pending));
    return str_printable(str_format("%s%s%s%s", nodes_text(report, with_pods),
                                    namespaces_text(json_at(report, "namespaces")),
                                    idle_text(report, with_pods), pending));
}
