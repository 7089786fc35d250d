/* Labels and taints, by Kubernetes' rules. */
#include "inventory/hosts/settings.h"

#include "inventory/names.h"

#define WORD_RULE "at most 63 letters, digits and . _ -, with a letter or digit at each end"
#define KEY_HINT "a key is NAME or DOMAIN/NAME, where NAME has " WORD_RULE
#define VALUE_HINT "a value is empty, or has " WORD_RULE
#define TAINT_HINT "write key=value:NoSchedule, or key:NoSchedule"
#define GPU_LABELS \
    "nvidia.com/gpu.present nvidia.com/gpu.product nvidia.com/gpu.count nvidia.com/gpu.memory"
#define EFFECTS "NoSchedule PreferNoSchedule NoExecute"

enum {
    MOST_IN_ONE_PLACE = 100
};

/* A label or a taint: see settings.h. */
struct word {
    const char *key, *value; /* no value removes a label */
    const char *effect;      /* of a taint */
};

static struct word parse_word(const char *word)
{
    char *key = str_copy(word), *equals = strchr(key, '='), *colon = strchr(key, ':');
    *(equals ? equals : key + strlen(key) - 1) = '\0';
    if (colon)
        *colon = '\0';
    return (struct word){key, equals ? equals + 1 : NULL, colon ? colon + 1 : NULL};
}

static const char *id_of(struct word word)
{
    return word.effect ? str_format("%s:%s", word.key, word.effect) : word.key;
}

/* `words` is keyed by id_of(). */
static int store_words(void *target, const char *key, const json_t *words)
{
    struct strlist ids = json_keys(words), list = {0};
    STRLIST_EACH(id, ids)
        strlist_add(&list, json_member(words, id));
    return setting_store(target, key, json_string(strlist_join(list, " ")));
}

static int check_count(const struct field *field)
{
    if (field->value->count <= MOST_IN_ONE_PLACE)
        return 0;
    return reject_key(field, "keep those that pods select on", "%s has more than %d entries",
                      field->name, MOST_IN_ONE_PLACE);
}

static int read_label(const struct field *field, void *words)
{
    const char *key = field->key->text, *value = field->value->text;
    if (!is_label_key(key))
        return reject_key(field, strpbrk(key, "=:") ? "write a label as `key: value`" : KEY_HINT,
                          "\"%.120s\" is not a valid label key", key);
    if (str_starts(key, "gkube/") || strlist_has(str_words(GPU_LABELS), key))
        return reject_key(field, "remove it, or choose another key",
                          "gkube sets the label %s itself", key);

    if (yaml_tree_is_null(field->value))
        return json_set_member(words, key, json_string(str_format("%s-", key)));
    if (!value || !is_label_value(value))
        return reject_value(field, "a valid label value", VALUE_HINT);
    return json_set_member(words, key, json_string(str_format("%s=%s", key, value)));
}

int read_labels(const struct field *field, void *target)
{
    json_t *words = json_object();
    if (check_count(field) || field_entries(field, read_label, words))
        return -1;
    return store_words(target, "labels", words);
}

static int read_taint_value(const struct field *field, void *taint)
{
    ((struct word *)taint)->value = field->value->text;
    return field->value->text ? 0 : reject_value(field, "text", VALUE_HINT);
}

static int split_taint(const struct field *field, struct word *taint)
{
    char *text = str_trim(field->value->text), *colon = strrchr(text, ':');
    if (!colon)
        return reject(field, TAINT_HINT, "the taint %s has no effect", field_shown(field));
    *colon = '\0';
    char *equals = strchr(text, '=');
    if (equals)
        *equals = '\0';
    *taint = (struct word){.key = text, .value = equals ? equals + 1 : ""};

    struct yaml_value word = *field->value;
    struct field effect = *field;
    word.text = colon + 1;
    effect.value = &word;
    effect.name = "a taint's effect";
    return field_choice(&effect, EFFECTS, &taint->effect);
}

static int read_taint(const struct field *field, void *words)
{
    static const struct key keys[] = {
        {"key", .type = KEY_TEXT, INTO(word, key)},
        {"value", .read = read_taint_value},
        {"effect", .type = KEY_CHOICE, INTO(word, effect), .choices = EFFECTS},
        {0},
    };
    struct word taint = {.value = ""};
    if (field->value->kind == YAML_MAP ? field_map(field, keys, &taint)
                                       : split_taint(field, &taint))
        return -1;
    if (!taint.key || !taint.effect)
        return reject(field, TAINT_HINT, "a taint needs a key and an effect");
    if (!is_label_key(taint.key))
        return reject(field, KEY_HINT, "\"%.120s\" is not a valid taint key", taint.key);
    if (!is_label_value(taint.value))
        return reject(field, VALUE_HINT, "\"%.120s\" is not a valid taint value", taint.value);

    const char *id = id_of(taint);
    if (json_object_get(words, id))
        return reject(field, "keep one of the two", "the taint %s is listed twice", id);
    return json_set_member(
        words, id, json_string(str_format("%s=%s:%s", taint.key, taint.value, taint.effect)));
}

int read_taints(const struct field *field, void *target)
{
    json_t *words = json_object();
    if (check_count(field) || field_list(field, read_taint, words))
        return -1;
    return store_words(target, "taints", words);
}

json_t *labels_with(const json_t *labels, const char *words)
{
    json_t *result = json_copy((json_t *)labels);
    struct strlist list = str_words(words);
    STRLIST_EACH(word, list) {
        struct word label = parse_word(word);
        if (label.value)
            json_set_member(result, label.key, json_string(label.value));
        else
            json_object_del(result, label.key);
    }
    return result;
}

json_t *taints_with(const json_t *taints, const char *words)
{
    json_t *result = json_copy((json_t *)taints);
    if (!words)
        return result;
    SCRATCH(scratch);
    json_t *places = json_object();
    JSON_EACH(taint, taints) {
        struct word parsed = {json_member(taint, "key"), .effect = json_member(taint, "effect")};
        json_set_member(places, id_of(parsed), json_integer((json_int_t)taint_at));
    }
    struct strlist list = str_words(words);
    STRLIST_EACH(word, list) {
        struct word parsed = parse_word(word);
        const json_t *place = json_object_get(places, id_of(parsed));
        if (!place)
            json_set_member(places, id_of(parsed),
                            json_integer((json_int_t)json_array_size(result)));

        WITHIN(scratch.outer);
        json_t *taint = json_pack("{s:s, s:s*, s:s}", "key", parsed.key, "value",
                                  str_or(parsed.value, NULL), "effect", parsed.effect);
        if (place)
            json_replace(result, (size_t)json_integer_value(place), taint);
        else
            json_push(result, taint);
    }
    return result;
}

const char *words_conflict(const char *a, const char *b)
{
    json_t *by_id = json_object();
    struct strlist first = str_words(a), second = str_words(b);
    STRLIST_EACH(word, second)
        json_set_member(by_id, id_of(parse_word(word)), json_string(word));
    STRLIST_EACH(word, first) {
        const char *id = id_of(parse_word(word)), *other = json_member(by_id, id);
        if (other && !str_equal(other, word))
            return id;
    }
    return NULL;
}
