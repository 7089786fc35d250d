/* TLS for a notebook that faces the network. */
#pragma once

#include "steps/addon.h"

#define JUPYTER_TLS_SECRET ADDON_OBJECT("api", "secrets", "jupyter-tls")
/* On the pods that speak TLS, and in their Service's selector, so that it leads to no other. */
#define TLS_LABEL "gkube/tls"

bool service_has_tls(const json_t *service);
/* In PEM; "" if the Secret is NULL or has none. */
const char *tls_certificate_in(const json_t *secret);
/* The Secret to apply: with the live one's certificate, until that is due for renewal. */
json_t *jupyter_tls_secret(const json_t *live);
