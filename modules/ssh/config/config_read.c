/* Reads ssh_config into lines. Lines that ssh would reject are skipped. */
#include <glob.h>

#include "base/file.h"
#include "ssh/config/config.h"

enum {
    INCLUDE_DEPTH_LIMIT = 16,
    FILE_COUNT_LIMIT = 4096, /* a file that includes itself twice would never end */
};

struct reader {
    const char *directory; /* of a relative Include; NULL if nothing may be included */
    int files_read;
    size_t bytes_read;
};

/* Blanks separate arguments, quotes join them, and a # between arguments ends the line. */
static struct strlist split_arguments(const char *text)
{
    struct strlist arguments = {0};
    while (*(text += strspn(text, " \t")) && *text != '#') {
        struct strbuf argument = {0};
        for (char quote = 0; *text && (quote || !strchr(" \t", *text)); text++) {
            if (*text == '\\' && text[1] && strchr(quote ? "\\\"'" : "\\\"' ", text[1]))
                strbuf_add_bytes(&argument, ++text, 1);
            else if (*text == quote)
                quote = 0;
            else if (!quote && strchr("\"'", *text))
                quote = *text;
            else
                strbuf_add_bytes(&argument, text, 1);
        }
        strlist_add(&arguments, strbuf_text(&argument));
    }
    return arguments;
}

static void parse(struct reader *reader, struct config *config, const char *text, int depth);

static bool may_read_more(const struct reader *reader, int depth)
{
    return reader->directory && depth <= INCLUDE_DEPTH_LIMIT &&
           reader->files_read < FILE_COUNT_LIMIT && reader->bytes_read < FILE_SIZE_LIMIT;
}

static void include_file(struct reader *reader, struct config *config, const char *path, int depth)
{
    struct error unreadable;
    size_t length = 0;
    const char *text = file_read(path, &length, &unreadable);
    reader->files_read++;
    reader->bytes_read += length;
    struct config *included = NEW(struct config);
    included->path = str_copy(path);
    parse(reader, included, text, depth);
    config->has_match_final |= included->has_match_final;
    APPEND(config->lines, config->count) =
        (struct config_line){.keyword = "include", .included = included};
}

static void include(struct reader *reader, struct config *config, const char *pattern, int depth)
{
    glob_t found = {0};
    if (may_read_more(reader, depth) &&
        glob(path_resolve(pattern, reader->directory), 0, NULL, &found) == 0)
        for (size_t at = 0; at < found.gl_pathc && may_read_more(reader, depth); at++)
            include_file(reader, config, found.gl_pathv[at], depth);
    globfree(&found);
}

/* "host=gpu*" is another way to write "host gpu*". Each criterion is given one argument. */
static struct strlist pair_criteria(struct strlist words)
{
    struct strlist pairs = {0};
    for (size_t at = 0; at < words.count; at++) {
        const char *word = words.items[at], *equals = strchrnul(word, '=');
        const char *criterion = str_lower(str_copy_bytes(word, (size_t)(equals - word)));
        const char *name = criterion + (*criterion == '!');
        bool is_bare =
            str_equal(name, "all") || str_equal(name, "final") || str_equal(name, "canonical");
        strlist_add(&pairs, criterion);
        if (*equals)
            strlist_add(&pairs, equals + 1);
        else
            strlist_add(&pairs, is_bare || ++at == words.count ? "" : words.items[at]);
    }
    return pairs;
}

static struct strlist arguments_of(const char *keyword, const char *rest)
{
    struct strlist whole = {0};
    if (str_equal(keyword, "match"))
        return pair_criteria(split_arguments(rest));
    /* The inventory's host names are in lower case, however they were written. */
    if (str_equal(keyword, "host"))
        return split_arguments(str_lower(rest));
    if (!str_equal(keyword, "proxycommand"))
        return split_arguments(rest);
    if (*rest)
        strlist_add(&whole, str_trim(rest));
    return whole;
}

static void parse(struct reader *reader, struct config *config, const char *text, int depth)
{
    struct strlist lines = str_lines(text);
    STRLIST_EACH(line, lines) {
        const char *start = line + strspn(line, " \t");
        size_t length = strcspn(start, " \t=");
        if (*start == '#' || !length)
            continue;
        const char *keyword = str_lower(str_copy_bytes(start, length));
        struct strlist arguments =
            arguments_of(keyword, start + length + strspn(start + length, " \t="));
        config->has_match_final |= str_equal(keyword, "match") && strlist_has(arguments, "final");
        if (str_equal(keyword, "include"))
            STRLIST_EACH(pattern, arguments)
                include(reader, config, pattern, depth + 1);
        else
            APPEND(config->lines, config->count) = (struct config_line){keyword, arguments, NULL};
    }
}

const struct config *config_load(void)
{
    struct config *config = NEW(struct config);
    config->may_run_commands = true;
    struct reader reader = {0};
    if (path_home()) {
        reader.directory = str_format("%s/.ssh", path_home());
        include_file(&reader, config, str_format("%s/config", reader.directory), 0);
    }
    reader.directory = "/etc/ssh";
    include_file(&reader, config, "/etc/ssh/ssh_config", 0);
    return config;
}

const struct config *config_parse(const char *text)
{
    struct config *config = NEW(struct config);
    parse(&(struct reader){0}, config, text, 0);
    return config;
}
