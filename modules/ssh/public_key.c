/* The formats are those of PROTOCOL.key and PROTOCOL.certkeys in OpenSSH's source. */
#include "ssh/public_key.h"

#include <libssh/libssh.h>
#include <openssl/sha.h>

#include "base/crypto.h"

#define CERTIFICATE_SUFFIX "-cert-v01@openssh.com"
#define PRIVATE_KEY_HEADER "-----BEGIN OPENSSH PRIVATE KEY-----"
#define PRIVATE_KEY_MAGIC "openssh-key-v1"

const char *public_key_type(struct bytes key)
{
    return wire_take_text(&key);
}

const char *public_key_fingerprint(struct bytes key)
{
    if (!key.length)
        return "(unreadable)";
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)key.data, key.length, digest);
    const char *text = base64_encode(digest, sizeof(digest));
    return str_format("SHA256:%.*s", (int)strcspn(text, "="), text);
}

struct bytes public_key_of(ssh_key key)
{
    char *base64 = NULL;
    struct bytes blob = {0};
    if (key && ssh_pki_export_pubkey_base64(key, &base64) == SSH_OK)
        blob = bytes_from_base64(base64);
    ssh_string_free_char(base64);
    return blob;
}

static struct bytes public_half(const char *body)
{
    struct bytes file = bytes_from_base64(str_copy_bytes(body, strcspn(body, "-")));
    struct bytes magic = {PRIVATE_KEY_MAGIC, sizeof(PRIVATE_KEY_MAGIC)};
    if (!bytes_equal(wire_take(&file, magic.length), magic))
        return (struct bytes){0};
    /* The cipher, the key derivation and its options, then the number of keys. */
    for (int skipped = 0; skipped < 3; skipped++)
        wire_take_string(&file);
    wire_take_number(&file, 4);
    return wire_take_string(&file);
}

struct bytes public_key_in_text(const char *text)
{
    const char *header = text ? strstr(text, PRIVATE_KEY_HEADER) : NULL;
    if (header)
        return public_half(header + strlen(PRIVATE_KEY_HEADER));
    struct strlist words = str_words(text);
    struct bytes key = bytes_from_base64(words.count > 1 ? words.items[1] : "");
    return key.length && str_equal(public_key_type(key), words.items[0]) ? key : (struct bytes){0};
}

/* A certificate holds its key's fields without the key's type. */
static struct bytes take_key(struct bytes *from, const char *certificate_type)
{
    static const struct {
        const char *stem, *type;
        int fields;
    } kinds[] = {
        {"ssh-ed25519", NULL, 1},
        {"ssh-rsa", NULL, 2},
        {"ecdsa-sha2-nistp256", NULL, 2},
        {"ecdsa-sha2-nistp384", NULL, 2},
        {"ecdsa-sha2-nistp521", NULL, 2},
        {"sk-ssh-ed25519", "sk-ssh-ed25519@openssh.com", 2},
        {"sk-ecdsa-sha2-nistp256", "sk-ecdsa-sha2-nistp256@openssh.com", 3},
    };
    for (size_t at = 0; at < LENGTH(kinds); at++) {
        if (!str_equal(certificate_type, str_format("%s" CERTIFICATE_SUFFIX, kinds[at].stem)))
            continue;
        struct strbuf key = {0};
        wire_put_string(&key, bytes_of(str_or(kinds[at].type, kinds[at].stem)));
        for (int field = 0; field < kinds[at].fields; field++)
            wire_put_string(&key, wire_take_string(from));
        return bytes_in(&key);
    }
    return *from = (struct bytes){0};
}

bool certificate_parse(struct bytes blob, struct certificate *certificate)
{
    struct bytes rest = blob;
    const char *type = wire_take_text(&rest);
    wire_take_string(&rest); /* the nonce */
    *certificate = (struct certificate){.key = take_key(&rest, type)};
    wire_take(&rest, 8 + 4); /* the serial and the kind */
    wire_take_string(&rest); /* the id */
    wire_take_string(&rest); /* the principals */
    wire_take(&rest, 8);     /* valid after */
    certificate->valid_before = wire_take_number(&rest, 8);
    return rest.data;
}

struct bytes public_key_plain(struct bytes blob)
{
    struct certificate certificate;
    return certificate_parse(blob, &certificate) ? certificate.key : blob;
}
