/* What the probe says of a host's ports, and what is wrong with them. */
#include "components/rdma/rdma.h"

enum {
    ID,
    DEVICE,
    PORT,
    STATE,
    LINK,
    LAYER,
    RATE,
    MTU,
    MODEL,
    TIMES_DOWN,
    PCIE_WIDTH,
    WIDEST_PCIE,
    COLUMNS
};

enum {
    FEWEST_FLAPS = 3,
    DAY = 24 * 3600
};

static json_t *number_in(const char *text)
{
    long number = strtol(text, NULL, 10);
    return json_integer(MAX(0, MIN(number, INT32_MAX)));
}

/* sysfs writes "4: ACTIVE". */
static const char *state_in(const char *text)
{
    const char *colon = strchr(text, ':');
    return str_trim(colon ? colon + 1 : text);
}

json_t *rdma_ports(const struct facts *facts)
{
    json_t *ports = json_object();
    struct strlist lines = facts_found(facts, "rdma-port");
    STRLIST_EACH(line, lines) {
        struct strlist row = str_split(str_printable(line), '|');
        if (row.count != COLUMNS)
            continue;
        const char **cell = row.items;
        json_set_member(
            ports, str_format("%s/%s", cell[ID], cell[PORT]),
            json_pack("{s:s, s:o, s:s, s:s, s:s, s:o, s:o, s:s, s:b, s:o, s:o, s:o}", "device",
                      cell[DEVICE], "port", number_in(cell[PORT]), "state", state_in(cell[STATE]),
                      "link", state_in(cell[LINK]), "layer", cell[LAYER], "gbits",
                      number_in(cell[RATE]), "mtu", number_in(cell[MTU]), "model", cell[MODEL],
                      "is_hardware", !str_equal(cell[ID], cell[DEVICE]), "times_down",
                      number_in(cell[TIMES_DOWN]), "pcie_width", number_in(cell[PCIE_WIDTH]),
                      "widest_pcie", number_in(cell[WIDEST_PCIE])));
    }
    return ports;
}

bool port_is_active(const json_t *port)
{
    return str_equal(json_text(port, "state"), "ACTIVE");
}

const char *port_title(const json_t *port)
{
    return str_format("%s port %ld", str_or(json_text(port, "device"), "?"),
                      json_long(port, "port"));
}

json_t *active_ports(const struct step_context *ctx)
{
    json_t *ports = rdma_ports(ctx->facts), *active = json_array();
    struct strlist names = json_keys(ctx->host->rdma == RDMA_OFF ? NULL : ports);
    STRLIST_EACH(name, names)
        if (port_is_active(json_object_get(ports, name)))
            json_push(active, json_object_get(ports, name));
    return active;
}

bool uses_rdma(const struct step_context *ctx)
{
    return ctx->host->rdma == RDMA_ON || json_array_size(active_ports(ctx));
}

static json_t *recorded_ports(const json_t *node)
{
    json_t *ports = json_loads(str_or(api_annotation(node, RDMA_PORTS), "{}"), 0, NULL);
    return json_is_object(ports) ? ports : json_object();
}

json_t *ports_to_record(const struct step_context *ctx)
{
    json_t *record = recorded_ports(ctx->node.node), *ports = rdma_ports(ctx->facts);
    struct strlist names = json_keys(ports);
    STRLIST_EACH(name, names) {
        const json_t *port = json_object_get(ports, name), *known = json_object_get(record, name);
        bool is_same = str_equal(json_text(known, "model"), json_text(port, "model"));
        if (port_is_active(port))
            json_set_member(record, name,
                            json_pack("{s:o, s:o, s:o, s:I, s:o}", "layer", json_at(port, "layer"),
                                      "model", json_at(port, "model"), "mtu", json_at(port, "mtu"),
                                      "gbits",
                                      (json_int_t)MAX(json_long(port, "gbits"),
                                                      is_same ? json_long(known, "gbits") : 0),
                                      "is_hardware", json_at(port, "is_hardware")));
    }
    return record;
}

/* What most other nodes have recorded for the port in the same place; 0 if they do not agree. */
static long usual_value(const struct step_context *ctx, const char *name, const json_t *port,
                        const char *key)
{
    json_t *votes = json_object();
    long voters = 0, usual = 0;
    JSON_EACH(node, json_at(json_object_get(ctx->objects, RDMA_NODES), "items")) {
        const json_t *other = json_object_get(recorded_ports(node), name);
        if (str_equal(json_text(node, "metadata.name"), node_name(ctx->host)) ||
            !json_long(other, key) ||
            !str_equal(json_text(other, "model"), json_text(port, "model")) ||
            !str_equal(json_text(other, "layer"), json_text(port, "layer")))
            continue;
        const char *value = str_format("%ld", json_long(other, key));
        json_set_member(votes, value, json_integer(amount_of(votes, value) + 1));
        voters++;
    }
    struct strlist values = json_keys(votes);
    STRLIST_EACH(value, values)
        if (amount_of(votes, value) * 2 > voters)
            usual = strtol(value, NULL, 10);
    return usual;
}

static void add_problems_of_active(struct strlist *problems, const struct step_context *ctx,
                                   const char *name, const json_t *port)
{
    const json_t *known = json_object_get(recorded_ports(ctx->node.node), name);
    const char *title = port_title(port);
    long gbits = json_long(port, "gbits"), mtu = json_long(port, "mtu"),
         usual_mtu = usual_value(ctx, name, port, "mtu"),
         usual_gbits = usual_value(ctx, name, port, "gbits"), times = json_long(port, "times_down"),
         days = strtol(str_or(probed(ctx, "rdma-uptime"), "0"), NULL, 10) / DAY;
    if (gbits < json_long(known, "gbits"))
        strlist_add(problems, str_format("%s runs at %ld Gb/s, and has run at %ld", title, gbits,
                                         json_long(known, "gbits")));
    else if (gbits < usual_gbits)
        strlist_add(problems, str_format("%s runs at %ld Gb/s, and on other nodes at %ld", title,
                                         gbits, usual_gbits));
    if (mtu && usual_mtu && mtu != usual_mtu)
        strlist_add(problems, str_format("%s has an MTU of %ld, and on other nodes of %ld", title,
                                         mtu, usual_mtu));
    if (times >= FEWEST_FLAPS && times > days)
        strlist_add(problems,
                    str_format("%s has gone down %ld times since the host booted", title, times));
    if (json_long(port, "pcie_width") &&
        json_long(port, "pcie_width") < json_long(port, "widest_pcie"))
        strlist_add(problems,
                    str_format("%s has a PCIe link of x%ld, and could have x%ld", title,
                               json_long(port, "pcie_width"), json_long(port, "widest_pcie")));
}

struct strlist rdma_port_problems(const struct step_context *ctx)
{
    struct strlist problems = {0};
    if (ctx->host->rdma == RDMA_OFF)
        return problems;
    json_t *ports = rdma_ports(ctx->facts), *known = recorded_ports(ctx->node.node);
    struct strlist names = json_keys(ports), expected = json_keys(known);
    STRLIST_EACH(name, names) {
        const json_t *port = json_object_get(ports, name);
        if (port_is_active(port))
            add_problems_of_active(&problems, ctx, name, port);
        else if (str_equal(json_text(port, "link"), "LinkUp") &&
                 str_equal(json_text(port, "layer"), INFINIBAND))
            strlist_add(&problems,
                        str_format("%s has a link, and no subnet manager has configured it",
                                   port_title(port)));
        else if (json_object_get(known, name))
            strlist_add(&problems, str_format("%s is down, and has been active", port_title(port)));
    }
    STRLIST_EACH(name, expected)
        if (!json_object_get(ports, name))
            strlist_add(&problems, str_format("the RDMA port %s is gone", str_printable(name)));
    if (!problems.count && ctx->host->rdma == RDMA_ON && !json_array_size(active_ports(ctx)))
        strlist_add(&problems, "no RDMA port is active, although the inventory says `rdma: true`");
    const char *limit = probed(ctx, "rdma-memlock");
    if (uses_rdma(ctx) && has_gpus(ctx) && limit && !str_equal(limit, "unlimited"))
        strlist_add(
            &problems,
            "pods cannot register much memory, because containerd lacks LimitMEMLOCK=infinity");
    return problems;
}

static bool could_use_gpudirect(const struct step_context *ctx)
{
    JSON_EACH(port, active_ports(ctx))
        if (json_is_true(json_at(port, "is_hardware")))
            return has_gpus(ctx) && ctx->facts->driver.loaded;
    return false;
}

static const char *gpudirect_method(const struct step_context *ctx)
{
    if (!could_use_gpudirect(ctx))
        return NULL;
    if (strlist_has(ctx->facts->modules, "nvidia_peermem"))
        return "nvidia-peermem";
    return probed(ctx, "rdma-open-module") && version_at_least(ctx->facts->kernel, "5.12")
               ? "dma-buf"
               : NULL;
}

struct strlist gpudirect_problems(const struct step_context *ctx)
{
    struct strlist problems = {0}, switches = facts_found(ctx->facts, "rdma-acs");
    if (!could_use_gpudirect(ctx))
        return problems;
    if (!gpudirect_method(ctx))
        strlist_add(&problems,
                    "GPUDirect RDMA cannot work: it needs the open kernel module on Linux 5.12 "
                    "or later, or the module nvidia-peermem");
    if (switches.count)
        strlist_add(
            &problems,
            str_format(
                "ACS is on at the PCI switch ports %s, which can slow or hang GPUDirect RDMA",
                str_printable(strlist_summary(switches, 4))));
    return problems;
}

json_t *rdma_describe(const struct step_context *ctx)
{
    json_t *ports = rdma_ports(ctx->facts), *list = json_array();
    struct strlist names = json_keys(ports);
    STRLIST_EACH(name, names) {
        const json_t *port = json_object_get(ports, name);
        json_t *shown = json_object();
        for (const char *const *key = LIST_OF("device", "port", "state", "layer", "gbits", "mtu");
             *key; key++)
            json_set_member(shown, *key, json_at(port, *key));
        json_push(list, shown);
    }
    return names.count ? json_pack("{s:o, s:s?}", "ports", list, "gpudirect", gpudirect_method(ctx))
                       : NULL;
}
