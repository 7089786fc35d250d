/* Steps that wait for other hosts than the first master. */
#include "tests/unit/components/context.h"

#include <unistd.h>

#include "engine/internal.h"
#include "inventory/inventory.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char order[64];
static const char *failing, *chain;
static size_t parallel = 9;

/* Only an execution has `changed` hosts. Earlier hosts take longer, so none is first by luck. */
static int record(const struct step_context *ctx, char step, struct error *err)
{
    if (!ctx->host_changed)
        return 0;
    clock_sleep(10 * (millis)(ctx->cluster->hosts + 4 - ctx->host));
    pthread_mutex_lock(&lock);
    snprintf(order + strlen(order), 4, "%c%s", step, ctx->host->name);
    pthread_mutex_unlock(&lock);
    return str_equal(ctx->host->name, failing) ? fail(err, ERROR_CHECK, "failed") : 0;
}

static int decide_first(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)plan;
    return record(ctx, '+', err);
}

static int decide_second(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)plan;
    return record(ctx, '=', err);
}

static void ignore_event(const struct event *event, void *context)
{
    (void)event, (void)context;
}

static struct step first, second;

static const char *order_of(struct step one, struct step other, const char *fails)
{
    struct error err = {0};
    first = one, second = other;
    first.name = "first", first.decide = decide_first;
    second.name = "second", second.decide = decide_second, second.applies = on_the_master;
    struct workflow workflow = {(const struct step *const[]){&first, &second}, 2,
                                .purpose = TO_OPERATE};
    struct run_options options = {
        .parallel = parallel, .deadline = NEVER, .on_event = ignore_event};
    struct run *run = run_new(inventory_parse("{masters: [a, b, c], nodes: [d]}", "i.yml", &err),
                              &workflow, &options);
    run->target.master_name = "a";
    EACH_HOST(run_host, run)
        run_host->facts = facts_of("");
    run_predict(run);
    EACH_HOST(run_host, run)
        run_host->changed = true;
    order[0] = '\0';
    failing = fails;
    run_execute(run);
    EACH_HOST(run_host, run)
        assert_int_equal(run_host->tasks_done, 2);
    struct strlist links = {0};
    for (size_t i = 0; i < run->chain_length; i++)
        strlist_add(&links, str_format("%s:%s", run->chain[i].host->name, run->chain[i].step));
    chain = strlist_join(links, " ");
    run_free(run);
    return order;
}

TEST(masters_go_one_by_one_and_stop_at_a_failure)
{
    struct step one = {.applies = on_masters, .needs_masters = STEPS(&first)};
    struct step other = {.needs_masters = STEPS(&first)};
    assert_string_equal(order_of(one, other, NULL), "+a+b+c=a");
    assert_string_equal(order_of(one, other, "b"), "+a+b");
}

TEST(a_step_follows_another_on_every_host_however_that_ends)
{
    assert_string_equal(
        order_of((struct step){.applies = on_workers}, (struct step){.follows = &first}, "d"),
        "+d=a");
    assert_string_equal(
        order_of((struct step){.applies = on_gpu_hosts}, (struct step){.follows = &first}, NULL),
        "=a");
}

TEST(the_slowest_chain_leads_through_other_hosts)
{
    struct step in_turn = {.applies = on_masters, .needs_masters = STEPS(&first)};
    order_of(in_turn, (struct step){.needs_masters = STEPS(&first)}, NULL);
    assert_string_equal(chain, "a:first b:first c:first a:second");
    order_of((struct step){.applies = on_workers}, (struct step){.follows = &first}, NULL);
    assert_string_equal(chain, "d:first a:second");
}

TEST(steps_that_wait_for_each_other_fail)
{
    first = (struct step){"first", .needs = STEPS(&second)};
    second = (struct step){"second", .needs = STEPS(&first)};
    struct workflow workflow = {(const struct step *const[]){&first, &second}, 2,
                                .purpose = TO_OPERATE};
    struct run *run = run_of(&workflow, "", "");
    run_predict(run);
    run_execute(run);
    assert_int_equal(run_host_outcome(run->master, run), OUTCOME_FAILED);
    assert_contains(run->master->error->message, "never ran");
    run_free(run);
}

TEST(a_script_such_as_the_leases_runs_while_output_is_blocked)
{
    if (geteuid())
        skip();
    struct workflow workflow = {NULL, 0, .purpose = TO_OPERATE};
    struct run *run = run_of(&workflow, "", "");
    run->master->login = &(struct host){"m1", .address = "localhost", .ssh = {.is_local = true}};
    struct remote_output output;
    /* The scheduler holds both while it prints. Waiting for either ends at the alarm. */
    pthread_mutex_lock(&run->lock);
    pthread_mutex_lock(&run->event_lock);
    alarm(120);
    assert_int_equal(
        run_host_script(run, run->master, "echo renewed", NEVER, &output, &(struct error){0}), 0);
    alarm(0);
    pthread_mutex_unlock(&run->event_lock);
    pthread_mutex_unlock(&run->lock);
    assert_string_equal(output.out, "renewed\n");
    run_free(run);
}

TEST(the_slowest_chain_leads_through_hosts_that_had_their_turn_before)
{
    parallel = 1;
    order_of((struct step){0}, (struct step){.follows = &first}, NULL);
    parallel = 9;
    assert_string_equal(chain, "a:first b:first c:first d:first a:second");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_slowest_chain_leads_through_other_hosts),
        cmocka_unit_test(masters_go_one_by_one_and_stop_at_a_failure),
        cmocka_unit_test(a_step_follows_another_on_every_host_however_that_ends),
        cmocka_unit_test(steps_that_wait_for_each_other_fail),
        cmocka_unit_test(a_script_such_as_the_leases_runs_while_output_is_blocked),
        cmocka_unit_test(the_slowest_chain_leads_through_hosts_that_had_their_turn_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
