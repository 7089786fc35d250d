/* Decodes and parses a YAML file, and explains common typing mistakes. */
#pragma once

#include "inventory/field.h"

bool source_is_utf16(const char *bytes); /* by its byte order mark */
/* The file's text in UTF-8, or NULL. */
const char *source_read(const char *path, struct error *err);
/* Sets `root` to the one document, which is a map. */
int source_parse(const char *text, const char *path, struct field *root, struct error *err);
/* For Ansible's files: keeps duplicate keys and tags. `root` is of any kind, or NULL if empty. */
int source_parse_loosely(const char *text, const char *path, const struct yaml_value **root,
                         struct error *err);
/* The same for a text that is parsed already. */
int source_one_document(const struct yaml_value *documents, const char *path,
                        const struct yaml_value **root, struct error *err);

/* The text after any byte order marks. */
const char *source_skip_bom(const char *text);
/* Finds curly quotes and similar characters. `problem` has the position where `text` begins. */
bool source_find_lookalike(const char *text, struct yaml_problem *problem);
