/* Labels and taints, by Kubernetes' rules. */
#include "inventory/hosts/settings.h"

#include "inventory/names.h"

#define WORD_RULE "at most 63 letters, digits and . _ -, with a letter or digit at each end"
#define KEY_HINT "a key is NAME or DOMAIN/NAME, where NAME has " WORD_RULE
#define VALUE_HINT "a value is empty, or has " WORD_RULE
#define TAINT_HINT "write key=value:NoSchedule, or key:NoSchedule"
#define EFFECTS "NoSchedule PreferNoSchedule NoExecute"

enum {
    MOST_IN_ONE_PLACE = 100
};

struct taint {
    const char *key, *value, *effect;
};

/* The words of marks.h, by what they are for. */
static int add_word(json_t *words, const char *id, const char *word)
{
    return json_object_set(words, id, json_string(word));
}

static int store_words(void *target, const char *key, const json_t *words)
{
    struct strlist ids = json_keys(words), list = {0};
    STRLIST_EACH(id, ids)
        strlist_add(&list, json_member(words, id));
    return setting_store(target, key, json_string(strlist_join(list, " ")));
}

static bool gkube_owns(const char *label)
{
    static const char *const owned[] = {"nvidia.com/gpu.present", "nvidia.com/gpu.product",
                                        "nvidia.com/gpu.count", "nvidia.com/gpu.memory"};
    for (size_t i = 0; i < LENGTH(owned); i++)
        if (str_equal(label, owned[i]))
            return true;
    return str_starts(label, "gkube/");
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
    if (gkube_owns(key))
        return reject_key(field, "remove it, or choose another key",
                          "gkube sets the label %s itself", key);

    if (yaml_tree_is_null(field->value))
        return add_word(words, key, str_format("%s-", key));
    if (!value || !is_label_value(value))
        return reject_value(field, "a valid label value", VALUE_HINT);
    return add_word(words, key, str_format("%s=%s", key, value));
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
    ((struct taint *)taint)->value = field->value->text;
    return field->value->text ? 0 : reject_value(field, "text", VALUE_HINT);
}

static int split_taint(const struct field *field, struct taint *taint)
{
    char *text = str_trim(field->value->text), *colon = strrchr(text, ':');
    if (!colon)
        return reject(field, TAINT_HINT, "the taint %s has no effect", field_shown(field));
    *colon = '\0';
    char *equals = strchr(text, '=');
    if (equals)
        *equals = '\0';
    *taint = (struct taint){.key = text, .value = equals ? equals + 1 : ""};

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
        {"key", .type = KEY_TEXT, INTO(taint, key)},
        {"value", read_taint_value},
        {"effect", .type = KEY_CHOICE, INTO(taint, effect), .choices = EFFECTS},
        {0},
    };
    struct taint taint = {.value = ""};
    if (field->value->kind == YAML_MAP ? field_map(field, keys, &taint)
                                       : split_taint(field, &taint))
        return -1;
    if (!taint.key || !taint.effect)
        return reject(field, TAINT_HINT, "a taint needs a key and an effect");
    if (!is_label_key(taint.key))
        return reject(field, KEY_HINT, "\"%.120s\" is not a valid taint key", taint.key);
    if (!is_label_value(taint.value))
        return reject(field, VALUE_HINT, "\"%.120s\" is not a valid taint value", taint.value);

    const char *id = str_format("%s:%s", taint.key, taint.effect);
    if (json_object_get(words, id))
        return reject(field, "keep one of the two", "the taint %s:%s is listed twice", taint.key,
                      taint.effect);
    return add_word(words, id, str_format("%s=%s:%s", taint.key, taint.value, taint.effect));
}

int read_taints(const struct field *field, void *target)
{
    json_t *words = json_object();
    if (check_count(field) || field_list(field, read_taint, words))
        return -1;
    return store_words(target, "taints", words);
}
