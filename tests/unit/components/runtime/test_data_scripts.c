/* The scripts that find, copy and retire a runtime's data, on real folders. */
#include "tests/unit/components/probe.h"

#include "format/template.h"

/* Only Docker runs, and nothing here touches the machine's own services or state. */
#define HOST                                                                                \
    "set -eu; mkdir -p state/pending run; logged() { \"$@\"; }\n"                           \
    "systemctl() { case $1 in is-active) [ \"$3\" = docker.service ] ;; *) echo \"$@\" ;; " \
    "esac; }\n"
#define OLD_DATA                                                                 \
    "mkdir -p data old/volumes/v old/layer; echo weights >old/volumes/v/model; " \
    "ln old/volumes/v/model old/layer/link; chmod 710 old"

static const char *folder;

static const char *in_folder(const char *script, int *status)
{
    return str_trim(
        shell_output(str_format("cd %s || exit\n%s", shell_quote(folder), script), status));
}

static void begin(const char *script)
{
    folder = test_directory();
    in_folder(OLD_DATA, NULL);
    in_folder(script, NULL);
}

static const char *run(const char *name, const char *prelude, int *status)
{
    json_t *variables =
        json_pack("{s:s, s:s, s:s, s:s, s:b}", "folder", str_format("%s/data", folder),
                  "containerd_root", "", "docker_root", str_format("%s/old", folder), "mark",
                  "state/moving-docker", "has_data", true);
    const char *script =
        replaced(template_script(str_format("steps/runtime/%s.sh", name), variables),
                 "/var/lib/gkube", "state");
    return in_folder(str_format(HOST "%s\n%s", prelude, replaced(script, "/run/containerd", "run")),
                     status);
}

TEST(a_move_keeps_links_and_modes_and_deletes_nothing)
{
    begin("true");
    run("check-data-disk", "", NULL);
    assert_string_equal(run("copy-data", "", NULL), "stop docker.service");
    assert_string_equal(run("start-after-move", "", NULL), "start docker.service");
    run("set-data-aside", "", NULL);
    assert_string_equal(
        in_folder("stat -c %a data/docker; stat -c %h data/docker/layer/link; ls -A data state; "
                  "ls old | wc -l; cat old/before-data-dir.*/volumes/v/model",
                  NULL),
        "710\n2\ndata:\ndocker\n\nstate:\npending\n1\nweights");
}

TEST(only_an_unfinished_moves_own_copy_is_replaced)
{
    int status;
    begin("true");
    run("copy-data", "", NULL);
    in_folder("echo newer >old/volumes/v/model; touch data/docker/stale", NULL);
    run("copy-data", "", NULL);
    assert_string_equal(in_folder("cat data/docker/volumes/v/model; ls data/docker", NULL),
                        "newer\nlayer\nvolumes");

    begin("mkdir data/docker; echo mine >data/docker/own");
    run("copy-data", "", &status);
    assert_int_not_equal(status, 0);
    assert_string_equal(in_folder("cat data/docker/own; ls state", NULL),
                        "mine\npending\nstopped-for-move");
}

TEST(a_copy_that_fails_is_never_taken_for_the_data)
{
    int status;
    begin("mkdir bin; printf '#!/bin/sh\\nexit 1\\n' >bin/cp; chmod +x bin/cp");
    run("copy-data", "PATH=$PWD/bin:$PATH", &status);
    assert_int_not_equal(status, 0);
    assert_string_equal(in_folder("ls data; cat old/volumes/v/model", NULL), "weights");
    assert_string_equal(run("start-after-move", "", NULL), "start docker.service");
}

TEST(a_move_that_cannot_work_is_found_out_beforehand)
{
    int status;
    begin("head -c 3M /dev/zero >old/layer/big");
    assert_contains(
        run("check-data-disk", "df() { printf 'heading\\nd 9 9 1024 9%% /\\n'; }", &status),
        "takes 3 MiB");
    assert_int_not_equal(status, 0);
    begin("mkdir -p old/btrfs/subvolumes/1");
    assert_contains(run("check-data-disk", "", &status), "btrfs");
    assert_int_not_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_move_keeps_links_and_modes_and_deletes_nothing),
        cmocka_unit_test(only_an_unfinished_moves_own_copy_is_replaced),
        cmocka_unit_test(a_copy_that_fails_is_never_taken_for_the_data),
        cmocka_unit_test(a_move_that_cannot_work_is_found_out_beforehand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
