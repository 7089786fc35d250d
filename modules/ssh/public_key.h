/* Public keys and users' certificates, as blobs in the wire format. An empty blob is none. */
#pragma once

#include "ssh/wire.h"

const char *public_key_type(struct bytes key);        /* "ssh-ed25519" */
const char *public_key_fingerprint(struct bytes key); /* "SHA256:..." */
struct ssh_key_struct;
struct bytes public_key_of(struct ssh_key_struct *key); /* accepts NULL */
/* From a line of a .pub file, or from a private key in OpenSSH's format, encrypted or not. */
struct bytes public_key_in_text(const char *text);

struct certificate {
    struct bytes key;
    uint64_t valid_before;
};

/* False for a plain key, and for a certificate that is malformed. */
bool certificate_parse(struct bytes blob, struct certificate *certificate);
/* The key that a certificate is for, or else the blob itself. */
struct bytes public_key_plain(struct bytes blob);
