/*
 * What gkube writes, as judged by several releases of the real containerd and dockerd. Files named
 * on the command line, *.toml and *.json, are tried as well.
 */
#include "tests/unit/components/probe.h"

#include "base/file.h"
#include "base/version.h"
#include "components/gpu/toolkit/toolkit.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/runtime/containerd_config.h"
#include "components/runtime/docker_flags.h"
#include "components/runtime/runtime.h"

#define V2 "plugins.\"io.containerd.grpc.v1.cri\""
#define V3 "plugins.\"io.containerd.cri.v1.runtime\""
#define IMPORTS "imports = ['/etc/containerd/conf.d/*.toml']\n"
#define OWN "max_container_log_line_size = 12345\n"
#define RUNTIME(cri, name) \
    "[" cri ".containerd.runtimes." name "]\nruntime_type = 'io.containerd.runc.v2'\n"

static struct strlist releases, extra_files;

struct machine {
    const char *programs, *etc;
};

static const char *run_on(struct machine machine, const char *script, int *status)
{
    return shell_output(str_format("tests/slow/sandbox %s %s %s", shell_quote(machine.programs),
                                   shell_quote(machine.etc), shell_quote(script)),
                        status);
}

static void put_on(struct machine machine, const char *path, const char *text)
{
    if (text)
        write_file(str_format("%s%s", machine.etc, path + strlen("/etc")), text);
}

static const char *version_on(struct machine machine, const char *program)
{
    return version_find(run_on(machine, str_format("%s --version", program), NULL));
}

static const struct example {
    const char *oldest, *main, *import_path, *import;
} examples[] = {
    {"1", .main = NULL},
    {"1", .main = "disabled_plugins = [\"cri\"]\n#root = \"/x\"\noom_score = 7\n"},
    {"1", .main = "[plugins.cri]\n" OWN "systemd_cgroup = true\n"},
    {"1", .main = "version = 1\nroot = '/var/lib/big'\n"},
    {"1", .main = "version = 2\n[" V2 "]\n" OWN "[" V2 ".cni]\nbin_dir = '/usr/lib/cni'\n"},
    {"1", .main = "version = 2\ndisabled_plugins = ['io.containerd.grpc.v1.cri', "
                  "'io.containerd.snapshotter.v1.zfs']\n" RUNTIME(V2, "crun")},
    {"1", .main = "version = 2\n" IMPORTS "[" V2 "]\n" OWN, "/etc/containerd/conf.d/99-nvidia.toml",
     "version = 2\n[" V2 ".containerd]\ndefault_runtime_name = 'runc'\n" RUNTIME(V2, "runc")
         RUNTIME(V2, "nvidia") "options = {SystemdCgroup = false}\n"},
    {"1", .main = "imports = [\n '../site/my cri.toml', # ours\n]\n", "/etc/site/my cri.toml",
     "version = 2\ndisabled_plugins = ['io.containerd.grpc.v1.cri']\n[" V2 "]\n" OWN},
    {"1", .main = "version = 2\n" IMPORTS, "/etc/containerd/conf.d/a.toml",
     "[" V2 ".cni]\nbin_dir = '/usr/lib/cni'\nmax_conf_num = 3\n"},
    {"2", .main = "version = 3\n[" V3 "]\n" OWN "[" V3 ".cni]\nbin_dir = '/usr/lib/cni'\n"},
    {"2", .main = "version = 3\ndisabled_plugins = ['io.containerd.cri.v1.images']\n"},
    {"2", .main = "version = 3\n" IMPORTS, "/etc/containerd/conf.d/a.toml",
     "version = 3\n[" V3 ".cni]\nbin_dirs = ['/own']\n" RUNTIME(V3, "crun")},
    {"2", .main = "version = 3\n" IMPORTS, "/etc/containerd/conf.d/a.toml",
     "[" V3 ".cni]\nbin_dir = '/usr/lib/cni'\n"},
    {"2", .main = "version = 3\n" IMPORTS "[" V3 "]\n" OWN, "/etc/containerd/conf.d/a.toml",
     "version = 2\n[debug]\nlevel = 'warn'\n"},
    {"2", .main = "disabled_plugins = ['cri']\n" IMPORTS, "/etc/containerd/conf.d/a.toml",
     "version = 3\n" RUNTIME(V3, "runc") "pod_annotations = ['a/*']\n"},
    {"2.3", .main = "version = 4\n[" V3 "]\n" OWN},
};

/* NULL if containerd refuses the configuration. */
static json_t *dump_of(struct machine machine)
{
    int status;
    const char *text = run_on(machine, "containerd config dump 2>/dev/null", &status);
    if (status)
        return NULL;
    struct error err = {0};
    struct toml *dump = toml_parse(text, "the dump", &err);
    if (!dump)
        fail_msg("%s", err.message);
    json_t *tree = json_object();
    struct strlist keys = str_words("root state oom_score debug grpc metrics plugins");
    STRLIST_EACH(key, keys)
        json_set_member(tree, key, toml_get(dump, key));
    return tree;
}

static void check_kept(const char *key, const json_t *before, const json_t *after)
{
    static const char gkubes[] = "sandbox_image sandbox bin_dir bin_dirs default_runtime_name "
                                 "SystemdCgroup systemd_cgroup nvidia";
    struct strlist keys = json_keys(before);
    STRLIST_EACH(name, keys)
        if (!strlist_has(str_words(gkubes), name))
            check_kept(name, json_object_get(before, name), json_object_get(after, name));

    /* A runtime's options that a file does not spell out leave the dump with their zero values. */
    bool is_zero = strlist_has(str_words("\"\" 0 false []"), json_compact(before));
    /* containerd fills this in again when it starts. */
    if (str_equal(json_string_value(before), "podsandbox") && !json_string_length(after))
        return;
    if (!json_is_object(before) && !json_equal(before, after) && (after || !is_zero))
        fail_msg("%s was %s, and is %s", key, json_compact(before), json_compact(after));
}

static void check_gkubes_settings(const json_t *dump, const char *version)
{
    bool is_split = version_at_least(version, "2");
    json_t *plugins = json_at(dump, "plugins");
    json_t *cri = json_object_get(plugins, is_split ? "io.containerd.cri.v1.runtime"
                                                    : "io.containerd.grpc.v1.cri");
    json_t *runtimes = json_at(cri, "containerd.runtimes");
    assert_string_equal(json_text(cri, "containerd.default_runtime_name"), "nvidia");
    assert_string_equal(json_text(runtimes, "nvidia.options.BinaryName"), NVIDIA_RUNTIME);
    struct strlist names = json_keys(runtimes);
    STRLIST_EACH(name, names)
        assert_true(
            json_is_true(json_at(json_object_get(runtimes, name), "options.SystemdCgroup")));
    assert_contains(
        str_or(json_text(cri, "cni.bin_dir"), json_compact(json_at(cri, "cni.bin_dirs"))), CNI_DIR);
    /* An image from another registry is the user's. */
    const char *pause = strstr(json_compact(plugins), "k8s.io/pause:");
    if (pause)
        assert_true(str_starts(pause, "k8s.io/pause:3.10.1\""));
}

static struct step_context *observed(struct machine machine, const char *version)
{
    return worker_context("kubernetes: {version: 1.34.3}",
                          str_format(T4_CARD "program containerd %s\n%s", version,
                                     run_on(machine, probe_script(CONTAINERD_IMPORTS), NULL)));
}

static void carry_out(struct machine machine, const struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct file_change *file = &plan->actions[i].file;
        put_on(machine, file->path, file->text);
        if (file->validate)
            run_on(machine, str_format("set -- %s; %s", shell_quote(file->path), file->validate),
                   NULL);
    }
}

static void try_on_containerd(const char *programs, const struct example *example)
{
    struct machine machine = {programs, test_directory()};
    const char *version = version_on(machine, "containerd");
    put_on(machine, CONTAINERD_CONFIG, example->main);
    put_on(machine, example->import_path, example->import);
    print_message("containerd %s: %.60s\n", version,
                  replaced(str_or(example->main, ""), "\n", " "));
    if (!version_at_least(version, example->oldest)) {
        assert_contains(refusal_of(&step_containerd, observed(machine, version))->message,
                        "supports no configuration version above");
        return;
    }

    json_t *before = dump_of(machine);
    struct plan *plan = plan_of(&step_containerd, observed(machine, version));
    carry_out(machine, plan);
    json_t *after = dump_of(machine);
    check_gkubes_settings(after, version);
    /* While the CRI is disabled, containerd 2 dumps its old table too, as it is written. */
    if (version_at_least(version, "2"))
        json_object_del(json_at(before, "plugins"), "io.containerd.grpc.v1.cri");
    if (before)
        check_kept("", before, after);
    if (str_contains(str_or(example->import, example->main), OWN) && !plan->notes.count)
        assert_contains(json_compact(after), ":12345,");
    assert_plan(&step_containerd, observed(machine, version), "start containerd");

    /* The dump validates next to nothing. */
    run_on(machine,
           str_format("containerd >/run/log 2>&1 &\n"
                      "until ctr version >/dev/null 2>&1; do kill -0 $! || break; sleep 0.1; done\n"
                      "%s || { grep -v level=info /run/log; exit 1; }",
                      script_variable(action_with(plan, "start containerd"), "health")),
           NULL);
}

static const char *extra_text(const char *path)
{
    struct error err = {0};
    const char *text = file_read(path, NULL, &err);
    if (!text)
        fail_msg("%s", err.message);
    return text;
}

TEST(the_releases_are_containerd_1_6_and_1_7_and_2)
{
    static const char *const series[] = {"1.6", "1.7", "2"};
    assert_int_equal(releases.count, LENGTH(series));
    for (size_t i = 0; i < LENGTH(series); i++)
        assert_true(version_in(
            version_on((struct machine){releases.items[i], test_directory()}, "containerd"),
            series[i]));
}

TEST(containerd_runs_with_gkubes_settings_and_all_others)
{
    STRLIST_EACH(programs, releases) {
        for (size_t i = 0; i < LENGTH(examples); i++)
            try_on_containerd(programs, &examples[i]);
        STRLIST_EACH(path, extra_files) {
            const char *text = extra_text(path);
            if (str_ends(path, ".toml"))
                try_on_containerd(
                    programs,
                    &(struct example){str_contains(text, "version = 3") ? "2" : "1", .main = text});
        }
    }
}

/* Before 23 it has no --validate; but it reads its file before it notices that it is not root. */
static bool dockerd_accepts(struct machine machine, const char *config, const char *flags)
{
    int status;
    put_on(machine, DAEMON_JSON, config);
    const char *output = run_on(machine, str_format("unshare --user dockerd %s", flags), &status);
    if (!str_contains(output, "root privileges") && !str_contains(output, "both as a flag"))
        fail_msg("dockerd %s with %s says: %s", flags, config, output);
    return str_contains(output, "root privileges");
}

/* gkube may refuse only what clashes, and must write nothing that does. */
static void try_on_dockerd(const char *programs, const char *config, const char *flags)
{
    struct machine machine = {programs, test_directory()};
    const char *version = version_on(machine, "dockerd");
    const char *lines =
        str_format(T4_CARD RUNNING("docker") "unit ExecStart={ argv[]=dockerd %s ; }\n"
                                             "program dockerd %s\ndocker runc cgroupfs false\n",
                   flags, version);
    struct plan plan = {
        .ctx = worker_context("runtime: docker", with_file(lines, DAEMON_JSON, config))};
    struct error err = {0};
    bool refuses = step_docker.decide(plan.ctx, &plan, &err) != 0;
    print_message("dockerd %s %s: %s\n", version, flags, refuses ? err.message : "merged");
    if (refuses) {
        const char *unaware = text_written(
            plan_of(&step_docker, worker_context("", with_file(T4_CARD, DAEMON_JSON, config))),
            DAEMON_JSON);
        assert_false(dockerd_accepts(machine, unaware, flags));
        return;
    }
    carry_out(machine, &plan);
    assert_true(dockerd_accepts(machine, text_written(&plan, DAEMON_JSON), flags));
}

TEST(dockerd_and_gkube_agree_on_what_clashes)
{
    static const char *const flags[] = {
        "-H fd://",
        "--exec-opt native.cgroupdriver=systemd --add-runtime nvidia=" NVIDIA_RUNTIME,
        "--exec-opt=native.cgroupdriver=cgroupfs",
        "--default-runtime=nvidia --add-runtime=other=/bin/true",
        "--default-runtime runc",
        "--insecure-registry 192.0.2.1:5000",
        "--log-opt max-file=2 -D",
        "--data-root /var/lib/big -l warn",
    };
    static const char *const configs[] = {
        "{}",
        "{\"hosts\": [\"unix:///run/a.sock\"], \"log-level\": \"info\"}",
        "{\"insecure-registries\": [\"192.0.2.2\"], \"log-opts\": {\"max-size\": \"1m\"}}",
    };
    STRLIST_EACH(programs, releases) {
        for (size_t i = 0; i < LENGTH(flags) * LENGTH(configs); i++)
            try_on_dockerd(programs, configs[i % LENGTH(configs)], flags[i / LENGTH(configs)]);
        STRLIST_EACH(path, extra_files)
            if (str_ends(path, ".json"))
                try_on_dockerd(programs, extra_text(path), flags[0]);
    }
}

static int fetch_releases(void **state)
{
    (void)state;
    struct strlist lines = str_lines(shell_output("tests/slow/fetch-runtimes", NULL));
    STRLIST_EACH(line, lines)
        if (*line == '/')
            strlist_add(&releases, line);
    return 0;
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++)
        strlist_add(&extra_files, arguments[i]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_releases_are_containerd_1_6_and_1_7_and_2),
        cmocka_unit_test(containerd_runs_with_gkubes_settings_and_all_others),
        cmocka_unit_test(dockerd_and_gkube_agree_on_what_clashes),
    };
    return cmocka_run_group_tests(tests, fetch_releases, NULL);
}
