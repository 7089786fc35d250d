/* What a bare GPU host of each distribution would install, and from where. */
#include "tests/unit/components/context.h"

#include "components/os/packages/packages.h"
#include "components/runtime/runtime.h"
#include "tests/unit/golden.h"

#define V100_CARD "pci 0000:01:00.0 0x030200 0x1db4 \n"
#define EL8 "4.18.0-553.el8_10.x86_64"
#define EL9 "5.14.0-503.14.1.el9_5.x86_64"
#define EL10 "6.12.0-55.9.1.el10_0.x86_64"

static const struct system_row {
    const char *os, *version, *kernel, *arm_kernel, *build_repository;
} systems[] = {
    {"ubuntu", "22.04", "5.15.0-130-generic", "5.15.0-130-generic", NULL},
    {"ubuntu", "24.04", "6.8.0-45-generic", "6.8.0-45-generic-64k", NULL},
    {"ubuntu", "26.04", "7.0.0-14-generic", "7.0.0-14-generic", NULL},
    {"debian", "12", "6.1.0-40-amd64", "6.1.0-40-arm64", NULL},
    {"debian", "13", "6.12.48+deb13-amd64", "6.12.48+deb13-arm64", NULL},
    {"rhel", "8.10", EL8, NULL, "codeready-builder-for-rhel-8-x86_64-rpms"},
    {"rhel", "9.5", EL9, "5.14.0-503.14.1.el9_5.aarch64+64k",
     "codeready-builder-for-rhel-9-rhui-rpms"},
    {"rhel", "10.0", EL10, "6.12.0-55.9.1.el10_0.aarch64",
     "codeready-builder-for-rhel-10-rhui-rpms"},
    {"rocky", "8.10", EL8, "4.18.0-553.el8_10.aarch64", "powertools"},
    {"rocky", "9.5", EL9, NULL, "crb"},
    {"rocky", "10.0", EL10, NULL, "crb"},
    {"almalinux", "8.10", EL8, NULL, "powertools"},
    {"almalinux", "9.5", EL9, NULL, "crb"},
    {"almalinux", "10.0", EL10, NULL, "crb"},
    {"centos", "8", EL8, NULL, "powertools"},
    {"centos", "9", EL9, NULL, "crb"},
    {"centos", "10", EL10, NULL, "crb"},
    {"amzn", "2023", "6.1.150-174.273.amzn2023.x86_64", "6.12.40-63.114.amzn2023.aarch64", NULL},
    {"alinux", "3", "5.10.134-18.al8.x86_64", "5.10.134-18.al8.aarch64", NULL},
};

static const char *facts_for(const struct system_row *row, bool is_arm, const char *hardware)
{
    const char *lines =
        str_format("os %s\nos-version %s\nkernel %s\nmachine %s\n%s", row->os, row->version,
                   is_arm ? row->arm_kernel : row->kernel, is_arm ? "aarch64" : "x86_64", hardware);
    if (row->build_repository)
        return with_file(lines, "/etc/yum.repos.d/own.repo",
                         str_format("[%s]\nenabled=0\n", row->build_repository));
    if (str_equal(row->os, "debian"))
        return with_file(lines, "/etc/apt/sources.list",
                         str_format("deb http://deb.debian.org/debian %s main\n",
                                    str_equal(row->version, "12") ? "bookworm" : "trixie"));
    return lines;
}

/* A file or download that an earlier case has shown gets only its line. */
static void describe_action(struct strbuf *text, const struct action *action)
{
    const char *line = str_format("  %s\n", action->summary);
    const char *url = action->kind == ACTION_FETCH ? script_variable(action, "url") : NULL;
    bool is_known = str_contains(text->data, line) && (!url || str_contains(text->data, url));
    strbuf_add(text, line);
    if (is_known && action->kind != ACTION_PACKAGES && !str_contains(action->file.text, "arm64") &&
        !str_contains(action->file.text, "sbsa"))
        return;
    if (url)
        strbuf_addf(text, "      from %s\n", url);
    if (str_contains(action->script, "\nrepositories=") && *script_variable(action, "repositories"))
        strbuf_addf(text, "      with %s\n",
                    strlist_join(str_lines(script_variable(action, "repositories")), ", "));
    struct strlist lines = str_lines(str_or(action->file.text, ""));
    STRLIST_EACH(content, lines)
        if (*content != '#')
            strbuf_addf(text, "      | %s\n", content);
}

/* With `driver_only`, the host has its runtime and toolkit already. */
static void describe(struct strbuf *text, const char *title, const char *settings,
                     const char *lines, bool driver_only)
{
    const char *present = driver_only ? "program containerd 2.2.0\npath " NVIDIA_RUNTIME "\n" : "";
    struct step_context *ctx = worker_context(settings, str_format("%s%s", lines, present));
    ctx->ahead = true;
    const struct step *steps[] = {&step_tools, &step_repositories, &step_runtime_packages,
                                  &step_driver_packages};
    strbuf_addf(text, "%s%s\n", text->length ? "\n" : "", title);
    for (size_t s = driver_only; s < LENGTH(steps); s++) {
        struct error err = {0};
        struct plan plan = {.ctx = ctx};
        if (steps[s]->decide(ctx, &plan, &err))
            strbuf_addf(text, "  refused: %s\n      hint: %s\n", err.message, err.hint);
        for (size_t i = 0; i < plan.count; i++)
            describe_action(text, &plan.actions[i]);
    }
}

TEST(each_distribution_runs_what_its_golden_file_shows)
{
    for (const struct system_row *row = systems; row < systems + LENGTH(systems); row++) {
        struct strbuf text = {0};
        const char *t4 = facts_for(row, false, T4_CARD);
        describe(&text, "A T4", "", t4, false);
        if (row->arm_kernel)
            describe(&text, "A T4 on arm64, with Docker and nvidia-docker2",
                     WITH_DOCKER "toolkit: {package: nvidia-docker2}",
                     facts_for(row, true, T4_CARD), false);
        describe(&text, "The driver for a V100", "", facts_for(row, false, V100_CARD), true);
        describe(&text, "The driver under Secure Boot", "",
                 facts_for(row, false, T4_CARD "flag secure-boot\n"), true);
        describe(&text, "The distribution's driver", "driver: {source: distribution}", t4, true);
        describe(&text, "Driver 595.91.07", "driver: {version: 595.91.07}", t4, true);
        describe(&text, "A runfile", "driver: {source: runfile}", t4, true);
        const char *release =
            str_equal(row->os, "ubuntu") ? row->version : str_split(row->version, '.').items[0];
        assert_golden(str_format("platforms/%s-%s.txt", row->os, release), text.data);
    }
}

TEST(an_unknown_system_is_told_the_known_ones)
{
    struct error err = {0};
    struct platform platform;
    assert_int_equal(platform_find(facts_of("os rocky\nos-version 90\n"), &platform, &err), -1);
    assert_contains(err.hint, "; rocky 8, 9, 10; ");
    assert_lacks(err.hint, "16.04");
}

#define CENTOS_7 "os centos\nos-version 7\n"
#define TOOLS_RPMS                    \
    INSTALLED("ca-certificates", "1") \
    INSTALLED("curl", "1") INSTALLED("tar", "1") INSTALLED("iptables", "1")

TEST(a_retired_system_is_told_all_that_it_lacks)
{
    assert_contains(refusal_of(&step_tools, worker_context("", CENTOS_7 T4_CARD))->message,
                    "lacks ca-certificates, curl, iptables, tar, containerd, "
                    "nvidia-container-toolkit");
    assert_contains(
        refusal_of(&step_driver_packages, worker_context("", CENTOS_7 T4_CARD))->message,
        "end of life");
}

TEST(a_retired_system_that_has_everything_gets_no_package)
{
    struct step_context *ctx =
        worker_context("", CENTOS_7 WORKING_T4 TOOLS_RPMS
                       "program containerd 1.6.33\npath " NVIDIA_RUNTIME
                       "\n" INSTALLED("nvidia-driver-latest", "3:580.95.05-1.el7"));
    assert_contains(notes_of(plan_of(&step_tools, ctx)), "centos 7 is past its end of life");
    assert_false(step_repositories.applies(ctx));
    assert_plan(&step_runtime_packages, ctx, "");
    assert_plan(&step_driver_packages, ctx, "");
    assert_lacks(summaries(plan_of(&step_driver, ctx)), "hold");
}

TEST(a_tool_that_is_there_under_another_name_is_kept)
{
    assert_plan(&step_tools,
                worker_context("", "os amzn\nos-version 2023\n" INSTALLED("curl-minimal", "8")
                                       INSTALLED("iptables-legacy", "1")),
                "install ca-certificates, tar, python3-dnf-plugin-versionlock");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_distribution_runs_what_its_golden_file_shows),
        cmocka_unit_test(an_unknown_system_is_told_the_known_ones),
        cmocka_unit_test(a_retired_system_is_told_all_that_it_lacks),
        cmocka_unit_test(a_retired_system_that_has_everything_gets_no_package),
        cmocka_unit_test(a_tool_that_is_there_under_another_name_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
