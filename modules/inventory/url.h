/* The syntax of the URLs and registry names that go into hosts' configuration files. */
#pragma once

#include "inventory/field.h"
#include "inventory/named_secret.h"

struct url {
    const char *text; /* without a final slash */
    bool is_https, has_port;
    const char *authority; /* HOST[:PORT] */
    const char *path;      /* "" or "/..." */
};

/* An http(s) URL without a user, a query or anything that a file format would need escaped. */
int field_url(const struct field *field, void *target); /* into a struct url */

/* Any http(s) URL, for a download to this machine. */
bool is_download_url(const char *text);
int field_image(const struct field *field, void *image); /* into a string */

/* The host in a URL or at the start of an image's name; IPv6 without its brackets. */
const char *place_host(const char *place);
/* HOST[:PORT], as an image's name begins. */
bool is_registry(const char *text);
/* "nginx" is docker.io/library/nginx:latest. */
const char *image_in_full(const char *image);
/* A registry, with or without a path. */
bool is_image_prefix(const char *text);

/* For a proxy or a registry, whose URL must not contain it. */
struct login {
    const char *user; /* NULL when there is none */
    struct named_secret password;
};

int read_login_user(const struct field *field, void *target);
/* Rejects a user without a password, and the reverse. `field` is the map. */
int check_login(const struct field *field, const struct login *login);
