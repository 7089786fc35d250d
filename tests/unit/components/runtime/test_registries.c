/* Private registries and their mirrors, for containerd and for Docker. */
#include "tests/unit/components/adopted.h"

#include "base/file.h"
#include "cluster/access.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/runtime/registries.h"
#include "components/runtime/runtime.h"
#include "tests/unit/ssh/sshd.h"

#define CONFIG "/etc/containerd/config.toml"
#define DAEMON "/etc/docker/daemon.json"
#define V1 "program containerd 1.7.24\n" RUNNING("containerd")
#define V2 "program containerd 2.1.4\n" RUNNING("containerd")
#define CRI_2 "plugins.\"io.containerd.grpc.v1.cri\""
#define CRI_3 "plugins.\"io.containerd.cri.v1.images\""
#define LOGIN "user: ada, password_env: TEST_PASS"
#define PASSWORD "a\"b\\c"
#define PRIVATE "registries: {'r.test:8443': {" LOGIN "}}\n"
#define PLAIN "registries: {r.test: {plain_http: true}}\n"

static const char *key_file, *certificate_file;

static int make_certificate(void **state)
{
    (void)state;
    setenv("TEST_PASS", PASSWORD, 1);
    key_file = str_format("%s/ca.key", test_directory());
    certificate_file = str_format("%s/ca.crt", path_directory(key_file));
    must_run("openssl req -x509 -nodes -newkey ed25519 -subj /CN=test -keyout %s -out %s",
             shell_quote(key_file), shell_quote(certificate_file));
    return 0;
}

static const char *with_authority(const char *others)
{
    return str_format("registries: {'r.test:8443': {ca_file: %s}, %s}\n", certificate_file, others);
}

static const char *value_in(const char *text, const char *key)
{
    struct error err = {0};
    const struct toml *document = toml_parse(text, "", &err);
    if (!document)
        fail_msg("%s", err.message);
    return toml_get(document, key) ? json_compact(toml_get(document, key)) : "none";
}

static void change_inventory(struct step_context *ctx, const char *settings)
{
    const struct step_context *next = worker_context(settings, "");
    ctx->cluster = next->cluster;
    ((struct target *)next->target)->adopted = ctx->target->adopted;
    ctx->target = next->target;
}

TEST(a_login_goes_into_the_table_of_the_files_version)
{
    static const char *const cases[][3] = {
        {V1, "version = 2\n", CRI_2},
        {V2, "version = 2\n", CRI_2},
        {V2, "version = 3\n", CRI_3},
        {"program containerd 2.3.0\n", "version = 4\n", CRI_3},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct plan *plan =
            plan_of(&step_containerd, worker_context("registries: {docker.io: {" LOGIN "}}\n",
                                                     with_file(cases[i][0], CONFIG, cases[i][1])));
        const struct action *edit = action_with(plan, CONFIG);
        assert_string_equal(
            value_in(edit->file.text, str_format("%s.registry", cases[i][2])),
            "{\"configs\":{\"registry-1.docker.io\":{\"auth\":{\"username\":\"ada\","
            "\"password\":\"a\\\"b\\\\c\"}}}}");
        assert_int_equal(edit->file.mode, 0600);
        assert_lacks(action_diff(edit), "b\\");
    }
}

TEST(a_login_leaves_with_its_entry_and_with_the_cluster)
{
    const char *own = "version = 2\n[" CRI_2 ".registry.configs.\"own.test\".auth]\nauth = \"x\"\n";
    struct step_context *ctx = worker_context(PRIVATE, with_file(V1, CONFIG, own));
    context_run(ctx, &step_containerd);
    assert_plan(&step_containerd, ctx, "");
    const struct action *undo = action_with(plan_of(&step_undo_containerd, ctx), CONFIG);
    assert_string_equal(undo->file.text, own);
    assert_int_equal(undo->file.mode, 0644);

    change_inventory(ctx, "");
    const struct action *edit = action_with(plan_of(&step_containerd, ctx), CONFIG);
    assert_string_equal(value_in(edit->file.text, CRI_2 ".registry.configs"),
                        "{\"own.test\":{\"auth\":{\"auth\":\"x\"}}}");
    assert_lacks(edit->file.edits, "r.test");
}

TEST(an_adopted_node_gets_its_login_and_keeps_its_own_runtime)
{
    const char *own =
        "version = 2\n[" CRI_2 ".containerd]\ndefault_runtime_name = 'gpu'\n[" CRI_2
        ".containerd.runtimes.gpu.options]\nBinaryName = 'nvidia-container-runtime'\n";
    struct step_context *ctx =
        in_adopted(worker_context(PRIVATE, with_file(BY_HAND T4_CARD V1, CONFIG, own)),
                   kubeadm_objects("1.30.2"));
    context_run(ctx, &step_containerd);
    assert_contains(facts_text(ctx->facts, CONFIG), "username = \"ada\"");
    assert_lacks(facts_text(ctx->facts, CONFIG), "runtimes.nvidia");
    change_inventory(ctx, "");
    assert_string_equal(text_written(plan_of(&step_containerd, ctx), CONFIG), own);
}

static const char *edited(const char *lines, const char *config)
{
    return text_written(
        plan_of(&step_containerd, worker_context(PLAIN, with_file(lines, CONFIG, config))), CONFIG);
}

TEST(containerd_is_pointed_at_the_registries_folder)
{
    assert_string_equal(value_in(edited(V1, "version = 2\n"), CRI_2 ".registry.config_path"),
                        "\"" CONTAINERD_CERTS "\"");
    assert_lacks(edited(V2, "version = 3\n"), "use_local_image_pull");
    const char *both = edited(V2, "version = 3\n[" CRI_3 ".registry]\nconfig_path = '/own'\n");
    assert_string_equal(value_in(both, CRI_3 ".registry.config_path"),
                        "\"/own:" CONTAINERD_CERTS "\"");
    assert_string_equal(value_in(both, CRI_3 ".use_local_image_pull"), "true");
    const char *old = "version = 2\n[" CRI_2 ".registry]\nconfig_path = '/own'\n";
    assert_contains(
        refusal_of(&step_containerd, worker_context(PLAIN, with_file(V2, CONFIG, old)))->message,
        "only one directory");
    assert_lacks(text_written(plan_of(&step_containerd, worker_context("", V1)), CONFIG),
                 "config_path");
}

TEST(settings_that_containerd_cannot_combine_are_refused)
{
    const char *old = "version = 2\n[" CRI_2 ".registry.mirrors.\"docker.io\"]\nendpoint = ['x']\n";
    assert_contains(
        refusal_of(&step_containerd, worker_context(PLAIN, with_file(V1, CONFIG, old)))->message,
        "has registry.mirrors");
    assert_contains(
        summaries(plan_of(&step_containerd, worker_context(PRIVATE, with_file(V1, CONFIG, old)))),
        "change " CONFIG);

    const char *own = with_file(V1, CONTAINERD_CERTS "/r.test/hosts.toml", "server = 'x'\n");
    assert_contains(refusal_of(&step_registries, worker_context(PLAIN, own))->message,
                    "already configures");
    assert_plan(&step_registries, worker_context("", own), "");
    assert_plan(&step_undo_registries, worker_context(PLAIN, own), "");
}

TEST(a_mirror_is_trusted_by_its_own_authority)
{
    struct step_context *ctx =
        worker_context(with_authority("nvcr.io: {mirror: 'https://r.test:8443/v2/nv'}, r.test: "
                                      "{plain_http: true}"),
                       with_file(V1, CONTAINERD_CERTS "/nvcr.io/own.crt", ""));
    struct plan *plan = plan_of(&step_registries, ctx);
    assert_contains(text_written(plan, CONTAINERD_CERTS "/r.test:8443/gkube.crt"),
                    "BEGIN CERTIFICATE");
    const char *hosts = text_written(plan, CONTAINERD_CERTS "/nvcr.io/hosts.toml");
    assert_string_equal(value_in(hosts, "ca"), "[\"" CONTAINERD_CERTS "/nvcr.io/own.crt\"]");
    assert_string_equal(value_in(hosts, "host"),
                        "{\"https://r.test:8443/v2/nv\":{\"capabilities\":[\"pull\",\"resolve\"],"
                        "\"ca\":[\"" CONTAINERD_CERTS
                        "/r.test:8443/gkube.crt\"],\"override_path\":true}}");
    assert_string_equal(
        value_in(text_written(plan, CONTAINERD_CERTS "/r.test/hosts.toml"), "server"),
        "\"http://r.test\"");

    context_run(ctx, &step_registries);
    assert_plan(&step_registries, ctx, "");
    assert_int_equal(plan_of(&step_undo_registries, ctx)->count, 4);
    change_inventory(ctx, with_authority(""));
    assert_plan(&step_registries, ctx,
                "remove " CONTAINERD_CERTS "/nvcr.io/hosts.toml; remove " CONTAINERD_CERTS
                "/r.test/hosts.toml; remove the registries' empty directories");
}

TEST(ctr_is_given_no_image_that_needs_a_password)
{
    const char *settings =
        "mirrors: {images: {ghcr.io: 'r.test:8443/gh'}}\nregistries: {'r.test:8443': "
        "{" LOGIN "}, nvcr.io: {mirror: 'https://r.test:8443'}}\n";
    const char *images = script_variable(
        plan_of(&step_images, worker_context(settings, T4_CARD))->actions, "images");
    assert_contains(images, "registry.k8s.io/pause");
    assert_lacks(images, "r.test");
    assert_lacks(images, "nvcr.io");
}

TEST(docker_keeps_its_own_entries_and_is_not_restarted)
{
    const char *own = "{\"insecure-registries\": [\"own.test\", \"both.test\"]}";
    struct step_context *ctx = worker_context(
        WITH_DOCKER "registries: {r.test: {plain_http: true}, both.test: {plain_http: "
                    "true}, docker.io: {mirror: 'https://m.test'}}\n",
        with_file(RUNNING("docker") JOINED, DAEMON, own));
    assert_plan(&step_registries, ctx,
                "change " DAEMON "; create " DOCKER_LISTS_RECORD "; reload Docker's registries");
    context_run(ctx, &step_registries);
    assert_tree(tree_of(facts_text(ctx->facts, DAEMON)),
                "{insecure-registries: [r.test, own.test, both.test], registry-mirrors: "
                "['https://m.test']}");
    assert_plan(&step_registries, ctx, "");
    assert_tree(tree_of(text_written(plan_of(&step_undo_registries, ctx), DAEMON)), own);

    change_inventory(ctx, WITH_DOCKER);
    assert_tree(tree_of(text_written(plan_of(&step_registries, ctx), DAEMON)),
                "{insecure-registries: [own.test, both.test], registry-mirrors: []}");
}

TEST(with_docker_the_kubelet_has_the_logins)
{
    struct step_context *ctx = worker_context(WITH_DOCKER PRIVATE, "");
    const struct action *logins = action_with(plan_of(&step_registries, ctx), KUBELET_LOGINS);
    assert_tree(tree_of(logins->file.text), "{auths: {'r.test:8443': {auth: YWRhOmEiYlxj}}}");
    assert_int_equal(logins->file.mode, 0600);
    assert_lacks(action_diff(logins), "YWRh");
    assert_string_equal(script_variable(plan_of(&step_images, ctx)->actions, "logins"),
                        KUBELET_DIR);
    context_run(ctx, &step_registries);
    assert_plan(&step_registries, ctx, "");
    assert_plan(&step_undo_registries, ctx, "remove " KUBELET_LOGINS);

    const char *own = "{\"auths\": {\"r.test:8443\": {\"auth\": \"b2xk\"}, \"own.test\": {}}}";
    ctx = worker_context(WITH_DOCKER PRIVATE, with_file("", KUBELET_LOGINS, own));
    context_run(ctx, &step_registries);
    change_inventory(ctx, WITH_DOCKER);
    assert_tree(tree_of(text_written(plan_of(&step_registries, ctx), KUBELET_LOGINS)), own);
}

TEST(kubeadm_leaves_to_the_kubelet_what_it_has_no_password_for)
{
    const char *mirror = "mirrors: {images: {registry.k8s.io: 'r.test:8443'}}\n" PRIVATE;
    const struct step_context *docker = master_context(str_format(WITH_DOCKER "%s", mirror), "");
    assert_contains(plan_of(&step_control_plane, docker)->actions->script, "ImagePull");
    assert_lacks(plan_of(&step_control_plane, master_context(mirror, ""))->actions->script,
                 "ImagePull");
}

TEST(the_pause_image_follows_a_change_of_mirror)
{
    struct step_context *ctx = worker_context("mirrors: {images: {registry.k8s.io: a.test}}\n", V1);
    context_run(ctx, &step_containerd);
    change_inventory(ctx, "mirrors: {images: {registry.k8s.io: b.test}}\n");
    assert_contains(text_written(plan_of(&step_containerd, ctx), CONFIG), "b.test/pause:");
}

TEST(registries_that_cannot_work_are_refused)
{
    static const char *const cases[][2] = {
        {"{'https://r.test': {}}", "without a scheme"},
        {"{'ada:hunter2@r.test': {}}", "without a scheme"},
        {"{index.docker.io: {}}", "write docker.io"},
        {"{r.test: {user: ada, password: hunter2}}", "is a secret"},
        {"{r.test: {user: ada}}", "without a password"},
        {"{r.test: {plain_http: true, ca_file: a}}", "both plain_http and a ca_file"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const char *refusal = inventory_refusal(str_format("registries: %s\n", cases[i][0]));
        assert_contains(refusal, cases[i][1]);
        assert_lacks(refusal, "hunter2");
    }
    const char *mirror = WITH_DOCKER "registries: {nvcr.io: {mirror: 'https://m.test'}}\n";
    assert_contains(refusal_of(&step_registries, worker_context(mirror, ""))->message,
                    "only for docker.io");

    const char *const files[][2] = {
        {key_file, "a private key"}, {"/dev/null", "no certificate"}, {"missing", "tests/missing"}};
    for (size_t i = 0; i < LENGTH(files); i++) {
        struct error err = {0};
        assert_null(access_load(
            cluster_of(str_format("registries: {r.test: {ca_file: %s}}\n", files[i][0])), &err));
        assert_contains(err.message, files[i][1]);
        assert_int_equal(err.code, ERROR_USAGE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_login_goes_into_the_table_of_the_files_version),
        cmocka_unit_test(a_login_leaves_with_its_entry_and_with_the_cluster),
        cmocka_unit_test(an_adopted_node_gets_its_login_and_keeps_its_own_runtime),
        cmocka_unit_test(containerd_is_pointed_at_the_registries_folder),
        cmocka_unit_test(settings_that_containerd_cannot_combine_are_refused),
        cmocka_unit_test(a_mirror_is_trusted_by_its_own_authority),
        cmocka_unit_test(ctr_is_given_no_image_that_needs_a_password),
        cmocka_unit_test(docker_keeps_its_own_entries_and_is_not_restarted),
        cmocka_unit_test(with_docker_the_kubelet_has_the_logins),
        cmocka_unit_test(kubeadm_leaves_to_the_kubelet_what_it_has_no_password_for),
        cmocka_unit_test(the_pause_image_follows_a_change_of_mirror),
        cmocka_unit_test(registries_that_cannot_work_are_refused),
    };
    return cmocka_run_group_tests(tests, make_certificate, NULL);
}
