/* The proxy through which hosts reach the outside. */
#pragma once

#include "inventory/url.h"

struct proxy {
    struct login login;
    struct url url;
    struct strlist no_proxy; /* the user's own: names, domains, addresses and subnets */
};

int read_proxy(const struct field *field, void *draft);
json_t *proxy_describe(const struct proxy *proxy); /* null for NULL */
