#include "tests/unit/cli/gkube.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

const char *out, *errors;

static pid_t start(const char *terminal, const int pipes[3], const char *command,
                   const char *const *words)
{
    fflush(NULL);
    pid_t child = fork();
    if (child)
        return child;
    setsid();
    unsetenv("XDG_STATE_HOME");
    setenv("NO_COLOR", "1", 1);
    const char *files[] = {"/dev/null", "out", "errors"};
    if (chdir(path_home()))
        _exit(99);
    for (int stream = 0; stream < 3; stream++)
        dup2(open(str_or(terminal, files[stream]), O_RDWR | O_CREAT | O_TRUNC, 0600), stream);
    for (int stream = 1; stream < 3; stream++)
        if (pipes[stream] >= 0)
            dup2(pipes[stream], stream);

    char *argv[16] = {str_copy("gkube"), str_copy(command)};
    int argc = 2;
    while (*words)
        argv[argc++] = str_copy(*words++);
    int status = program_run(argc, argv);
    fflush(NULL);
    _exit(status);
}

pid_t start_gkube(const char *terminal, const char *command, const char *const *words)
{
    return start(terminal, (int[]){-1, -1, -1}, command, words);
}

pid_t start_gkube_into(int output, int progress, const char *command, const char *const *words)
{
    return start(NULL, (int[]){-1, output, progress}, command, words);
}

int unread_pipe(void)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    return ends[1];
}

int finish(pid_t child)
{
    int status;
    waitpid(child, &status, 0);
    out = file_read(path_resolve("~/out", "."), NULL, &test_error);
    errors = file_read(path_resolve("~/errors", "."), NULL, &test_error);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

int gkube(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct strlist words = str_words(str_vformat(format, arguments));
    va_end(arguments);
    APPEND(words.items, words.count) = NULL;
    return finish(start_gkube(NULL, words.items[0], words.items + 1));
}
