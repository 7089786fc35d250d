/* The proxy that a host was set up with, before gkube and whatever the inventory says. */
#pragma once

#include "host/facts.h"

#define SITE_PROXY_PROBE "probes/site-proxy.sh"

struct site_proxy {
    const char *url;    /* with its login, which is redacted from then on; NULL for none */
    const char *source; /* for messages: a file, or a package manager's settings */
    struct strlist no_proxy;
    bool is_the_package_managers;
};

/* The one for HTTPS, which all downloads use: a cache for plain HTTP would refuse them. */
struct site_proxy site_proxy_of(const struct facts *facts);
