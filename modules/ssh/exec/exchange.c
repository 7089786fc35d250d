#include "ssh/exec/exchange.h"

#include <unistd.h>

#include "base/crypto.h"

enum {
    MARKER_LENGTH = 24,
    STOP_LIMIT = SECONDS(3),
};

static bool has_terminal(const struct exchange *exchange)
{
    return exchange->sudo && exchange->sudo->with_terminal;
}

static void queue(struct exchange *exchange, const char *text)
{
    exchange->unsent = str_format("%s%s", exchange->unsent, text);
}

static void queue_script(struct exchange *exchange)
{
    const struct remote_command *command = exchange->command;
    struct wrapping wrapping = {
        .marker = exchange->marker,
        .keeps_environment = command->as_login_user,
        .takes_input = command->input,
        .can_be_stopped = command->can_be_stopped,
        .errors_limit = has_terminal(exchange) ? command->output_limit : 0,
    };
    queue(exchange, script_wrap(command->script, wrapping));
    exchange->has_sent_script = true;
}

static int answer_sudo(struct exchange *exchange, struct error *err)
{
    const struct sudo *sudo = exchange->sudo;
    if (!sudo || !(sudo->password || sudo->with_terminal) ||
        sudo_has_started_shell(sudo, &exchange->out.received)) {
        queue_script(exchange);
        return 0;
    }
    size_t prompts = sudo_prompt_count(sudo, &exchange->out.received) +
                     sudo_prompt_count(sudo, &exchange->errors.received);
    if (prompts > 1) {
        exchange->password_was_refused = true;
        return sudo_fail_password(sudo, err);
    }
    if (prompts && sudo->password && !exchange->has_sent_password) {
        queue(exchange, str_format("%s\n", sudo->password));
        exchange->has_sent_password = true;
    }
    return 0;
}

static void send_queued(struct exchange *exchange)
{
    struct transport *transport = exchange->transport;
    const struct file_part *input = exchange->command->input;
    size_t left = strlen(exchange->unsent);
    for (size_t sent; left && (sent = transport->write(transport, exchange->unsent, left));
         left -= sent)
        exchange->unsent += sent;

    bool needs_input = has_terminal(exchange) || exchange->command->can_be_stopped ||
                       (input && exchange->input_sent < input->size);
    if (!left && exchange->has_sent_script && !needs_input && !exchange->has_ended_input) {
        transport->end_input(transport);
        exchange->has_ended_input = true;
    }
}

/* Not before the script has begun: the shell reads ahead, and would swallow it. */
static ssize_t send_input(struct exchange *exchange, struct error *err)
{
    const struct file_part *input = exchange->command->input;
    if (!input || !exchange->out.has_begun || exchange->input_sent == input->size)
        return 0;
    char chunk[65536];
    ssize_t got = pread(input->descriptor, chunk,
                        (size_t)MIN((off_t)sizeof(chunk), input->size - exchange->input_sent),
                        input->offset + exchange->input_sent);
    if (got <= 0)
        return fail(err, ERROR_LOCAL_FILE, "the file that is being sent can no longer be read");
    size_t sent = exchange->transport->write(exchange->transport, chunk, (size_t)got);
    exchange->input_sent += (off_t)sent;
    return (ssize_t)sent;
}

/* On a terminal the script's stderr follows the end of its stdout. */
static bool receive(struct exchange *exchange, enum output_stream stream)
{
    char chunk[65536];
    size_t got = exchange->transport->read(exchange->transport, stream, chunk, sizeof(chunk));
    struct capture *capture = stream == STANDARD_OUTPUT ? &exchange->out : &exchange->errors;
    size_t beyond = capture_add(capture, exchange->marker, chunk, got);
    if (has_terminal(exchange) && stream == STANDARD_OUTPUT)
        capture_add(&exchange->errors, exchange->marker, chunk + got - beyond, beyond);
    return got > 0;
}

/* A script's stdout can be a credential, so only a login's is shown. */
static const char *error_output(const struct exchange *exchange)
{
    const char *login_output = exchange->out.has_begun ? "" : capture_text(&exchange->out);
    const char *text = str_format("%s%s", login_output, capture_text(&exchange->errors));
    return exchange->sudo ? sudo_without_prompts(exchange->sudo, text) : text;
}

static int fail_ended_early(struct exchange *exchange, struct error *err)
{
    const struct route *route = exchange->route;
    if (exchange->out.has_begun)
        return fail(err, ERROR_UNREACHABLE, "the shell on %s ended before its command did",
                    route_place(route));
    if (!exchange->sudo) {
        error_set(err, ERROR_COMMAND, "the login as %s on %s does not start a shell", route->user,
                  route_place(route));
        return fail_hint(err, "set `ssh.user` to an account that has a shell and may use sudo");
    }
    const char *printed = error_output(exchange);
    exchange->wants_terminal = sudo_wants_terminal(printed);
    exchange->password_was_refused =
        exchange->has_sent_password && sudo_says_password_is_wrong(printed);
    return exchange->password_was_refused ? sudo_fail_password(exchange->sudo, err)
                                          : sudo_fail(exchange->sudo, printed, err);
}

static int check_limits(const struct exchange *exchange, millis deadline, struct error *err)
{
    const struct remote_command *command = exchange->command;
    if (exchange->out.received.length + exchange->errors.received.length > command->output_limit)
        return fail(err, ERROR_COMMAND, "a command printed more than %zu MB",
                    command->output_limit >> 20);
    if (command->can_be_stopped && interrupt_requested())
        return fail(err, ERROR_INTERRUPTED, "interrupted");
    if (clock_now() >= deadline)
        return fail(err, ERROR_TIMEOUT, "timed out waiting for a command to finish");
    return 0;
}

/* The streams share one window, so reading only one of them could stall the other. */
static int run_to_end(struct exchange *exchange, millis deadline, struct error *err)
{
    struct transport *transport = exchange->transport;
    for (;;) {
        bool got_output = receive(exchange, STANDARD_OUTPUT);
        bool got_errors = receive(exchange, STANDARD_ERROR);
        if (!exchange->has_sent_script && answer_sudo(exchange, err))
            return -1;
        ssize_t sent = send_input(exchange, err);
        if (sent < 0)
            return -1;
        send_queued(exchange);

        bool is_over = transport->is_over(transport);
        if (exchange->out.has_ended &&
            (exchange->errors.has_ended || (is_over && !has_terminal(exchange))))
            return 0;
        if (is_over)
            return fail_ended_early(exchange, err);
        if (check_limits(exchange, deadline, err))
            return -1;
        millis slice = exchange->command->can_be_stopped ? clock_now() + INTERRUPT_POLL : NEVER;
        if (!got_output && !got_errors && !sent &&
            transport->wait(transport, MIN(deadline, slice), err))
            return -1;
    }
}

/* A line of input makes the wrapper end the script. It would swallow one that came too early. */
static void stop_script(struct exchange *exchange)
{
    struct transport *transport = exchange->transport;
    struct error ignored;
    bool has_asked = false;
    for (millis limit = clock_now() + STOP_LIMIT; clock_now() < limit;) {
        if (exchange->out.has_begun && !has_asked)
            has_asked = transport->write(transport, "\n", 1);
        char unwanted[65536];
        bool has_data = exchange->out.has_begun ? transport->read(transport, STANDARD_OUTPUT,
                                                                  unwanted, sizeof(unwanted))
                                                : receive(exchange, STANDARD_OUTPUT);
        has_data |= transport->read(transport, STANDARD_ERROR, unwanted, sizeof(unwanted)) > 0;
        /* A terminal stays open after the script has gone, so nothing tells when that is. */
        if (has_asked && has_terminal(exchange))
            limit = MIN(limit, clock_now() + STOP_LIMIT / 6);
        if (transport->is_over(transport) ||
            (!has_data && transport->wait(transport, limit, &ignored)))
            return;
    }
}

int exchange_run(struct exchange *exchange, millis deadline, struct error *err)
{
    struct transport *transport = exchange->transport;
    exchange->marker = str_format("gkube_%s", random_text(MARKER_LENGTH));
    exchange->unsent = "";
    const char *command = exchange->sudo                      ? sudo_command(exchange->sudo)
                          : exchange->command->can_be_stopped ? SHELL_IN_OWN_GROUP
                                                              : "sh -s";
    bool failed = transport->start(transport, command, has_terminal(exchange), deadline, err) ||
                  run_to_end(exchange, deadline, err);
    if (failed && exchange->command->can_be_stopped && exchange->has_sent_script &&
        !*exchange->unsent)
        stop_script(exchange);
    transport->release(transport);
    if (failed && *error_output(exchange))
        error_set_detail(err, error_output(exchange));
    return failed ? -1 : 0;
}
