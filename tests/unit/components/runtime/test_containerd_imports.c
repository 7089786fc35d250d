/* A configuration in several files. tests/slow tries the results on the real containerd. */
#include "tests/unit/components/probe.h"

#include "components/gpu/isolation/isolation.h"
#include "components/runtime/containerd_config.h"
#include "components/runtime/runtime.h"
#include "tests/unit/format/seeded.h"

#define CONFIG CONTAINERD_CONFIG
#define DROP_IN "/etc/containerd/conf.d/a.toml"
#define IMPORTS "imports = ['conf.d/*.toml']\n"
#define V2 "plugins.\"io.containerd.grpc.v1.cri\""
#define V3 "plugins.\"io.containerd.cri.v1.runtime\""

static struct step_context *host_with(const char *version, const char *config, const char *drop_in)
{
    struct step_context *ctx = worker_context(
        "", str_format(T4_CARD RUNNING("containerd") "program containerd %s\n", version));
    context_set_file(ctx, CONFIG, config);
    context_set_file(ctx, DROP_IN, drop_in);
    return ctx;
}

static const char *refusal(const char *version, const char *config, const char *drop_in)
{
    return refusal_of(&step_containerd, host_with(version, config, drop_in))->message;
}

static const char *written(const char *path, struct step_context *ctx)
{
    return text_written(plan_of(&step_containerd, ctx), path);
}

TEST(the_probe_follows_imports_wherever_they_lead)
{
    const char *root = test_directory();
    write_file(str_format("%s/main/config.toml", root),
               str_format("# imports = ['no']\nimports = [ # 'no'\n \"%s/main/../a b/*.toml\",\n"
                          " 'gone', '$(x)' ]\nother = ['no']\n",
                          root));
    write_file(str_format("%s/main/no", root), "");
    write_file(str_format("%s/a b/1.toml", root), "imports=['../main/config.toml','../deep#er']");
    write_file(str_format("%s/deep#er", root), "");
    struct facts *facts = facts_of(shell_output(
        replaced(probe_script(CONTAINERD_IMPORTS), "/etc/containerd", str_format("%s/main", root)),
        NULL));
    assert_string_equal(
        replaced(strlist_join(facts_found(facts, "containerd-file"), "|"), root, ""),
        "/main/config.toml|/a b/1.toml|/deep#er");
    assert_string_equal(facts_text(facts, str_format("%s/deep#er", root)), "");
}

TEST(a_drop_in_that_is_not_imported_is_left_alone)
{
    assert_plan(&step_containerd, host_with("1.7.27", "version = 2\n", "[" V2 "]\n["),
                "change " CONFIG "; restart containerd");
}

TEST(faults_are_reported_with_their_file_and_line)
{
    assert_contains(refusal("1.7.27", IMPORTS, "a = 1\n["), DROP_IN ":2: not valid TOML");
    assert_contains(refusal("1.7.27", "\nimports = ['./x']", NULL),
                    CONFIG ":2: the import /etc/containerd/x is not a file");
    assert_contains(refusal("1.7.27", IMPORTS, "\n\nversion = 3"), DROP_IN ":3: containerd 1.7.27");
    assert_contains(refusal("2.2.0", "version = 4", NULL), "no configuration version above 3");
    assert_contains(
        refusal("1.7.27", "[plugins.cri.containerd.default_runtime]\nruntime_type='x'", NULL),
        CONFIG ":2: the table default_runtime");
}

TEST(versions_that_would_hide_settings_are_refused)
{
    const char *two = "version = 2\n" IMPORTS, *three = "version = 3\n" IMPORTS;
    assert_contains(refusal("2.1.4", two, "version = 3"), DROP_IN ":1: containerd 2.1.4 cannot");
    assert_contains(refusal("2.3.4", two, "version = 3"), "cannot combine version 3");
    assert_contains(refusal("2.1.4", three, "version = 2\n[" V2 "]"), "cannot combine version 2");
    assert_contains(refusal("1.7.27", two, "version = 1"), "cannot combine version 1");
    assert_contains(written(CONFIG, host_with("2.1.4", IMPORTS, "version = 2")), "version = 2\n");
}

TEST(where_files_are_merged_an_import_is_only_corrected)
{
    const char *drop_in = "version = 2\n[" V2 ".containerd]\ndefault_runtime_name = %s\n";
    const char *before = replaced(drop_in, "%s", "'runc'");
    assert_string_equal(written(DROP_IN, host_with("2.1.4", "version = 2\n" IMPORTS, before)),
                        replaced(drop_in, "%s", "\"nvidia\""));
    assert_string_equal(written(DROP_IN, host_with("2.3.4", "version = 4\n" IMPORTS, before)),
                        replaced(drop_in, "%s", "\"nvidia\""));
}

TEST(an_import_is_mended_before_the_main_file_is_checked)
{
    assert_plan(&step_containerd, host_with("1.7.27", IMPORTS, "disabled_plugins = ['cri']"),
                "change " DROP_IN "; change " CONFIG "; restart containerd");
}

TEST(an_import_from_another_folder_is_undone)
{
    const char *own = "disabled_plugins = ['io.containerd.grpc.v1.cri'] # own";
    struct step_context *ctx =
        worker_context("", "program containerd 1.7.27\nfound containerd-file /srv/a\n");
    context_set_file(ctx, CONFIG, "imports = ['/srv/a']");
    context_set_file(ctx, "/srv/a", own);
    context_run(ctx, &step_containerd);
    assert_string_equal(facts_text(ctx->facts, "/srv/a"), "disabled_plugins = [] # own");
    assert_string_equal(text_written(plan_of(&step_undo_containerd, ctx), "/srv/a"), own);
}

/* Each line with "keep" in it is someone else's. */
static const char *random_file(const char *head, const char *cri)
{
    static const char *const parts[] = {
        "disabled_plugins = [\"io.containerd.grpc.v1.cri\"]\n",
        "root = '/keep' # a comment\n",
        "# keep this\n[CRI]\n  keep = 1\n  sandbox_image = 'k8s.gcr.io/pause:3.2'\n",
        "[CRI.cni]\nbin_dir = '/usr/lib/cni'\nconf_dir = \"/keep\"\n",
        "\n  [CRI.containerd]\n    default_runtime_name = 'runc'\n    snapshotter = 'keep'\n",
        "[CRI.containerd.runtimes.runc]\nruntime_type = 'io.containerd.runc.v2'\n"
        "options = { SystemdCgroup = false }\nbase_runtime_spec = '/keep'\n",
        "[CRI.containerd.runtimes.'k.a']\nruntime_type = 'keep'\n",
        "[CRI.containerd.runtimes.nvidia.options]\n\tBinaryName = 'x'\n\t#keep\n",
        "[metrics]\naddress = '''\n[keep]\n'''\n",
    };
    struct strbuf text = {0};
    strbuf_add(&text, head);
    for (size_t i = 0; i < LENGTH(parts); i++)
        strbuf_add(&text, below(2) ? replaced(parts[i], "CRI", cri) : "");
    return below(4) ? strbuf_text(&text) : replaced(strbuf_text(&text), "\n", "\r\n");
}

static void check_lines_are_kept(const char *before, const char *after)
{
    struct strlist lines = str_lines(before);
    STRLIST_EACH(line, lines) {
        if (!str_contains(line, "keep"))
            continue;
        assert_contains(after, line);
        after = strstr(after, line) + strlen(line);
    }
}

TEST(a_merge_keeps_all_else_and_is_made_once_and_can_be_undone)
{
    static const struct {
        const char *program, *version, *cri;
    } kinds[] = {
        {"1.6.20", "", "plugins.cri"},   {"1.7.27", "", V2},
        {"1.7.27", "version = 2\n", V2}, {"2.1.4", "version = 2\n", V2},
        {"2.1.4", "version = 3\n", V3},  {"2.3.4", "version = 4\n", V3},
    };
    for (size_t round = 0; round < 120; round++) {
        SCRATCH(scratch);
        size_t kind = round % LENGTH(kinds);
        const char *config =
            random_file(str_format("%s" IMPORTS, kinds[kind].version), kinds[kind].cri);
        const char *drop_in = random_file(below(2) ? kinds[kind].version : "", kinds[kind].cri);
        struct step_context *ctx = host_with(kinds[kind].program, config, drop_in);
        context_run(ctx, &step_containerd);
        check_lines_are_kept(config, facts_text(ctx->facts, CONFIG));
        check_lines_are_kept(drop_in, facts_text(ctx->facts, DROP_IN));

        struct containerd_config merged;
        struct error err = {0};
        assert_int_equal(containerd_config_read(ctx->facts, &merged, &err), 0);
        json_t *settings = containerd_cri_settings(&merged);
        assert_string_equal(json_text(settings, "containerd.default_runtime_name"), "nvidia");
        assert_string_equal(json_text(settings, "containerd.runtimes.nvidia.options.BinaryName"),
                            ISOLATING_RUNTIME);
        assert_true(
            json_is_true(json_at(settings, "containerd.runtimes.runc.options.SystemdCgroup")));
        assert_lacks(json_compact(settings), "/usr/lib/cni");
        assert_plan(&step_containerd, ctx, "");

        context_run(ctx, &step_undo_containerd);
        assert_string_equal(facts_text(ctx->facts, CONFIG), config);
        assert_string_equal(facts_text(ctx->facts, DROP_IN), drop_in);
    }
}

TEST(a_table_without_effect_is_woken_with_a_warning_but_not_on_an_adopted_node)
{
    const char *config = "[" V2 ".containerd.runtimes.runc.options]\nSystemdCgroup = true\n";
    assert_contains(notes_of(plan_of(&step_containerd, host_with("1.7.27", config, NULL))),
                    "and now do");
    const char *lines =
        with_file(T4_CARD "path " ADOPTED_MARK "\nprogram containerd 1.7.27\n", CONFIG, config);
    const char *text = written(CONFIG, worker_context("", lines));
    assert_lacks(text, "version");
    assert_lacks(strstr(text, "[plugins.cri"), "SystemdCgroup");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_probe_follows_imports_wherever_they_lead),
        cmocka_unit_test(a_drop_in_that_is_not_imported_is_left_alone),
        cmocka_unit_test(faults_are_reported_with_their_file_and_line),
        cmocka_unit_test(versions_that_would_hide_settings_are_refused),
        cmocka_unit_test(where_files_are_merged_an_import_is_only_corrected),
        cmocka_unit_test(an_import_is_mended_before_the_main_file_is_checked),
        cmocka_unit_test(an_import_from_another_folder_is_undone),
        cmocka_unit_test(a_merge_keeps_all_else_and_is_made_once_and_can_be_undone),
        cmocka_unit_test(a_table_without_effect_is_woken_with_a_warning_but_not_on_an_adopted_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
