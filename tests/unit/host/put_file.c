#include "tests/unit/host/put_file.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/file.h"
#include "format/template.h"
#include "host/facts.h"

static const char *with_state_in(const char *script, const char *folder)
{
    struct strbuf moved = {0};
    for (const char *at; (at = strstr(script, STATE_DIR)); script = at + strlen(STATE_DIR))
        strbuf_addf(&moved, "%.*s%s", (int)(at - script), script, folder);
    strbuf_add(&moved, script);
    return moved.data;
}

int put_file(struct put put)
{
    struct error err = {0};
    const char *state = str_format("%s/state", put.folder);
    assert_int_equal(directory_create(str_format("%s/pending", state), &err), 0);

    json_t *variables = json_pack(
        "{s:s, s:b, s:s?, s:s?, s:s?, s:s?}", "path", str_format("%s/file", put.folder), "remove",
        !put.text, "mode", put.mode, "expected", put.old_text ? sha256_hex(put.old_text) : NULL,
        "validate", put.validate, "pending", put.pending);
    json_put(variables, "edits", NULL);
    json_set_member(variables, "content", json_string_nocheck(str_or(put.text, "")));
    const char *script = with_state_in(template_script("host/put-file.sh", variables), state);

    pid_t child;
    int status;
    char *arguments[] = {str_copy("sh"), str_copy("-euc"), str_copy(script), NULL};
    assert_int_equal(posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}
