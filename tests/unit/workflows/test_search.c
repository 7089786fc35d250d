/* The search for slow nodes, on simulated clusters. */
#include "tests/unit/test.h"

#include "tests/unit/format/seeded.h"
#include "workflows/acceptance/search.h"

enum {
    MOST_NODES = 256
};

struct simulation {
    double speeds[MOST_NODES];
    bool has_job[MOST_NODES];
    size_t hiccup; /* the number of a measurement that fails for no reason */
    size_t measured;
};

/* Nearly normal, with a standard deviation of 5%. */
static double noise(void)
{
    double sum = 0;
    for (int i = 0; i < 12; i++)
        sum += (double)below(10000) / 10000;
    return 1 + (sum - 6) * 0.05;
}

static int simulate(struct pair *pairs, size_t count, void *context, struct error *err)
{
    (void)err;
    struct simulation *cluster = context;
    bool is_busy[MOST_NODES] = {0};
    for (struct pair *pair = pairs; pair < pairs + count; pair++) {
        for (int side = 0; side < 2; side++) {
            assert_false(is_busy[pair->nodes[side]]);
            is_busy[pair->nodes[side]] = true;
            pair->is_absent[side] = cluster->has_job[pair->nodes[side]];
        }
        double speed = MIN(cluster->speeds[pair->nodes[0]], cluster->speeds[pair->nodes[1]]);
        pair->figure = ++cluster->measured == cluster->hiccup ? 0 : speed * noise();
    }
    return 0;
}

static struct simulation *healthy(void)
{
    struct simulation *cluster = NEW(struct simulation);
    for (size_t i = 0; i < MOST_NODES; i++)
        cluster->speeds[i] = 1;
    return cluster;
}

static struct search searched(struct simulation *cluster, size_t count)
{
    struct error err;
    struct search search = {count, simulate, .context = cluster};
    assert_int_equal(search_run(&search, &err), 0);
    return search;
}

/* A letter for each node. */
static const char *standings(struct simulation *cluster, size_t count)
{
    struct search search = searched(cluster, count);
    char *text = NEW_ARRAY(char, count + 1);
    for (size_t i = 0; i < count; i++)
        text[i] = "?gBa"[search.standings[i]];
    return text;
}

TEST(up_to_three_bad_nodes_of_256_are_named_and_no_good_one)
{
    int exact = 0;
    size_t most_rounds = 0;
    for (int trial = 0; trial < 1000; trial++) {
        SCRATCH(scratch);
        struct simulation *cluster = healthy();
        /* Neighbours share a pair, a switch and a power supply. */
        for (size_t bad = 0, node = below(MOST_NODES); bad < (size_t)trial % 4; bad++) {
            node = below(3) ? below(MOST_NODES) : (node + 1) % MOST_NODES;
            cluster->speeds[node] = (double)below(8) / 10;
        }
        struct search search = searched(cluster, MOST_NODES);
        bool is_exact = true;
        for (size_t i = 0; i < MOST_NODES; i++)
            is_exact &= search.standings[i] == (cluster->speeds[i] < 1 ? BAD : GOOD);
        exact += is_exact;
        most_rounds = MAX(most_rounds, search.rounds);
    }
    print_message("exact in %d of 1000 trials, in at most %zu rounds\n", exact, most_rounds);
    assert_in_range(exact, 990, 1000);
    /* One for all nodes together and one across switches may follow. */
    assert_in_range(most_rounds + 2, 3, 12);
}

TEST(one_bad_node_is_named_in_any_cluster_of_three_or_more)
{
    for (size_t count = 3; count <= 17; count++)
        for (size_t bad = 0; bad < count; bad++) {
            struct simulation *cluster = healthy();
            cluster->speeds[bad] = bad % 2 ? 0 : 0.4;
            char *expected = memset(NEW_ARRAY(char, count + 1), 'g', count);
            expected[bad] = 'B';
            assert_string_equal(standings(cluster, count), expected);
        }
}

TEST(without_good_partners_nobody_is_accused)
{
    struct simulation *cluster = healthy();
    cluster->speeds[0] = 0;
    assert_string_equal(standings(cluster, 2), "??");
    struct search search = searched(NEW(struct simulation), MOST_NODES);
    assert_int_equal(search.rounds, 2);
    assert_int_equal(search.standings[0], UNDECIDED);
}

TEST(neither_one_failure_nor_a_job_accuses_a_node)
{
    struct simulation *cluster = healthy();
    cluster->hiccup = 1;
    cluster->has_job[4] = true;
    assert_string_equal(standings(cluster, 9), "ggggagggg");
}

TEST(the_round_across_pairs_distant_nodes)
{
    struct error err;
    struct search search = searched(healthy(), 16);
    assert_int_equal(search_across(&search, &err), 0);
    const struct pair *last = &search.pairs[search.pair_count - 1];
    assert_int_equal(last->nodes[1] - last->nodes[0], 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(up_to_three_bad_nodes_of_256_are_named_and_no_good_one),
        cmocka_unit_test(one_bad_node_is_named_in_any_cluster_of_three_or_more),
        cmocka_unit_test(without_good_partners_nobody_is_accused),
        cmocka_unit_test(neither_one_failure_nor_a_job_accuses_a_node),
        cmocka_unit_test(the_round_across_pairs_distant_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
