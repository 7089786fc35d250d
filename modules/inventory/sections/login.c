#include "inventory/sections/login.h"

/* HTTP's basic scheme ends the name at the first colon. What follows one may be a password. */
int read_login_user(const struct field *field, void *login)
{
    const char *user = field_text(field);
    if (!*user || strpbrk(user, ":\n\t") || !str_equal(str_printable(user), user))
        return reject(field, "name the password in `password_env` or `password_file`",
                      "%s must be a user's name, without a colon", field->name);
    ((struct login *)login)->user = user;
    return 0;
}

int read_login_password(const struct field *field, void *login)
{
    return named_secret_parse(field, &((struct login *)login)->password);
}

int check_login(const struct field *field, const struct login *login)
{
    if (login->user && !login->password.key)
        return reject_key(field, "add `password_env` or `password_file`",
                          "%s has a user without a password", field->name);
    if (!login->user && login->password.key)
        return reject_key(field, "add `user`", "%s has a password without a user", field->name);
    return 0;
}
