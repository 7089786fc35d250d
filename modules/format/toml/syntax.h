/* What the TOML parser tells the editor: the values, and where each stands in the text. */
#pragma once

#include "base/table.h"

/* A run of `key = value`: the top of the file, what follows a header, or an inline table. */
struct toml_block {
    struct strlist path; /* of the header */
    bool is_inline;
    size_t start; /* of the header's line */
    size_t end;   /* where another key would go */
    const char *header_indent;
    const char *key_indent; /* NULL while it has no keys */
};

enum toml_origin {
    TOML_IMPLIED, /* only named on the way to another header */
    TOML_HEADER,
    TOML_DOTTED,
    TOML_VALUE, /* stands after '=' */
    TOML_TABLE_ARRAY,
};

struct toml_node {
    json_t *value;
    enum toml_origin origin;
    size_t start, end;        /* of a TOML_VALUE */
    struct toml_block *block; /* that holds a table's keys; NULL if it is implied */
    size_t dots;              /* how many dotted keys lead from that block to the table */
    struct table children;    /* of a table, by key */
    struct toml_node *last;   /* of a TOML_TABLE_ARRAY */
};

struct toml {
    const char *text, *source;
    struct toml_node *root;
    struct toml_block **sections; /* the top of the file, then one for each header */
    size_t section_count;
};

/* The scanner. Its functions return NULL or -1 after setting `problem`. */
struct toml_scanner {
    const char *at;
    const char *problem;
};

void toml_skip_blanks(struct toml_scanner *scanner);
bool toml_accept(struct toml_scanner *scanner, const char *token);
int toml_refuse(struct toml_scanner *scanner, const char *problem);
int toml_scan_key(struct toml_scanner *scanner, struct strlist *path);
json_t *toml_scan_scalar(struct toml_scanner *scanner);
size_t toml_line_at(const char *text, const char *at);

#define TOML_BARE_KEY "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum {
    TOML_DEPTH_LIMIT = 64
};
