/* Which lines of a failed script's output an error quotes. */
#include "base/secret.h"
#include "engine/internal.h"

enum {
    QUOTED_LINES = 15,
    LAST_LINES = 6,
    LINES_BEFORE_DPKG = 3, /* dpkg reports a package's script after what the script printed */
    LONGEST_LINE = 1000,
};

/* What comes before these is about others' repositories, which the command went on without. */
static const char *const start_markers[] = {"gkube: apt has read its sources",
                                            "Ignoring repositories:", NULL};
static const char *const error_patterns[] = {"dpkg: error",
                                             "dpkg: dependency problems",
                                             "Depends: ",
                                             "Conflicts: ",
                                             "Breaks: ",
                                             "Problem",
                                             "Error:",
                                             "Error!",
                                             "error: ",
                                             "ERROR",
                                             "FATAL",
                                             "No space left",
                                             "Read-only file system",
                                             "Permission denied",
                                             NULL};

static bool has_any(const char *line, const char *const *parts)
{
    while (*parts && !str_contains(line, *parts))
        parts++;
    return *parts;
}

static struct strlist own_lines(const char *output)
{
    struct strlist all = str_lines(output), lines = {0};
    STRLIST_EACH(line, all)
        if (has_any(line, start_markers))
            lines.count = 0;
        else if (*str_trim(line))
            strlist_add(&lines, line);
    return lines;
}

const char *output_of_last_command(const char *output)
{
    return strlist_join(own_lines(output), "\n");
}

/* The first errors cause the later ones, and the last lines say how it ended. */
const char *output_evidence(const char *output)
{
    struct strlist lines = own_lines(secret_redact(output)), quoted = {0};
    bool *chosen = NEW_ARRAY(bool, lines.count + 1);
    size_t room = QUOTED_LINES - LAST_LINES;
    for (size_t i = 0; i < lines.count && room; i++) {
        if (!str_starts(lines.items[i], "E: ") && !has_any(lines.items[i], error_patterns))
            continue;
        bool is_dpkg = str_starts(lines.items[i], "dpkg: error");
        size_t first = is_dpkg ? i - MIN(i, (size_t)LINES_BEFORE_DPKG) : i;
        for (size_t k = first; k <= i + is_dpkg && room; k++) {
            room -= !chosen[k];
            chosen[k] = true;
        }
    }
    room += LAST_LINES;
    for (size_t i = lines.count; i-- && room;) {
        room -= !chosen[i];
        chosen[i] = true;
    }
    for (size_t i = 0; i < lines.count; i++)
        if (chosen[i])
            strlist_add(&quoted, lines.items[i]);

    /* An error has room for only so much, and must not lose its first lines to long ones. */
    for (int width = LONGEST_LINE;; width -= 20) {
        struct strbuf text = {0};
        STRLIST_EACH(line, quoted)
            strbuf_addf(&text, "%.*s\n", width, line);
        if (text.length < sizeof(((struct error *)NULL)->detail))
            return strbuf_text(&text);
    }
}
