/*
 * A write to a full pipe or a stopped terminal cannot be given a time limit, and O_NONBLOCK would
 * reach every process that shares the descriptor. So each stream has a thread that writes, and the
 * caller waits for that thread, which it can abandon.
 */
#include "base/stream.h"

#include <errno.h>
#include <limits.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define STALL_TIMEOUT SECONDS(2)

struct stream {
    int descriptor;
    pthread_t thread;
    sem_t work;
    _Atomic(const char *) notice;
    _Atomic millis progress_at;
    atomic_int problem;          /* the first errno; nothing is written after it */
    pthread_mutex_t caller_lock; /* of callers: ThreadSanitizer does not see stdio's own lock */
    pthread_mutex_t lock;
    pthread_cond_t written;
    atomic_size_t length; /* of `bytes`, which belong to the thread until it is 0 again */
    atomic_bool is_closed;
    char bytes[65536];
};

static struct stream *output, *errors;
static _Atomic millis command_deadline = NEVER;
static atomic_bool ends_with_reader;

/* In pieces, to tell a slow reader from a stalled one. */
static void write_in_pieces(struct stream *stream, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length && !stream->problem; at += PIPE_BUF) {
        if (!write_bytes(stream->descriptor, bytes + at, MIN(length - at, PIPE_BUF)))
            atomic_compare_exchange_strong(&stream->problem, &(int){0}, errno);
        stream->progress_at = clock_now();
    }
}

static void *run_writer(void *context)
{
    struct stream *stream = context;
    while (sem_wait(&stream->work) || !stream->is_closed) {
        const char *notice = atomic_exchange(&stream->notice, NULL);
        if (notice)
            write_in_pieces(stream, notice, strlen(notice));
        if (!stream->length)
            continue;
        write_in_pieces(stream, stream->bytes, stream->length);
        pthread_mutex_lock(&stream->lock);
        stream->length = 0;
        pthread_mutex_unlock(&stream->lock);
        pthread_cond_signal(&stream->written);
    }
    return NULL;
}

static void write_and_wait(struct stream *stream, const char *bytes, size_t length)
{
    memcpy(stream->bytes, bytes, length);
    stream->progress_at = clock_now();
    stream->length = length;
    sem_post(&stream->work);
    pthread_mutex_lock(&stream->lock);
    while (stream->length &&
           clock_now() < MAX(command_deadline, stream->progress_at + STALL_TIMEOUT))
        clock_wait(&stream->written, &stream->lock, 100);
    if (stream->length)
        stream->problem = ETIMEDOUT;
    pthread_mutex_unlock(&stream->lock);
}

static bool is_stdout_closed(void)
{
    return ends_with_reader && streams_output_problem() == EPIPE;
}

static ssize_t write_stream(void *context, const char *bytes, size_t length)
{
    struct stream *stream = context;
    if (stream == errors && is_stdout_closed())
        return (ssize_t)length;
    pthread_mutex_lock(&stream->caller_lock);
    for (size_t at = 0; at < length && !stream->problem; at += sizeof(stream->bytes))
        write_and_wait(stream, bytes + at, MIN(length - at, sizeof(stream->bytes)));
    pthread_mutex_unlock(&stream->caller_lock);
    if (!stream->problem)
        return (ssize_t)length;
    if (is_stdout_closed())
        interrupt_request();
    errno = stream->problem;
    return 0;
}

static int close_stream(void *context)
{
    struct stream *stream = context;
    stream->is_closed = true;
    sem_post(&stream->work);
    /* An abandoned thread keeps its memory and its descriptor. */
    if (stream->length)
        return pthread_detach(stream->thread);
    pthread_join(stream->thread, NULL);
    int result = close(stream->descriptor);
    free(stream);
    return result;
}

static FILE *start(int descriptor, struct stream **started)
{
    struct stream *stream = calloc(1, sizeof(*stream));
    if (!stream)
        return NULL;
    stream->descriptor = descriptor;
    sem_init(&stream->work, 0, 0);
    pthread_mutex_init(&stream->caller_lock, NULL);
    pthread_mutex_init(&stream->lock, NULL);
    pthread_cond_init(&stream->written, NULL);
    int problem = pthread_create(&stream->thread, NULL, run_writer, stream);
    if (problem) {
        free(stream);
        errno = problem;
        return NULL;
    }
    *started = stream;
    return fopencookie(stream, "w",
                       (cookie_io_functions_t){.write = write_stream, .close = close_stream});
}

FILE *stream_open(int descriptor)
{
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status))
        return NULL;
    struct stream *stream;
    FILE *file = S_ISREG(status.st_mode) ? fdopen(descriptor, "w") : start(descriptor, &stream);
    if (!file)
        close(descriptor);
    return file;
}

void streams_guard_standard(void)
{
    static char buffer[sizeof(output->bytes)];
    FILE *out = start(STDOUT_FILENO, &output), *err = start(STDERR_FILENO, &errors);
    if (!out || !err) {
        fputs("error: cannot start a thread\n", stderr);
        _exit(EXIT_FAILURE);
    }
    setvbuf(out, buffer, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, sizeof(buffer));
    setvbuf(err, NULL, _IONBF, 0);
    stdout = out;
    stderr = err;
}

bool stream_is_terminal(FILE *file)
{
    return isatty(file == stdout ? STDOUT_FILENO : file == stderr ? STDERR_FILENO : fileno(file));
}

void streams_set_deadline(millis deadline)
{
    command_deadline = deadline;
}

void streams_announce(const char *text)
{
    errors->notice = text;
    sem_post(&errors->work);
}

void streams_end_with_reader(void)
{
    ends_with_reader = true;
}

int streams_output_problem(void)
{
    return output ? output->problem : 0;
}
