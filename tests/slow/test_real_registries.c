/* Registries and data_dir, as several releases of the real containerd read them. */
#include "tests/unit/components/probe.h"

#include "base/version.h"
#include "components/runtime/containerd_config.h"
#include "components/runtime/runtime.h"

/* Nothing listens in the sandbox, so the URL that containerd tries is in its complaint. */
#define SETTINGS                                                                            \
    "data_dir: /opt\nregistries: {localhost: {user: ada, password_env: TEST_PASS, mirror: " \
    "'https://127.0.0.1:1/v2/cache'}, '127.0.0.1:2': {plain_http: true}}\n"
#define DISK "found /opt:real /opt\nfound /opt:type xfs\n"
#define START                       \
    "containerd >/run/log 2>&1 &\n" \
    "until ctr version >/dev/null 2>&1; do kill -0 $! || break; sleep 0.1; done\n"
#define PULL(image) START "ctr images pull --hosts-dir /etc/containerd/certs.d " image " || true"

static const char *programs, *etc;

static const char *run(const char *script)
{
    return shell_output(str_format("tests/slow/sandbox %s %s %s", shell_quote(programs),
                                   shell_quote(etc), shell_quote(script)),
                        NULL);
}

static const char *probe_data(void)
{
    return run(str_format("data_dirs=/none; set +e\n%s", probe_script("probes/data-dir.sh")));
}

static void try_on(const char *version, const char *config)
{
    print_message("containerd %s: %s", version, config);
    write_file(str_format("%s/containerd/config.toml", etc), config);
    const char *lines =
        str_format(RUNNING("containerd") DISK "program containerd %s\n%s", version, probe_data());
    struct step_context *ctx =
        worker_context(SETTINGS, with_file(lines, CONTAINERD_CONFIG, config));
    context_run(ctx, &step_data_dir);
    context_run(ctx, &step_registries);
    context_run(ctx, &step_containerd);
    for (const struct host_file *file = ctx->facts->files;
         file < ctx->facts->files + ctx->facts->file_count; file++)
        if (str_starts(file->path, "/etc/containerd/"))
            write_file(str_format("%s%s", etc, file->path + strlen("/etc")), file->text);

    struct error err = {0};
    const struct toml *dump = toml_parse(run("containerd config dump 2>/dev/null"), "dump", &err);
    const json_t *registry = toml_get(dump, version_at_least(version, "2")
                                                ? "plugins.\"io.containerd.cri.v1.images\".registry"
                                                : "plugins.\"io.containerd.grpc.v1.cri\".registry");
    assert_string_equal(json_text(registry, "config_path"), "/etc/containerd/certs.d");
    assert_string_equal(json_text(registry, "configs.localhost.auth.password"), "a\"b\\c\nd");
    assert_contains(probe_data(), "found containerd-root /opt/containerd\n");
    run(START "ctr plugins ls | grep -E 'grpc\\.v1 +cri .* ok' && test -d /opt/containerd");
    assert_contains(run(PULL("localhost/a:1")), "https://127.0.0.1:1/v2/cache/a/manifests/1");
    assert_contains(run(PULL("127.0.0.1:2/a:1")), "http://127.0.0.1:2/v2/a/manifests/1");
}

TEST(containerd_takes_logins_mirrors_and_its_root)
{
    size_t tried = 0;
    setenv("TEST_PASS", "a\"b\\c\nd", 1);
    struct strlist lines = str_lines(shell_output("tests/slow/fetch-runtimes", NULL));
    STRLIST_EACH(line, lines) {
        if (*line != '/')
            continue;
        programs = line;
        etc = test_directory();
        const char *version = version_find(run("containerd --version"));
        try_on(version, "disabled_plugins = [\"cri\"]\n");
        try_on(version, "version = 2\n");
        tried++;
    }
    assert_int_equal(tried, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(containerd_takes_logins_mirrors_and_its_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
