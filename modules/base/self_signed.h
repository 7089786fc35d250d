/* A TLS server's certificate that no authority vouches for, and that users know by its fingerprint.
 */
#pragma once

#include "base/str.h"

struct key_pair {
    const char *certificate, *key; /* in PEM */
};

/* For the host `name`, with a new key. */
struct key_pair self_signed_new(const char *name, long days);
/* SHA-256 as browsers show it, "AB:CD:..."; NULL unless `pem` is a certificate. */
const char *certificate_fingerprint(const char *pem);
