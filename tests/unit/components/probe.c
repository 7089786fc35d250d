#include "tests/unit/components/probe.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "format/template.h"

const char *shell_output(const char *script, int *status)
{
    static const char *log;
    log = log ? log : str_format("%s/output", test_directory());
    char *arguments[] = {str_copy("sh"), str_copy("-c"),
                         str_format("exec >%s 2>&1\n%s", shell_quote(log), script), NULL};
    pid_t child;
    int result;
    assert_int_equal(posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, environ), 0);
    assert_int_equal(waitpid(child, &result, 0), child);

    struct error err = {0};
    const char *output = file_read(log, NULL, &err);
    if (status)
        *status = result;
    else if (result)
        fail_msg("%s\nfailed with:\n%s", script, output);
    return output;
}

const char *probe_script(const char *name)
{
    struct strlist lines = str_lines(template_text("host/facts.sh")), functions = {0};
    STRLIST_EACH(line, lines)
        if (str_contains(line, "() { ") && str_ends(line, "; }"))
            strlist_add(&functions, line);
    return str_format("%s\n(\n%s) 2>/dev/null\ntrue\n", strlist_join(functions, "\n"),
                      template_text(name));
}

const char *replaced(const char *text, const char *old, const char *new)
{
    const char *at = strstr(text, old);
    return at ? str_format("%.*s%s%s", (int)(at - text), text, new,
                           replaced(at + strlen(old), old, new))
              : text;
}

void write_file(const char *path, const char *text)
{
    struct error err = {0};
    if (file_write(path, text, 0755, &err))
        fail_msg("%s", err.message);
}
