/* The package repositories that a host lists, in apt's two formats and in dnf's. */
#pragma once

#include "host/facts.h"

/* For the `files` of a step that reads them. */
#define SOURCE_FILES                                           \
    "/etc/apt/sources.list", "/etc/apt/sources.list.d/*.list", \
        "/etc/apt/sources.list.d/*.sources", "/etc/yum.repos.d/*.repo"

/* One repository. A paragraph or section that names several gives one for each. */
struct source_entry {
    const struct host_file *file;
    size_t first_line, line_count; /* of its line, paragraph or section, from 0 */
    bool is_enabled;
    bool is_malformed;   /* apt refuses to do anything while this line is there */
    bool is_source_code; /* deb-src */
    const char *url;     /* "" if dnf gets it from a mirror list */

    const char *suite, *key; /* apt: `key` is Signed-By, or NULL */
    const char *options;     /* apt: as a one-line entry has them between its brackets */
    struct strlist components;
    const char *id; /* dnf */
};

struct sources {
    struct source_entry *entries;
    size_t count;
};

#define EACH_SOURCE(entry, sources)                              \
    for (const struct source_entry *(entry) = (sources).entries; \
         (sources).count && (entry) < (sources).entries + (sources).count; (entry)++)

/* Adds a file's entries. Its name says which format it has. */
void sources_add(struct sources *sources, const struct host_file *file);
struct sources sources_read(const struct facts *facts);

/* Whether the entry's URL is `directory` or below it, whatever their schemes and logins. */
bool source_is_under(const struct source_entry *entry, const char *directory);
/* `text`, which has the lines of the entry's file, with the entry commented out. */
const char *source_disable(const char *text, const struct source_entry *entry);
