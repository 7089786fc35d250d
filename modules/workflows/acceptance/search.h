/*
 * Finds the nodes that slow an all-reduce. All nodes are measured in pairs at once. A node is good
 * once it has been in a fast pair, and bad once it has been slow with two different good nodes.
 */
#pragma once

#include "base/error.h"
#include "base/str.h"

/* Of the usual figure; what is below it is slow. */
#define FAST_ENOUGH 0.8

enum {
    MOST_SEARCH_ROUNDS = 11
};

struct pair {
    size_t nodes[2];
    size_t round;
    double figure;     /* 0 if it failed or hung */
    bool is_absent[2]; /* a job took the node, so there is no figure */
    const char *note;  /* the caller's */
};

enum standing {
    UNDECIDED,
    GOOD,
    BAD,
    ABSENT
};

struct search {
    size_t count;
    /* Measures pairs that share no node, all at once. */
    int (*measure)(struct pair *pairs, size_t count, void *context, struct error *err);
    void *context;

    struct pair *pairs;
    size_t pair_count, rounds;
    enum standing *standings;
    double *best; /* of each node */
    double usual; /* 0 if no pair has worked */
};

int search_run(struct search *search, struct error *err);
/* One more round, between nodes that are far apart in the list and so probably on other switches.
 */
int search_across(struct search *search, struct error *err);
bool pair_is_slow(const struct search *search, const struct pair *pair);
