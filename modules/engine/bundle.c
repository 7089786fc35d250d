#include "engine/bundle.h"

#include "base/crypto.h"
#include "base/version.h"
#include "engine/internal.h"

const char *bundle_system(struct platform platform)
{
    return str_format("%s-%s-%s", platform.distribution->os, platform.distribution->version,
                      platform.processor->name);
}

/* By a hash, since a URL may hold a login. */
const char *bundle_download(const struct pack *bundle, const char *url)
{
    return json_member(json_at(bundle->manifest, "downloads"), sha256_hex(url));
}

const char *bundle_kubernetes(const struct pack *bundle, const char *wanted)
{
    const char *held = json_text(bundle->manifest, "kubernetes_version");
    return !wanted || version_in(held, wanted) ? held : wanted;
}

void bundle_set_defaults(const struct pack *bundle, const struct cluster *cluster,
                         const json_t *record, struct target *target)
{
    /* Bundles of gkube 0.1.0 do not say, and hold that release's defaults. */
    if (!cluster->plugin.version)
        target->plugin_version = str_or(json_text(bundle->manifest, "plugin_version"), "0.20.0");
    if (!json_text(record, "new_hosts.toolkit_version"))
        target->toolkit_version =
            str_or(json_text(bundle->manifest, "toolkit_version"), "1.20.0-1");
}

static json_t *system_of(const struct scene *scene)
{
    return json_object_get(json_at(scene->wishes->bundle->manifest, "systems"),
                           bundle_system(scene->platform));
}

bool bundle_has_package(const struct scene *scene, const char *name)
{
    return strlist_has(json_to_strlist(json_at(system_of(scene), "packages")), name);
}

json_t *bundle_images(const struct scene *scene)
{
    json_t *all = json_object_get(json_at(scene->wishes->bundle->manifest, "images"),
                                  scene->platform.processor->name);
    json_t *needed = json_object();
    struct strlist names = json_keys(all);
    STRLIST_EACH(name, names) {
        const char *hosts = json_text(json_object_get(all, name), "hosts");
        if (str_equal(hosts, FOR_MASTERS)     ? scene->host->is_master
            : str_equal(hosts, FOR_GPU_HOSTS) ? has_cards(scene)
                                              : true)
            json_object_set(needed, name, json_object_get(all, name));
    }
    return needed;
}

static int send_member(struct job *job, const char *member, const char *path, millis deadline,
                       struct error *err)
{
    SCRATCH(scratch);
    struct plan plan = {.scene = &job->scene};
    const struct file_part *part = pack_part(job->scene.wishes->bundle, member);
    if (!part)
        return fail(err, ERROR_DOWNLOAD, "the bundle has no %s", member);
    const struct action *send = plan_send(&plan, member, part, path);
    return action_run_script(job, send, send->script, deadline, err);
}

/* The package manager is given the index, and says which files it would need. */
int bundle_supply_packages(struct job *job, const struct action *action, millis deadline,
                           struct error *err)
{
    const char *folder = str_format(BUNDLE_FOLDER "/%s", job->task->step->name);
    struct remote_output output;
    if (send_member(job, json_text(system_of(&job->scene), "index"), str_format("%s/index", folder),
                    deadline, err) ||
        job_run_patiently(job, action, str_format("only_ask=1\n%s", action->script), deadline,
                          &output, err))
        return -1;
    if (output.status) {
        error_set(err, ERROR_DOWNLOAD, "the bundle does not suffice to %s", action->summary);
        error_set_detail(err, output.out);
        return fail_hint(err, "make it again, `--via` a host that is up to date like this one");
    }
    struct strlist lines = str_lines(output.out);
    STRLIST_EACH(line, lines) {
        const char *name = str_starts(line, "lacks ") ? line + strlen("lacks ") : NULL;
        if (name && (deadline_check(deadline, "the packages to be sent", err) ||
                     send_member(job, str_format("packages/%s", name),
                                 str_format("%s/%s", folder, name), deadline, err)))
            return -1;
    }
    return 0;
}
