#include "tests/unit/components/context.h"

#include "engine/history.h"
#include "tests/unit/engine/api.h"

static const struct step step = {.name = "node"};
static const struct workflow workflow = {(const struct step *const[]){&step}, .step_count = 1};

static void add_entry(json_t *record, int number, const char *fields)
{
    json_set_member(json_object_at(record, "data"), str_format("history.%08d", number),
                    json_string(json_compact(tree_of(fields))));
}

static struct run *run_that_changes_n1(json_t *record)
{
    struct run *run = run_of(&workflow, "", "");
    run->objects = json_pack("{s:o}", CLUSTER_RECORD, record);
    plan_add(&run->hosts[1].tasks->predicted, ACTION_PATCH, "set a label");
    return run;
}

TEST(a_change_is_traced_to_the_last_run_that_touched_that_step_on_that_host)
{
    json_t *record = json_object();
    add_entry(record, 1, "{user: ada, steps: [node, kubelet], hosts: 'm1,n[1-2]'}");
    add_entry(record, 2,
              "{user: bo, command: up, inventory: /i.yml, inventory_sha256: abcdef0123, time: now, "
              "steps: [node], hosts: 'm1,n[1-2]'}");
    add_entry(record, 3, "{user: cy, steps: [node], hosts: n2}");
    add_entry(record, 10, "{user: di, steps: [kubelet], hosts: n1}");
    struct run *run = run_that_changes_n1(record);
    assert_string_equal(json_text(json_array_get(history_entries(run), 0), "user"), "di");
    assert_string_equal(history_entry_text(history_last_change(run, run->hosts[1].tasks)),
                        "bo, with `gkube up` and /i.yml (sha256 abcdef01), at now");
    assert_null(history_last_change(run, run->master->tasks));
    run_free(run);
}

TEST(old_entries_go_unless_they_are_the_last_for_a_step)
{
    json_t *record = json_object();
    for (int i = 1; i <= 21; i++)
        add_entry(record, i, i == 1 ? "steps: [manifests]" : "steps: [node]");
    const struct exchange script[] = {
        {"GET " CLUSTER_RECORD, 200, .body = json_compact(record)},
        {"PATCH " CLUSTER_RECORD "?fieldManager=gkube", 200, "{}",
         .holds =
             "{\"data\":{\"history.00000002\":null,\"history.00000022\":\"{\\\"user\\\":\\\"ada"},
        {0},
    };
    struct server *server;
    struct run *run = run_that_changes_n1(record);
    run->kube = api_start(script, &server);
    run->options.author = tree_of("user: ada");
    assert_true(history_record(run));
    assert_null(run->history);

    run->lease = (struct lease *)run;
    assert_true(history_record(run) && history_record(run));
    run->lease = NULL;
    run_free(run);
    server_finish(server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_is_traced_to_the_last_run_that_touched_that_step_on_that_host),
        cmocka_unit_test(old_entries_go_unless_they_are_the_last_for_a_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
