/* The versions of Kubernetes that an upgrade goes through, within the skew rules. */
#include "base/version.h"
#include "workflows/upgrade.h"

static const char *kubelet_of(const json_t *node)
{
    return version_find(str_or(json_text(node, "status.nodeInfo.kubeletVersion"), ""));
}

static bool takes_part(const struct run_host *run_host)
{
    return run_host->selected && !run_host->stopped;
}

static const char *newest_server(const struct run *run)
{
    const char *newest = run->target.kubernetes_version;
    EACH_HOST(run_host, run) {
        const char *version = run_host->facts ? running_version(run_host->facts) : NULL;
        if (version_compare(version, newest) > 0)
            newest = version;
    }
    return newest;
}

static bool lags_a_minor(const struct run *run, const char *version)
{
    EACH_HOST(run_host, run)
        if (takes_part(run_host) && run_host->node.node &&
            version_minor(kubelet_of(run_host->node.node)) < version_minor(version))
            return true;
    return false;
}

static int check_skew(const json_t *node, const char *goal, struct error *err)
{
    const char *kubelet = kubelet_of(node), *name = json_text(node, "metadata.name");
    long allowed = version_at_least(kubelet, "1.25") ? 3 : 2;
    if (!kubelet || version_minor(goal) - version_minor(kubelet) <= allowed)
        return 0;
    error_set(err, ERROR_CHECK,
              "%s is left out, and its kubelet %s may be only %ld minor versions behind %s", name,
              kubelet, allowed, goal);
    return fail_hint(err, "include it, remove it, or upgrade to an earlier version first");
}

static int check_skipped_nodes(const struct run *run, const char *goal, struct error *err)
{
    EACH_HOST(run_host, run) {
        if (takes_part(run_host))
            continue;
        const char *server = run_host->facts ? running_version(run_host->facts) : NULL;
        if (run_host->host->is_master && version_compare(server, goal) < 0) {
            error_set(err, ERROR_CHECK,
                      "every control-plane node must be upgraded to %s first, and %s is left out",
                      goal, run_host->host->name);
            return fail_hint(err, "include it, fix it, or remove it with `gkube remove-node`");
        }
        if (check_skew(run_host->node.node, goal, err))
            return -1;
    }
    JSON_EACH(node, run->unlisted_nodes)
        if (check_skew(node, goal, err))
            return -1;
    return 0;
}

static int check_goal(const struct run *run, const char *running, const char *goal,
                      struct error *err)
{
    const char *why = NULL;
    if (version_compare(goal, running) < 0)
        why = "Kubernetes cannot be downgraded";
    else if (run->target.adopted)
        why = "gkube upgrades Kubernetes only in a cluster that it built";
    else if (str_equal(run->target.runtime, RUNTIME_DOCKER) && release_has_dockershim(running) &&
             !release_has_dockershim(goal))
        why = "gkube cannot move a node from the dockershim, which 1.24 lacks, to cri-dockerd";
    if (!why)
        return 0;
    error_set(err, ERROR_UNSUPPORTED, "the cluster runs %s, and the inventory says %s: %s", running,
              goal, why);
    return fail_hint(err, "set `kubernetes.version` to %s, or leave it out", running);
}

int upgrade_path(const struct run *run, struct strlist *versions, struct error *err)
{
    const char *wanted = run->cluster->kubernetes.version, *running = newest_server(run), *goal;
    *versions = (struct strlist){0};
    if (!wanted || version_in(running, wanted)) {
        strlist_add(versions, running);
        /* Workers must not pass a master that an earlier run did not get to. */
        return lags_a_minor(run, running) && !run->target.adopted
                   ? check_skipped_nodes(run, running, err)
                   : 0;
    }
    if (release_complete(wanted, &goal, err) || check_goal(run, running, goal, err) ||
        check_skipped_nodes(run, goal, err))
        return -1;

    if (lags_a_minor(run, running) && version_minor(goal) > version_minor(running))
        strlist_add(versions, running);
    for (long minor = version_minor(running) + 1; minor < version_minor(goal); minor++) {
        const char *version;
        if (release_complete(str_format("1.%ld", minor), &version, err))
            return fail_hint(err, "upgrade to a release of 1.%ld first", minor);
        strlist_add(versions, version);
    }
    strlist_add(versions, goal);
    return 0;
}
