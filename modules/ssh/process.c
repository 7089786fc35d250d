#include "ssh/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/retry.h"
#include "ssh/config/tokens.h"

enum {
    GRACE_MILLISECONDS = 500
};

static void connect_streams(posix_spawn_file_actions_t *actions, struct process_setup setup)
{
    int streams[] = {setup.input, setup.output, setup.errors};
    for (int stream = 0; stream < 3; stream++)
        if (setup.terminal || streams[stream] < 0)
            posix_spawn_file_actions_addopen(actions, stream, str_or(setup.terminal, "/dev/null"),
                                             O_RDWR, 0);
        else
            posix_spawn_file_actions_adddup2(actions, streams[stream], stream);
}

/* The operator's variables hold secrets, proxies and a KUBECONFIG, which no other host sees. */
static char **login_environment(void)
{
    char **variables = NEW_ARRAY(char *, 5);
    variables[0] = str_format("PATH=%s", str_or(getenv("PATH"), "/usr/bin:/bin"));
    variables[1] = str_format("HOME=%s", str_or(path_home(), "/"));
    variables[2] = str_format("USER=%s", local_user_name());
    variables[3] = str_format("LOGNAME=%s", local_user_name());
    return variables;
}

pid_t process_start(const char *command, struct process_setup setup)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    connect_streams(&actions, setup);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t restored;
    sigemptyset(&restored);
    sigaddset(&restored, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF |
                                              (setup.is_login_session ? POSIX_SPAWN_SETSID : 0));

    pid_t process;
    char *words[] = {str_copy("sh"), str_copy("-c"),
                     str_format("%s%s", setup.is_login_session ? "cd 2>/dev/null; " : "", command),
                     NULL};
    int problem = posix_spawn(&process, "/bin/sh", &actions, &attributes, words,
                              setup.is_login_session ? login_environment() : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = problem;
    return problem ? -1 : process;
}

static bool is_reaped_in_time(pid_t process)
{
    struct retry retry = {.deadline = clock_now() + GRACE_MILLISECONDS, .pause = 1};
    while (waitpid(process, NULL, WNOHANG) == 0)
        if (!retry_despite_interrupt(&retry))
            return false;
    return true;
}

void process_end(pid_t process)
{
    if (process <= 0)
        return;
    kill(process, SIGHUP);
    /* A process that now runs as root cannot be killed, and is not worth waiting for. */
    if (!is_reaped_in_time(process) && kill(process, SIGKILL) == 0)
        is_reaped_in_time(process);
}

const char *process_in_users_shell(const char *line)
{
    return str_format("exec %s -c %s", shell_quote(str_or(getenv("SHELL"), "/bin/sh")),
                      shell_quote(line));
}
