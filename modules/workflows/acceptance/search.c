#include "workflows/acceptance/search.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Up to this many nodes, one round could have a bad node in every pair. */
    FEW_NODES = 6,
    CONFIRMATIONS = 2,
};

static bool has_figure(const struct pair *pair)
{
    return !pair->is_absent[0] && !pair->is_absent[1];
}

bool pair_is_slow(const struct search *search, const struct pair *pair)
{
    return has_figure(pair) && (pair->figure <= 0 || pair->figure < FAST_ENOUGH * search->usual);
}

static int ascending(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* The upper quartile, so that it is a good node's even if half of the pairs are slow. */
static double usual_figure(const struct search *search)
{
    double *figures = NEW_ARRAY(double, search->count);
    size_t count = 0;
    for (size_t i = 0; i < search->count; i++)
        if (search->best[i] > 0)
            figures[count++] = search->best[i];
    qsort(figures, count, sizeof(*figures), ascending);
    return count ? figures[count * 3 / 4] : 0;
}

static void judge(struct search *search)
{
    const struct pair *end = search->pairs + search->pair_count;
    size_t *failures = NEW_ARRAY(size_t, search->count);
    for (const struct pair *pair = search->pairs; pair < end; pair++)
        for (int side = 0; side < 2 && has_figure(pair); side++)
            search->best[pair->nodes[side]] = MAX(search->best[pair->nodes[side]], pair->figure);
    search->usual = usual_figure(search);
    for (size_t i = 0; i < search->count; i++)
        search->standings[i] = search->best[i] > 0 && search->best[i] >= FAST_ENOUGH * search->usual
                                   ? GOOD
                                   : UNDECIDED;
    for (const struct pair *pair = search->pairs; pair < end; pair++)
        for (int side = 0; side < 2; side++)
            failures[pair->nodes[side]] +=
                pair_is_slow(search, pair) && search->standings[pair->nodes[!side]] == GOOD;
    for (size_t i = 0; i < search->count; i++)
        if (search->standings[i] == UNDECIDED && failures[i] >= CONFIRMATIONS)
            search->standings[i] = BAD;
    for (const struct pair *pair = search->pairs; pair < end; pair++)
        for (int side = 0; side < 2; side++)
            if (pair->is_absent[side] && search->standings[pair->nodes[side]] == UNDECIDED)
                search->standings[pair->nodes[side]] = ABSENT;
}

struct round {
    struct search *search;
    bool *is_taken;
    size_t first;
};

static struct round round_new(struct search *search)
{
    struct round round = {search, NEW_ARRAY(bool, search->count), search->pair_count};
    for (const struct pair *pair = search->pairs; pair < search->pairs + search->pair_count; pair++)
        for (int side = 0; side < 2; side++)
            round.is_taken[pair->nodes[side]] |= pair->is_absent[side];
    return round;
}

static bool try_pair(struct round *round, size_t a, size_t b)
{
    struct search *search = round->search;
    if (a == b || round->is_taken[a] || round->is_taken[b])
        return false;
    for (const struct pair *pair = search->pairs; pair < search->pairs + round->first; pair++)
        if (MIN(pair->nodes[0], pair->nodes[1]) == MIN(a, b) &&
            MAX(pair->nodes[0], pair->nodes[1]) == MAX(a, b))
            return false;
    round->is_taken[a] = round->is_taken[b] = true;
    APPEND(search->pairs, search->pair_count) = (struct pair){{a, b}, .round = search->rounds + 1};
    return true;
}

/* Returns 1 if the round has no pair. */
static int round_measure(struct round *round, struct error *err)
{
    struct search *search = round->search;
    if (search->pair_count == round->first)
        return 1;
    search->rounds++;
    if (search->measure(search->pairs + round->first, search->pair_count - round->first,
                        search->context, err))
        return -1;
    judge(search);
    return 0;
}

/* From the node's neighbours on, which are probably on its switch. */
static void find_partners(struct round *round, enum standing own, enum standing partners)
{
    const struct search *search = round->search;
    for (size_t node = 0; node < search->count; node++)
        for (size_t step = 1;
             search->standings[node] == own && !round->is_taken[node] && step < search->count;
             step++)
            if (search->standings[(node + step) % search->count] == partners)
                try_pair(round, node, (node + step) % search->count);
}

/* Every pair once: in turn `turn`, those whose numbers add up to it. */
static void pair_all(struct round *round, size_t turn)
{
    size_t count = round->search->count;
    for (size_t node = 0; node < count; node++)
        try_pair(round, node, (turn + count - node) % count);
}

int search_run(struct search *search, struct error *err)
{
    search->standings = NEW_ARRAY(enum standing, search->count);
    search->best = NEW_ARRAY(double, search->count);
    for (size_t turn = 0; search->count <= FEW_NODES && turn < search->count; turn++) {
        struct round round = round_new(search);
        pair_all(&round, turn);
        if (round_measure(&round, err) < 0)
            return -1;
    }
    int result = 0;
    /* Where no pair has worked twice over, more rounds would only repeat that. */
    while (!result && search->rounds < MOST_SEARCH_ROUNDS - 1 &&
           (search->usual > 0 || search->rounds < 2)) {
        struct round round = round_new(search);
        find_partners(&round, UNDECIDED, GOOD);
        find_partners(&round, UNDECIDED, UNDECIDED);
        result = round_measure(&round, err);
    }
    return MIN(result, 0);
}

int search_across(struct search *search, struct error *err)
{
    struct round round = round_new(search);
    size_t half = search->count / 2;
    for (size_t node = 0; node < half; node++)
        try_pair(&round, node, node + half);
    return round_measure(&round, err) < 0 ? -1 : 0;
}
