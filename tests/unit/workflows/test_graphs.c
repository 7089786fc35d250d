/* Each command's steps, their order and what they read, so that a review shows any change. */
#include "tests/unit/components/context.h"

#include <stdlib.h>
#include <string.h>

#include "tests/unit/golden.h"
#include "workflows/upgrade.h"
#include "workflows/workflows.h"

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *sorted(struct strlist lines, const char *separator)
{
    if (lines.count)
        qsort((void *)lines.items, lines.count, sizeof(*lines.items), by_text);
    return strlist_join(lines, separator);
}

static const char *edges(const struct workflow *workflow, const char *kind,
                         const struct step *const *needs)
{
    struct strlist names = {0};
    for (size_t i = 0; i < workflow->step_count; i++)
        if (steps_include(needs, workflow->steps[i]))
            strlist_add(&names, workflow->steps[i]->name);
    return names.count ? str_format("\n  %s %s", kind, sorted(names, " ")) : "";
}

static void add_reads(struct strlist *lines, const char *kind, const char *const *reads)
{
    for (; reads && *reads; reads++)
        strlist_add_once(lines, str_format("%s %s", kind, *reads));
}

static const char *steps_of(const struct workflow *workflow)
{
    struct strlist steps = {0};
    for (size_t i = 0; i < workflow->step_count; i++) {
        const struct step *step = workflow->steps[i];
        const char *needs = step->needs_all       ? "\n  needs all before it"
                            : workflow->is_serial ? ""
                                                  : edges(workflow, "needs", step->needs);
        strlist_add(&steps,
                    str_format("%s%s%s%s%s", step->name, needs,
                               edges(workflow, "needs on the master", step->needs_master),
                               edges(workflow, "needs on every master", step->needs_masters),
                               edges(workflow, "follows", STEPS(step->follows))));
    }
    const char *text = workflow->is_serial ? strlist_join(steps, "\n") : sorted(steps, "\n");
    for (const struct workflow *const *stage = workflow->stages; stage && *stage; stage++)
        text = str_format("%s\n\nthen%s:\n%s", text, (*stage)->is_serial ? ", in this order" : "",
                          steps_of(*stage));
    return text;
}

static const char *graph_of(const struct workflow *workflow)
{
    struct strlist reads = {0};
    for (const struct step *const *each = workflow_all_steps(workflow); *each; each++) {
        const struct step *step = *each;
        add_reads(&reads, "file", step->files);
        add_reads(&reads, "path", step->paths);
        add_reads(&reads, "service", step->services);
        add_reads(&reads, "package", step->packages);
        add_reads(&reads, "sysctl", step->sysctls);
        add_reads(&reads, "probe", step->probes);
        add_reads(&reads, "object", step->objects);
    }
    return str_format("%s\n\n%s\n", steps_of(workflow), sorted(reads, "\n"));
}

TEST(graphs_are_as_saved)
{
    for (const struct named_workflow *each = all_workflows; each->name; each++)
        assert_golden(str_format("graphs/%s.txt", each->name), graph_of(each->workflow));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(graphs_are_as_saved)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
