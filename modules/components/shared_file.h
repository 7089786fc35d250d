/* Reading a host's files, editing those that others also own, and reverting the edits. */
#pragma once

#include "components/component.h"
#include "format/toml.h"
#include "format/toml/syntax.h"

/* Where a file is kept as it was before gkube first changed it, or a mark that there was none. */
#define ORIGINAL(path) STATE_DIR "/original" path
#define NO_ORIGINAL(path) ORIGINAL(path) ".absent"
/* What gkube set in a TOML file. By the time of the undo, the facts might give other edits. */
#define EDITS(path) ORIGINAL(path) ".edits"

/* For these three, a missing file is an empty object. */
json_t *read_yaml_file(const struct facts *facts, const char *path, struct error *err);
json_t *read_json_file(const struct facts *facts, const char *path, struct error *err);
json_t *read_json_or_null(const struct facts *facts, const char *path); /* NULL if it is invalid */

/* Whether gkube has ever written the file; then `*original` is its text before that, or NULL. */
bool was_edited(const struct facts *facts, const char *path, const char **original);
/* Whether gkube gave a key of a TOML file this text. The step must read EDITS(path). */
bool was_set(const struct facts *facts, const char *path, const char *key, const char *text);
int refuse_invalid_file(struct error *err);

/* After a failure, further edits do nothing. */
struct toml_editor {
    struct toml *document;
    json_t *edits; /* by key: the value, and how long it stays */
    struct error *err;
    int result;
    bool only_corrects; /* a key that the file lacks is not added */
};

/* When an undo finds that others have edited the file too, a value stays: */
enum permanence {
    UNTIL_UNDONE,
    WITH_ITS_TABLE, /* if they added to its table, which is of no use without it */
    PERMANENT,      /* in any case, as their edits may rely on it */
};

void editor_set(struct toml_editor *editor, const char *key, const json_t *value,
                enum permanence permanence);
/* Removes a key that still has the value which gkube gave it, if it has a line of its own. */
void editor_withdraw(struct toml_editor *editor, const char *key);

/* The step must read EDITS(path). */
int editor_open(struct toml_editor *editor, const struct facts *facts, const char *path,
                struct error *err);
/* Fills in `file.text`, as the two below do. */
int plan_edited_file(struct plan *plan, struct file_change file, const struct toml_editor *editor);

typedef void toml_edit(struct toml_editor *editor, const struct step_context *ctx);

int plan_toml_edit(struct plan *plan, struct file_change file, toml_edit *edit, struct error *err);
/* Restores the original, or only gkube's keys if others have edited the file since. */
int plan_toml_undo(struct plan *plan, struct file_change file, struct error *err);
