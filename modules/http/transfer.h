/* One libcurl handle with its open connection. One thread at a time may use it. */
#pragma once

#include <curl/curl.h>

#include "base/clock.h"

/* Returns false to end the transfer, which then counts as complete. */
typedef bool transfer_line_reader(const char *line, void *context);

struct transfer {
    CURL *easy;
    CURLM *multi;
    char problem[CURL_ERROR_SIZE];

    /* Set by the caller before each run. */
    size_t size_limit;
    bool interruptible;
    transfer_line_reader *read_line; /* takes the body of a 200 answer, as it arrives */
    void *context;

    char *body; /* not terminated */
    size_t length, capacity;
    bool is_too_large, was_ended;
};

struct transfer *transfer_new(void);
void transfer_free(struct transfer *transfer);

/* Runs the request that was set on `easy`. An interruption gives CURLE_ABORTED_BY_CALLBACK. */
CURLcode transfer_run(struct transfer *transfer, millis deadline);
long transfer_status(const struct transfer *transfer);
/* Moves the body into the arena. */
const char *transfer_take_body(struct transfer *transfer);
const char *transfer_problem(const struct transfer *transfer, CURLcode code);
/* Whether another try could end differently. */
bool transfer_is_transient(CURLcode code);
