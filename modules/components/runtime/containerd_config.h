/* containerd's configuration as the host's release of it reads the files. */
#pragma once

#include "components/component.h"
#include "format/toml.h"
#include "format/toml/syntax.h"

#define CONTAINERD_CONFIG "/etc/containerd/config.toml"
/* A step that reads the configuration must have this probe. */
#define CONTAINERD_IMPORTS "probes/containerd.sh"

/* The names of the CRI's table and of its pause image, in versions 1, 2, and 3 or later. */
struct containerd_layout {
    const char *cri, *pause;
};
extern const struct containerd_layout containerd_layouts[3];

struct containerd_file {
    const char *path;
    const struct toml *document;
};

struct containerd_config {
    const char *release;           /* containerd's version */
    struct containerd_file *files; /* in the order of loading, so the main file is the first */
    size_t count;
    const struct containerd_layout *layout;
    json_int_t missing_version; /* what the main file must say for that layout to apply, or 0 */
    bool activates_table;       /* that version activates a CRI table that was ignored so far */
};

/* Fails on what containerd would refuse, or would read otherwise than it is written. */
int containerd_config_read(const struct facts *facts, struct containerd_config *config,
                           struct error *err);

/* Before 2.0 a file's CRI table replaces those before it, where later releases merge them. */
bool containerd_merges(const struct containerd_config *config);
/* From 2.3 each file has a version of its own, where earlier releases take one for all. */
bool containerd_migrates_each_file(const struct containerd_config *config);
/* The effective CRI table, once all files are loaded. */
json_t *containerd_cri_settings(const struct containerd_config *config);
bool is_cri_plugin(const char *name);
