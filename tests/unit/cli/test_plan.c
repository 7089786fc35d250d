/* What `plan` prints, for facts that the test gives it. */
#include "tests/unit/components/context.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/defaults.h"
#include "base/version.h"
#include "cli/invocation.h"
#include "workflows/workflows.h"

#define TWO_T4S T4_CARD "pci 0000:02:00.0 0x030200 0x1eb8 \n"

static struct error err;

/* As the engine does it on a first visit. */
static void observe(struct invocation *invocation, const char *worker_facts)
{
    struct run *sample = run_of(&workflow_plan, "", worker_facts);
    struct run_options options = invocation_run_options(invocation, NULL);
    struct run *run = invocation->run = run_new(invocation->cluster, &workflow_plan, &options);
    run->target = sample->target;
    run->target.pod_cidr = "10.224.0.0/12"; /* the default has room for 256 nodes */
    EACH_HOST(run_host, run) {
        const struct run_host *model = &sample->hosts[run_host != run->master];
        run_host->facts = model->facts;
        run_host->platform = model->platform;
        run_host->address = str_format("10.0.%td.%td", (run_host - run->hosts) / 200,
                                       (run_host - run->hosts) % 200 + 1);
        run_emit(run, (struct event){EVENT_ACTION, run_host->host, "connect", .message = "read"});
        run_emit(run, (struct event){EVENT_NOTE, run_host->host, "connect",
                                     .message =
                                         str_format("recorded the key of %s", run_host->address)});
    }
    run_free(sample);
    run_predict(run);
}

/* Its stdout and stderr together. */
static const char *printed_plan(const char *settings, size_t hosts, const char *worker_facts,
                                bool diff)
{
    const char *folder = test_directory(), *path = str_format("%s/printed", folder);
    struct options options = {find_command("plan", &err),
                              .inventory = str_format("%s/i.yml", folder), .log = "/dev/null",
                              .parallel = 1, .diff = diff};
    file_write(options.inventory,
               str_format("masters: m1\nnodes: ['gpu[001:%03zu]']\n%s", hosts - 1, settings), 0644,
               &err);
    struct invocation invocation = {&options, .result = json_object()};

    fflush(NULL);
    int out = dup(STDOUT_FILENO), errors = dup(STDERR_FILENO), file = creat(path, 0600);
    dup2(file, STDOUT_FILENO);
    dup2(file, STDERR_FILENO);
    bool failed = invocation_load(&invocation, &err) || invocation_start(&invocation, NULL, &err);
    if (!failed)
        observe(&invocation, worker_facts);
    int status =
        invocation_end(&invocation, failed || report_plan(&invocation, 0, &err) ? &err : NULL);
    dup2(out, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    close(out);
    close(errors);
    close(file);

    const char *printed = file_read(path, NULL, &err);
    if (status)
        fail_msg("%s", printed);
    return printed;
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

TEST(a_first_plan_fits_on_a_screen_for_3_hosts_and_for_300)
{
    for (size_t hosts = 3; hosts <= 300; hosts *= 100) {
        const char *printed = printed_plan("", hosts, TWO_T4S, false);
        struct strlist lines = str_lines(printed);
        assert_in_range(lines.count, 1, 40);
        assert_contains(
            printed,
            str_format(
                "gpu[001-%03zu]: worker node, debian 12, 2 x NVIDIA GPU (PCI ID 10de:1eb8)\n",
                hosts - 1));
        assert_contains(printed, "m1: control-plane node, debian 12, no GPU\n");
        assert_contains(
            printed,
            str_format("gpu[001-%03zu],m1: connect: recorded the new host keys", hosts - 1));
        assert_contains(printed, "Kubernetes " DEFAULT_KUBERNETES_VERSION);
        assert_contains(printed, "containerd " CONTAINERD_SERIES);
        assert_contains(printed, "NVIDIA driver 580 (open)");
        assert_contains(printed, str_format("NVIDIA Container Toolkit %s",
                                            version_find(TOOLKIT_PACKAGE_VERSION)));
        assert_contains(printed, "NVIDIA device plugin " DEFAULT_PLUGIN_VERSION);
        assert_contains(printed, "driver-packages");
        assert_lacks(printed, "--allow");
    }
}

TEST(a_driver_that_is_kept_names_the_gpus_and_is_warned_of_once)
{
    const char *printed = printed_plan("driver: {branch: 595}", 4, WORKING_T4, false);
    assert_contains(printed, "1 x Tesla T4\n");
    assert_lacks(printed, "NVIDIA driver");
    assert_int_equal(count_of(printed, "warning: gpu[001-003]: driver-packages: driver 580"), 1);
    assert_contains(
        printed,
        "  gpu[001-003]: driver 580.95.05 is kept, and the inventory says 595: `gkube upgrade`\n");
}

TEST(the_summary_names_every_workload_that_would_stop)
{
    struct strbuf facts = {0};
    strbuf_add(&facts, WORKING_T4 "workload container train\n");
    for (int i = 1; i <= 30; i++)
        strbuf_addf(&facts, "workload GPU process %d (python)\n", i);
    const char *printed = printed_plan("", 3, facts.data, false);
    assert_contains(printed, "gpu[001-002]: needs --allow disrupt\n  to install ");
    assert_contains(printed, "  this would stop: container train, ");
    for (int i = 1; i <= 30; i++)
        assert_contains(printed, str_format("GPU process %d (python)", i));
}

TEST(the_diff_has_each_action_once_for_equal_hosts)
{
    const char *printed = printed_plan("", 10, TWO_T4S, true);
    assert_int_equal(count_of(printed, "create /etc/systemd/system/kubelet.service\n"), 1);
    assert_int_equal(count_of(printed, "nvidia-kernel-open-dkms"), 1);
    assert_contains(printed, "      +[Service]\n");
    assert_contains(printed, "\"node\": \"gpu007\"");
    assert_contains(printed, "NVIDIA driver 580 (open)");
    assert_lacks(printed_plan("", 10, TWO_T4S, false), "[Service]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_first_plan_fits_on_a_screen_for_3_hosts_and_for_300),
        cmocka_unit_test(a_driver_that_is_kept_names_the_gpus_and_is_warned_of_once),
        cmocka_unit_test(the_summary_names_every_workload_that_would_stop),
        cmocka_unit_test(the_diff_has_each_action_once_for_equal_hosts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
