/* Firewalls and SELinux are opened, never turned off. */
#include "tests/unit/components/probe.h"

#include "cluster/peers.h"
#include "components/os/firewall/firewall.h"
#include "components/os/system/system.h"
#include "observe/internal.h"
#include "workflows/firewalls.h"
#include "workflows/workflows.h"

#define FIREWALLD RUNNING("firewalld") "network 192.0.2.21/24\n"
#define ZONE "/etc/firewalld/zones/"
#define RULE(port, protocol)                                                                 \
    "<rule family=\"ipv4\">\n<source address=\"192.0.2.0/24\"/>\n<port protocol=\"" protocol \
    "\" port=\"" port "\"/>\n<accept/>\n</rule>\n"

static const char *rules_of(const struct step_context *ctx)
{
    return script_variable(action_with(plan_of(&step_firewall, ctx), "allow"), "rules");
}

static const char *with_ufw(const char *state, const char *rules)
{
    return with_file(with_file("network 192.0.2.21/24\n", "/etc/ufw/ufw.conf", state),
                     "/etc/ufw/user.rules", rules);
}

TEST(a_firewall_that_is_off_is_left_alone)
{
    assert_plan(&step_firewall, worker_context("", ""), "");
    assert_plan(&step_firewall, worker_context("", with_ufw("ENABLED=no\n", "")), "");
}

TEST(only_the_api_server_is_open_to_everyone)
{
    assert_string_equal(
        rules_of(master_context("", RUNNING("firewalld") "network 192.0.2.10/24\n")),
        "firewalld 6443/tcp 0.0.0.0/0\nfirewalld 10250/tcp 192.0.2.0/24\n"
        "firewalld 8472/udp 192.0.2.0/24\nfirewalld input 10.244.0.0/16");
    assert_lacks(rules_of(worker_context("", FIREWALLD)), "0.0.0.0");
}

TEST(firewalld_gets_only_what_it_lacks)
{
    struct step_context *ctx = worker_context(
        "", with_file(FIREWALLD, ZONE "public.xml", RULE("10250", "tcp") RULE("8472", "tcp")));
    context_set_file(ctx, ZONE "trusted.xml", "<zone>\n<source address=\"10.244.0.0/16\"/></zone>");
    assert_string_equal(rules_of(ctx), "firewalld 8472/udp 192.0.2.0/24");
}

TEST(ufw_gets_only_what_it_lacks)
{
    const char *rules =
        "### tuple ### allow tcp 10250 0.0.0.0/0 any 192.0.2.0/24 in comment=676b756265\n"
        "### tuple ### allow udp 8472 0.0.0.0/0 any 192.0.2.0/24 in_eth9\n"
        "### tuple ### allow any any 0.0.0.0/0 any 10.244.0.0/16 in\n";
    assert_string_equal(rules_of(worker_context("", with_ufw("ENABLED=yes\n", rules))),
                        "ufw 8472/udp 192.0.2.0/24\nufw forward 10.244.0.0/16");
}

TEST(another_pod_network_is_the_operators_to_open)
{
    struct step_context *ctx = worker_context("kubernetes: {network: none}", FIREWALLD);
    assert_lacks(rules_of(ctx), "8472");
    assert_contains(notes_of(plan_of(&step_firewall, ctx)), "your own pod network");
}

TEST(only_recorded_rules_are_revoked)
{
    assert_plan(&step_undo_firewall, worker_context("", FIREWALLD), "");
    assert_plan(&step_undo_firewall,
                worker_context("", with_file("", STATE_DIR "/firewall", "ufw input 10.0.0.0/16\n")),
                "revoke in ufw: input from 10.0.0.0/16");
}

static const char *confined(const char *value)
{
    return with_file(
        T4_CARD "flag selinux\nos rocky\nos-version 9.5\n", "/etc/containerd/config.toml",
        str_format("[plugins.\"io.containerd.grpc.v1.cri\"]\nenable_selinux = %s\n", value));
}

TEST(selinux_matters_only_where_the_runtime_confines)
{
    assert_false(step_selinux.applies(worker_context("", confined("false"))));
    assert_true(step_selinux.applies(worker_context("", confined("true"))));
    const char *docker = with_file("", "/etc/docker/daemon.json", "{\"selinux-enabled\": true}");
    assert_false(step_selinux.applies(worker_context(WITH_DOCKER, docker)));
    assert_true(
        step_selinux.applies(worker_context(WITH_DOCKER, str_format("%sflag selinux\n", docker))));
}

TEST(confined_containers_get_their_folders_and_the_gpus)
{
    struct step_context *ctx = master_context("", confined("true"));
    context_set_file(ctx, "/etc/selinux/targeted/contexts/files/file_contexts.local",
                     "/opt/cni/bin(/.*)?  x\n/var/run/flannel(/.*)?  x\n");
    assert_string_equal(script_variable(action_with(plan_of(&step_selinux, ctx), "allow"), "items"),
                        "/etc/cni/net.d\n/etc/kubernetes\n/var/lib/etcd\ncontainer_use_devices");
}

#define RECORD STATE_DIR "/firewall"
#define WIDE "ufw 10250/tcp 10.0.0.0/8\nufw 8472/udp 10.0.0.0/8\n"
#define POD_RULES "ufw input 10.244.0.0/16\nufw forward 10.244.0.0/16\n"

/* A node with ufw, and these rules of gkube's in force. */
static const char *ufw_node(const char *network, const char *record)
{
    struct strbuf tuples = {0};
    struct strlist rules = str_lines(record);
    STRLIST_EACH(rule, rules) {
        struct strlist words = str_words(rule), what = str_split(words.items[1], '/');
        strbuf_addf(&tuples, "### tuple ### %sallow %s %s 0.0.0.0/0 any %s in\n",
                    str_equal(words.items[1], "forward") ? "route:" : "",
                    what.count == 2 ? what.items[1] : "any",
                    what.count == 2 ? what.items[0] : "any", words.items[2]);
    }
    const char *lines = str_format(JOINED "network %s\n", network);
    lines = with_file(with_file(lines, RECORD, record), "/etc/ufw/ufw.conf", "ENABLED=yes");
    return with_file(lines, "/etc/ufw/user.rules", strbuf_text(&tuples));
}

static json_t *node_at(const char *name, const char *address, const char *admits)
{
    json_t *node = tree_of(str_format("{metadata: {name: %s}, status: {conditions: [{type: Ready, "
                                      "status: 'True'}], addresses: [{type: InternalIP, address: "
                                      "%s}]}}",
                                      name, address));
    json_object_update_recursive(node, annotation_patch(FIREWALL_ANNOTATION, admits));
    return node;
}

/* m1 and n1 have been read, and the API has a Node for each. */
static struct run *run_with(const struct workflow *workflow, const char *master, const char *worker)
{
    struct run *run = run_of(workflow, master, worker);
    run->objects = json_object();
    run->unlisted_nodes = json_array();
    EACH_HOST(run_host, run) {
        run_host->address = str_split(run_host->facts->networks.items[0], '/').items[0];
        run_host->node.node = node_at(run_host->host->name, run_host->address, NULL);
    }
    return run;
}

static struct step_context *context_in(struct run *run, size_t host)
{
    assert_int_equal(peers_resolve(run, &(struct error){0}), 0);
    struct step_context *ctx = NEW(struct step_context);
    *ctx = host_context(run, &run->hosts[host]);
    return ctx;
}

static void leave_out(struct run_host *run_host)
{
    run_host->facts = NULL;
    run_host->address = NULL;
    run_host->selected = false;
}

static const char *admitted_by(const struct step_context *ctx)
{
    return api_annotation(plan_of(&step_firewall_annotation, ctx)->actions[0].object,
                          FIREWALL_ANNOTATION);
}

TEST(only_the_hosts_subnets_are_admitted)
{
    const char *const cases[][3] = {
        {"network 10.1.2.10/24\n", "10.1.2.21/24", "10.1.2.0/24"},
        {"network 10.1.3.10/25\n", "10.1.2.21/24", "10.1.2.0/24 10.1.3.0/25"},
        {"network 10.128.0.2/32\n", "10.128.0.3/32", "10.128.0.2 10.128.0.3"},
        {"network 10.1.3.10/24\ndefault-address 10.9.0.4\n", "10.1.2.21/24",
         "10.1.2.0/24 10.1.3.0/24 10.9.0.4"},
        {"network 10.1.2.10/24\ndefault-address 10.9.0.4\n", "10.1.2.21/24", "10.1.2.0/24"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct run *run = run_with(&workflow_up, cases[i][0], ufw_node(cases[i][1], ""));
        const struct step_context *ctx = context_in(run, 1);
        assert_string_equal(admitted_by(ctx), cases[i][2]);
        struct strlist sources = str_words(cases[i][2]);
        STRLIST_EACH(source, sources)
            assert_contains(rules_of(ctx), str_format("ufw 8472/udp %s\n", source));
        assert_int_equal(str_lines(rules_of(ctx)).count, 2 * sources.count + 2);
        run_free(run);
    }
}

static const char *findings_for(const struct step_context *ctx)
{
    struct findings findings = {.unknown = json_object()};
    struct strlist messages = {0};
    doctor_check_host(ctx, &findings);
    for (size_t i = 0; i < findings.count; i++)
        strlist_add(&messages, findings.items[i].error.message);
    return strlist_join(messages, "; ");
}

TEST(the_range_of_0_1_0_goes_after_the_subnets_have_come)
{
    struct run *run =
        run_with(&workflow_up, "network 10.1.2.10/24\n", ufw_node("10.1.2.21/24", WIDE POD_RULES));
    json_push(run->unlisted_nodes, node_at("stray", "10.7.0.5", NULL));
    assert_plan(&step_firewall, context_in(run, 1),
                "allow in ufw: 10250/tcp from 10.1.2.0/24, 8472/udp from 10.1.2.0/24, 10250/tcp "
                "from 10.7.0.5, 8472/udp from 10.7.0.5; revoke in ufw: 10250/tcp from 10.0.0.0/8, "
                "8472/udp from 10.0.0.0/8");
    assert_int_equal(plan_effects(plan_of(&step_firewall, context_in(run, 1))), 0);
    assert_contains(findings_for(context_in(run, 1)), "beyond the hosts' subnets");

    /* Without the API, nobody knows where the other nodes are. */
    run->objects = NULL;
    run->unlisted_nodes = NULL;
    assert_plan(&step_firewall, context_in(run, 1), "");
    assert_contains(notes_of(plan_of(&step_firewall, context_in(run, 1))), "all of 10.0.0.0/8");
    run_free(run);

    run = run_with(&workflow_up, "network 10.1.2.10/8\n", ufw_node("10.1.2.21/8", WIDE POD_RULES));
    assert_plan(&step_firewall, context_in(run, 1), "");
    run_free(run);
}

#define MASTER_RULES \
    "ufw 6443/tcp 0.0.0.0/0\nufw 10250/tcp 10.1.2.0/24\nufw 8472/udp 10.1.2.0/24\n" POD_RULES

TEST(a_host_that_is_not_read_is_not_shut_out)
{
    const char *worker = "network 10.1.3.21/24\n";
    struct run *run = run_with(&workflow_up, ufw_node("10.1.2.10/24", MASTER_RULES WIDE), worker);
    leave_out(&run->hosts[1]);
    assert_string_equal(rules_of(context_in(run, 0)),
                        "ufw 10250/tcp 10.1.3.21\nufw 8472/udp 10.1.3.21");
    run_free(run);

    /* Whichever run made the rules, no other changes them. */
    for (const char *const *source = LIST_OF("10.1.3.21", "10.1.3.0/24"); *source; source++) {
        const char *rules =
            str_format(MASTER_RULES "ufw 10250/tcp %s\nufw 8472/udp %s\n", *source, *source);
        run = run_with(&workflow_up, ufw_node("10.1.2.10/24", rules), worker);
        assert_plan(&step_firewall, context_in(run, 0), "");
        leave_out(&run->hosts[1]);
        assert_plan(&step_firewall, context_in(run, 0), "");
        run_free(run);
    }
}

TEST(a_subnet_that_no_host_is_in_any_more_is_closed)
{
    struct run *run =
        run_with(&workflow_up, ufw_node("10.1.2.10/24", MASTER_RULES "ufw 8472/udp 10.1.3.0/24\n"),
                 "network 10.1.2.21/24\n");
    assert_plan(&step_firewall, context_in(run, 0), "revoke in ufw: 8472/udp from 10.1.3.0/24");
    run_free(run);
}

TEST(a_node_from_a_new_subnet_is_let_in_or_refused)
{
    struct run *run =
        run_with(&workflow_up, ufw_node("10.1.2.10/24", MASTER_RULES), "network 10.1.3.21/24\n");
    run->hosts[0].node.node = node_at("m1", "10.1.2.10", "10.1.2.0/24");
    run->hosts[1].node.node = NULL;
    assert_plan(&step_firewall, context_in(run, 1), "");
    assert_contains(rules_of(context_in(run, 0)), "8472/udp 10.1.3.0/24");

    run->hosts[0].selected = false;
    struct step_context *ctx = context_in(run, 1);
    assert_contains(refusal_of(&step_firewall, ctx)->message, "m1 does not allow 10.1.3.21");
    ctx->purpose = TO_GROW;
    assert_plan(&step_firewall, ctx, "");
    assert_true(firewalls_in_the_way(run)[0] && !firewalls_in_the_way(run)[1]);

    run->cluster->hosts[0].maintenance = true;
    assert_contains(notes_of(plan_of(&step_firewall, context_in(run, 1))), "m1 does not allow");
    assert_null(firewalls_in_the_way(run));
    run_free(run);
}

/* The run has no API client to list them with. */
TEST(growing_within_a_masters_subnet_lists_no_nodes)
{
    struct run *run =
        run_with(&workflow_add_node, "network 10.1.2.10/24\n", "network 10.1.2.21/24\n");
    assert_false(context_in(run, 1)->target->peers.is_complete);
    assert_null(firewalls_in_the_way(run));
    run_free(run);
}

TEST(the_rules_that_stay_are_in_force_while_ufw_reloads)
{
    struct run *run =
        run_with(&workflow_up, "network 10.1.2.10/24\n", ufw_node("10.1.2.21/24", WIDE POD_RULES));
    const char *folder = test_directory(), *record = str_format("%s/record", folder);
    write_file(record, WIDE POD_RULES);
    for (const char *const *name = LIST_OF("ufw", "iptables"); *name; name++)
        write_file(str_format("%s/%s", folder, *name), "#!/bin/sh\necho \"${0##*/} $*\"\n");
    const char *script = action_with(plan_of(&step_firewall, context_in(run, 1)), "revoke")->script;
    const char *calls = shell_output(
        str_format("set -eu\nPATH=%s:$PATH\n%s", folder, replaced(script, RECORD, record)), NULL);

    const char *stand_ins =
        "iptables -w -I ufw-after-input -s 10.1.2.0/24 -p tcp --dport 10250 -j ACCEPT\n"
        "iptables -w -I ufw-after-input -s 10.1.2.0/24 -p udp --dport 8472 -j ACCEPT\n"
        "iptables -w -I ufw-after-input -s 10.244.0.0/16 -j ACCEPT\n"
        "iptables -w -I ufw-after-forward -s 10.244.0.0/16 -j ACCEPT\n";
    assert_string_equal(
        calls, str_format("%sufw delete allow from 10.0.0.0/8 to any port 10250 proto tcp\n"
                          "ufw delete allow from 10.0.0.0/8 to any port 8472 proto udp\n%s",
                          stand_ins, replaced(stand_ins, "-I", "-D")));
    assert_string_equal(shell_output(str_format("cat %s", record), NULL), POD_RULES);
    run_free(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_firewall_that_is_off_is_left_alone),
        cmocka_unit_test(only_the_api_server_is_open_to_everyone),
        cmocka_unit_test(firewalld_gets_only_what_it_lacks),
        cmocka_unit_test(ufw_gets_only_what_it_lacks),
        cmocka_unit_test(another_pod_network_is_the_operators_to_open),
        cmocka_unit_test(only_recorded_rules_are_revoked),
        cmocka_unit_test(selinux_matters_only_where_the_runtime_confines),
        cmocka_unit_test(confined_containers_get_their_folders_and_the_gpus),
        cmocka_unit_test(only_the_hosts_subnets_are_admitted),
        cmocka_unit_test(the_range_of_0_1_0_goes_after_the_subnets_have_come),
        cmocka_unit_test(a_host_that_is_not_read_is_not_shut_out),
        cmocka_unit_test(a_subnet_that_no_host_is_in_any_more_is_closed),
        cmocka_unit_test(a_node_from_a_new_subnet_is_let_in_or_refused),
        cmocka_unit_test(growing_within_a_masters_subnet_lists_no_nodes),
        cmocka_unit_test(the_rules_that_stay_are_in_force_while_ufw_reloads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
