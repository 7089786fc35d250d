#include "host/sources.h"

#include <ctype.h>
#include <strings.h>

enum {
    /* A paragraph gives an entry for each URI and suite, which could otherwise be millions. */
    MOST_IN_PARAGRAPH = 32
};

static void add_entry(struct sources *sources, struct source_entry entry)
{
    APPEND(sources->entries, sources->count) = entry;
}

static const char *option_value(const char *options, const char *prefix)
{
    struct strlist words = str_words(options);
    STRLIST_EACH(word, words)
        if (str_starts(word, prefix))
            return word + strlen(prefix);
    return NULL;
}

/* TYPE [OPTIONS] URI SUITE COMPONENT... */
static void read_one_line(const char *line, struct source_entry *entry)
{
    size_t type_length = strcspn(line, " \t");
    const char *type = str_copy_bytes(line, type_length), *rest = str_trim(line + type_length);
    const char *closing = *rest == '[' ? strchr(rest, ']') : NULL;
    if (closing) {
        entry->options = str_trim(str_copy_bytes(rest + 1, (size_t)(closing - rest - 1)));
        entry->key = option_value(entry->options, "signed-by=");
        rest = closing + 1;
    }

    struct strlist words = str_words(rest);
    entry->is_source_code = str_equal(type, "deb-src");
    entry->is_malformed = words.count < 2 || !(entry->is_source_code || str_equal(type, "deb"));
    if (entry->is_malformed)
        return;
    entry->url = words.items[0];
    entry->suite = words.items[1];
    entry->components = (struct strlist){words.items + 2, words.count - 2};
}

static void read_list(struct sources *sources, const struct host_file *file, struct strlist lines)
{
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = str_trim(str_copy_bytes(lines.items[i], strcspn(lines.items[i], "#")));
        if (!*line)
            continue;
        struct source_entry entry = {file, i, 1, .is_enabled = true, .url = "", .options = ""};
        read_one_line(line, &entry);
        add_entry(sources, entry);
    }
}

/* The value of a key, with the indented lines that continue it; "" if there is none. */
static const char *value_of(struct strlist lines, const char *key, char separator)
{
    struct strbuf value = {0};
    bool inside = false;
    STRLIST_EACH(line, lines) {
        if (*line == '#')
            continue;
        const char *mark = strchr(line, separator), *part = line;
        if (!isblank((unsigned char)*line)) {
            inside =
                mark && strcasecmp(str_trim(str_copy_bytes(line, (size_t)(mark - line))), key) == 0;
            part = inside ? mark + 1 : "";
        }
        if (inside)
            strbuf_addf(&value, " %s", part);
    }
    return str_trim(strbuf_text(&value));
}

static bool is_off(const char *value)
{
    return strlist_has(str_words("no false off 0 disable without"), str_lower(value));
}

static void read_paragraph(struct sources *sources, struct source_entry entry, struct strlist lines)
{
    const char *key = value_of(lines, "Signed-By", ':'), *trusted = value_of(lines, "Trusted", ':');
    entry.is_enabled = !is_off(value_of(lines, "Enabled", ':'));
    entry.is_source_code = !strlist_has(str_words(value_of(lines, "Types", ':')), "deb");
    entry.components = str_words(value_of(lines, "Components", ':'));
    entry.key = *key ? strlist_join(str_words(key), ",") : NULL;
    entry.options =
        str_trim(str_format("%s%s %s%s", *key ? "signed-by=" : "", str_or(entry.key, ""),
                            *trusted ? "trusted=" : "", trusted));

    struct strlist urls = str_words(value_of(lines, "URIs", ':'));
    struct strlist suites = str_words(value_of(lines, "Suites", ':'));
    for (size_t u = 0; u < MIN(urls.count, MOST_IN_PARAGRAPH); u++)
        for (size_t s = 0; s < MIN(suites.count, MOST_IN_PARAGRAPH); s++) {
            entry.url = urls.items[u];
            entry.suite = suites.items[s];
            add_entry(sources, entry);
        }
}

static void read_section(struct sources *sources, struct source_entry entry, struct strlist lines)
{
    if (*lines.items[0] != '[')
        return;
    struct strlist urls = str_words(value_of(lines, "baseurl", '='));
    entry.id = str_copy_bytes(lines.items[0] + 1, strcspn(lines.items[0] + 1, "]"));
    entry.is_enabled = !is_off(value_of(lines, "enabled", '='));
    entry.url = urls.count ? urls.items[0] : "";
    add_entry(sources, entry);
}

void sources_add(struct sources *sources, const struct host_file *file)
{
    struct strlist lines = str_split(file->text, '\n');
    bool is_dnf = str_ends(file->path, ".repo");
    if (!is_dnf && !str_ends(file->path, ".sources")) {
        read_list(sources, file, lines);
        return;
    }
    for (size_t first = 0, end; first < lines.count; first = end) {
        end = first + 1;
        if (!*str_trim(lines.items[first]))
            continue;
        while (end < lines.count &&
               (is_dnf ? *lines.items[end] != '[' : *str_trim(lines.items[end])))
            end++;
        struct source_entry entry = {file, first, .line_count = end - first};
        struct strlist own = {lines.items + first, end - first};
        (is_dnf ? read_section : read_paragraph)(sources, entry, own);
    }
}

struct sources sources_read(const struct facts *facts)
{
    struct sources sources = {0};
    for (size_t i = 0; i < facts->file_count; i++) {
        const struct host_file *file = &facts->files[i];
        if (str_starts(file->path, "/etc/apt/sources.list") ||
            str_starts(file->path, "/etc/yum.repos.d/"))
            sources_add(&sources, file);
    }
    return sources;
}

static const char *from_host_on(const char *url)
{
    const char *scheme = strstr(url, "://"), *rest = scheme ? scheme + strlen("://") : url;
    const char *login = memchr(rest, '@', strcspn(rest, "/"));
    return login ? login + 1 : rest;
}

bool source_is_under(const struct source_entry *entry, const char *directory)
{
    return str_starts(str_format("%s/", from_host_on(entry->url)),
                      str_format("%s/", from_host_on(directory)));
}

const char *source_disable(const char *text, const struct source_entry *entry)
{
    struct strlist lines = str_split(text, '\n');
    for (size_t i = entry->first_line; i < entry->first_line + entry->line_count; i++)
        if (*str_trim(lines.items[i]) && *lines.items[i] != '#')
            lines.items[i] = str_format("#gkube# %s", lines.items[i]);
    return strlist_join(lines, "\n");
}
