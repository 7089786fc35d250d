/*
 * The file format of backups and bundles: a plain tar that ends with manifest.json and its
 * checksum. The manifest has the `kind`, the `format`, and under `files` each other member's
 * SHA-256. Nothing here holds a member in memory unless it is asked for as a text.
 */
#pragma once

#include "base/file.h"
#include "base/json.h"

enum {
    PACK_FORMAT = 1,
    PACK_LONGEST_NAME = 99 /* of a member, in bytes */
};

struct pack_writer;

/* It has mode 0600, and appears under its name only when it is finished. */
struct pack_writer *pack_create(const char *path, struct error *err);
/* Before the first member. No plaintext is written then. */
void pack_encrypt(struct pack_writer *writer, const char *passphrase);
/* A write that fails is reported by the next end. */
void pack_begin(struct pack_writer *writer, const char *name, off_t size);
void pack_add(struct pack_writer *writer, const void *bytes, size_t length);
/* Returns the member's SHA-256, or NULL. */
const char *pack_end(struct pack_writer *writer, struct error *err);
int pack_add_text(struct pack_writer *writer, const char *name, const char *text,
                  struct error *err);
bool pack_has(const struct pack_writer *writer, const char *name);
/* One of these two ends every writer. */
int pack_finish(struct pack_writer *writer, const char *kind, json_t *manifest, struct error *err);
void pack_abandon(struct pack_writer *writer);

struct pack {
    const char *path;
    json_t *manifest;
    int descriptor;
    json_t *members;
};

/* Reads it all, and refuses one that is damaged, of another kind, or of a newer format. */
const struct pack *pack_open(const char *path, const char *kind, struct error *err);
/* The same for an open file, which it takes over. Errors call it `path`. */
const struct pack *pack_read(int descriptor, const char *path, const char *kind, struct error *err);
void pack_close(const struct pack *pack); /* accepts NULL */
/* These give NULL if there is no such member. Safe on any thread. */
const struct file_part *pack_part(const struct pack *pack, const char *name);
/* Whether a member that is itself a tar has a file of that name. */
bool pack_member_has(const struct pack *pack, const char *member, const char *name);
const char *pack_text(const struct pack *pack, const char *name);
