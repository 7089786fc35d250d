#include "ssh/exec/carrier.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "ssh/process.h"

struct local_carrier {
    struct carrier base;
    pid_t process;
    int input, outputs[2]; /* -1 once they have ended */
    bool wants_to_write;
};

static struct local_carrier *own(struct carrier *carrier)
{
    return (struct local_carrier *)carrier;
}

/* `ours` gets the end that is number `our_end`, and `theirs` the other. */
static bool make_pipe(int *ours, int *theirs, int our_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return false;
    *ours = ends[our_end];
    *theirs = ends[!our_end];
    return fcntl(*ours, F_SETFL, O_NONBLOCK) == 0;
}

static bool make_terminal(struct local_carrier *carrier, struct process_setup *setup)
{
    char name[64];
    int master = carrier->input = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (master < 0 || grantpt(master) || unlockpt(master) || ptsname_r(master, name, sizeof(name)))
        return false;
    setup->terminal = str_copy(name);
    carrier->outputs[STANDARD_OUTPUT] = fcntl(master, F_DUPFD_CLOEXEC, 0);
    return carrier->outputs[STANDARD_OUTPUT] >= 0;
}

static int start(struct carrier *base, const char *command, bool with_terminal, millis deadline,
                 struct error *err)
{
    (void)deadline;
    struct local_carrier *carrier = own(base);
    struct process_setup setup = {.input = -1, .output = -1, .errors = -1, .is_like_a_login = true};
    bool is_ready = with_terminal
                        ? make_terminal(carrier, &setup)
                        : make_pipe(&carrier->input, &setup.input, 1) &&
                              make_pipe(&carrier->outputs[STANDARD_OUTPUT], &setup.output, 0) &&
                              make_pipe(&carrier->outputs[STANDARD_ERROR], &setup.errors, 0);
    carrier->process = is_ready ? process_start(str_format("exec %s", command), setup) : -1;
    descriptor_close(&setup.input);
    descriptor_close(&setup.output);
    descriptor_close(&setup.errors);
    if (carrier->process > 0)
        return 0;
    return fail(err, ERROR_COMMAND, "cannot start a shell on this machine: %s", strerror(errno));
}

static size_t write_some(struct carrier *base, const char *bytes, size_t length)
{
    struct local_carrier *carrier = own(base);
    ssize_t sent = write(carrier->input, bytes, length);
    carrier->wants_to_write = sent < 0 && (errno == EAGAIN || errno == EINTR);
    return (size_t)MAX(sent, 0);
}

static size_t read_some(struct carrier *carrier, enum output_stream stream, char *bytes,
                        size_t size)
{
    int *descriptor = &own(carrier)->outputs[stream];
    ssize_t got = *descriptor < 0 ? 0 : read(*descriptor, bytes, size);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        descriptor_close(descriptor);
    return (size_t)MAX(got, 0);
}

static void end_input(struct carrier *carrier)
{
    descriptor_close(&own(carrier)->input);
}

static bool is_over(struct carrier *carrier)
{
    return own(carrier)->outputs[STANDARD_OUTPUT] < 0 && own(carrier)->outputs[STANDARD_ERROR] < 0;
}

static int wait_for_news(struct carrier *base, millis deadline, struct error *err)
{
    (void)err;
    const struct local_carrier *carrier = own(base);
    struct pollfd polled[] = {
        {.fd = carrier->wants_to_write ? carrier->input : -1, .events = POLLOUT},
        {.fd = carrier->outputs[STANDARD_OUTPUT], .events = POLLIN},
        {.fd = carrier->outputs[STANDARD_ERROR], .events = POLLIN},
    };
    millis left = deadline - clock_now();
    poll(polled, LENGTH(polled), (int)MAX(MIN(left, MINUTES(1)), 0));
    return 0;
}

static void release(struct carrier *base)
{
    struct local_carrier *carrier = own(base);
    descriptor_close(&carrier->input);
    descriptor_close(&carrier->outputs[STANDARD_OUTPUT]);
    descriptor_close(&carrier->outputs[STANDARD_ERROR]);
    process_end(carrier->process);
}

struct carrier *carrier_on_this_machine(void)
{
    struct local_carrier *carrier = NEW(struct local_carrier);
    *carrier = (struct local_carrier){
        .base = {start, write_some, read_some, end_input, is_over, wait_for_news, release},
        .input = -1,
        .outputs = {-1, -1},
    };
    return &carrier->base;
}
