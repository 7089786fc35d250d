#include "inventory/chart_settings.h"

#include "inventory/names.h"

/* With a range, the same inventory would install something else tomorrow. */
int read_chart_version(const struct field *field, void *version)
{
    const char *text = *(const char **)version = field_text(field);
    const char *numbers = text + (*text == 'v');
    struct strlist parts = str_split(str_copy_bytes(numbers, strcspn(numbers, "-+")), '.');
    bool is_exact = parts.count == 3 && made_of(text, ALPHANUMERIC ".-+") &&
                    strlen(text) <= LONGEST_LABEL && strchr(ALPHANUMERIC, text[strlen(text) - 1]);
    STRLIST_EACH(part, parts)
        is_exact &= made_of(part, DIGITS);
    return is_exact ? 0
                    : reject_value(field, "one version of the chart", "write it in full, as 1.2.3");
}

/* No message shows the value, which may hold a password. */
int read_chart_values(const struct field *field, void *values)
{
    if (field->value->kind != YAML_MAP)
        return reject(field, "write it as in the chart's values.yaml", "%s must be a map",
                      field->name);
    *(json_t **)values = yaml_tree_json(field->value);
    return 0;
}

static int read_addon_version(const struct field *field, void *addon)
{
    struct chart_overrides *overrides = ((struct addon *)addon)->settings;
    return read_chart_version(field, &overrides->version);
}

static int read_addon_values(const struct field *field, void *addon)
{
    struct chart_overrides *overrides = ((struct addon *)addon)->settings;
    return read_chart_values(field, &overrides->values);
}

int read_chart_addon(const struct field *field, struct addon *addon)
{
    static const struct key keys[] = {
        {"version", .read = read_addon_version}, {"values", .read = read_addon_values}, {0}};
    addon->settings = NEW(struct chart_overrides);
    return addon_read_keys(field, keys, addon);
}

json_t *describe_chart_addon(const struct addon *addon)
{
    const struct chart_overrides *overrides = addon ? addon->settings : NULL;
    return addon ? json_pack("{s:s?}", "version", overrides->version) : NULL;
}
