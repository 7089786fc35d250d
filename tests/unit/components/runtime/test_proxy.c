/* The proxy, from the inventory to scripts and runtimes. */
#include "tests/unit/components/context.h"

#include "base/secret.h"
#include "cluster/access.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/os/packages/packages.h"
#include "components/runtime/runtime.h"

#define PROXY "proxy: http://p.test:3128\n"
#define WITH_LOGIN \
    "proxy: {url: 'http://p.test:3128', user: 'corp\\ada', password_env: TEST_PASS}\n"
#define VARIABLES "/etc/default/gkube-proxy"
#define CONTAINERD RUNNING("containerd") "unit KillMode=process\n"

static const char *script_of(const struct step *step, const struct step_context *ctx,
                             const char *summary)
{
    return action_script(action_with(plan_of(step, ctx), summary), ctx);
}

TEST(only_what_reaches_the_outside_gets_the_proxy)
{
    struct step_context *ctx = master_context(PROXY, "");
    assert_contains(script_of(&step_tools, ctx, "install"), "p.test:3128");
    assert_contains(script_of(&step_binaries, ctx, "kubelet"), "p.test:3128");
    assert_contains(script_of(&step_images, ctx, "pull"), "p.test:3128");
    assert_lacks(script_of(&step_control_plane, ctx, "kubeadm init"), "p.test");
    assert_lacks(script_of(&step_tools, master_context("", ""), "install"), "http_proxy");
}

TEST(the_cluster_is_never_reached_through_the_proxy)
{
    assert_string_equal(
        no_proxy_list(worker_context("proxy: {url: 'http://p.test:80', no_proxy: ['*.Corp.test', "
                                     "'a.test, localhost', 'fd00::/8']}\nkubernetes: {pod_cidr: "
                                     "10.32.0.0/16, kubelet: {clusterDomain: gpu.test}}\n",
                                     "")),
        ".corp.test,a.test,fd00::/8,10.32.0.0/16,10.96.0.0/12,.svc,.gpu.test,192.0.2.10,"
        "192.0.2.21,127.0.0.1,::1,localhost,m1,n1");
}

TEST(a_mirror_in_an_excepted_subnet_is_named_for_programs_that_know_no_subnets)
{
    const char *list = no_proxy_list(worker_context(
        "proxy: {url: 'http://p.test:80', no_proxy: 198.51.100.0/24}\nmirrors: {docker: "
        "'http://198.51.100.7:81/d', cuda: 'http://203.0.113.7/c'}\n",
        ""));
    assert_contains(list, ",198.51.100.7,");
    assert_lacks(list, "203.0.113.7");
}

static void add_hosts(struct step_context *ctx, size_t count)
{
    struct cluster *cluster = NEW(struct cluster);
    *cluster = *ctx->cluster;
    cluster->hosts = NULL;
    cluster->host_count = 0;
    for (size_t i = 0; i < ctx->cluster->host_count; i++)
        APPEND(cluster->hosts, cluster->host_count) = ctx->cluster->hosts[i];
    for (size_t i = 0; i < count; i++)
        APPEND(cluster->hosts, cluster->host_count) =
            (struct host){.name = str_format("new-%zu", i)};
    ctx->cluster = cluster;
}

TEST(a_new_node_restarts_no_runtime_unless_it_is_a_registry)
{
    struct step_context *ctx =
        worker_context(PROXY "registries: {'new-0:5000': {plain_http: true}}\n", CONTAINERD JOINED);
    struct step_context *plain = worker_context(PROXY, CONTAINERD JOINED);
    context_run(ctx, &step_proxy);
    context_run(plain, &step_proxy);
    add_hosts(ctx, 1);
    add_hosts(plain, 20000);
    assert_plan(&step_proxy, ctx, "change " VARIABLES "; restart containerd");
    assert_plan(&step_proxy, plain, "");
    assert_in_range(strlen(no_proxy_list(plain)), 1000, 64 * 1024);
}

TEST(the_password_is_escaped_and_shown_to_nobody)
{
    setenv("TEST_PASS", "p@ss w'rd", 1);
    struct plan *plan = plan_of(&step_proxy, worker_context(WITH_LOGIN, CONTAINERD));
    const struct action *variables = action_with(plan, VARIABLES);
    assert_contains(variables->file.text,
                    "HTTPS_PROXY=http://corp%5Cada:p%40ss%20w%27rd@p.test:3128\n");
    assert_int_equal(variables->file.mode, 0600);
    assert_lacks(action_diff(variables), "w%27rd");
    assert_lacks(action_with(plan, "gkube-proxy.conf")->file.text, "p.test");
    assert_string_equal(secret_redact("p@ss w'rd p%40ss%20w%27rd"), "[secret] [secret]");

    struct error err = {0};
    unsetenv("TEST_PASS");
    assert_null(access_load(cluster_of(WITH_LOGIN), &err));
    assert_string_equal(err.message, "proxy.password_env: the variable TEST_PASS is not set");
}

static unsigned effects_with(const char *settings, const char *lines)
{
    return plan_effects(plan_of(&step_proxy, worker_context(settings, lines)));
}

TEST(a_restart_that_stops_containers_needs_consent)
{
    assert_int_equal(effects_with(PROXY, CONTAINERD JOINED), 0);
    assert_int_equal(effects_with(PROXY WITH_DOCKER, RUNNING("docker") JOINED), EFFECT_DISRUPT);
    assert_int_equal(effects_with(PROXY WITH_DOCKER, RUNNING("docker") "workload container a\n"),
                     EFFECT_DISRUPT);
    assert_int_equal(
        effects_with(PROXY WITH_DOCKER, RUNNING("docker") JOINED "docker nvidia systemd true\n"),
        0);
    assert_int_equal(effects_with(PROXY WITH_DOCKER, RUNNING("docker") "workload GPU process 1\n"),
                     0);
}

TEST(the_proxy_goes_with_its_key_and_with_the_cluster)
{
    const char *removal = "remove /etc/systemd/system/containerd.service.d/gkube-proxy.conf; "
                          "remove " VARIABLES "; restart containerd";
    struct step_context *ctx = worker_context(PROXY, CONTAINERD);
    assert_plan(&step_undo_proxy, ctx, "");
    context_run(ctx, &step_proxy);
    assert_plan(&step_undo_proxy, ctx, removal);
    ctx->cluster = cluster_of("");
    assert_plan(&step_proxy, ctx, removal);

    struct step_context *busy =
        worker_context(PROXY WITH_DOCKER, RUNNING("docker") "workload container a\n");
    context_run(busy, &step_proxy);
    assert_lacks(summaries(plan_of(&step_undo_proxy, busy)), "restart");
    assert_contains(notes_of(plan_of(&step_undo_proxy, busy)), "would stop container a");
}

TEST(a_proxy_that_cannot_work_is_refused)
{
    static const char *const cases[][2] = {
        {"p.test:3128", "must be an http or https URL"},
        {"http://p.test", "with a port"},
        {"http://p.test:80/proxy.pac", "no path"},
        {"http://ada:hunter2@p.test:80", "password_env"},
        {"{url: 'http://p.test:80', user: ada, password: hunter2}", "is a secret"},
        {"{url: 'http://p.test:80', user: 'ada:hunter2'}", "without a colon"},
        {"{url: 'http://p.test:80', user: ada}", "a user without a password"},
        {"{url: 'http://p.test:80', password_env: A}", "a password without a user"},
        {"{url: 'http://p.test:80', no_proxy: 'a.test:80'}", "without a scheme or a port"},
        {"{url: 'http://p.test:80', no_proxy: '10.0.*'}", "addresses or subnets"},
        {"{no_proxy: a.test}", "proxy has no url"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const char *refusal = inventory_refusal(str_format("proxy: %s\n", cases[i][0]));
        assert_contains(refusal, cases[i][1]);
        assert_lacks(refusal, "hunter2");
    }
}

#define ENVIRONMENT "found proxy-variable /etc/environment:"
#define PROFILE "found proxy-variable /etc/profile.d/site.sh:"

TEST(a_host_keeps_the_proxy_that_it_was_set_up_with)
{
    const char *cases[][2] = {
        {ENVIRONMENT "https_proxy=\"http://p:1\"\r\n", "http://p:1"},
        {ENVIRONMENT "HTTPS_PROXY=p:1\n", "http://p:1"},
        {ENVIRONMENT "http_proxy=http://p:1\n", ""},
        {ENVIRONMENT "https_proxy=http://p:1\n" ENVIRONMENT "no_proxy=*\n", ""},
        {PROFILE "export http_proxy=http://p:2 https_proxy=${http_proxy} # site\n", "http://p:2"},
        {PROFILE "export https_proxy=$(cat /etc/proxy)\n", ""},
        {"found proxy-apt Acquire::https::Proxy=http://p:3\n", "http://p:3"},
        {"found proxy-apt Acquire::http::Proxy=http://cache:3142\n", ""},
        {"found proxy-apt Acquire::https::Proxy=DIRECT\n", ""},
        {"found proxy-dnf proxy = http://p:4\nfound proxy-dnf proxy_username=ada\n"
         "found proxy-dnf proxy_password=a b\n",
         "http://ada:a%20b@p:4"},
        {"found proxy-dnf proxy=_none_\n", ""},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_string_equal(str_or(proxy_for(worker_context("", cases[i][0])).url, ""),
                            cases[i][1]);
    assert_lacks(secret_redact("via http://ada:a%20b@p:4"), "a%20b");
    assert_contains(proxy_for(worker_context(PROXY, cases[0][0])).url, "p.test");
}

TEST(a_runtime_that_works_keeps_its_own_way)
{
    const char *site = ENVIRONMENT "https_proxy=http://p:1\n" ENVIRONMENT "no_proxy=*.corp.test\n";
    assert_contains(text_written(plan_of(&step_proxy, worker_context("", site)), VARIABLES),
                    "HTTPS_PROXY=http://p:1\nNO_PROXY=.corp.test,10.244.0.0/16");
    assert_plan(&step_proxy, worker_context("", str_format(JOINED "%s", site)), "");
    assert_plan(&step_proxy,
                worker_context("", str_format("found runtime-has-proxy containerd\n%s", site)), "");
}

TEST(a_hosts_proxy_reaches_no_further_than_it_should)
{
    const char *site = "found proxy-dnf proxy=http://p:4\nfound runtime-has-proxy docker\n";
    struct step_context *ctx =
        worker_context("registries: {'own.test:5000': {plain_http: true}}", site);
    assert_contains(text_written(plan_of(&step_proxy, ctx), VARIABLES), "NO_PROXY=own.test,");
    assert_null(proxy_for(worker_context("proxy: none", site)).url);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_reaches_the_outside_gets_the_proxy),
        cmocka_unit_test(the_cluster_is_never_reached_through_the_proxy),
        cmocka_unit_test(a_mirror_in_an_excepted_subnet_is_named_for_programs_that_know_no_subnets),
        cmocka_unit_test(a_new_node_restarts_no_runtime_unless_it_is_a_registry),
        cmocka_unit_test(the_password_is_escaped_and_shown_to_nobody),
        cmocka_unit_test(a_restart_that_stops_containers_needs_consent),
        cmocka_unit_test(the_proxy_goes_with_its_key_and_with_the_cluster),
        cmocka_unit_test(a_proxy_that_cannot_work_is_refused),
        cmocka_unit_test(a_host_keeps_the_proxy_that_it_was_set_up_with),
        cmocka_unit_test(a_runtime_that_works_keeps_its_own_way),
        cmocka_unit_test(a_hosts_proxy_reaches_no_further_than_it_should),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
