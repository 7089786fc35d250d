#include "inventory/hosts/marks.h"

struct mark {
    const char *key, *value; /* no value drops a label */
    const char *effect;      /* of a taint */
};

static struct mark mark_of(const char *word)
{
    char *key = str_copy(word), *equals = strchr(key, '='), *colon = strchr(key, ':');
    *(equals ? equals : key + strlen(key) - 1) = '\0';
    if (colon)
        *colon = '\0';
    return (struct mark){key, equals ? equals + 1 : NULL, colon ? colon + 1 : NULL};
}

static const char *id_of(struct mark mark)
{
    return mark.effect ? str_format("%s:%s", mark.key, mark.effect) : mark.key;
}

json_t *labels_with(const json_t *labels, const char *words)
{
    json_t *result = json_copy((json_t *)labels);
    struct strlist list = str_words(words);
    STRLIST_EACH(word, list) {
        struct mark label = mark_of(word);
        if (label.value)
            json_object_set(result, label.key, json_string(label.value));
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
        struct mark mark = {json_member(taint, "key"), .effect = json_member(taint, "effect")};
        json_object_set(places, id_of(mark), json_integer((json_int_t)taint_at));
    }
    struct strlist list = str_words(words);
    STRLIST_EACH(word, list) {
        struct mark mark = mark_of(word);
        const json_t *place = json_object_get(places, id_of(mark));
        if (!place)
            json_object_set(places, id_of(mark), json_integer((json_int_t)json_array_size(result)));

        WITHIN(scratch.outer);
        json_t *taint = json_pack("{s:s, s:s*, s:s}", "key", mark.key, "value",
                                  str_or(mark.value, NULL), "effect", mark.effect);
        if (place)
            json_array_set(result, (size_t)json_integer_value(place), taint);
        else
            json_array_append(result, taint);
    }
    return result;
}

const char *marks_conflict(const char *a, const char *b)
{
    json_t *by_id = json_object();
    struct strlist first = str_words(a), second = str_words(b);
    STRLIST_EACH(word, second)
        json_object_set(by_id, id_of(mark_of(word)), json_string(word));
    STRLIST_EACH(word, first) {
        const char *id = id_of(mark_of(word)), *other = json_member(by_id, id);
        if (other && !str_equal(other, word))
            return id;
    }
    return NULL;
}
