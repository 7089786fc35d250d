#include "format/hostlist.h"

#include <ctype.h>

enum {
    MOST_DIGITS = 9,
    LONGEST_PATTERN = 300 /* outside the brackets; a DNS name has at most 253 characters */
};

struct strlist hostlist_split(const char *pattern)
{
    struct strlist parts = {0};
    bool inside = false;
    for (const char *start = pattern, *c = pattern;; c++) {
        inside = *c == '[' || (inside && *c != ']');
        if (*c && (*c != ',' || inside))
            continue;
        strlist_add(&parts, str_trim(str_copy_bytes(start, (size_t)(c - start))));
        if (!*c)
            return parts;
        start = c + 1;
    }
}

static const char *too_many(void)
{
    return str_format("it expands to more than %d hosts", HOSTLIST_LIMIT);
}

static bool to_number(const char *text, long *number)
{
    return *text != '-' && strlen(text) <= MOST_DIGITS && str_to_long(text, number);
}

static bool to_letter(const char *text, long *letter)
{
    *letter = (unsigned char)*text;
    return isalpha((unsigned char)*text) && !text[1];
}

/* Adds what "7", "01-04", "1:9:2" or "a:c" stands for. Returns what is wrong, or NULL. */
static const char *add_range(const char *range, struct strlist *values)
{
    struct strlist bounds = str_split(range, strchr(range, ':') ? ':' : '-');
    const char *from = str_trim(bounds.items[0]), *to = str_trim(bounds.items[bounds.count > 1]);
    long first = 0, last = 0, step = 1;
    bool letters = to_letter(from, &first) && to_letter(to, &last) &&
                   !isupper((int)first) == !isupper((int)last);
    if (!letters && !(to_number(from, &first) && to_number(to, &last)))
        return str_format("\"%s\" is not a number or a range", range);
    if (bounds.count > 2 &&
        (bounds.count > 3 || !strchr(range, ':') || !to_number(bounds.items[2], &step) || !step))
        return str_format("\"%s\" is not FIRST:LAST:STEP", range);
    if (first > last)
        return str_format("\"%s\" runs backwards", range);
    if (*to == '0' && to[1] && strlen(to) != strlen(from))
        return str_format("the ends of \"%s\" are padded differently", range);
    if (values->count + (size_t)((last - first) / step) >= HOSTLIST_LIMIT)
        return too_many();

    for (long i = first; i <= last; i += step)
        strlist_add(values,
                    letters ? str_format("%c", (int)i) : str_format("%0*ld", (int)strlen(from), i));
    return NULL;
}

static const char *add_names(const char *prefix, const char *rest, struct strlist *names)
{
    size_t literal = strcspn(rest, "[]");
    prefix = str_format("%s%.*s", prefix, (int)MIN(literal, LONGEST_PATTERN + 1), rest);
    if (strlen(prefix) > LONGEST_PATTERN)
        return "its names are too long";
    if (!rest[literal]) {
        strlist_add(names, prefix);
        return !*prefix ? "a name is empty" : names->count > HOSTLIST_LIMIT ? too_many() : NULL;
    }

    const char *inside = rest + literal + 1, *problem = NULL;
    size_t length = strcspn(inside, "[]");
    if (rest[literal] != '[' || inside[length] != ']')
        return "its brackets do not match";
    if (budget_is_spent())
        return "that takes more memory than is left for the inventory";
    struct strlist ranges = str_split(str_copy_bytes(inside, length), ','), values = {0};
    for (size_t i = 0; i < ranges.count && !problem; i++)
        problem = add_range(ranges.items[i], &values);
    for (size_t i = 0; i < values.count && !problem; i++)
        problem =
            add_names(str_format("%s%s", prefix, values.items[i]), inside + length + 1, names);
    return problem;
}

int hostlist_expand(const char *pattern, struct strlist *names, struct error *err)
{
    struct strlist parts = hostlist_split(pattern), found = {0};
    STRLIST_EACH(part, parts) {
        const char *problem = add_names("", part, &found);
        if (problem) {
            error_set(err, ERROR_USAGE, "cannot expand \"%.200s\": %s", pattern, problem);
            return fail_hint(err, "write a range as gpu[01:04] or gpu[01-04,07]");
        }
    }
    STRLIST_EACH(name, found)
        strlist_add(names, name);
    return 0;
}

/* Adds the values of `ranges` from number `from` to before `to`, in the spelling of each range. */
static void add_slice(struct strlist ranges, size_t from, size_t to, struct strlist *slice)
{
    size_t passed = 0;
    STRLIST_EACH(range, ranges) {
        struct strlist values = {0};
        add_range(range, &values);
        size_t first = MAX(from, passed), end = MIN(to, passed + values.count);
        const char *colon = strchr(range, ':'), *step = colon ? strchr(colon + 1, ':') : NULL;
        if (first < end && values.items) {
            const char *low = values.items[first - passed], *high = values.items[end - 1 - passed];
            strlist_add(slice, low == high ? low
                                           : str_format("%s%c%s%s", low, colon ? ':' : '-', high,
                                                        str_or(step, "")));
        }
        passed += values.count;
    }
}

static void add_part(const char *prefix, struct strlist ranges, const char *rest,
                     struct strlist *parts)
{
    const char *inside = strlist_join(ranges, ",");
    if (strpbrk(inside, ",:-"))
        inside = str_format("[%s]", inside);
    if (ranges.count)
        strlist_add(parts, str_format("%s%s%s", prefix, inside, rest));
}

static size_t count_names(const char *pattern)
{
    struct strlist names = {0};
    add_names("x", pattern, &names);
    return MAX(names.count, 1);
}

/* Adds what is left of one part, in order. With several brackets, that is several parts. */
static void add_without(const char *part, size_t index, struct strlist *parts)
{
    const char *open = strchr(part, '['), *close = strchr(part, ']');
    if (!open || !close)
        return;
    const char *prefix = str_copy_bytes(part, (size_t)(open - part)), *rest = close + 1;
    struct strlist ranges = str_split(str_copy_bytes(open + 1, (size_t)(close - open - 1)), ',');
    size_t each = count_names(rest), at = index / each;

    struct strlist slice = {0}, middle = {0};
    add_slice(ranges, 0, at, &slice);
    if (each > 1) {
        add_part(prefix, slice, rest, parts);
        add_slice(ranges, at, at + 1, &middle);
        add_without(str_format("%s%s%s", prefix, strlist_join(middle, ""), rest), index % each,
                    parts);
        slice = (struct strlist){0};
    }
    add_slice(ranges, at + 1, HOSTLIST_LIMIT, &slice);
    add_part(prefix, slice, rest, parts);
}

const char *hostlist_without(const char *pattern, size_t index)
{
    struct strlist parts = hostlist_split(pattern), left = {0};
    size_t passed = 0;
    STRLIST_EACH(part, parts) {
        size_t count = count_names(part);
        if (index >= passed && index < passed + count)
            add_without(part, index - passed, &left);
        else
            strlist_add(&left, part);
        passed += count;
    }
    return strlist_join(left, ",");
}

/* A name, cut around its last number. */
struct numbered {
    const char *prefix, *digits, *suffix;
};

static struct numbered cut(const char *name)
{
    size_t end = strlen(name);
    while (end && !isdigit((unsigned char)name[end - 1]))
        end--;
    size_t start = end;
    while (start && isdigit((unsigned char)name[start - 1]))
        start--;
    if (start == end || end - start > MOST_DIGITS)
        return (struct numbered){name, "", ""};
    return (struct numbered){str_copy_bytes(name, start), str_copy_bytes(name + start, end - start),
                             name + end};
}

static int compare_numbered(const void *left, const void *right)
{
    const struct numbered *a = left, *b = right;
    int order = strcmp(a->prefix, b->prefix);
    order = order ? order : strcmp(a->suffix, b->suffix);
    order = order ? order : (int)strlen(a->digits) - (int)strlen(b->digits);
    return order ? order : strcmp(a->digits, b->digits);
}

static bool same_pattern(const struct numbered *a, const struct numbered *b)
{
    return *a->digits && *b->digits && str_equal(a->prefix, b->prefix) &&
           str_equal(a->suffix, b->suffix);
}

static bool follows(const char *digits, const char *previous)
{
    return str_equal(digits,
                     str_format("%0*ld", (int)strlen(previous), strtol(previous, NULL, 10) + 1));
}

static const char *fold_group(const struct numbered *group, size_t count)
{
    if (count == 1)
        return str_format("%s%s%s", group->prefix, group->digits, group->suffix);
    struct strlist ranges = {0};
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && follows(group[last + 1].digits, group[last].digits))
            last++;
        strlist_add(&ranges, first == last
                                 ? group[first].digits
                                 : str_format("%s-%s", group[first].digits, group[last].digits));
    }
    return str_format("%s[%s]%s", group->prefix, strlist_join(ranges, ","), group->suffix);
}

const char *hostlist_fold(struct strlist names)
{
    struct numbered *sorted = NEW_ARRAY(struct numbered, names.count);
    for (size_t i = 0; i < names.count; i++)
        sorted[i] = cut(names.items[i]);
    qsort(sorted, names.count, sizeof(*sorted), compare_numbered);

    size_t count = 0;
    for (size_t i = 0; i < names.count; i++)
        if (!count || compare_numbered(&sorted[count - 1], &sorted[i]))
            sorted[count++] = sorted[i];

    struct strlist groups = {0};
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && same_pattern(&sorted[first], &sorted[end]))
            end++;
        strlist_add(&groups, fold_group(sorted + first, end - first));
    }
    return strlist_join(groups, ",");
}
