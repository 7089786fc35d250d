#include "components/runtime/unit_flags.h"

#include "host/kubelet_facts.h"

/* The values of one of `systemctl show`'s properties. Old releases drop EnvironmentFiles' "s". */
static struct strlist property(const struct facts *facts, const char *service, const char *start)
{
    struct strlist lines = facts_found(facts, str_format("%s-unit", service)), values = {0};
    STRLIST_EACH(line, lines)
        if (str_starts(line, start) && strchr(line, '='))
            strlist_add(&values, strchr(line, '=') + 1);
    return values;
}

static struct strlist paths_in(struct strlist values)
{
    struct strlist words = str_words(strlist_join(values, " ")), paths = {0};
    STRLIST_EACH(word, words)
        if (*word == '/')
            strlist_add(&paths, word);
    return paths;
}

struct strlist unit_files(const struct facts *facts, const char *service)
{
    struct strlist paths = paths_in(property(facts, service, "FragmentPath=")),
                   drop_ins = paths_in(property(facts, service, "DropInPaths="));
    STRLIST_EACH(path, drop_ins)
        strlist_add(&paths, path);
    return paths;
}

static const char *without_comments(const char *text)
{
    struct strlist lines = str_lines(text), kept = {0};
    STRLIST_EACH(line, lines)
        if (!strchr("#;", *str_trim(line)))
            strlist_add(&kept, line);
    return strlist_join(kept, "\n");
}

/* Splits at `separator`, where it is neither quoted nor escaped, and takes the quotes off. */
static struct strlist split_unquoted(const char *text, char separator)
{
    struct strlist parts = {0};
    struct strbuf part = {0};
    for (char quote = 0; *text; text++) {
        if (*text == '\\' && text[1]) {
            if (*++text != '\n')
                strbuf_add_bytes(&part, text, 1);
        } else if (*text == quote || (!quote && strchr("\"'", *text))) {
            quote = (char)(quote ? 0 : *text);
        } else if (*text == separator && !quote) {
            strlist_add(&parts, strbuf_text(&part));
            part = (struct strbuf){0};
        } else {
            strbuf_add_bytes(&part, text, 1);
        }
    }
    strlist_add(&parts, strbuf_text(&part));
    return parts;
}

static void assign(json_t *variables, struct strlist assignments)
{
    STRLIST_EACH(assignment, assignments) {
        const char *value = strchr(assignment, '=');
        if (value)
            json_set_member(variables,
                            str_trim(str_copy_bytes(assignment, (size_t)(value - assignment))),
                            json_string(str_printable(value + 1)));
    }
}

static json_t *unit_variables(const struct facts *facts, const char *service)
{
    json_t *variables = json_object();
    assign(variables,
           split_unquoted(strlist_join(property(facts, service, "Environment="), " "), ' '));
    struct strlist paths = paths_in(property(facts, service, "EnvironmentFile"));
    STRLIST_EACH(path, paths)
        assign(variables, split_unquoted(without_comments(facts_probed_text(facts, path)), '\n'));
    return variables;
}

/* systemd takes $NAME as a word of its own, and ${NAME} anywhere. */
static const char *expanded(const char *word, const json_t *variables)
{
    const char *start = strstr(word, "${"), *end = start ? strchr(start, '}') : NULL;
    if (!end)
        return *word == '$' ? str_or(json_member(variables, word + 1), "") : word;
    const char *name = str_copy_bytes(start + 2, (size_t)(end - start - 2));
    return str_format("%.*s%s%s", (int)(start - word), word,
                      str_or(json_member(variables, name), ""), expanded(end + 1, variables));
}

static struct strlist unit_arguments(const struct facts *facts, const char *service)
{
    const char *command = strstr(str_or(facts_service(facts, service).command, ""), "argv[]=");
    struct strlist words = str_words(str_or(command, "")), arguments = {0};
    json_t *variables = unit_variables(facts, service);
    for (size_t i = 1; i < words.count && !str_equal(words.items[i], ";"); i++)
        strlist_add(&arguments, expanded(words.items[i], variables));
    return str_words(strlist_join(arguments, " "));
}

/* The last of the unit's files that has the flag, since later ones override earlier ones. */
static const char *file_with(const struct facts *facts, const char *service, const char *flag)
{
    const char *found = str_format("%s.service", service);
    static const char *const kinds[] = {"FragmentPath=", "DropInPaths=", "EnvironmentFile"};
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        struct strlist paths = paths_in(property(facts, service, kinds[i]));
        STRLIST_EACH(path, paths)
            if (str_contains(without_comments(facts_probed_text(facts, path)), flag))
                found = path;
    }
    return found;
}

struct unit_flag unit_flag(const struct facts *facts, const char *service, struct strlist spellings)
{
    struct strlist arguments = unit_arguments(facts, service);
    struct unit_flag flag = {0};
    STRLIST_EACH(spelling, spellings) {
        struct strlist values = flag_values(arguments, spelling);
        flag.name = values.count ? spelling : flag.name;
        STRLIST_EACH(value, values)
            strlist_add(&flag.values, value);
    }
    flag.file = flag.name ? file_with(facts, service, flag.name) : NULL;
    return flag;
}

int refuse_conflict(struct unit_flag flag, const char *key, const char *path, struct error *err)
{
    error_set(err, ERROR_INVALID_FILE, "the key %s of %s conflicts with the flag %s in %s", key,
              path, flag.name, flag.file);
    return fail_hint(err, "move the flag's setting into that file, run `systemctl daemon-reload` "
                          "if a unit changed, and run the command again");
}

int check_config_flag(struct unit_flag flag, const char *path, struct error *err)
{
    if (!flag.name || str_equal(flag.values.items[flag.values.count - 1], path))
        return 0;
    error_set(err, ERROR_INVALID_FILE, "%s is not read, because of the flag %s in %s", path,
              flag.name, flag.file);
    return fail_hint(err, "move the configuration there, drop the flag, and run `systemctl "
                          "daemon-reload`");
}
