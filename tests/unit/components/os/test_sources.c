/* Lists as old guides left them. */
#include "tests/unit/components/context.h"

#include "components/os/packages/packages.h"

#define LISTS "/etc/apt/sources.list.d/"
#define CUDA "https://developer.download.nvidia.com/compute/cuda/repos/debian12/x86_64"
#define TOOLKIT "https://nvidia.github.io/libnvidia-container/stable/deb/$(ARCH)"
#define KEY "/usr/share/keyrings/own.gpg"
#define KEYED "deb [arch=amd64 signed-by=" KEY "] "
#define BARE T4_CARD "path " KEY "\n"
#define COMPLETE WORKING_T4 "path " KEY "\nprogram containerd 2.2.0\npath " NVIDIA_RUNTIME "\n"

static struct step_context *with_list(const char *lines, const char *name, const char *text)
{
    return worker_context("", with_file(lines, str_format(LISTS "%s", name), text));
}

static const char *mended(struct step_context *ctx, const char *name)
{
    const char *text = text_written(plan_of(&step_sources, ctx), str_format(LISTS "%s", name));
    context_run(ctx, &step_sources);
    assert_plan(&step_sources, ctx, "");
    return text;
}

TEST(repositories_that_the_host_has_get_no_second_entry)
{
    struct step_context *ctx = with_list(
        with_file(
            BARE, LISTS "docker.sources",
            "Types: deb\nURIs:\n https://download.docker.com/linux/debian/\nSuites: bookworm\n"
            "Components: stable\nSigned-By: " KEY "\n"),
        "own.list", KEYED TOOLKIT " /\n" KEYED CUDA "/ / # drivers\n");
    assert_plan(&step_sources, ctx, "");
    assert_plan(&step_repositories, ctx, "");
}

TEST(an_entry_that_is_off_or_for_another_release_does_not_count)
{
    for (const char *const *fields = LIST_OF("Suites: bookworm\nEnabled: no\n", "Suites: buster\n");
         *fields; fields++) {
        const char *text = str_format("Types: deb\nURIs: https://download.docker.com/linux/debian\n"
                                      "%sSigned-By: " KEY "\n",
                                      *fields);
        assert_contains(summaries(plan_of(&step_repositories, with_list(BARE, "d.sources", text))),
                        "gkube-docker.list");
    }
}

TEST(of_conflicting_entries_the_one_with_a_key_stays)
{
    struct step_context *ctx =
        with_list(with_file(COMPLETE, LISTS "cuda-keyring.list", KEYED CUDA "/ /\n"), "cuda.list",
                  "# mine\ndeb " CUDA " /\n");
    assert_string_equal(mended(ctx, "cuda.list"), "# mine\n#gkube# deb " CUDA " /\n");
    assert_string_equal(facts_text(ctx->facts, LISTS "cuda-keyring.list"), KEYED CUDA "/ /\n");
}

TEST(a_saved_error_page_is_commented_out)
{
    const char *page = "<!doctype html>\n\n<p>Not found</p>";
    assert_string_equal(
        mended(with_list(COMPLETE, "nvidia-docker.list", page), "nvidia-docker.list"),
        "#gkube# <!doctype html>\n\n#gkube# <p>Not found</p>");
    assert_plan(&step_sources, with_list(COMPLETE, "other-vendor.list", page), "");
}

TEST(retired_lists_go_only_when_the_toolkit_is_installed)
{
    const char *old = "deb https://nvidia.github.io/nvidia-docker/ubuntu18.04/$(ARCH) /\n";
    assert_contains(mended(with_list(BARE, "old.list", old), "old.list"), "#gkube# deb");
    assert_plan(&step_sources, with_list(COMPLETE, "old.list", old), "");
}

TEST(an_entry_whose_key_is_gone_gives_way_to_gkubes)
{
    struct step_context *ctx = with_list(T4_CARD, "own.sources",
                                         "Types: deb\nURIs: " TOOLKIT "\nSuites: /\nSigned-By: " KEY
                                         "\n\nTypes: deb\nURIs: http://example.com\nSuites: /\n");
    const char *before = summaries(plan_of(&step_repositories, ctx));
    assert_contains(before, "gkube-nvidia-toolkit.list");
    assert_contains(mended(ctx, "own.sources"), "#gkube# Signed-By: " KEY "\n\nTypes: deb\n");
    assert_plan(&step_repositories, ctx, before);
}

TEST(non_free_follows_debians_entries_with_their_keys)
{
    struct step_context *ctx = worker_context(
        "driver: {source: distribution}",
        with_file(BARE, LISTS "debian.sources",
                  "Types: deb deb-src\nURIs: mirror+file:///etc/apt/mirrors/debian.list\n"
                  "Suites: bookworm bookworm-backports\nComponents: main non-free-firmware\n"
                  "Signed-By: " KEY "\n"));
    assert_string_equal(text_written(plan_of(&step_repositories, ctx), NON_FREE_LIST),
                        "# Written by gkube.\ndeb [signed-by=" KEY "] "
                        "mirror+file:///etc/apt/mirrors/debian.list bookworm contrib non-free\n");
}

TEST(a_mirror_replaces_upstream_and_plain_http_carries_no_key)
{
    struct step_context *ctx = worker_context(
        "mirrors: {cuda: 'https://m.example/cuda', docker: 'http://m.example/docker'}", BARE);
    struct plan *plan = plan_of(&step_repositories, ctx);
    assert_contains(text_written(plan, CUDA_LIST), "] https://m.example/cuda/debian12/x86_64 /\n");
    assert_string_equal(script_variable(action_with(plan, "add NVIDIA"), "mirrored"), "1");
    assert_contains(text_written(plan, LISTS "gkube-docker.list"),
                    " http://m.example/docker/debian ");
    assert_string_equal(script_variable(action_with(plan, "Docker's signing key"), "url"),
                        "https://download.docker.com/linux/debian/gpg");
}

TEST(dnf_uses_the_hosts_own_repositories)
{
    struct step_context *ctx = worker_context(
        "", with_file(T4_CARD "os rocky\nos-version 9.5\n", "/etc/yum.repos.d/own.repo",
                      "[docker-ce-stable]\nbaseurl = https://download.docker.com/linux/centos/9\n"
                      "[cuda]\nbaseurl=https://developer.download.nvidia.com/compute/cuda/repos/"
                      "rhel9/x86_64\nenabled=0\n[epel]\nmetalink=https://example.com\n"));
    const char *planned = summaries(plan_of(&step_repositories, ctx));
    assert_lacks(planned, "docker");
    assert_lacks(planned, "epel");
    assert_contains(planned, "gkube-cuda.repo");
    assert_string_equal(strlist_join(build_repositories(ctx), " "), "epel");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repositories_that_the_host_has_get_no_second_entry),
        cmocka_unit_test(an_entry_that_is_off_or_for_another_release_does_not_count),
        cmocka_unit_test(of_conflicting_entries_the_one_with_a_key_stays),
        cmocka_unit_test(a_saved_error_page_is_commented_out),
        cmocka_unit_test(retired_lists_go_only_when_the_toolkit_is_installed),
        cmocka_unit_test(an_entry_whose_key_is_gone_gives_way_to_gkubes),
        cmocka_unit_test(non_free_follows_debians_entries_with_their_keys),
        cmocka_unit_test(a_mirror_replaces_upstream_and_plain_http_carries_no_key),
        cmocka_unit_test(dnf_uses_the_hosts_own_repositories),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
