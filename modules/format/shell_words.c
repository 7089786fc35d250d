#include "format/shell_words.h"

#define BLANKS " \t\r\n"

enum {
    MOST_WORDS = 10000
};

/* Gives the place after the word, or NULL. */
static const char *read_word(const char *at, bool comments, struct strbuf *word,
                             const char **problem)
{
    char quote = 0;
    for (; *at && (quote || !(strchr(BLANKS, *at) || (comments && *at == '#'))); at++) {
        if (quote ? *at == quote : *at == '"' || *at == '\'') {
            quote = (char)(quote ? 0 : *at);
            continue;
        }
        if (*at == '\\' && !quote && !at[1]) {
            *problem = "a backslash ends the line";
            return NULL;
        }
        if (*at == '\\' && (!quote || (quote == '"' && (at[1] == '"' || at[1] == '\\'))))
            at++;
        strbuf_add_bytes(word, at, 1);
    }
    *problem = quote ? "a quote is never closed" : NULL;
    return quote ? NULL : at;
}

const char *shell_words_split(const char *line, bool comments, struct shell_words *split)
{
    *split = (struct shell_words){0};
    const char *counted = line, *problem = NULL;
    int column = 1;
    for (const char *at = line; *(at += strspn(at, BLANKS)) && !(comments && *at == '#');) {
        for (; counted < at; counted++)
            column += (*counted & 0xc0) != 0x80;
        if (split->words.count == MOST_WORDS)
            return str_format("a line has more than %d words", MOST_WORDS);
        struct strbuf word = {0};
        at = read_word(at, comments, &word, &problem);
        if (!at)
            return problem;
        size_t count = split->words.count;
        APPEND(split->columns, count) = column;
        strlist_add(&split->words, strbuf_text(&word));
    }
    return NULL;
}
