#include "base/self_signed.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

enum {
    DAY = 24 * 3600,
    SERIAL_BITS = 127,
};

static EVP_PKEY *new_key(void)
{
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_id(EVP_PKEY_EC, NULL);
    if (!context || EVP_PKEY_keygen_init(context) <= 0 ||
        EVP_PKEY_CTX_set_ec_paramgen_curve_nid(context, NID_X9_62_prime256v1) <= 0 ||
        EVP_PKEY_keygen(context, &key) <= 0)
        abort();
    EVP_PKEY_CTX_free(context);
    return key;
}

static bool add_extension(X509 *certificate, int kind, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, kind, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

/* Firefox refuses a second certificate with the same issuer and serial number. */
static bool set_random_serial(X509 *certificate)
{
    BIGNUM *serial = BN_new();
    bool is_set = serial && BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
                  BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    BN_free(serial);
    return is_set;
}

/* It starts a day early, for clocks that are behind. */
static bool fill_in(X509 *certificate, EVP_PKEY *key, const char *name, long days)
{
    X509_NAME *subject = X509_get_subject_name(certificate);
    return X509_set_version(certificate, 2) && set_random_serial(certificate) &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
           X509_gmtime_adj(X509_getm_notAfter(certificate), days * DAY) &&
           X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_UTF8, (const unsigned char *)name, -1,
                                      -1, 0) &&
           X509_set_issuer_name(certificate, subject) && X509_set_pubkey(certificate, key) &&
           add_extension(certificate, NID_basic_constraints, "critical,CA:FALSE") &&
           add_extension(certificate, NID_ext_key_usage, "serverAuth") &&
           add_extension(certificate, NID_subject_alt_name, str_format("DNS:%s", name)) &&
           X509_sign(certificate, key, EVP_sha256());
}

static const char *take_text(BIO *output)
{
    char *bytes;
    long length = BIO_get_mem_data(output, &bytes);
    const char *text = str_copy_bytes(bytes, (size_t)length);
    BIO_free(output);
    return text;
}

struct key_pair self_signed_new(const char *name, long days)
{
    EVP_PKEY *key = new_key();
    X509 *certificate = X509_new();
    BIO *public = BIO_new(BIO_s_mem()), *private = BIO_new(BIO_s_secmem());
    if (!certificate || !public || !private || !fill_in(certificate, key, name, days) ||
        !PEM_write_bio_X509(public, certificate) ||
        !PEM_write_bio_PrivateKey(private, key, NULL, NULL, 0, NULL, NULL))
        abort();
    X509_free(certificate);
    EVP_PKEY_free(key);
    return (struct key_pair){take_text(public), take_text(private)};
}

const char *certificate_fingerprint(const char *pem)
{
    BIO *input = BIO_new_mem_buf(str_or(pem, ""), -1);
    X509 *certificate = input ? PEM_read_bio_X509(input, NULL, NULL, NULL) : NULL;
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    if (certificate)
        X509_digest(certificate, EVP_sha256(), digest, &length);
    X509_free(certificate);
    BIO_free(input);
    struct strbuf text = {0};
    for (unsigned i = 0; i < length; i++)
        strbuf_addf(&text, "%s%02X", i ? ":" : "", digest[i]);
    return text.data;
}
