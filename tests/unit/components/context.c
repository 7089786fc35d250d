#include "tests/unit/components/context.h"

#include "base/crypto.h"
#include "cluster/access.h"
#include "components/shared_file.h"
#include "format/yaml.h"
#include "inventory/inventory.h"
#include "workflows/repair.h"
#include "workflows/rollout.h"
#include "workflows/upgrade.h"
#include "workflows/workflows.h"

#define CLUSTER_ID "ours"

const struct named_workflow all_workflows[] = {
    {"up", &workflow_up},
    {"remove-node", &workflow_remove_node},
    {"masters-changed", &workflow_masters_changed},
    {"down", &workflow_down},
    {"verify", &workflow_verify},
    {"drain", &workflow_drain},
    {"uncordon", &workflow_uncordon},
    {"reboot", &workflow_reboot},
    {"upgrade-os", &workflow_upgrade_os},
    {"exec", &workflow_exec},
    {"status", &workflow_status},
    {"doctor", &workflow_doctor},
    {"restore", &workflow_restore},
    {"renew-certs", &workflow_renew_certs},
    {"repair", &workflow_repair},
    {"upgrade", &workflow_upgrade},
    {"upgrade-plugin", &workflow_upgrade_plugin},
    {0},
};

struct facts *facts_of(const char *lines)
{
    struct error err = {0};
    struct facts *facts =
        facts_parse(str_format("os debian\nos-version 12\nmachine x86_64\nkernel 6.1.0-40-amd64\n"
                               "flag systemd\nflag cgroup-v2\n%send\n",
                               with_file(lines, "/etc/resolv.conf", "nameserver 192.0.2.1\n")),
                    &err);
    if (!facts)
        fail_msg("%s", err.message);
    return facts;
}

const char *with_file(const char *lines, const char *path, const char *text)
{
    return str_format("%sfile %s 644 %s\n", lines, path, base64_encode(text, strlen(text)));
}

static struct cluster *parse_cluster(const char *settings, struct error *err)
{
    return inventory_parse(str_format("masters: [{name: m1, address: 192.0.2.10}]\n"
                                      "nodes: [{name: n1, address: 192.0.2.21}]\n%s",
                                      settings),
                           "tests/inventory.yml", err);
}

struct cluster *cluster_of(const char *settings)
{
    struct error err = {0};
    struct cluster *cluster = parse_cluster(settings, &err);
    if (!cluster)
        fail_msg("%s", err.message);
    return cluster;
}

const char *inventory_refusal(const char *settings)
{
    struct error err = {0};
    if (parse_cluster(settings, &err))
        fail_msg("this was accepted: %s", settings);
    return str_format("%s; %s", err.message, err.hint);
}

void merge_patch(json_t *target, const json_t *patch)
{
    struct strlist keys = json_keys(patch);
    STRLIST_EACH(key, keys) {
        json_t *value = json_object_get(patch, key);
        if (json_is_object(value) && !json_object_get(target, key))
            json_set_member(target, key, json_object());
        if (json_is_object(value))
            merge_patch(json_object_get(target, key), value);
        else if (json_is_null(value))
            json_object_del(target, key);
        else
            json_set_member(target, key, value);
    }
}

json_t *tree_of(const char *yaml)
{
    struct error err = {0};
    json_t *documents = yaml_read_all(yaml, "the test's YAML", &err);
    if (!documents)
        fail_msg("%s", err.message);
    return json_array_get(documents, 0);
}

static void aim(struct target *target, const struct cluster *cluster)
{
    struct error err = {0};
    *target = (struct target){.id = CLUSTER_ID,
                              .master_name = "m1",
                              .master_address = "192.0.2.10",
                              .external_address = "m1.example.com"};
    if (target_resolve(cluster, facts_of(""), NULL, target, &err) ||
        !(target->inputs.access = access_load(cluster, &err)))
        fail_msg("%s", err.message);
}

static struct step_context *context_of(const char *settings, size_t host, const char *lines)
{
    struct cluster *cluster = cluster_of(settings);
    struct target *target = NEW(struct target);
    aim(target, cluster);

    struct step_context *ctx = NEW(struct step_context);
    *ctx = (struct step_context){.cluster = cluster,
                                 .target = target,
                                 .host = &cluster->hosts[host],
                                 .address = cluster->hosts[host].address,
                                 .facts = facts_of(lines),
                                 .objects = json_object(),
                                 .options = NEW(struct step_options),
                                 .purpose = TO_BUILD,
                                 .api_answers = true};
    struct error err = {0};
    if (platform_find(ctx->facts, &ctx->platform, &err))
        fail_msg("%s", err.message);
    return ctx;
}

struct step_context *master_context(const char *settings, const char *lines)
{
    return context_of(settings, 0, lines);
}

struct step_context *worker_context(const char *settings, const char *lines)
{
    return context_of(settings, 1, lines);
}

const char *api_object_path(const json_t *object)
{
    const char *version = json_text(object, "apiVersion"), *kind = json_text(object, "kind");
    const char *namespace = json_text(object, "metadata.namespace");
    return str_format("/%s/%s%s%s/%s%s/%s", strchr(version, '/') ? "apis" : "api", version,
                      namespace ? "/namespaces/" : "", str_or(namespace, ""), str_lower(kind),
                      str_ends(kind, "s") ? "es" : "s", json_text(object, "metadata.name"));
}

void context_add_object(struct step_context *ctx, const char *path, json_t *object)
{
    json_t *objects = json_deep_copy(ctx->objects);
    json_set_member(objects, path, object);
    ctx->objects = objects;
}

static void context_put_file(struct step_context *ctx, const struct file_change *change)
{
    const struct facts *old = ctx->facts;
    struct facts *facts = NEW(struct facts);
    *facts = *old;
    facts->files = NULL;
    facts->file_count = 0;
    for (size_t i = 0; i < old->file_count; i++)
        if (!str_equal(old->files[i].path, change->path))
            APPEND(facts->files, facts->file_count) = old->files[i];
    if (change->text)
        APPEND(facts->files, facts->file_count) =
            (struct host_file){change->path, change->text, change->mode};
    ctx->facts = facts;
}

void context_follow(struct step_context *ctx, const struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct action *action = &plan->actions[i];
        if (action->kind == ACTION_FILE)
            context_put_file(ctx, &action->file);
        if (action->kind == ACTION_APPLY)
            context_add_object(ctx, api_object_path(action->object), action->object);
    }
}

void context_set_file(struct step_context *ctx, const char *path, const char *text)
{
    context_put_file(ctx, &(struct file_change){path, text, .mode = 0644});
}

void context_run(struct step_context *ctx, const struct step *step)
{
    struct plan *plan = plan_of(step, ctx);
    for (size_t i = 0; i < plan->count; i++) {
        const char *path = plan->actions[i].file.path, *old = plan->actions[i].old_text, *kept;
        if (path && !was_edited(ctx->facts, path, &kept))
            context_set_file(ctx, str_format(old ? ORIGINAL("%s") : NO_ORIGINAL("%s"), path),
                             str_or(old, ""));
        if (plan->actions[i].file.edits)
            context_set_file(ctx, str_format(EDITS("%s"), path), plan->actions[i].file.edits);
    }
    context_follow(ctx, plan);
}

static void ignore_event(const struct event *event, void *context)
{
    (void)event, (void)context;
}

struct run *run_of(const struct workflow *workflow, const char *master, const char *worker)
{
    struct run_options options = {.parallel = 1, .deadline = NEVER, .on_event = ignore_event};
    struct run *run = run_new(cluster_of(""), workflow, &options);
    aim(&run->target, run->cluster);
    EACH_HOST(run_host, run) {
        struct error err = {0};
        run_host->facts = facts_of(run_host == run->master ? master : worker);
        run_host->address = run_host->host->address;
        if (platform_find(run_host->facts, &run_host->platform, &err))
            fail_msg("%s", err.message);
    }
    return run;
}

static void keep_common(struct strlist *kept, struct strlist other, struct strlist more)
{
    struct strlist common = {0};
    STRLIST_EACH(item, *kept)
        if (strlist_has(other, item) || strlist_has(more, item))
            strlist_add(&common, item);
    *kept = common;
}

/* What every command that runs the step gathers. */
static const struct facts_query *query_for(const struct step *step, const struct cluster *cluster)
{
    struct facts_query *common = NULL;
    const struct strlist none = {0};
    for (const struct named_workflow *each = all_workflows; each->name; each++) {
        if (!steps_include(workflow_all_steps(each->workflow), step))
            continue;
        struct facts_query *query = workflow_query(each->workflow, cluster);
        common = common ? common : query;
        keep_common(&common->files, query->files, none);
        keep_common(&common->paths, query->paths, query->files);
        keep_common(&common->services, query->services, none);
        keep_common(&common->packages, query->packages, none);
        keep_common(&common->probes, query->probes, none);
    }
    return common;
}

/* A step that asks for what it does not declare ends the test. */
static int decide(const struct step *step, struct plan *plan, struct error *err)
{
    struct step_context *ctx = (struct step_context *)plan->ctx;
    struct facts *facts = (struct facts *)ctx->facts;
    facts->query = query_for(step, ctx->cluster);
    struct strlist *declared = (struct strlist *)step_objects(step), more = {0};
    if (step->more_objects)
        step->more_objects(ctx, &more);
    STRLIST_EACH(path, more)
        strlist_add(declared, path);
    ctx->declared_objects = declared;
    int result = step->decide(ctx, plan, err);
    facts->query = NULL;
    ctx->declared_objects = NULL;
    return result;
}

void context_carry_out(struct step_context *ctx, const struct step *step)
{
    const struct plan *plan = plan_of(step, ctx);
    context_follow(ctx, plan);
    json_t *record = json_object_get(ctx->objects, CLUSTER_RECORD);
    context_add_object(ctx, CLUSTER_RECORD, record = record ? record : json_object());
    for (size_t i = 0; i < plan->count; i++)
        if (plan->actions[i].kind == ACTION_PATCH)
            json_object_update_recursive(record, plan->actions[i].object);
    struct strlist paths = json_keys(ctx->objects);
    STRLIST_EACH(path, paths)
        if (str_contains(path, "/deployments/"))
            json_set(json_object_get(ctx->objects, path), "status.readyReplicas", json_integer(1));
}

const struct step *step_named(const char *name)
{
    for (size_t i = 0; i < workflow_up.step_count; i++)
        if (str_equal(workflow_up.steps[i]->name, name))
            return workflow_up.steps[i];
    fail_msg("`up` has no step %s", name);
}

struct plan *plan_of(const struct step *step, const struct step_context *ctx)
{
    struct error err = {0};
    struct plan *plan = NEW(struct plan);
    plan->ctx = ctx;
    if (decide(step, plan, &err))
        fail_msg("%s refused: %s", step->name, err.message);
    return plan;
}

const struct error *refusal_of(const struct step *step, const struct step_context *ctx)
{
    struct error *err = NEW(struct error);
    struct plan plan = {.ctx = ctx};
    if (decide(step, &plan, err) == 0)
        fail_msg("%s did not refuse, and planned: %s", step->name, summaries(&plan));
    return err;
}

const char *summaries(const struct plan *plan)
{
    struct strlist all = {0};
    for (size_t i = 0; i < plan->count; i++)
        strlist_add(&all, plan->actions[i].summary);
    return strlist_join(all, "; ");
}

const char *notes_of(const struct plan *plan)
{
    return strlist_join(plan->notes, "; ");
}

const struct action *action_with(const struct plan *plan, const char *part_of_summary)
{
    for (size_t i = 0; i < plan->count; i++)
        if (str_contains(plan->actions[i].summary, part_of_summary))
            return &plan->actions[i];
    fail_msg("no \"%s\" in: %s", part_of_summary, summaries(plan));
}

const char *text_written(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->count; i++)
        if (str_equal(plan->actions[i].file.path, path))
            return plan->actions[i].file.text;
    fail_msg("%s is not written by: %s", path, summaries(plan));
}

/* Undoes shell_quote(). */
const char *script_variable(const struct action *action, const char *name)
{
    const char *assignment = str_format("\n%s=", name);
    const char *at = strstr(str_format("\n%s", action->script), assignment);
    if (!at)
        fail_msg("\"%s\" has no variable %s", action->summary, name);

    struct strbuf value = {0};
    bool quoted = false;
    for (at += strlen(assignment); *at && (quoted || *at != '\n'); at++) {
        if (*at == '\'')
            quoted = !quoted;
        else
            strbuf_add_bytes(&value, !quoted && *at == '\\' ? ++at : at, 1);
    }
    return strbuf_text(&value);
}
