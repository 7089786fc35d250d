#include "base/crypto.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#define BASE64_ALPHABET "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

const char *hex_encode(const unsigned char *bytes, size_t length)
{
    char *hex = arena_alloc(length * 2 + 1, 1);
    for (size_t i = 0; i < length; i++)
        snprintf(hex + i * 2, 3, "%02x", bytes[i]);
    return hex;
}

const char *sha256_hex(const char *text)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)text, strlen(text), digest);
    return hex_encode(digest, sizeof(digest));
}

struct sha256 *sha256_begin(void)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (!context || EVP_DigestInit_ex(context, EVP_sha256(), NULL) != 1)
        abort();
    return (struct sha256 *)context;
}

void sha256_add(struct sha256 *hash, const void *bytes, size_t length)
{
    EVP_DigestUpdate((EVP_MD_CTX *)hash, bytes, length);
}

const char *sha256_end(struct sha256 *hash)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    EVP_DigestFinal_ex((EVP_MD_CTX *)hash, digest, NULL);
    EVP_MD_CTX_free((EVP_MD_CTX *)hash);
    return hex_encode(digest, sizeof(digest));
}

const char *hmac_sha256_hex(const char *key, const char *text)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!HMAC(EVP_sha256(), key, (int)strlen(key), (const unsigned char *)text, strlen(text),
              digest, NULL))
        abort();
    return hex_encode(digest, sizeof(digest));
}

const char *rsa_sha256_signature(const char *pem, const char *text)
{
    BIO *input = BIO_new_mem_buf(pem, -1);
    /* With an empty passphrase, OpenSSL asks for none. */
    EVP_PKEY *key = input ? PEM_read_bio_PrivateKey(input, NULL, NULL, (char *)"") : NULL;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    size_t length = key ? (size_t)EVP_PKEY_size(key) : 0;
    unsigned char *signature = arena_alloc(length + 1, 1);
    bool done =
        key && context && EVP_PKEY_base_id(key) == EVP_PKEY_RSA &&
        EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
        EVP_DigestSign(context, signature, &length, (const unsigned char *)text, strlen(text)) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    BIO_free(input);
    return done ? base64_encode(signature, length) : NULL;
}

const char *random_base64(size_t bytes)
{
    unsigned char *random = arena_alloc(bytes, 1);
    if (RAND_bytes(random, (int)bytes) != 1)
        abort();
    return base64_encode(random, bytes);
}

const char *random_text(size_t length)
{
    static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz0123456789";
    const unsigned letters = sizeof(alphabet) - 1;
    char *text = arena_alloc(length + 1, 1);
    for (size_t filled = 0; filled < length;) {
        unsigned char byte;
        if (RAND_bytes(&byte, 1) != 1)
            abort();
        /* The highest bytes would favour the first letters. */
        if (byte < 256 / letters * letters)
            text[filled++] = alphabet[byte % letters];
    }
    return text;
}

const char *base64_encode(const void *bytes, size_t length)
{
    unsigned char *text = arena_alloc(length / 3 * 4 + 5, 1);
    EVP_EncodeBlock(text, bytes, (int)length);
    return (const char *)text;
}

char *base64_decode(const char *text, size_t *length)
{
    const char *packed = strlist_join(str_words(text), "");
    size_t packed_length = strlen(packed);
    unsigned char *bytes = arena_alloc(packed_length / 4 * 3 + 4, 1);
    int decoded = EVP_DecodeBlock(bytes, (const unsigned char *)packed, (int)packed_length);

    /* OpenSSL takes '=' anywhere, and skips some other characters at the end. */
    const char *padding = packed + strspn(packed, BASE64_ALPHABET);
    if (!text || decoded < 0 || !str_starts("==", padding))
        return NULL;

    size_t size = (size_t)decoded - strlen(padding);
    bytes[size] = '\0';
    if (length)
        *length = size;
    return (char *)bytes;
}
