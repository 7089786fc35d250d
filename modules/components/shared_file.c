#include "components/shared_file.h"

#include "format/utf8.h"
#include "format/yaml.h"

json_t *read_yaml_file(const struct facts *facts, const char *path, struct error *err)
{
    return yaml_read_map(str_or(facts_text(facts, path), ""), path, err);
}

json_t *read_json_file(const struct facts *facts, const char *path, struct error *err)
{
    const char *text = str_or(facts_text(facts, path), "");
    text += str_starts(text, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    json_t *object = *str_trim(text) ? json_parse(text, path, err) : json_object();
    if (json_is_object(object))
        return object;
    if (object)
        error_set(err, ERROR_INVALID_FILE, "%s does not hold a JSON object", path);
    refuse_invalid_file(err);
    return NULL;
}

json_t *read_json_or_null(const struct facts *facts, const char *path)
{
    return json_loads(str_or(facts_text(facts, path), "{}"), 0, NULL);
}

bool was_edited(const struct facts *facts, const char *path, const char **original)
{
    *original = facts_text(facts, str_format(ORIGINAL("%s"), path));
    return *original || facts_has_path(facts, str_format(NO_ORIGINAL("%s"), path));
}

int refuse_invalid_file(struct error *err)
{
    return fail_hint(err, "gkube leaves the file alone: correct it, and run the command again");
}

static const char *const permanences[] = {
    [UNTIL_UNDONE] = "until-undone", [WITH_ITS_TABLE] = "with-its-table", [PERMANENT] = "for-good"};

void editor_set(struct toml_editor *editor, const char *key, const json_t *value,
                enum permanence permanence)
{
    if (editor->only_corrects && !toml_get(editor->document, key))
        return;
    json_set_member(editor->edits, key,
                    json_pack("{s:o, s:s}", "value", value, "stays", permanences[permanence]));
    if (!editor->result)
        editor->result = toml_set(editor->document, key, value, editor->err);
}

void editor_withdraw(struct toml_editor *editor, const char *key)
{
    json_t *edit = json_object_get(editor->edits, key);
    if (json_equal(toml_get(editor->document, key), json_at(edit, "value")) &&
        toml_unset(editor->document, key, &(struct error){0}) == 0)
        json_set(edit, "withdrawn", json_true());
}

static bool is_withdrawn(const json_t *edit)
{
    return json_is_true(json_at(edit, "withdrawn"));
}

static json_t *recorded_edits(const struct facts *facts, const char *path)
{
    json_t *record = read_json_or_null(facts, str_format(EDITS("%s"), path));
    return json_is_object(json_at(record, "edits")) ? json_at(record, "edits") : json_object();
}

bool was_set(const struct facts *facts, const char *path, const char *key, const char *text)
{
    return str_equal(json_text(json_object_get(recorded_edits(facts, path), key), "value"), text);
}

static bool sets_a_password(const json_t *edits)
{
    struct strlist keys = json_keys(edits);
    STRLIST_EACH(key, keys)
        if (str_ends(key, ".password"))
            return true;
    return false;
}

int editor_open(struct toml_editor *editor, const struct facts *facts, const char *path,
                struct error *err)
{
    *editor = (struct toml_editor){toml_parse(facts_text(facts, path), path, err),
                                   recorded_edits(facts, path), .err = err};
    return editor->document ? 0 : refuse_invalid_file(err);
}

int plan_edited_file(struct plan *plan, struct file_change file, const struct toml_editor *editor)
{
    if (editor->result)
        return -1;
    file.text = toml_text(editor->document);
    if (sets_a_password(editor->edits))
        file.mode = 0600;
    file.edits =
        json_pretty(json_pack("{s:i, s:o}", "format", RECORD_FORMAT, "edits", editor->edits));
    plan_file(plan, file);
    return 0;
}

int plan_toml_edit(struct plan *plan, struct file_change file, toml_edit *edit, struct error *err)
{
    struct toml_editor editor;
    if (editor_open(&editor, plan->ctx->facts, file.path, err))
        return -1;
    edit(&editor, plan->ctx);
    return plan_edited_file(plan, file, &editor);
}

static bool only_gkube_edited(const char *text, const char *original, const json_t *edits)
{
    struct error ignored = {0};
    struct toml *replayed = toml_parse(original, "", &ignored);
    struct strlist keys = json_keys(edits);
    STRLIST_EACH(key, keys)
        if (!replayed ||
            toml_set(replayed, key, json_at(json_object_get(edits, key), "value"), &ignored))
            return false;
    STRLIST_EACH(key, keys)
        if (is_withdrawn(json_object_get(edits, key)) && toml_unset(replayed, key, &ignored))
            return false;
    return replayed && str_equal(text, toml_text(replayed));
}

static bool stays(const struct toml *current, const char *key, const json_t *edit)
{
    const char *permanence = json_text(edit, "stays"), *dot = strrchr(key, '.');
    if (str_equal(permanence, permanences[WITH_ITS_TABLE]) && dot)
        return json_object_size(toml_get(current, str_copy_bytes(key, (size_t)(dot - key)))) > 1;
    return str_equal(permanence, permanences[PERMANENT]);
}

/* Last edit first, so that a table is down to its first key when that one's turn comes. */
static void revert_keys(struct plan *plan, struct toml *current, const struct toml *original,
                        const json_t *edits)
{
    struct strlist keys = json_keys(edits);
    for (size_t i = keys.count; i--;) {
        const char *key = keys.items[i];
        const json_t *edit = json_object_get(edits, key), *before = toml_get(original, key);
        struct error err = {0};
        const json_t *now = toml_get(current, key);
        bool is_as_left = is_withdrawn(edit) ? !now : json_equal(now, json_at(edit, "value"));
        if (is_as_left && !stays(current, key, edit) &&
            (before ? toml_set(current, key, before, &err) : toml_unset(current, key, &err)))
            plan_note(plan, "%s; %s", err.message, err.hint);
    }
}

int plan_toml_undo(struct plan *plan, struct file_change file, struct error *err)
{
    const struct facts *facts = plan->ctx->facts;
    const char *text = facts_text(facts, file.path), *original_text;
    if (!text || !was_edited(facts, file.path, &original_text))
        return 0;

    json_t *edits = recorded_edits(facts, file.path);
    file.text = original_text;
    if (!only_gkube_edited(text, original_text, edits)) {
        struct toml *current = toml_parse(text, file.path, err);
        struct toml *original = current ? toml_parse(original_text, file.path, err) : NULL;
        if (!original)
            return refuse_invalid_file(err);
        revert_keys(plan, current, original, edits);
        file.text = toml_text(current);
    } else if (original_text && sets_a_password(edits)) {
        file.mode = facts_file(facts, str_format(ORIGINAL("%s"), file.path))->mode;
    }
    plan_file(plan, file);
    return 0;
}
