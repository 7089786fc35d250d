/*
 * The header holds a random file key under the passphrase's scrypt key, and a MAC of itself. The
 * payload follows in chunks of ChaCha20-Poly1305, whose nonces count them and mark the last.
 */
#include "format/age.h"

#include <errno.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/crypto.h"
#include "base/file.h"

#define VERSION_LINE "age-encryption.org/v1"
#define SCRYPT_LABEL VERSION_LINE "/scrypt"

enum {
    KEY = 32,
    FILE_KEY = 16,
    SALT = 16,
    TAG = 16,
    CHUNK = 64 * 1024,
    LONGEST_HEADER = 256,
    HIGHEST_WORK_FACTOR = 20 /* 1 GB: a damaged header must not take all the memory */
};

struct stream {
    unsigned char key[KEY];
    uint64_t chunks;
};

struct header {
    unsigned char salt[SALT], wrapped_key[FILE_KEY + TAG], nonce[SALT];
    long work_factor;
    const char *text;
};

struct age_writer {
    int descriptor;
    struct stream stream;
    unsigned char chunk[CHUNK + TAG];
    size_t filled;
};

/* In place. The tag follows the `length` bytes. False if it is not theirs. */
static bool crypt_chunk(struct stream *stream, bool encrypts, unsigned char *bytes, size_t length,
                        bool is_last)
{
    unsigned char nonce[12] = {[11] = is_last};
    for (int i = 0; i < 8; i++)
        nonce[10 - i] = (unsigned char)(stream->chunks >> 8 * i);
    stream->chunks++;

    int done;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    if (!cipher ||
        EVP_CipherInit_ex(cipher, EVP_chacha20_poly1305(), NULL, stream->key, nonce, encrypts) != 1)
        abort();
    bool is_good =
        (encrypts ||
         EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG, bytes + length) == 1) &&
        EVP_CipherUpdate(cipher, bytes, &done, bytes, (int)length) == 1 &&
        EVP_CipherFinal_ex(cipher, bytes + length, &done) == 1 &&
        (!encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG, bytes + length) == 1);
    EVP_CIPHER_CTX_free(cipher);
    if (encrypts && !is_good)
        abort();
    return is_good;
}

/* `salt` may be NULL. */
static void derive(unsigned char *key, const unsigned char *file_key, const unsigned char *salt,
                   const char *use)
{
    EVP_PKEY_CTX *hkdf = EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, NULL);
    if (!hkdf || EVP_PKEY_derive_init(hkdf) != 1 ||
        EVP_PKEY_CTX_set_hkdf_md(hkdf, EVP_sha256()) != 1 ||
        (salt && EVP_PKEY_CTX_set1_hkdf_salt(hkdf, salt, SALT) != 1) ||
        EVP_PKEY_CTX_set1_hkdf_key(hkdf, file_key, FILE_KEY) != 1 ||
        EVP_PKEY_CTX_add1_hkdf_info(hkdf, (const unsigned char *)use, (int)strlen(use)) != 1 ||
        EVP_PKEY_derive(hkdf, key, &(size_t){KEY}) != 1)
        abort();
    EVP_PKEY_CTX_free(hkdf);
}

/* NULL without the memory for it. Keys live in the arena, which is wiped. */
static struct stream *derive_wrapping_key(const struct header *header, const char *passphrase)
{
    struct stream *wrapping = NEW(struct stream);
    struct strbuf salt = {0};
    strbuf_add(&salt, SCRYPT_LABEL);
    strbuf_add_bytes(&salt, header->salt, SALT);
    return EVP_PBE_scrypt(passphrase, strlen(passphrase), (unsigned char *)salt.data, salt.length,
                          1ULL << header->work_factor, 8, 1, 2048ULL << HIGHEST_WORK_FACTOR,
                          wrapping->key, KEY) == 1
               ? wrapping
               : NULL;
}

static const char *unpadded(const unsigned char *bytes, size_t length)
{
    return str_split(base64_encode(bytes, length), '=').items[0];
}

static const char *header_text(const struct header *header, const unsigned char *file_key)
{
    const char *text =
        str_format(VERSION_LINE "\n-> scrypt %s %ld\n%s\n---", unpadded(header->salt, SALT),
                   header->work_factor, unpadded(header->wrapped_key, FILE_KEY + TAG));
    unsigned char *key = arena_alloc(KEY, 1), mac[KEY];
    derive(key, file_key, NULL, "header");
    if (!HMAC(EVP_sha256(), key, KEY, (const unsigned char *)text, strlen(text), mac, NULL))
        abort();
    return str_format("%s %s\n", text, unpadded(mac, KEY));
}

struct age_writer *age_begin(int descriptor, const char *passphrase, int work_factor)
{
    struct header header = {.work_factor = work_factor};
    unsigned char *file_key = arena_alloc(FILE_KEY, 1);
    if (RAND_bytes(file_key, FILE_KEY) != 1 || RAND_bytes(header.salt, SALT) != 1 ||
        RAND_bytes(header.nonce, SALT) != 1)
        abort();
    struct stream *wrapping = derive_wrapping_key(&header, passphrase);
    if (!wrapping) {
        errno = ENOMEM;
        return NULL;
    }
    memcpy(header.wrapped_key, file_key, FILE_KEY);
    crypt_chunk(wrapping, true, header.wrapped_key, FILE_KEY, false);

    struct age_writer *writer = NEW(struct age_writer);
    writer->descriptor = descriptor;
    derive(writer->stream.key, file_key, header.nonce, "payload");
    header.text = header_text(&header, file_key);
    return write_bytes(descriptor, header.text, strlen(header.text)) &&
                   write_bytes(descriptor, header.nonce, SALT)
               ? writer
               : NULL;
}

static bool write_chunk(struct age_writer *writer, bool is_last)
{
    size_t length = writer->filled;
    writer->filled = 0;
    crypt_chunk(&writer->stream, true, writer->chunk, length, is_last);
    return write_bytes(writer->descriptor, writer->chunk, length + TAG);
}

bool age_add(struct age_writer *writer, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        /* A full chunk waits, since it may be the last. */
        if (writer->filled == CHUNK && !write_chunk(writer, false))
            return false;
        size_t taken = MIN(length - done, CHUNK - writer->filled);
        memcpy(writer->chunk + writer->filled, (const char *)bytes + done, taken);
        writer->filled += taken;
        done += taken;
    }
    return true;
}

bool age_end(struct age_writer *writer)
{
    return write_chunk(writer, true);
}

static const char *start_of(int descriptor)
{
    char *start = arena_alloc(LONGEST_HEADER + 1, 1);
    return pread(descriptor, start, LONGEST_HEADER, 0) > 0 ? start : "";
}

bool age_recognizes(int descriptor)
{
    return str_starts(start_of(descriptor), VERSION_LINE "\n");
}

static bool decode(const char *text, unsigned char *bytes, size_t length)
{
    size_t found = 0;
    const char *decoded =
        base64_decode(str_format("%s%.*s", text, (int)(3 - length % 3), "=="), &found);
    if (decoded && found == length)
        memcpy(bytes, decoded, length);
    return decoded && found == length;
}

/* Loosely: the whole text is later compared with the one that these values give. */
static bool read_header(int descriptor, struct header *header)
{
    struct strlist lines = str_split(start_of(descriptor), '\n');
    struct strlist stanza = str_split(lines.count > 4 ? lines.items[1] : "", ' ');
    if (stanza.count != 4 || !str_equal(stanza.items[1], "scrypt"))
        return false;
    lines.count = 4;
    header->text = str_format("%s\n", strlist_join(lines, "\n"));
    return decode(stanza.items[2], header->salt, SALT) &&
           str_to_long(stanza.items[3], &header->work_factor) && header->work_factor > 0 &&
           header->work_factor <= HIGHEST_WORK_FACTOR &&
           decode(lines.items[2], header->wrapped_key, FILE_KEY + TAG) &&
           pread(descriptor, header->nonce, SALT, (off_t)strlen(header->text)) == SALT;
}

static int fail_to_decrypt(const char *name, const char *why, struct error *err)
{
    error_set(err, ERROR_INVALID_FILE, "cannot decrypt %s: %s", name, why);
    return fail_hint(err, "nothing was changed; copy it again, or use another file");
}

static int decrypt_payload(struct file_part from, int to, struct stream *stream, const char *name,
                           struct error *err)
{
    unsigned char *chunk = arena_alloc(CHUNK + TAG, 1);
    do {
        ssize_t length = (ssize_t)MIN(from.size, CHUNK + TAG);
        if (length < TAG || pread(from.descriptor, chunk, (size_t)length, from.offset) != length ||
            !crypt_chunk(stream, false, chunk, (size_t)length - TAG, length == from.size))
            return fail_to_decrypt(name, "it is truncated, damaged or tampered with", err);
        if (!write_bytes(to, chunk, (size_t)length - TAG)) {
            error_set(err, ERROR_LOCAL_FILE, "cannot decrypt %s: %s", name, strerror(errno));
            return fail_hint(err, "set TMPDIR to a directory with enough free space");
        }
        if (interrupt_requested())
            return fail(err, ERROR_INTERRUPTED, "interrupted");
        from.offset += length;
        from.size -= length;
    } while (from.size);
    return 0;
}

int age_decrypt(int from, int to, const char *passphrase, const char *name, struct error *err)
{
    SCRATCH(scratch);
    struct header header;
    struct stat status;
    if (fstat(from, &status) || !read_header(from, &header))
        return fail_to_decrypt(name, "its header is damaged, or is not for a passphrase", err);
    struct stream *wrapping = derive_wrapping_key(&header, passphrase),
                  *stream = NEW(struct stream);
    if (!wrapping)
        return fail(err, ERROR_LOCAL_FILE, "cannot decrypt %s: out of memory", name);

    unsigned char *file_key = arena_alloc(FILE_KEY + TAG, 1);
    memcpy(file_key, header.wrapped_key, FILE_KEY + TAG);
    if (!crypt_chunk(wrapping, false, file_key, FILE_KEY, false)) {
        fail_to_decrypt(name, "the passphrase is wrong", err);
        return fail_hint(
            err, "nothing was changed; if the passphrase is right, the file's header is damaged");
    }
    const char *expected = header_text(&header, file_key);
    size_t length = strlen(header.text);
    if (strlen(expected) != length || CRYPTO_memcmp(expected, header.text, length))
        return fail_to_decrypt(name, "its header is damaged or tampered with", err);

    derive(stream->key, file_key, header.nonce, "payload");
    off_t start = (off_t)length + SALT;
    return decrypt_payload((struct file_part){from, start, .size = status.st_size - start}, to,
                           stream, name, err);
}
