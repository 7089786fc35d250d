/* A user's name with a named password, as a proxy and a registry take them. */
#pragma once

#include "inventory/field.h"
#include "inventory/named_secret.h"

struct login {
    const char *user; /* NULL when there is none */
    struct named_secret password;
};

/* Rows for a map whose target begins with a struct login. */
#define LOGIN_KEYS                                                    \
    {"user", read_login_user}, {"password_env", read_login_password}, \
        {"password_file", read_login_password},                       \
    {                                                                 \
        "password", named_secret_refuse_inline                        \
    }

int read_login_user(const struct field *field, void *login);
int read_login_password(const struct field *field, void *login);
/* Refuses half a login. `field` is the map. */
int check_login(const struct field *field, const struct login *login);
