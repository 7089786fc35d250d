#include "http/transfer.h"

#include <pthread.h>

#include "base/str.h"

/* curl_easy_perform() would look for an interruption only once a second. */
enum {
    POLL_SLICE = 100
};

static void start_library(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

/* Not in an arena: a watch passes any number of lines through this one buffer. */
static bool append(struct transfer *transfer, const char *bytes, size_t length)
{
    size_t needed = transfer->length + length;
    if (needed > transfer->size_limit) {
        transfer->is_too_large = true;
        return false;
    }
    if (needed > transfer->capacity) {
        size_t capacity = MIN(needed * 2, transfer->size_limit);
        char *larger = realloc(transfer->body, capacity);
        if (!larger)
            return false;
        transfer->body = larger;
        transfer->capacity = capacity;
    }
    memcpy(transfer->body + transfer->length, bytes, length);
    transfer->length = needed;
    return true;
}

static void pass_lines(struct transfer *transfer, size_t searched)
{
    char *line = transfer->body, *end = transfer->body + transfer->length;
    for (char *newline = line + searched;
         !transfer->was_ended && (newline = memchr(newline, '\n', (size_t)(end - newline)));
         line = ++newline) {
        *newline = '\0';
        transfer->was_ended = !transfer->read_line(line, transfer->context);
    }
    transfer->length = (size_t)(end - line);
    memmove(transfer->body, line, transfer->length);
}

static size_t receive(char *bytes, size_t size, size_t count, void *argument)
{
    struct transfer *transfer = argument;
    size_t length = size * count, before = transfer->length;
    if (!length || !append(transfer, bytes, length))
        return 0;
    if (transfer->read_line && transfer_status(transfer) == 200)
        pass_lines(transfer, before);
    return transfer->was_ended ? 0 : length;
}

struct transfer *transfer_new(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);

    struct transfer *transfer = calloc(1, sizeof(*transfer));
    if (!transfer || !(transfer->easy = curl_easy_init()) || !(transfer->multi = curl_multi_init()))
        abort();
    curl_easy_setopt(transfer->easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer->easy, CURLOPT_USERAGENT, "gkube");
    curl_easy_setopt(transfer->easy, CURLOPT_ERRORBUFFER, transfer->problem);
    curl_easy_setopt(transfer->easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(transfer->easy, CURLOPT_WRITEDATA, transfer);
    /* The curl binary reads these variables, but its library does not. */
    const char *ca_file = str_or(getenv("CURL_CA_BUNDLE"), getenv("SSL_CERT_FILE"));
    if (!str_empty(ca_file))
        curl_easy_setopt(transfer->easy, CURLOPT_CAINFO, ca_file);
    return transfer;
}

static void discard_body(struct transfer *transfer)
{
    if (transfer->body)
        explicit_bzero(transfer->body, transfer->length);
    free(transfer->body);
    transfer->body = NULL;
    transfer->length = transfer->capacity = 0;
}

void transfer_free(struct transfer *transfer)
{
    curl_multi_cleanup(transfer->multi);
    curl_easy_cleanup(transfer->easy);
    discard_body(transfer);
    free(transfer);
}

static CURLcode drive(struct transfer *transfer, millis deadline)
{
    for (;;) {
        int count;
        if (curl_multi_perform(transfer->multi, &count) != CURLM_OK)
            return CURLE_FAILED_INIT;
        const CURLMsg *done = curl_multi_info_read(transfer->multi, &count);
        if (done)
            return transfer->was_ended ? CURLE_OK : done->data.result;
        if (transfer->interruptible && interrupt_requested())
            return CURLE_ABORTED_BY_CALLBACK;
        millis left = deadline - clock_now();
        if (left <= 0)
            return CURLE_OPERATION_TIMEDOUT;
        curl_multi_poll(transfer->multi, NULL, 0, (int)MIN(left, POLL_SLICE), NULL);
    }
}

CURLcode transfer_run(struct transfer *transfer, millis deadline)
{
    discard_body(transfer);
    transfer->is_too_large = transfer->was_ended = false;
    transfer->problem[0] = '\0';
    curl_multi_add_handle(transfer->multi, transfer->easy);
    CURLcode code = drive(transfer, deadline);
    curl_multi_remove_handle(transfer->multi, transfer->easy);
    return code;
}

long transfer_status(const struct transfer *transfer)
{
    long status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

const char *transfer_take_body(struct transfer *transfer)
{
    const char *body = transfer->body ? str_copy_bytes(transfer->body, transfer->length) : "";
    discard_body(transfer);
    return body;
}

const char *transfer_problem(const struct transfer *transfer, CURLcode code)
{
    if (transfer->is_too_large)
        return str_format("the response is larger than %zu MB", transfer->size_limit >> 20);
    return str_copy(str_or(transfer->problem, curl_easy_strerror(code)));
}

bool transfer_is_transient(CURLcode code)
{
    static const CURLcode transient[] = {
        CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_OPERATION_TIMEDOUT,
        CURLE_SSL_CONNECT_ERROR,    CURLE_GOT_NOTHING,     CURLE_SEND_ERROR,
        CURLE_RECV_ERROR,           CURLE_PARTIAL_FILE,    CURLE_HTTP2,
        CURLE_HTTP2_STREAM,
    };
    for (size_t at = 0; at < LENGTH(transient); at++)
        if (code == transient[at])
            return true;
    return false;
}
