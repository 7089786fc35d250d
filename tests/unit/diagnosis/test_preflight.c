#include "tests/unit/components/probe.h"

#include "base/file.h"
#include "components/preflight/preflight.h"
#include "workflows/workflows.h"

/* The checks that refuse the host, in their order. */
static const char *refusals(const struct step_context *ctx)
{
    struct error err = {0};
    struct plan plan = {.ctx = ctx};
    struct strlist names = {0};
    if (step_preflight.decide(ctx, &plan, &err))
        strlist_add(&names, str_copy(err.check));
    for (size_t i = 0; i < plan.problem_count; i++)
        strlist_add(&names, plan.problems[i].check);
    return strlist_join(names, " ");
}

#define LISTENER(port) "found listener tcp LISTEN 0 128 0.0.0.0:" port " 0.0.0.0:*\n"

TEST(each_limit_is_where_it_should_be)
{
    const struct {
        const char *facts, *on_master, *on_worker;
    } cases[] = {
        {"found cpus 2\nfound memory-kib 1740800\n", "", ""},
        {"found cpus 1\nfound memory-kib 1740799\n", "cpu memory", ""},
        {"found memory-kib 900000\n", "memory", "memory"},
        {"found space 3145728 20000000 95% /\n", "", ""},
        {"found space 3145727 20000000 1% /\n", "disk", "disk"},
        {"found space 9000000 100000000 - /var\n", "disk", "disk"},
        {"found space 9000000 10000000 96% /\n", "disk", "disk"},
        {LISTENER("6443"), "ports", ""},
        {LISTENER("10250"), "ports", "ports"},
        {LISTENER("16443"), "", ""},
        {"network 10.244.7.1/24\n", "subnets", "subnets"},
        {"found resolver 10.96.0.53\n", "subnets", "subnets"},
        {"found route 10.0.0.0/8\n", "", ""},
        {"found cni-file /etc/cni/net.d/05-cilium.conflist\n", "leftovers", "leftovers"},
        {"found cni-file /etc/cni/net.d/87-podman.conflist\n", "", ""},
        {"network 10.244.1.1/24\nfound old-bridge cni0 10.244.1.1/24\n", "leftovers", "leftovers"},
        {JOINED LISTENER("10250") "found space 1 100000 1% /\n", "", ""},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_string_equal(refusals(master_context("", cases[i].facts)), cases[i].on_master);
        assert_string_equal(refusals(worker_context("", cases[i].facts)), cases[i].on_worker);
    }
}

TEST(a_check_is_skipped_by_its_name)
{
    struct step_context *ctx = master_context("", "found cpus 1\n" LISTENER("2379"));
    assert_contains(refusal_of(&step_preflight, ctx)->hint, "--skip-check cpu");
    ctx->options = &(struct step_options){.skipped_checks = str_words("cpu")};
    assert_string_equal(refusals(ctx), "ports");
}

TEST(an_address_away_from_the_master_is_questioned)
{
    struct step_context *ctx = worker_context("", "network 10.0.2.15/24\nnetwork 192.0.2.21/24\n");
    assert_string_equal(refusals(ctx), "");
    ctx->address = "10.0.2.15";
    assert_string_equal(refusals(ctx), "interface");
    assert_contains(refusal_of(&step_preflight, ctx)->hint, "`internal_address` to 192.0.2.21");
}

TEST(twins_are_named)
{
    struct step_context *ctx = worker_context("", "machine-id abc\n");
    struct target target = *ctx->target;
    target.claims = tree_of("{abc: [n1, n2], 192.0.2.21: [n3, n1]}");
    ctx->target = &target;
    assert_string_equal(refusals(ctx), "machine-id duplicate-address");
    assert_contains(refusal_of(&step_preflight, ctx)->message, "as n2");
}

TEST(a_silent_registry_stops_only_a_runtime_that_gkube_configures)
{
    struct step_context *bare = worker_context("", ""),
                        *own = worker_context("", "program containerd 2.1.0\n");
    bare->probe_output = own->probe_output =
        "registry https://registry.k8s.io/v2/ Could not resolve host\n";
    assert_string_equal(refusals(bare), "registries");
    assert_contains(notes_of(plan_of(&step_preflight, own)), "no answer from registry.k8s.io");
}

TEST(the_manual_has_a_row_for_every_check)
{
    const char *manual = file_read("docs/troubleshooting.md", NULL, &(struct error){0});
    struct strlist lists[] = {preflight_names(), doctor_names()};
    for (size_t i = 0; i < LENGTH(lists); i++)
        STRLIST_EACH(name, lists[i])
            assert_contains(manual, str_format("\n| `%s` |", name));
}

/* The facts that the probe gives on a host with these routes. */
static struct step_context *routed(const char *routes)
{
    const char *ip = str_format("ip() { case $* in\n*route*) echo %s ;;\n*cni0*) ;;\n"
                                "*) echo '2: eno1 inet 198.51.100.5/24'\n"
                                "echo '3: bond0.7 inet 192.0.2.21/24' ;;\nesac; }\n",
                                shell_quote(routes));
    const char *probe = replaced(probe_script("probes/preflight.sh"), "/etc/", "/nowhere/");
    struct strlist lines = str_lines(shell_output(str_format("%s%s", ip, probe), NULL));
    struct strbuf kept = {0};
    STRLIST_EACH(line, lines)
        if (str_contains(line, "route") || str_starts(line, "found device "))
            strbuf_addf(&kept, "%s\n", line);
    return worker_context("", strbuf_text(&kept));
}

#define LOCAL_ROUTE "192.0.2.0/24 dev bond0.7 scope link\n"

TEST(the_services_need_a_route)
{
    assert_string_equal(refusals(routed(LOCAL_ROUTE "default via 192.0.2.1 dev bond0.7")), "");
    assert_string_equal(refusals(routed(LOCAL_ROUTE "10.0.0.0/8 via 192.0.2.1 dev bond0.7")), "");
    assert_string_equal(refusals(routed(LOCAL_ROUTE "unreachable default")), "service-route");
    assert_string_equal(refusals(routed("10.96.0.0/24 dev eno1")), "subnets service-route");
    assert_contains(refusal_of(&step_preflight, routed(LOCAL_ROUTE))->hint,
                    "`ip route add 10.96.0.0/12 dev bond0.7 src 192.0.2.21`");
}

TEST(the_route_that_the_hint_asks_for_is_no_overlap)
{
    assert_string_equal(refusals(routed(LOCAL_ROUTE "10.96.0.0/12 dev bond0.7 scope link")), "");
    assert_string_equal(refusals(routed("default via 192.0.2.1\n10.96.0.0/12 via 192.0.2.2")),
                        "subnets");
}

#define RESOLV_CONF "/etc/resolv.conf"
#define RESOLVEDS "/run/systemd/resolve/resolv.conf"
#define SERVER "nameserver 192.0.2.1\n"

TEST(pods_need_a_name_server_that_is_not_their_own_loopback)
{
    const struct {
        const char *text, *refusal;
    } cases[] = {
        {"search a\n  nameserver\t192.0.2.1 # ours\r\n", ""},
        {"nameserver fe80::1%eth0\n", ""},
        {SERVER SERVER SERVER "nameserver 127.0.0.1\n", ""},
        {"", "name-server"},
        {"# " SERVER "nameserver\n", "name-server"},
        {"nameserver 127.0.1.1\n", "name-server"},
        {"nameserver ::1\n", "name-server"},
        {SERVER "nameserver 127.0.0.1\n", "name-server"},
        {NULL, "name-server"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct step_context *ctx = worker_context("", "");
        context_set_file(ctx, RESOLV_CONF, cases[i].text);
        assert_string_equal(refusals(ctx), cases[i].refusal);
    }
    assert_string_equal(refusals(worker_context("", with_file(JOINED, RESOLV_CONF, "#"))), "");
}

TEST(the_file_that_counts_is_the_kubelets)
{
    struct step_context *ctx = worker_context("", RUNNING("systemd-resolved"));
    context_set_file(ctx, RESOLVEDS, "# No DNS servers known.\n");
    assert_contains(refusal_of(&step_preflight, ctx)->message, RESOLVEDS);
    context_set_file(ctx, RESOLVEDS, SERVER);
    context_set_file(ctx, RESOLV_CONF, "nameserver 127.0.0.53\n");
    assert_string_equal(refusals(ctx), "");

    ctx->cluster = cluster_of("kubernetes: {kubelet: {resolvConf: /own}}");
    assert_contains(refusal_of(&step_preflight, ctx)->message, "/own");
    ctx->cluster = cluster_of("kubernetes: {kubelet: {resolvConf: ''}}");
    assert_string_equal(refusals(ctx), "name-server");
}

TEST(a_site_without_a_name_server_is_shown_a_way)
{
    struct step_context *ctx = worker_context("", with_file("", RESOLV_CONF, "#"));
    const char *hint = refusal_of(&step_preflight, ctx)->hint;
    assert_contains(hint, "`echo nameserver 192.0.2.10 >/etc/resolv.pods.conf`");
    assert_contains(hint, "`kubernetes.kubelet.resolvConf`");

    ctx->cluster = cluster_of("kubernetes: {kubelet: {resolvConf: /etc/resolv.pods.conf}}");
    context_set_file(ctx, "/etc/resolv.pods.conf", "nameserver 192.0.2.10\n");
    assert_string_equal(refusals(ctx), "");

    struct run_options options = {.parallel = 1};
    assert_contains(run_new(ctx->cluster, &workflow_up, &options)->facts_script,
                    "/etc/resolv.pods.conf");
}

#define MOUNT(folder, type, options) "found mount " folder " " folder " /m " type " " options "\n"
#define SYSCTL(place, value) "found sysctl-line " place ":net.ipv4.ip_forward = " value "\n"
#define IPTABLES(rule) "found iptables-rule " rule "\n"
#define NFT(rule) "found nft-rule " rule "\n"
#define NFT_DROPS NFT("type filter hook input priority filter; policy drop;")

TEST(a_host_is_refused_for_what_would_stop_it_half_way)
{
    const char *cases[][2] = {
        {MOUNT("/var/lib/dpkg", "ext4", "rw,noexec"), "mounts"},
        {MOUNT("/opt/cni/bin", "ext4", "ro"), "mounts"},
        {MOUNT("/var/lib/kubelet", "ext4", "rw,nosuid,nodev,noexec")
             MOUNT("/tmp", "tmpfs", "rw,noexec"),
         ""},
        {MOUNT("/var/lib/kubelet", "ext4", "rw") "found unmounted /var/lib/kubelet /var\n",
         "mounts"},
        {MOUNT("containerd", "nfs4", "rw"), "runtime-disk"},
        {MOUNT("containerd", "nfs4", "rw") "found own-snapshotter yes\n", ""},
        {SYSCTL("/etc/sysctl.d/60-cis.conf:3", "0"), ""},
        {SYSCTL("/etc/sysctl.d/zz.conf:3", "0"), "kernel-settings"},
        {SYSCTL("/etc/sysctl.d/zz.conf:3", "0") SYSCTL("/etc/sysctl.conf:1", "1"), ""},
        {SYSCTL("/etc/sysctl.conf:1", "0") SYSCTL("/etc/sysctl.conf:2", "1"), ""},
        {SYSCTL("/etc/sysctl.conf:1", "1") SYSCTL("/etc/ufw/sysctl.conf:2", "0"),
         "kernel-settings"},
        {"found module-line /etc/modprobe.d/a.conf:1:install overlay /bin/false\n",
         "kernel-settings"},
        {"found module-line /etc/modprobe.d/a.conf:1:blacklist nvidia\n", ""},
        {T4_CARD "found module-line /etc/modprobe.d/a.conf:1:alias nvidia off\n",
         "kernel-settings"},
        {T4_CARD "found module-line /etc/modprobe.d/a.conf:1:install nvidia modprobe -i x\n", ""},
        {"found kubelet-flag --v\n", ""},
        {"found kubelet-flag --container-runtime\n", "kubelet-flags"},
        {"found blocked-package container* a hold\n", "packages"},
        {"found blocked-package nvidia-* a hold\n", ""},
        {INSTALLED("runc", "1.1"), "packages"},
        {INSTALLED("runc", "1.1") "program containerd 2.3.0\n", ""},
        {"found missing-controller memory\n", "cgroups"},
        {"found missing-module br_netfilter\n", "kernel-settings"},
        {"found missing-module br_netfilter\nos rocky\nos-version 10.0\n", ""},
        {NFT_DROPS NFT("iifname { \"lo\", \"eth1\" } accept"), ""},
        {NFT_DROPS NFT("meta l4proto { icmp, tcp, udp } accept"), ""},
        {"found fapolicyd active\n", "fapolicyd"},
        {"found no-forwarding disableforwarding yes\n", ""},
        {IPTABLES(":FORWARD DROP [0:0]") IPTABLES("-A FORWARD -j DOCKER-USER"), ""},
        {IPTABLES("-A FORWARD -j REJECT --reject-with icmp-host-prohibited"), "packet-filter"},
        {IPTABLES("-A FORWARD -s 10.244.0.0/16 -j ACCEPT") IPTABLES("-A FORWARD -j DROP"), ""},
        {IPTABLES(":INPUT DROP [0:0]") IPTABLES("-A INPUT -j ufw-before-input"), ""},
        {IPTABLES(":INPUT DROP [0:0]") IPTABLES("-A INPUT -p tcp -m tcp --dport 22 -j ACCEPT"),
         "packet-filter"},
        {IPTABLES(":INPUT DROP [0:0]") IPTABLES("-A INPUT -p tcp --dport 1024:65535 -j ACCEPT"),
         ""},
        {NFT_DROPS NFT("iif \"lo\" accept") NFT("tcp dport { 22, 443 } accept"), "packet-filter"},
        {NFT_DROPS NFT("ip saddr 192.0.2.0/24 accept"), ""},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_string_equal(
            str_format("%s: %s", cases[i][0], refusals(worker_context("", cases[i][0]))),
            str_format("%s: %s", cases[i][0], cases[i][1]));
}

TEST(a_file_that_undoes_a_setting_is_named_with_its_line)
{
    const char *line = SYSCTL("/etc/sysctl.conf:28", "0");
    assert_contains(refusal_of(&step_preflight, worker_context("", line))->message,
                    "/etc/sysctl.conf:28 turns net.ipv4.ip_forward off");
    assert_contains(
        notes_of(plan_of(&step_preflight, worker_context("", str_format(JOINED "%s", line)))),
        "/etc/sysctl.conf:28");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_limit_is_where_it_should_be),
        cmocka_unit_test(a_check_is_skipped_by_its_name),
        cmocka_unit_test(an_address_away_from_the_master_is_questioned),
        cmocka_unit_test(twins_are_named),
        cmocka_unit_test(a_silent_registry_stops_only_a_runtime_that_gkube_configures),
        cmocka_unit_test(the_manual_has_a_row_for_every_check),
        cmocka_unit_test(the_services_need_a_route),
        cmocka_unit_test(the_route_that_the_hint_asks_for_is_no_overlap),
        cmocka_unit_test(pods_need_a_name_server_that_is_not_their_own_loopback),
        cmocka_unit_test(the_file_that_counts_is_the_kubelets),
        cmocka_unit_test(a_site_without_a_name_server_is_shown_a_way),
        cmocka_unit_test(a_host_is_refused_for_what_would_stop_it_half_way),
        cmocka_unit_test(a_file_that_undoes_a_setting_is_named_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
