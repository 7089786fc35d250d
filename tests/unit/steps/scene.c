#include "tests/unit/steps/scene.h"

#include "base/crypto.h"
#include "engine/access.h"
#include "format/yaml.h"
#include "inventory/inventory.h"
#include "steps/shared_file.h"

#define CLUSTER_ID "ours"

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

static struct scene *scene_of(const char *settings, size_t host, const char *lines)
{
    struct cluster *cluster = cluster_of(settings);
    struct target *target = NEW(struct target);
    aim(target, cluster);

    struct scene *scene = NEW(struct scene);
    *scene = (struct scene){.cluster = cluster,
                            .target = target,
                            .host = &cluster->hosts[host],
                            .address = cluster->hosts[host].address,
                            .facts = facts_of(lines),
                            .objects = json_object(),
                            .wishes = NEW(struct wishes),
                            .purpose = TO_BUILD,
                            .api_answers = true};
    struct error err = {0};
    if (platform_find(scene->facts, &scene->platform, &err))
        fail_msg("%s", err.message);
    return scene;
}

struct scene *master_scene(const char *settings, const char *lines)
{
    return scene_of(settings, 0, lines);
}

struct scene *worker_scene(const char *settings, const char *lines)
{
    return scene_of(settings, 1, lines);
}

const char *api_object_path(const json_t *object)
{
    const char *version = json_text(object, "apiVersion"), *kind = json_text(object, "kind");
    const char *namespace = json_text(object, "metadata.namespace");
    return str_format("/%s/%s%s%s/%s%s/%s", strchr(version, '/') ? "apis" : "api", version,
                      namespace ? "/namespaces/" : "", str_or(namespace, ""), str_lower(kind),
                      str_ends(kind, "s") ? "es" : "s", json_text(object, "metadata.name"));
}

void scene_add_object(struct scene *scene, const char *path, json_t *object)
{
    json_t *objects = json_deep_copy(scene->objects);
    json_object_set(objects, path, object);
    scene->objects = objects;
}

static void scene_put_file(struct scene *scene, const struct file_change *change)
{
    const struct facts *old = scene->facts;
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
    scene->facts = facts;
}

void scene_follow(struct scene *scene, const struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct action *action = &plan->actions[i];
        if (action->kind == ACTION_FILE)
            scene_put_file(scene, &action->file);
        if (action->kind == ACTION_APPLY)
            scene_add_object(scene, api_object_path(action->object), action->object);
    }
}

void scene_set_file(struct scene *scene, const char *path, const char *text)
{
    scene_put_file(scene, &(struct file_change){path, text, .mode = 0644});
}

void scene_run(struct scene *scene, const struct step *step)
{
    struct plan *plan = plan_of(step, scene);
    for (size_t i = 0; i < plan->count; i++) {
        const char *path = plan->actions[i].file.path, *old = plan->actions[i].old_text, *kept;
        if (path && !was_edited(scene->facts, path, &kept))
            scene_set_file(scene, str_format(old ? ORIGINAL("%s") : NO_ORIGINAL("%s"), path),
                           str_or(old, ""));
        if (plan->actions[i].file.edits)
            scene_set_file(scene, str_format(EDITS("%s"), path), plan->actions[i].file.edits);
    }
    scene_follow(scene, plan);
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
    EACH_MEMBER(member, run) {
        struct error err = {0};
        member->facts = facts_of(member == run->master ? master : worker);
        member->address = member->host->address;
        if (platform_find(member->facts, &member->platform, &err))
            fail_msg("%s", err.message);
    }
    return run;
}

struct plan *plan_of(const struct step *step, const struct scene *scene)
{
    struct error err = {0};
    struct plan *plan = NEW(struct plan);
    plan->scene = scene;
    if (step->decide(scene, plan, &err))
        fail_msg("%s refused: %s", step->name, err.message);
    return plan;
}

const struct error *refusal_of(const struct step *step, const struct scene *scene)
{
    struct error *err = NEW(struct error);
    struct plan plan = {.scene = scene};
    if (step->decide(scene, &plan, err) == 0)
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
