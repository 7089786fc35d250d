/* A secret that an inventory names, by a pair of keys such as password_env and password_file. */
#pragma once

#include "base/json.h"

struct field;

/* All NULL when it is not set; otherwise it has a variable, a file or a text. */
struct named_secret {
    const char *key; /* for messages: "ssh.password_env" */
    const char *variable, *file;
    const char *text; /* the secret itself, which only an Ansible inventory may hold */
};

/* Reads a key that ends in _env or _file, and rejects the second of a pair. Opens nothing. */
int named_secret_parse(const struct field *field, void *target);
/* The reader of a key such as `password`: it fails, without showing the value. */
int named_secret_refuse_inline(const struct field *field, void *target);
bool named_secret_equal(struct named_secret a, struct named_secret b);

/*
 * The secret without its final line end, and from now on redacted. A missing or empty one returns
 * NULL and ERROR_USAGE. Read it only once: the file may be a pipe.
 */
const char *named_secret_read(struct named_secret secret, struct error *err);
