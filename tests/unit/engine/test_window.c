/* The order in which whole runs take nodes out of service, with one slot. */
#include "tests/unit/components/context.h"

#include "engine/internal.h"
#include "inventory/inventory.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char order[64];
static int decisions[3];
static bool is_unforeseen; /* without a Node, the worker takes the slot at once */
static bool is_resumed;    /* a killed run has left the worker cordoned */

static void record(char sign, const struct step_context *ctx)
{
    pthread_mutex_lock(&lock);
    snprintf(order + strlen(order), 4, "%c%s", sign, ctx->host->name);
    pthread_mutex_unlock(&lock);
}

/* Only an execution has `changed` hosts. The worker gets to its drain first. */
static int decide_slow(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)plan, (void)err;
    for (bool waits = ctx->host_changed && on_masters(ctx); waits;) {
        clock_sleep(100);
        pthread_mutex_lock(&lock);
        waits = is_unforeseen && !*order;
        pthread_mutex_unlock(&lock);
    }
    return 0;
}

/* A step is decided again once it has its slot. It then has nothing to do, and so needs no host. */
static int decide_drain(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    if (ctx->host_changed && decisions[ctx->host - ctx->cluster->hosts]++)
        record('-', ctx);
    else
        plan_add(plan, ACTION_PATCH, "disrupt")->effects = EFFECT_DISRUPT;
    return 0;
}

static int decide_return(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)plan, (void)err;
    if (decisions[ctx->host - ctx->cluster->hosts] > 1)
        record('+', ctx);
    return 0;
}

static void ignore_event(const struct event *event, void *context)
{
    (void)event, (void)context;
}

static const struct step slow = {"slow", .decide = decide_slow};
static const struct step drain = {"drain", .decide = decide_drain, .needs = STEPS(&slow)};

static struct run *execute(struct step uncordon, size_t parallel)
{
    uncordon.name = "uncordon", uncordon.decide = decide_return;
    uncordon.closes_window = true, uncordon.needs = STEPS(&drain);
    struct workflow workflow = {WITH_STEPS(&slow, &drain, &uncordon), .purpose = TO_OPERATE};
    struct run_options options = {.parallel = parallel,
                                  .max_unavailable = 1,
                                  .deadline = clock_now() + MINUTES(2),
                                  .on_event = ignore_event};
    struct error err = {0};
    struct run *run = run_new(inventory_parse("{masters: [a, b], nodes: [c]}", "i.yml", &err),
                              &workflow, &options);
    run->target.master_name = "a";
    memset(decisions, 0, sizeof(decisions));
    order[0] = '\0';
    EACH_HOST(run_host, run)
        run_host->facts = facts_of(JOINED);
    run_predict(run);
    EACH_HOST(run_host, run) {
        run_host->changed = run_host->is_gone = true; /* so that its facts are not read again */
        run_host->node.node = is_unforeseen ? NULL : json_object();
        run_host->window.is_open = run_host->window.has_changes = true;
    }
    if (is_resumed)
        run->hosts[2].node.node = tree_of(
            "{spec: {unschedulable: true}, metadata: {annotations: {gkube/cordoned: 'true'}}}");
    run_execute(run);
    return run;
}

TEST(a_node_is_drained_only_after_the_steps_that_its_checks_need)
{
    for (size_t parallel = 1; parallel <= 3; parallel++) {
        run_free(execute((struct step){.needs_master = STEPS(&drain)}, parallel));
        assert_true(str_equal(order, "-a+a-b+b-c+c") || str_equal(order, "-a+a-c+c-b+b"));
    }
}

TEST(nodes_whose_checks_need_each_other_are_not_drained)
{
    struct run *run = execute((struct step){.needs_masters = STEPS(&drain)}, 3);
    assert_string_equal(order, "");
    assert_int_equal(run->master->error->code, ERROR_CONSENT);
    assert_contains(run->master->error->hint, "--limit");
    run_free(run);
}

TEST(a_node_keeps_its_slot_even_if_its_checks_then_cannot_run)
{
    is_unforeseen = true;
    struct run *run = execute((struct step){.needs_master = STEPS(&drain)}, 3);
    is_unforeseen = false;
    assert_string_equal(order, "-c");
    assert_contains(run->master->error->hint, "--limit");
    run_free(run);
}

TEST(the_others_wait_for_a_node_that_a_killed_run_left_cordoned)
{
    is_resumed = true;
    struct run *run = execute((struct step){0}, 3);
    is_resumed = false;
    assert_null(run->left_broken);
    assert_int_equal(strlen(order), strlen("-c+c-a+a-b+b"));
    assert_true(str_starts(order, "-c+c"));
    run_free(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_others_wait_for_a_node_that_a_killed_run_left_cordoned),
        cmocka_unit_test(a_node_keeps_its_slot_even_if_its_checks_then_cannot_run),
        cmocka_unit_test(a_node_is_drained_only_after_the_steps_that_its_checks_need),
        cmocka_unit_test(nodes_whose_checks_need_each_other_are_not_drained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
