/* Things that a host was set up with, and that would fail its installation half way. */
#include <fnmatch.h>

#include "base/version.h"
#include "diagnosis/checks.h"
#include "host/mounts.h"
#include "steps/packages.h"

static bool without_gpus(const struct scene *scene)
{
    return !on_gpu_hosts(scene);
}

static bool on_remote_masters(const struct scene *scene)
{
    return scene->host->is_master && !scene->host->ssh.is_local;
}

static bool would_get_docker(const struct scene *scene)
{
    return uses_docker(scene) && lacks_runtime(scene);
}

/* There gkube installs the package that has them. */
static bool has_its_modules(const struct scene *scene)
{
    return !platform_is_el(scene->platform, "10") ||
           facts_package(scene->facts, "kernel-modules-extra");
}

/* In the message, {} stands for what the probe has found under the key. */
static const struct obstacle {
    const char *check, *key;
    bool (*applies)(const struct scene *scene);
    const char *message, *hint;
} obstacles[] = {
    {"leftovers", "old-cluster-file", NULL, "{} is left from another cluster, and would be used",
     "if that cluster is gone, remove what is named"},
    {"leftovers", "kubelet-drop-in", NULL, "{} would replace the kubelet's command",
     "remove it, or the package that it belongs to"},
    {"leftovers", "missing-runtime", without_gpus,
     "containerd's default runtime is {}, which does not exist, so no pod could start",
     "set default_runtime_name to runc in /etc/containerd/config.toml"},
    {"leftovers", "toolkit-path", on_gpu_hosts,
     TOOLKIT_CONFIG " has {}, which does not exist, so no pod would get a GPU", "remove that line"},
    {"packages", "docker-snap", would_get_docker,
     "Docker is a snap here, which cannot use NVIDIA's runtime as gkube sets it up",
     "run `snap remove docker`, or leave `runtime` at containerd"},
    {"fapolicyd", "fapolicyd", NULL,
     "fapolicyd would deny the kubelet and the network plugins, which no rpm brings",
     "allow /usr/local/bin/, /opt/cni/bin/ and the containers' programs in /etc/fapolicyd/rules.d"},
    {"cgroups", "missing-controller", NULL, "the kernel runs without the cgroup controller {}",
     "take `cgroup_disable` off its command line, and reboot"},
    {"kernel-settings", "missing-module", has_its_modules,
     "the running kernel cannot load the module {}",
     "install this kernel's modules or boot another, and see that kernel.modules_disabled is 0"},
    {"disk", "boot-is-full", on_gpu_hosts, "/boot has no room to rebuild the initramfs",
     "remove old kernels"},
    {"ssh-forwarding", "no-forwarding", on_remote_masters,
     "sshd has `{}`, and gkube reaches the API server through a forwarded port",
     "allow local forwarding for this user in sshd_config, with a Match block if need be"},
};

int check_obstacles(const struct scene *scene, const char *check, struct error *err)
{
    for (const struct obstacle *row = obstacles; row < obstacles + LENGTH(obstacles); row++) {
        struct strlist things = facts_found(scene->facts, row->key);
        if (!things.count || !str_equal(row->check, check) ||
            (row->applies && !row->applies(scene)))
            continue;
        const char *gap = strstr(row->message, "{}");
        if (!gap)
            return found(err, NULL, row->hint, "%s", row->message);
        return found(err, NULL, row->hint, "%.*s%s%s", (int)(gap - row->message), row->message,
                     strlist_summary(things, 4), gap + strlen("{}"));
    }
    return 0;
}

int check_kubelet_flags(const struct scene *scene, struct error *err)
{
    static const struct {
        const char *version, *flags;
    } removed[] = {
        {"1.24", "--network-plugin --network-plugin-mtu --cni-bin-dir --cni-conf-dir "
                 "--cni-cache-dir --docker-endpoint --image-pull-progress-deadline"},
        {"1.27", "--container-runtime"},
    };
    struct strlist flags = facts_found(scene->facts, "kubelet-flag");
    STRLIST_EACH(flag, flags)
        for (size_t i = 0; i < LENGTH(removed); i++)
            if (version_at_least(scene->target->kubernetes_version, removed[i].version) &&
                strlist_has(str_words(removed[i].flags), flag))
                return found(err, NULL, "take it out of KUBELET_EXTRA_ARGS",
                             "/etc/default/kubelet has %s, which the kubelet refuses from %s on",
                             flag, removed[i].version);
    return 0;
}

static struct strlist packages_to_come(const struct scene *scene)
{
    struct strlist names = {0};
    const struct step *const steps[] = {&step_tools, &step_runtime_packages, &step_driver_packages};
    for (size_t i = 0; i < LENGTH(steps); i++) {
        struct plan plan = {.scene = scene};
        if ((steps[i]->applies && !steps[i]->applies(scene)) ||
            steps[i]->decide(scene, &plan, &(struct error){0}))
            continue;
        for (size_t k = 0; k < plan.count; k++)
            STRLIST_EACH(package, plan.actions[k].installs)
                strlist_add(&names, package);
    }
    return names;
}

/* Lines of "PATTERN WHY". */
int check_packages(const struct scene *scene, struct error *err)
{
    struct strlist blocks = facts_found(scene->facts, "blocked-package");
    bool has_runc = facts_package(scene->facts, "runc");
    struct strlist names = {0},
                   packages = blocks.count || has_runc ? packages_to_come(scene) : names;
    STRLIST_EACH(package, packages) {
        const char *name = str_split(package, '=').items[0];
        strlist_add(&names, name);
        STRLIST_EACH(block, blocks) {
            const char *why = strchr(block, ' ');
            /* apt installs a version that is asked for, whatever its priority. */
            bool is_overridden = strchr(package, '=') && str_contains(why, "priority");
            if (why && !is_overridden && fnmatch(str_split(block, ' ').items[0], name, 0) == 0)
                return found(err, NULL, "lift that, or install the package by hand",
                             "the host needs the package %s, and keeps it out with%s", name, why);
        }
    }
    if (!has_runc || !(strlist_has(names, "containerd.io") || strlist_has(names, "docker-ce")))
        return 0;
    return found(err, NULL,
                 "remove it, or install the distribution's containerd, which gkube then keeps",
                 "the package runc conflicts with containerd.io, and gkube removes no package");
}

/* Their names in /proc/self/mountinfo. */
int check_runtime_disk(const struct scene *scene, struct error *err)
{
    struct strlist unfit = str_words("overlay nfs nfs4 cifs smb3 ceph lustre gpfs beegfs fuseblk "
                                     "ecryptfs vfat exfat ntfs3");
    struct mount mount = mount_of(scene->facts, scene->target->runtime);
    if (scene->host->data_dir || probed(scene, "own-snapshotter") ||
        !(strlist_has(unfit, mount.type) || str_starts(mount.type, "fuse.")))
        return 0;
    return found(err, NULL, "set `data_dir` to a folder on a local ext4 or xfs disk",
                 "%s is on %s, which cannot hold containers' layers", mount.folder, mount.type);
}

int check_search_domains(const struct scene *scene, struct error *err)
{
    const char *domain = probed(scene, "wildcard-domain");
    if (!domain || json_text(scene->cluster->kubernetes.kubelet, "resolvConf"))
        return 0;
    return found(err, NULL, "name a file without that domain in `kubernetes.kubelet.resolvConf`",
                 "every name under the search domain %s resolves, so pods would get that address "
                 "for names outside the cluster",
                 str_lines(domain).items[0]);
}
