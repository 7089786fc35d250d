#include "http/http.h"

#include <ctype.h>
#include <strings.h>

#include "base/file.h"
#include "base/retry.h"
#include "base/str.h"
#include "http/transfer.h"

enum {
    ATTEMPTS = 4,
    FIRST_PAUSE = 200,
    LONGEST_PAUSE = 800,
    REDIRECT_LIMIT = 10,
    CONNECT_SECONDS = 15,
    STALL_SECONDS = 30,
};

const char *http_escape(const char *text)
{
    struct strbuf escaped = {0};
    for (; *text; text++)
        if (isalnum((unsigned char)*text) || strchr("-._~", *text))
            strbuf_add_bytes(&escaped, text, 1);
        else
            strbuf_addf(&escaped, "%%%02X", (unsigned char)*text);
    return strbuf_text(&escaped);
}

static bool has_scheme(const char *url, const char *scheme)
{
    return strncasecmp(url, scheme, strlen(scheme)) == 0;
}

const char *http_display(const char *url)
{
    const char *separator = strstr(url, "://"), *host = separator ? separator + 3 : url;
    const char *at = memrchr(host, '@', strcspn(host, "/?#"));
    const char *shown = at ? at + 1 : host;
    return str_format("%.*s%.*s", (int)(host - url), url, (int)strcspn(shown, "?#"), shown);
}

struct download {
    struct transfer *transfer;
    millis deadline;
    bool is_transient;
};

/*
 * Returns what went wrong, or NULL. Redirects are followed here because libcurl's list of allowed
 * protocols cannot say "never back to http once https is reached".
 */
static const char *fetch(struct download *download, const char *url)
{
    for (int redirects = 0; redirects <= REDIRECT_LIMIT; redirects++) {
        download->is_transient = false;
        if (!has_scheme(url, "https://") && !has_scheme(url, "http://"))
            return "only http and https are supported";
        curl_easy_setopt(download->transfer->easy, CURLOPT_URL, url);
        CURLcode code = transfer_run(download->transfer, download->deadline);
        download->is_transient = transfer_is_transient(code);
        long status = transfer_status(download->transfer);
        if (code || status == 200)
            return code ? transfer_problem(download->transfer, code) : NULL;

        char *next = NULL;
        curl_easy_getinfo(download->transfer->easy, CURLINFO_REDIRECT_URL, &next);
        if (!next) {
            download->is_transient = status == 408 || status == 429 || status >= 500;
            return str_format("the server answered %ld", status);
        }
        if (has_scheme(url, "https://") && !has_scheme(next, "https://"))
            return str_format("it redirects from https to %s", http_display(next));
        url = str_copy(next);
    }
    return "too many redirects";
}

static struct transfer *transfer_for_download(void)
{
    struct transfer *transfer = transfer_new();
    transfer->size_limit = FILE_SIZE_LIMIT;
    transfer->interruptible = true;
    curl_easy_setopt(transfer->easy, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(transfer->easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(transfer->easy, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    return transfer;
}

const char *http_download(const char *url, millis deadline, struct error *err)
{
    struct download download = {.transfer = transfer_for_download(), .deadline = deadline};
    struct retry retry = {deadline, FIRST_PAUSE, LONGEST_PAUSE};
    const char *problem;
    int attempts = 0;
    /* A try at the very deadline would only replace the cause by a timeout. */
    do
        problem = fetch(&download, url);
    while (problem && download.is_transient && ++attempts < ATTEMPTS &&
           clock_now() + retry.pause < deadline && retry_again(&retry));
    size_t length = download.transfer->length;
    const char *body = transfer_take_body(download.transfer);
    transfer_free(download.transfer);

    if (!problem && strlen(body) != length)
        problem = "it is not text";
    if (!problem)
        return body;
    error_set(err, interrupt_requested() ? ERROR_INTERRUPTED : ERROR_DOWNLOAD,
              "cannot download %s: %s", http_display(url), problem);
    return NULL;
}
