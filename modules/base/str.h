/* Strings, growing strings and lists of strings. Results live in the thread's arena. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>

#include "base/arena.h"

/* Starts as {0}. `data` is NULL until something is added, and terminated from then on. */
struct strbuf {
    char *data;
    size_t length, capacity;
};

void strbuf_add(struct strbuf *buffer, const char *text);
void strbuf_add_bytes(struct strbuf *buffer, const void *bytes, size_t length);
void strbuf_addf(struct strbuf *buffer, const char *format, ...) PRINTF(2);
const char *strbuf_text(const struct strbuf *buffer) __attribute__((returns_nonnull));

/* Starts as {0}. It holds the pointers that it is given, not copies. */
struct strlist {
    const char **items;
    size_t count;
};

void strlist_add(struct strlist *list, const char *text);
void strlist_add_once(struct strlist *list, const char *text); /* and NULL never */
void strlist_sort(struct strlist list);                        /* in place, by bytes */
bool strlist_has(struct strlist list, const char *text);
const char *strlist_join(struct strlist list, const char *separator);
/* Joins with ", " and cuts the list after `most` items: "a, b and 3 more". */
const char *strlist_summary(struct strlist list, size_t most);
/* The first item from `*at` on that is not NULL, with `*at` moved to it; else NULL. */
const char *strlist_seek(struct strlist list, size_t *at);
/* The outer `for` runs once, to declare the index, so `break` ends the whole loop. */
#define STRLIST_EACH(item, list)                                              \
    for (size_t item##_at = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (const char *(item); ((item) = strlist_seek(list, &item##_at)); item##_at++)

char *str_format(const char *format, ...) PRINTF(1) __attribute__((returns_nonnull));
char *str_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
char *str_copy(const char *text); /* NULL gives NULL */
char *str_copy_bytes(const char *bytes, size_t length) __attribute__((returns_nonnull));
char *str_trim(const char *text);
char *str_lower(const char *text);
/* Every occurrence of `part`, which is not empty. Without any, the result is `text` itself. */
const char *str_replace(const char *text, const char *part, const char *replacement);

/* These accept NULL, which equals only NULL and holds nothing. */
bool str_equal(const char *a, const char *b);
bool str_empty(const char *text);
bool str_starts(const char *text, const char *prefix);
bool str_ends(const char *text, const char *suffix);
bool str_contains(const char *text, const char *part);
const char *str_or(const char *text, const char *fallback); /* the fallback for NULL and "" */

struct strlist str_split(const char *text, char separator); /* keeps empty fields */
struct strlist str_lines(const char *text);                 /* without the line ends */
struct strlist str_words(const char *text);
const char *str_last_lines(const char *text, size_t count);

/* A whole decimal number with nothing around it. */
bool str_to_long(const char *text, long *value);
/* The candidate that `word` is probably a misspelling of, or NULL. */
const char *str_nearest(const char *word, struct strlist candidates);
/* Valid UTF-8 without terminal control codes: other bytes become '?'. Tabs and newlines stay. */
const char *str_printable(const char *text);
/* "1 GPU", "2 GPUs" */
const char *str_count(size_t count, const char *noun);
/* The only quoting function for shells: one word that expands to exactly `text`. */
const char *shell_quote(const char *text);

/* A list of constants that ends with NULL. */
#define LIST_OF(...) ((const char *const[]){__VA_ARGS__, NULL})
struct strlist list_of(const char *const *items);
