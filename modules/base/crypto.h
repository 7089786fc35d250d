/* Hashes, signatures, random text, certificates and base64, from OpenSSL. */
#pragma once

#include "base/str.h"

const char *hex_encode(const unsigned char *bytes, size_t length);
const char *sha256_hex(const char *text);
/* For bytes that come piece by piece. sha256_end() frees it and returns the hash in hex. */
struct sha256 *sha256_begin(void);
void sha256_add(struct sha256 *hash, const void *bytes, size_t length);
const char *sha256_end(struct sha256 *hash);
const char *hmac_sha256_hex(const char *key, const char *text);
/* RSA PKCS #1 v1.5 over SHA-256, in base64; NULL unless `pem` is an unencrypted RSA key. */
const char *rsa_sha256_signature(const char *pem, const char *text);
/* Unpredictable lower-case letters and digits. */
const char *random_text(size_t length);
const char *random_base64(size_t bytes);
/* Whole days until a PEM certificate expires; negative after that. */
bool certificate_days_left(const char *pem, long *days);
/* The host names and IP addresses that a PEM certificate is for. */
struct strlist certificate_names(const char *pem);
/* SHA-256 as browsers show it, "AB:CD:..."; NULL unless `pem` is a certificate. */
const char *certificate_fingerprint(const char *pem);

struct key_pair {
    const char *certificate, *key; /* in PEM */
};
/* A self-signed TLS server certificate for the host `name`, with a new key. */
struct key_pair self_signed_new(const char *name, long days);
struct key_pair ca_new(const char *name, long days);
/* A request, in PEM, for a certificate with only this common name, and for a new `key`. */
const char *certificate_request_new(const char *name, const char **key);
const char *certificate_expiry(const char *pem); /* as in 2026-01-31T12:00:00Z; or NULL */
/* A TLS server certificate for the key of the certificate `holder`, and for host names and IPv4
 * addresses. It expires with the CA's. NULL if either cannot be read. */
const char *certificate_issue(struct key_pair ca, const char *holder, struct strlist names);
bool certificate_is_signed_by(const char *pem, const char *ca_pem);
/* The common name of its issuer; "" if there is none. */
const char *certificate_issuer(const char *pem);

const char *base64_encode(const void *bytes, size_t length);
/* Terminated bytes, or NULL for bad input. Line breaks are skipped. `length` may be NULL. */
char *base64_decode(const char *text, size_t *length);
