#include "base/crypto.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

enum {
    DAY = 24 * 3600,
    SERIAL_BITS = 127,
};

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
static bool fill_in(X509 *certificate, EVP_PKEY *key, const char *name)
{
    return X509_set_version(certificate, 2) && set_random_serial(certificate) &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8,
                                      (const unsigned char *)name, -1, -1, 0) &&
           X509_set_pubkey(certificate, key);
}

static bool make_it_a_servers(X509 *certificate, struct strlist names)
{
    struct strlist entries = {0};
    STRLIST_EACH(name, names) {
        bool is_address = inet_pton(AF_INET, name, &(struct in_addr){0}) == 1;
        strlist_add(&entries, str_format("%s:%s", is_address ? "IP" : "DNS", name));
    }
    return add_extension(certificate, NID_basic_constraints, "critical,CA:FALSE") &&
           add_extension(certificate, NID_ext_key_usage, "serverAuth") &&
           add_extension(certificate, NID_subject_alt_name, strlist_join(entries, ","));
}

static bool make_it_a_cas(X509 *certificate)
{
    return add_extension(certificate, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
           add_extension(certificate, NID_key_usage, "critical,keyCertSign");
}

static const char *take_text(BIO *output)
{
    char *bytes;
    long length = BIO_get_mem_data(output, &bytes);
    const char *text = str_copy_bytes(bytes, (size_t)length);
    BIO_free(output);
    return text;
}

static struct key_pair pair_new(const char *name, long days, bool is_ca)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    BIO *public = BIO_new(BIO_s_mem()), *private = BIO_new(BIO_s_secmem());
    if (!key || !certificate || !public || !private || !fill_in(certificate, key, name) ||
        !X509_gmtime_adj(X509_getm_notAfter(certificate), days * DAY) ||
        !X509_set_issuer_name(certificate, X509_get_subject_name(certificate)) ||
        !(is_ca ? make_it_a_cas(certificate)
                : make_it_a_servers(certificate, list_of(LIST_OF(name)))) ||
        !X509_sign(certificate, key, EVP_sha256()) || !PEM_write_bio_X509(public, certificate) ||
        !PEM_write_bio_PrivateKey(private, key, NULL, NULL, 0, NULL, NULL))
        abort();
    X509_free(certificate);
    EVP_PKEY_free(key);
    return (struct key_pair){take_text(public), take_text(private)};
}

struct key_pair self_signed_new(const char *name, long days)
{
    return pair_new(name, days, false);
}

struct key_pair ca_new(const char *name, long days)
{
    return pair_new(name, days, true);
}

const char *certificate_request_new(const char *name, const char **pem_key)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509_REQ *request = X509_REQ_new();
    BIO *public = BIO_new(BIO_s_mem()), *private = BIO_new(BIO_s_secmem());
    if (!key || !request || !public || !private ||
        !X509_NAME_add_entry_by_txt(X509_REQ_get_subject_name(request), "CN", MBSTRING_UTF8,
                                    (const unsigned char *)name, -1, -1, 0) ||
        !X509_REQ_set_pubkey(request, key) || !X509_REQ_sign(request, key, EVP_sha256()) ||
        !PEM_write_bio_X509_REQ(public, request) ||
        !PEM_write_bio_PrivateKey(private, key, NULL, NULL, 0, NULL, NULL))
        abort();
    X509_REQ_free(request);
    EVP_PKEY_free(key);
    *pem_key = take_text(private);
    return take_text(public);
}

static X509 *certificate_read(const char *pem)
{
    BIO *input = BIO_new_mem_buf(str_or(pem, ""), -1);
    X509 *certificate = input ? PEM_read_bio_X509(input, NULL, NULL, NULL) : NULL;
    BIO_free(input);
    return certificate;
}

const char *certificate_issue(struct key_pair ca, const char *holder, struct strlist names)
{
    X509 *issuer = certificate_read(ca.certificate), *old = certificate_read(holder);
    X509 *certificate = X509_new();
    BIO *input = BIO_new_mem_buf(ca.key, -1), *output = BIO_new(BIO_s_mem());
    if (!certificate || !input || !output)
        abort();
    /* With a passphrase given, OpenSSL does not ask for one. */
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, str_copy(""));
    bool is_issued =
        issuer && old && key && fill_in(certificate, X509_get0_pubkey(old), names.items[0]) &&
        X509_set1_notAfter(certificate, X509_get0_notAfter(issuer)) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
        make_it_a_servers(certificate, names) && X509_sign(certificate, key, EVP_sha256()) &&
        PEM_write_bio_X509(output, certificate);
    X509_free(issuer);
    X509_free(old);
    X509_free(certificate);
    EVP_PKEY_free(key);
    BIO_free(input);
    const char *text = is_issued ? take_text(output) : NULL;
    if (!is_issued)
        BIO_free(output);
    return text;
}

bool certificate_is_signed_by(const char *pem, const char *ca_pem)
{
    X509 *certificate = certificate_read(pem), *ca = certificate_read(ca_pem);
    bool is_signed = certificate && ca && X509_verify(certificate, X509_get0_pubkey(ca)) == 1;
    X509_free(certificate);
    X509_free(ca);
    return is_signed;
}

const char *certificate_issuer(const char *pem)
{
    X509 *certificate = certificate_read(pem);
    char name[256] = "";
    if (certificate)
        X509_NAME_get_text_by_NID(X509_get_issuer_name(certificate), NID_commonName, name,
                                  sizeof(name));
    X509_free(certificate);
    return str_printable(str_copy(name));
}

const char *certificate_fingerprint(const char *pem)
{
    X509 *certificate = certificate_read(pem);
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    if (certificate)
        X509_digest(certificate, EVP_sha256(), digest, &length);
    X509_free(certificate);
    struct strbuf text = {0};
    for (unsigned i = 0; i < length; i++)
        strbuf_addf(&text, "%s%02X", i ? ":" : "", digest[i]);
    return text.data;
}

bool certificate_days_left(const char *pem, long *days)
{
    X509 *certificate = certificate_read(pem);
    int whole_days = 0, seconds = 0;
    bool known =
        certificate && ASN1_TIME_diff(&whole_days, &seconds, NULL, X509_get0_notAfter(certificate));
    X509_free(certificate);
    *days = whole_days - (seconds < 0);
    return known;
}

const char *certificate_expiry(const char *pem)
{
    X509 *certificate = certificate_read(pem);
    struct tm time;
    char text[32];
    bool known = certificate && ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &time) &&
                 strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &time);
    X509_free(certificate);
    return known ? str_copy(text) : NULL;
}

struct strlist certificate_names(const char *pem)
{
    struct strlist names = {0};
    X509 *certificate = certificate_read(pem);
    GENERAL_NAMES *all =
        certificate ? X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL) : NULL;
    for (int i = 0; i < sk_GENERAL_NAME_num(all); i++) {
        int type;
        const ASN1_STRING *value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(all, i), &type);
        if (type != GEN_DNS && type != GEN_IPADD)
            continue;
        const char *bytes = (const char *)ASN1_STRING_get0_data(value);
        size_t length = (size_t)ASN1_STRING_length(value);
        char address[INET6_ADDRSTRLEN];
        if (type == GEN_DNS)
            strlist_add(&names, str_printable(str_copy_bytes(bytes, length)));
        else if ((length == 4 || length == 16) &&
                 inet_ntop(length == 4 ? AF_INET : AF_INET6, bytes, address, sizeof(address)))
            strlist_add(&names, str_copy(address));
    }
    GENERAL_NAMES_free(all);
    X509_free(certificate);
    return names;
}
