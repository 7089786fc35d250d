#include "base/str.h"

#include <ctype.h>
#include <errno.h>

#define BLANKS " \t\r\n"

void strbuf_add_bytes(struct strbuf *buffer, const void *bytes, size_t length)
{
    if (!buffer->data || buffer->length + length >= buffer->capacity) {
        buffer->capacity = MAX(buffer->capacity * 2, buffer->length + length + 32);
        char *larger = arena_alloc(buffer->capacity, 1);
        if (buffer->data)
            memcpy(larger, buffer->data, buffer->length);
        buffer->data = larger;
    }
    if (length)
        memcpy(buffer->data + buffer->length, bytes, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void strbuf_add(struct strbuf *buffer, const char *text)
{
    strbuf_add_bytes(buffer, text, strlen(text));
}

void strbuf_addf(struct strbuf *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    strbuf_add(buffer, str_vformat(format, arguments));
    va_end(arguments);
}

const char *strbuf_text(const struct strbuf *buffer)
{
    return buffer->data ? buffer->data : "";
}

void strlist_add(struct strlist *list, const char *text)
{
    APPEND(list->items, list->count) = text;
}

void strlist_add_once(struct strlist *list, const char *text)
{
    if (text && !strlist_has(*list, text))
        strlist_add(list, text);
}

const char *strlist_seek(struct strlist list, size_t *at)
{
    while (*at < list.count && !list.items[*at])
        ++*at;
    return *at < list.count ? list.items[*at] : NULL;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strlist_sort(struct strlist list)
{
    if (list.count)
        qsort((void *)list.items, list.count, sizeof(*list.items), by_text);
}

bool strlist_has(struct strlist list, const char *text)
{
    STRLIST_EACH(item, list)
        if (str_equal(item, text))
            return true;
    return false;
}

const char *strlist_join(struct strlist list, const char *separator)
{
    struct strbuf joined = {0};
    for (size_t i = 0; i < list.count; i++) {
        strbuf_add(&joined, i ? separator : "");
        strbuf_add(&joined, list.items[i]);
    }
    return strbuf_text(&joined);
}

const char *strlist_summary(struct strlist list, size_t most)
{
    const char *first = strlist_join((struct strlist){list.items, MIN(list.count, most)}, ", ");
    return list.count > most ? str_format("%s and %zu more", first, list.count - most) : first;
}

char *str_vformat(const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);

    size_t size = (size_t)MAX(length, 0) + 1;
    char *text = arena_alloc(size, 1);
    vsnprintf(text, size, format, arguments);
    return text;
}

char *str_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = str_vformat(format, arguments);
    va_end(arguments);
    return text;
}

char *str_copy_bytes(const char *bytes, size_t length)
{
    char *copy = arena_alloc(length + 1, 1);
    if (length)
        memcpy(copy, bytes, length);
    return copy;
}

char *str_copy(const char *text)
{
    return text ? str_copy_bytes(text, strlen(text)) : NULL;
}

char *str_trim(const char *text)
{
    text = str_or(text, "");
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    return str_copy_bytes(text, length);
}

char *str_lower(const char *text)
{
    char *lower = str_copy_bytes(text, strlen(text));
    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return lower;
}

const char *str_replace(const char *text, const char *part, const char *replacement)
{
    struct strbuf result = {0};
    for (const char *found; (found = strstr(text, part)); text = found + strlen(part)) {
        strbuf_add_bytes(&result, text, (size_t)(found - text));
        strbuf_add(&result, replacement);
    }
    if (result.data)
        strbuf_add(&result, text);
    return result.data ? result.data : text;
}

bool str_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool str_empty(const char *text)
{
    return !text || !*text;
}

bool str_starts(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool str_ends(const char *text, const char *suffix)
{
    return text && strlen(text) >= strlen(suffix) &&
           strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

bool str_contains(const char *text, const char *part)
{
    return text && strstr(text, part);
}

const char *str_or(const char *text, const char *fallback)
{
    return str_empty(text) ? fallback : text;
}

struct strlist str_split(const char *text, char separator)
{
    struct strlist fields = {0};
    while (text) {
        const char *end = strchrnul(text, separator);
        strlist_add(&fields, str_copy_bytes(text, (size_t)(end - text)));
        text = *end ? end + 1 : NULL;
    }
    return fields;
}

struct strlist str_lines(const char *text)
{
    struct strlist lines = {0};
    while (text && *text) {
        const char *end = strchrnul(text, '\n');
        size_t length = (size_t)(end - text);
        strlist_add(&lines, str_copy_bytes(text, length - (length && end[-1] == '\r')));
        text = *end ? end + 1 : end;
    }
    return lines;
}

struct strlist str_words(const char *text)
{
    struct strlist words = {0};
    while (text && *(text += strspn(text, BLANKS))) {
        size_t length = strcspn(text, BLANKS);
        strlist_add(&words, str_copy_bytes(text, length));
        text += length;
    }
    return words;
}

const char *str_last_lines(const char *text, size_t count)
{
    const char *trimmed = str_trim(text);
    const char *start = trimmed + strlen(trimmed);
    while (start > trimmed && (start[-1] != '\n' || count-- > 1))
        start--;
    return start;
}

bool str_to_long(const char *text, long *value)
{
    if (!text || !isdigit((unsigned char)text[*text == '-']))
        return false;
    char *end;
    errno = 0;
    long parsed = strtol(text, &end, 10);
    if (errno || *end)
        return false;
    *value = parsed;
    return true;
}

enum {
    LONGEST_WORD = 64
};

/* Counts insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strlen(a), columns = strlen(b);
    if (rows >= LONGEST_WORD || columns >= LONGEST_WORD)
        return LONGEST_WORD;

    unsigned char cost[LONGEST_WORD][LONGEST_WORD] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            int best = (int)(i + j);
            if (i && j) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[rows][columns];
}

const char *str_nearest(const char *word, struct strlist candidates)
{
    const char *lower = str_lower(word), *nearest = NULL;
    size_t best = MIN(strlen(word), (size_t)LONGEST_WORD) / 3 + 2;
    STRLIST_EACH(candidate, candidates) {
        size_t distance = edit_distance(lower, str_lower(candidate));
        if (distance < best) {
            best = distance;
            nearest = candidate;
        }
    }
    return nearest;
}

/* The length of the printable UTF-8 character at `c`, or 0. */
static size_t printable_length(const unsigned char *c)
{
    if (*c < 0x80)
        return (*c >= ' ' && *c != 0x7f) || *c == '\n' || *c == '\t';
    if (*c < 0xc2 || *c > 0xf4)
        return 0;

    size_t length = *c < 0xe0 ? 2 : *c < 0xf0 ? 3 : 4;
    unsigned point = *c & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((c[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (c[i] & 0x3f);
    }
    static const unsigned lowest[] = {0, 0, 0xa0, 0x800, 0x10000};
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point >= lowest[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

const char *str_printable(const char *text)
{
    char *clean = NEW_ARRAY(char, strlen(text) + 1), *end = clean;
    while (*text) {
        size_t length = printable_length((const unsigned char *)text);
        if (length)
            end = mempcpy(end, text, length);
        else if (*text != '\r')
            *end++ = '?';
        text += MAX(length, 1);
    }
    return clean;
}

const char *str_count(size_t count, const char *noun)
{
    return str_format("%zu %s%s", count, noun, count == 1 ? "" : "s");
}

const char *shell_quote(const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@+,";
    if (*text && !text[strspn(text, plain)])
        return text;
    return str_format("'%s'", str_replace(text, "'", "'\\''"));
}

struct strlist list_of(const char *const *items)
{
    struct strlist list = {0};
    while (items && *items)
        strlist_add(&list, *items++);
    return list;
}
