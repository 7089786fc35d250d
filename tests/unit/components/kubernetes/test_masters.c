/* Several masters, and moving to another endpoint. */
#include "tests/unit/components/context.h"

#include "base/file.h"
#include "base/secret.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/membership/membership.h"
#include "engine/internal.h"
#include "format/template.h"
#include "inventory/inventory.h"
#include "observe/internal.h"
#include "tests/unit/ssh/sshd.h"
#include "workflows/workflows.h"

#define WHOLE JOINED CONTROL_PLANE "path " KUBEADM_MARK "\n"
#define DIRECT "clusters: [{cluster: {server: 'https://192.0.2.10:6443'}}]\n"

static struct step_context *behind_proxy(struct step_context *ctx)
{
    struct target *target = (struct target *)ctx->target;
    target->endpoint = API_PROXY_ENDPOINT;
    target->masters = tree_of("{m1: 192.0.2.10, n1: 192.0.2.21}");
    return ctx;
}

static struct step_context *second_master(const char *lines)
{
    struct step_context *ctx = behind_proxy(worker_context("", lines));
    ctx->cluster->hosts[1].is_master = true;
    context_add_object(ctx, CLUSTER_INFO, json_pack("{s:{s:s}}", "data", "kubeconfig", DIRECT));
    return ctx;
}

static void ignore_event(const struct event *event, void *context)
{
    (void)event, (void)context;
}

/* NULL stands for a master that does not answer. None has an API to ask. */
static struct run *three_masters(const char *a, const char *b, const char *c)
{
    struct run_options options = {.parallel = 1, .deadline = NEVER, .on_event = ignore_event};
    struct run *run = run_new(
        inventory_parse("masters: [a, b, {name: c, address: 192.0.2.3}]", "i", &(struct error){0}),
        &workflow_up, &options);
    const char *lines[] = {a, b, c};
    for (size_t i = 0; i < 3; i++) {
        if (lines[i])
            run->hosts[i].facts = facts_of(lines[i]);
        else
            run_host_set_read_error(&run->hosts[i], &(struct error){.code = ERROR_UNREACHABLE});
    }
    masters_elect(run);
    return run;
}

static const char *leader(const char *a, const char *b, const char *c)
{
    struct error err = {0};
    struct run *run = three_masters(a, b, c);
    const char *name = masters_refuse_blind_start(run, &err) ? "nobody" : run->master->host->name;
    run_free(run);
    return name;
}

TEST(the_first_master_with_a_control_plane_leads)
{
    assert_string_equal(leader("", "", ""), "a");
    assert_string_equal(leader(NULL, WHOLE, WHOLE), "b");
    assert_string_equal(leader("", "", WHOLE), "c");
    assert_string_equal(leader(CONTROL_PLANE, WHOLE, ""), "b");
    assert_string_equal(leader(JOINED, WHOLE, ""), "b");
    assert_string_equal(leader("", CONTROL_PLANE, ""), "b");
}

TEST(no_control_plane_is_started_while_a_master_is_silent)
{
    assert_string_equal(leader("", "", NULL), "nobody");
}

TEST(a_silent_master_keeps_its_place_in_the_proxies)
{
    struct run *run = three_masters(NULL, WHOLE, NULL);
    run->hosts[1].address = "192.0.2.2";
    run->target.masters = tree_of("{a: 192.0.2.1, gone: 192.0.2.9, unlisted: 192.0.2.8}");
    run->unlisted_nodes = tree_of(
        "[{metadata: {name: unlisted, labels: {node-role.kubernetes.io/control-plane: ''}}}]");
    masters_resolve(run);
    assert_string_equal(run->target.endpoint, API_PROXY_ENDPOINT);
    assert_tree(run->target.masters,
                "{a: 192.0.2.1, b: 192.0.2.2, c: 192.0.2.3, unlisted: 192.0.2.8}");
    run_free(run);
}

TEST(a_master_joins_with_a_key_that_is_never_shown)
{
    struct plan *plan = plan_of(&step_join_master, second_master(""));
    assert_string_equal(summaries(plan),
                        "prepare etcd for the new member; run kubeadm init phase upload-certs; "
                        "create a join token; "
                        "run kubeadm join; delete the join token; delete the shared certificates; "
                        "wait for the node to register");
    const struct action *upload = action_with(plan, "upload-certs");
    const char *key = json_text(tree_of(script_variable(upload, "config")), "certificateKey");
    const char *join = script_variable(action_with(plan, "kubeadm join"), "config");
    assert_true(upload->on_the_master && action_with(plan, "shared certificates")->always);
    assert_string_equal(json_text(tree_of(join), "controlPlane.certificateKey"), key);
    assert_lacks(secret_redact(join), key);
}

TEST(only_a_master_that_is_not_whole_starts_again)
{
    struct step_context *ctx = second_master(WHOLE);
    ctx->node.node = json_object();
    assert_plan(&step_join_master, ctx, "");

    ctx->facts = facts_of(JOINED "path " KUBEADM_MARK "\n");
    assert_plan(&step_control_plane, ctx, "");
    struct plan *plan = plan_of(&step_join_master, ctx);
    assert_true(action_with(plan, "prepare etcd") < action_with(plan, "remove Kubernetes' data"));
    assert_int_equal(plan_effects(plan), EFFECT_EVICT);

    ctx = second_master(WHOLE);
    ctx->node.node = json_object();
    context_add_object(ctx, CLUSTER_RECORD, tree_of("data: {removed.n1: then}"));
    assert_contains(refusal_of(&step_join_master, ctx)->hint, "--readmit n1");
    strlist_add(&((struct step_options *)ctx->options)->readmitted, "n1");
    plan = plan_of(&step_join_master, ctx);
    assert_true(action_with(plan, "run kubeadm join") < action_with(plan, "the node's removal"));
}

TEST(a_kubelet_moves_only_to_an_endpoint_that_answers)
{
    const char *lines = with_file(JOINED RUNNING("kubelet"), KUBELET_CONF, DIRECT);
    assert_plan(&step_endpoint, worker_context("", lines), "");
    assert_plan(&step_endpoint, behind_proxy(master_context("", lines)), "");

    struct plan *plan = plan_of(&step_endpoint, behind_proxy(worker_context("", lines)));
    assert_string_equal(summaries(plan), "change " KUBELET_CONF "; restart kubelet");
    assert_contains(text_written(plan, KUBELET_CONF), "'https://127.0.0.1:6444'");
    assert_contains(plan->actions[0].file.validate, "127.0.0.1:6444");
}

TEST(kube_proxy_moves_only_when_every_node_has_a_proxy)
{
    struct step_context *ctx = behind_proxy(master_context("", WHOLE));
    context_add_object(ctx, KUBE_PROXY_CONFIG,
                       json_pack("{s:{s:s}}", "data", "kubeconfig.conf", DIRECT));
    assert_contains(summaries(plan_of(&step_kube_proxy_endpoint, ctx)), "restart kube-proxy");

    context_add_object(ctx, step_kube_proxy_endpoint.objects[1],
                       tree_of("items: [{metadata: {name: n7}}]"));
    struct plan *plan = plan_of(&step_kube_proxy_endpoint, ctx);
    assert_int_equal(plan->count, 0);
    assert_contains(notes_of(plan), "n7");
}

TEST(an_endpoint_is_a_host_that_others_can_reach)
{
    assert_string_equal(cluster_of("kubernetes: {endpoint: API.example.com}")->kubernetes.endpoint,
                        "api.example.com:6443");
    for (const char *const *text = LIST_OF("https://lb", "lb:0", "lb:x", "a b", ":1"); *text;
         text++)
        assert_contains(inventory_refusal(str_format("kubernetes: {endpoint: '%s'}", *text)),
                        "HOST or HOST:PORT");
    assert_contains(inventory_refusal("kubernetes: {endpoint: localhost}"), "every node can reach");
}

TEST(a_master_that_kube_proxy_depends_on_does_not_leave)
{
    struct step_context *ctx = master_context("", WHOLE);
    assert_plan(&step_leave_etcd, ctx, "remove the control-plane node from etcd");
    context_add_object(ctx, KUBE_PROXY_CONFIG,
                       json_pack("{s:{s:s}}", "data", "kubeconfig.conf", DIRECT));
    assert_contains(refusal_of(&step_leave_etcd, ctx)->message, "only this control-plane node");
}

TEST(a_new_certificate_keeps_the_names_of_the_old)
{
    const char *pem =
        must_run("openssl req -x509 -newkey ed25519 -nodes -subj /CN=api -keyout /dev/null "
                 "-addext subjectAltName=DNS:old-balancer,IP:198.51.100.7 2>/dev/null");
    struct step_context *ctx =
        master_context("", with_file(WHOLE, "/etc/kubernetes/pki/apiserver.crt", pem));
    ((struct target *)ctx->target)->endpoint = "198.51.100.7:6443";
    assert_plan(&step_api_certificate, ctx, "");
    ((struct target *)ctx->target)->endpoint = "new-balancer:6443";
    assert_contains(script_variable(plan_of(&step_api_certificate, ctx)->actions, "config"),
                    "- old-balancer\n");
}

/* Members a, b and c are at .1, .2 and .3. Returns the ids that are removed, and the verdict. */
static const char *judged(const char *verb, const char *name, const char *address,
                          const char *healthy)
{
    const char *etcd = "set -eu\nsleep() { exit 1; }\n"
                       "etcdctl() { case \"$1 $2\" in\n"
                       "'member list') for m in 1a 2b 3c; do\n"
                       "  echo \"$m, started, ${m#?}, https://10.0.0.${m%?}:2380, "
                       "https://${m#?}:2379, false\"; done ;;\n"
                       "'member remove') printf '%s ' \"$3\" ;;\n"
                       "*) echo \"$2\" | grep -q \"//[$healthy]:\" ;; esac; }\n";
    const char *script = template_script("host/etcd-members.sh",
                                         json_pack("{s:s, s:s, s:s, s:s}", "verb", verb, "name",
                                                   name, "address", address, "healthy", healthy));
    const char *path = str_format("%s/script", test_directory());
    /* The manifest's path stands for a master that has an etcd. */
    const char *manifest = strstr(script, "/etc/kubernetes/manifests/etcd.yaml");
    file_write(path,
               str_format("%s%.*s%s%s", etcd, (int)(manifest - script), script, path,
                          strchr(manifest, ' ')),
               0600, &(struct error){0});
    return must_run("sh %s && printf yes || printf no", path);
}

TEST(nothing_is_done_that_would_lose_quorum)
{
    assert_string_equal(judged("may-stop", "a", "10.0.0.1", "abc"), "yes");
    assert_string_equal(judged("may-stop", "a", "10.0.0.1", "ab"), "no");
    assert_string_equal(judged("remove", "c", "10.0.0.3", "ab"), "3c yes");
    assert_string_equal(judged("remove", "a", "10.0.0.1", "ab"), "no");
    assert_string_equal(judged("make-room", "d", "10.0.0.4", "ab"), "no");
    assert_string_equal(judged("make-room", "d", "10.0.0.3", "ab"), "3c yes");
}

TEST(a_healthy_member_is_not_taken_for_another)
{
    assert_string_equal(judged("remove", "dead", "10.0.0.3", "abc"), "yes");
    assert_string_equal(judged("make-room", "c", "10.0.0.4", "abc"), "no");
}

TEST(coredns_does_not_stay_on_one_node)
{
    struct step_context *ctx = master_context("", WHOLE);
    json_t *pods = tree_of("items: [{metadata: {name: a}, spec: {nodeName: m1}},"
                           " {metadata: {name: b}, spec: {nodeName: m1}}]");
    context_add_object(ctx, step_dns_spread.objects[0], pods);
    assert_plan(&step_dns_spread, ctx, "move one of CoreDNS's pods off m1; wait for CoreDNS");
    json_put(json_array_get(json_at(pods, "items"), 1), "spec.nodeName", "m2");
    assert_plan(&step_dns_spread, ctx, "");
}

TEST(nodes_with_a_proxy_are_told_when_a_master_has_left)
{
    struct step_context *ctx = behind_proxy(worker_context("", JOINED RUNNING(API_PROXY)));
    assert_true(workflow_masters_changed.admits(&step_api_proxy, ctx));
    ctx->facts = facts_of(JOINED);
    assert_false(workflow_masters_changed.admits(&step_api_proxy, ctx));
}

TEST(certificates_are_uploaded_through_the_master_that_runs)
{
    struct plan *plan = plan_of(&step_join_master, second_master(""));
    json_t *upload = tree_of(script_variable(action_with(plan, "upload-certs"), "config"));
    json_t *join = tree_of(script_variable(action_with(plan, "kubeadm join"), "config"));
    assert_string_equal(json_text(upload, "localAPIEndpoint.advertiseAddress"), "192.0.2.10");
    assert_string_equal(json_text(join, "controlPlane.localAPIEndpoint.advertiseAddress"),
                        "192.0.2.21");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nodes_with_a_proxy_are_told_when_a_master_has_left),
        cmocka_unit_test(coredns_does_not_stay_on_one_node),
        cmocka_unit_test(a_master_that_kube_proxy_depends_on_does_not_leave),
        cmocka_unit_test(a_new_certificate_keeps_the_names_of_the_old),
        cmocka_unit_test(nothing_is_done_that_would_lose_quorum),
        cmocka_unit_test(a_healthy_member_is_not_taken_for_another),
        cmocka_unit_test(the_first_master_with_a_control_plane_leads),
        cmocka_unit_test(no_control_plane_is_started_while_a_master_is_silent),
        cmocka_unit_test(a_silent_master_keeps_its_place_in_the_proxies),
        cmocka_unit_test(a_master_joins_with_a_key_that_is_never_shown),
        cmocka_unit_test(only_a_master_that_is_not_whole_starts_again),
        cmocka_unit_test(a_kubelet_moves_only_to_an_endpoint_that_answers),
        cmocka_unit_test(kube_proxy_moves_only_when_every_node_has_a_proxy),
        cmocka_unit_test(an_endpoint_is_a_host_that_others_can_reach),
        cmocka_unit_test(certificates_are_uploaded_through_the_master_that_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
