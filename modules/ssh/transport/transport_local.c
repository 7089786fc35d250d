#include "ssh/transport/transport.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "ssh/process.h"

struct local_transport {
    struct transport base;
    pid_t process;
    int input, outputs[2]; /* -1 once they have ended */
    bool wants_to_write;
};

static struct local_transport *own(struct transport *transport)
{
    return (struct local_transport *)transport;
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

static bool make_terminal(struct local_transport *transport, struct process_setup *setup)
{
    char name[64];
    int master = transport->input = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (master < 0 || grantpt(master) || unlockpt(master) || ptsname_r(master, name, sizeof(name)))
        return false;
    setup->terminal = str_copy(name);
    transport->outputs[STANDARD_OUTPUT] = fcntl(master, F_DUPFD_CLOEXEC, 0);
    return transport->outputs[STANDARD_OUTPUT] >= 0;
}

static int start(struct transport *base, const char *command, bool with_terminal, millis deadline,
                 struct error *err)
{
    (void)deadline;
    struct local_transport *transport = own(base);
    struct process_setup setup = {
        .input = -1, .output = -1, .errors = -1, .is_login_session = true};
    bool is_ready = with_terminal
                        ? make_terminal(transport, &setup)
                        : make_pipe(&transport->input, &setup.input, 1) &&
                              make_pipe(&transport->outputs[STANDARD_OUTPUT], &setup.output, 0) &&
                              make_pipe(&transport->outputs[STANDARD_ERROR], &setup.errors, 0);
    transport->process = is_ready ? process_start(str_format("exec %s", command), setup) : -1;
    descriptor_close(&setup.input);
    descriptor_close(&setup.output);
    descriptor_close(&setup.errors);
    if (transport->process > 0)
        return 0;
    return fail(err, ERROR_COMMAND, "cannot start a shell on this machine: %s", strerror(errno));
}

static size_t write_some(struct transport *base, const char *bytes, size_t length)
{
    struct local_transport *transport = own(base);
    ssize_t sent = write(transport->input, bytes, length);
    transport->wants_to_write = sent < 0 && (errno == EAGAIN || errno == EINTR);
    return (size_t)MAX(sent, 0);
}

static size_t read_some(struct transport *transport, enum output_stream stream, char *bytes,
                        size_t size)
{
    int *descriptor = &own(transport)->outputs[stream];
    ssize_t got = *descriptor < 0 ? 0 : read(*descriptor, bytes, size);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        descriptor_close(descriptor);
    return (size_t)MAX(got, 0);
}

static void end_input(struct transport *transport)
{
    descriptor_close(&own(transport)->input);
}

static bool is_over(struct transport *transport)
{
    return own(transport)->outputs[STANDARD_OUTPUT] < 0 &&
           own(transport)->outputs[STANDARD_ERROR] < 0;
}

static int wait_for_events(struct transport *base, millis deadline, struct error *err)
{
    (void)err;
    const struct local_transport *transport = own(base);
    struct pollfd polled[] = {
        {.fd = transport->wants_to_write ? transport->input : -1, .events = POLLOUT},
        {.fd = transport->outputs[STANDARD_OUTPUT], .events = POLLIN},
        {.fd = transport->outputs[STANDARD_ERROR], .events = POLLIN},
    };
    millis left = deadline - clock_now();
    poll(polled, LENGTH(polled), (int)MAX(MIN(left, MINUTES(1)), 0));
    return 0;
}

static void release(struct transport *base)
{
    struct local_transport *transport = own(base);
    descriptor_close(&transport->input);
    descriptor_close(&transport->outputs[STANDARD_OUTPUT]);
    descriptor_close(&transport->outputs[STANDARD_ERROR]);
    process_end(transport->process);
}

struct transport *transport_local(void)
{
    struct local_transport *transport = NEW(struct local_transport);
    *transport = (struct local_transport){
        .base = {start, write_some, read_some, end_input, is_over, wait_for_events, release},
        .input = -1,
        .outputs = {-1, -1},
    };
    return &transport->base;
}
