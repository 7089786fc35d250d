#include "inventory/named_secret.h"

#include "base/file.h"
#include "base/secret.h"
#include "inventory/field.h"
#include "inventory/names.h"

/* No message shows the value, because it may be the secret itself, written in the wrong place. */
int named_secret_parse(const struct field *field, void *target)
{
    struct named_secret *secret = target;
    const char *text = field_text(field);
    if (secret->key)
        return reject_key(field, "keep one of the two", "%s and %s name the same secret",
                          secret->key, field->name);
    if (str_ends(field->name, "_env")) {
        if (!made_of(text, ALPHANUMERIC "_") || strchr(DIGITS, *text))
            return reject(field, "write only the variable's name, without a $",
                          "%s must be the name of an environment variable", field->name);
        *secret = (struct named_secret){.key = field->name, .variable = text};
        return 0;
    }
    if (!field_is_one_line(field))
        return reject(field, "name the file that holds the secret", "%s must be a path",
                      field->name);
    *secret = (struct named_secret){.key = field->name,
                                    .file = path_resolve(text, path_directory(field->file))};
    return 0;
}

int named_secret_refuse_inline(const struct field *field, void *target)
{
    (void)target;
    const char *key = field->key->text;
    return reject_key(
        field,
        str_format("name an environment variable in `%s_env`, or a file in `%s_file`", key, key),
        "%s is a secret, and must not be written in the inventory", field->name);
}

bool named_secret_equal(struct named_secret a, struct named_secret b)
{
    return str_equal(a.variable, b.variable) && str_equal(a.file, b.file) &&
           str_equal(a.text, b.text);
}

const char *named_secret_read(struct named_secret secret, struct error *err)
{
    if (secret.text) {
        secret_register(secret.text);
        return secret.text;
    }
    char *text =
        secret.file ? file_read(secret.file, NULL, err) : str_copy(getenv(secret.variable));
    if (!text && secret.file) {
        err->code = ERROR_USAGE;
        error_prefix(err, secret.key);
        error_set_hint(err, "put the secret in that file, or correct the path");
        return NULL;
    }
    if (text && str_ends(text, "\n"))
        text[strlen(text) - (str_ends(text, "\r\n") ? 2 : 1)] = '\0';
    if (!str_empty(text)) {
        secret_register(text);
        return text;
    }
    if (secret.file) {
        error_set(err, ERROR_USAGE, "%s: %s is empty", secret.key, secret.file);
        error_set_hint(err, "put the secret in that file");
    } else {
        error_set(err, ERROR_USAGE, "%s: the variable %s is %s", secret.key, secret.variable,
                  text ? "empty" : "not set");
        error_set_hint(err, "export it before running gkube");
    }
    return NULL;
}
