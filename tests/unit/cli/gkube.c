#include "tests/unit/cli/gkube.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

const char *out, *errors;

static void on_signal(int number)
{
    (void)number;
    interrupt_request();
}

pid_t start_gkube(const char *terminal, const char *command, const char *const *words)
{
    fflush(NULL);
    pid_t child = fork();
    if (child)
        return child;
    setsid();
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_signal}, NULL);
    unsetenv("XDG_STATE_HOME");
    setenv("NO_COLOR", "1", 1);
    const char *files[] = {"/dev/null", "out", "errors"};
    if (chdir(path_home()))
        _exit(99);
    for (int stream = 0; stream < 3; stream++)
        dup2(open(str_or(terminal, files[stream]), O_RDWR | O_CREAT | O_TRUNC, 0600), stream);

    char *argv[16] = {str_copy("gkube"), str_copy(command)};
    int argc = 2;
    while (*words)
        argv[argc++] = str_copy(*words++);
    struct options options;
    int status = options_parse(argc, argv, &options, &test_error) ? exit_with(&options, &test_error)
                                                                  : options.command->run(&options);
    fflush(NULL);
    _exit(status);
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
