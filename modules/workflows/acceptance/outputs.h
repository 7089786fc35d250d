/* What the tools of `verify --deep` and `--fabric` print. */
#pragma once

#include "base/json.h"

struct all_reduce {
    double bandwidth; /* the bus bandwidth at the largest size, in GB/s; 0 if there is none */
    bool is_wrong;    /* some sums were */
    bool used_tcp;    /* by NCCL's own log */
};

/* Of nccl-tests, whose columns vary by version. */
struct all_reduce nccl_tests_parse(const char *log);
/* Of templates/acceptance/all_reduce.py. */
struct all_reduce all_reduce_parse(const char *log);
/* In Gb/s; 0 if there is none. */
double ib_write_bw_parse(const char *log);

/*
 * From the JSON of `dcgmi diag` within a log: an array of {gpu, test, status, message, figures}.
 * `gpu` is DCGM's number or null, and `figures` has numbers by name. NULL without such results,
 * and then `problem` may be set.
 */
json_t *dcgm_parse(const char *log, const char **problem);
#define COMPUTE "compute"
