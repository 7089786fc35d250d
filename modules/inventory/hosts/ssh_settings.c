#include "inventory/ssh_settings.h"

#include "base/file.h"
#include "inventory/hosts/settings.h"
#include "inventory/names.h"

#define FINGERPRINT_PREFIX "SHA256:"

enum {
    FINGERPRINT_DIGITS = 43
};

/* For mutually exclusive keys. The null hides an inherited alternative, so the host's key wins. */
static int store_instead_of(const char *alternative, const struct field *field, void *target,
                            const char *key, json_t *value)
{
    const json_t *other = json_object_get(*(json_t **)target, alternative);
    if (other && !json_is_null(other))
        return reject_key(field, "keep one of the two", "%s and %s exclude each other", alternative,
                          key);
    setting_store(target, alternative, json_null());
    return setting_store(target, key, value);
}

static int read_key(const struct field *field, void *target)
{
    const char *path = field_text(field);
    /* The value is not shown, because it may be the key itself. */
    if (!field_is_one_line(field) || str_contains(path, "PRIVATE KEY"))
        return reject(field, "name the file, as in ~/.ssh/id_ed25519, or a variable in `key_env`",
                      "%s must be the path of a private key", field->name);
    path = path_resolve(path, path_directory(field->file));
    return store_instead_of("ssh.key_env", field, target, "ssh.key", json_string_nocheck(path));
}

static json_t *secret_json(const char *key, struct named_secret secret)
{
    return json_pack("{s:s, s:s*, s:o*}", "key", key, "variable", secret.variable, "file",
                     secret.file ? json_string_nocheck(secret.file) : NULL);
}

static struct named_secret secret_at(const json_t *settings, const char *key)
{
    const json_t *stored = json_object_get(settings, key);
    return (struct named_secret){json_text(stored, "key"), json_text(stored, "variable"),
                                 json_text(stored, "file"), NULL};
}

static int read_key_env(const struct field *field, void *target)
{
    struct named_secret secret = {0};
    if (named_secret_parse(field, &secret))
        return -1;
    return store_instead_of("ssh.key", field, target, "ssh.key_env",
                            secret_json("ssh.key_env", secret));
}

/* Both keys of a pair are one setting, "ssh.password". */
static int read_secret(const struct field *field, void *target)
{
    const char *key = str_format("ssh.%s", field->key->text);
    const char *setting = str_copy_bytes(key, (size_t)(strrchr(key, '_') - key));
    struct named_secret secret = secret_at(*(json_t **)target, setting);
    if (named_secret_parse(field, &secret))
        return -1;
    return setting_store(target, setting, secret_json(key, secret));
}

static int read_hop(const struct field *field, void *hops)
{
    struct strlist parts = str_split(field_text(field), ',');
    STRLIST_EACH(part, parts) {
        struct endpoint hop;
        if (endpoint_parse(str_trim(part), &hop) || !address_normalize(hop.host))
            return reject_value(field, "[user@]host[:port]",
                                "write it as ops@jump.example.com:22; join several with commas");
        strlist_add(hops, str_trim(part));
    }
    return 0;
}

static int read_bastion(const struct field *field, void *target)
{
    struct strlist hops = {0};
    if (field_list(field, read_hop, &hops))
        return -1;
    return hops.count ? store_instead_of("ssh.proxy_command", field, target, "ssh.bastion",
                                         json_string(strlist_join(hops, ",")))
                      : 0;
}

static int read_proxy_command(const struct field *field, void *target)
{
    if (!field_is_one_line(field))
        return reject(field, "write it as in ssh_config: \"nc -X 5 -x proxy:1080 %h %p\"",
                      "%s must be one line of text", field->name);
    return store_instead_of("ssh.bastion", field, target, "ssh.proxy_command",
                            json_string(field_text(field)));
}

static int read_fingerprint(const struct field *field, void *list)
{
    const char *text = field_text(field);
    const char *digits = str_starts(text, FINGERPRINT_PREFIX) ? strchr(text, ':') + 1 : "";
    if (strspn(digits, ALPHANUMERIC "+/") != FINGERPRINT_DIGITS ||
        !str_equal(str_or(digits + FINGERPRINT_DIGITS, "="), "="))
        return reject_value(field, "a fingerprint that begins with " FINGERPRINT_PREFIX,
                            "`ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` on the host "
                            "prints it as its second word");
    strlist_add(list, str_format(FINGERPRINT_PREFIX "%.*s", FINGERPRINT_DIGITS, digits));
    return 0;
}

static int read_fingerprints(const struct field *field, void *target)
{
    struct strlist list = {0};
    if (field_list(field, read_fingerprint, &list))
        return -1;
    return setting_store(target, "ssh.fingerprint", json_from_strlist(list));
}

int read_ssh(const struct field *field, void *target)
{
    static const struct key keys[] = {
        {"user", .type = KEY_TEXT, .setting = "ssh.user", .is_valid = is_user_name,
         .expected = "a user name",
         .hint = "use letters, digits and . _ - @, and do not begin with '-'"},
        {"port", .type = KEY_NUMBER, .setting = "ssh.port", .min = 1, .max = HIGHEST_PORT},
        {"key", .read = read_key},
        {"key_env", .read = read_key_env},
        {"passphrase_env", .read = read_secret},
        {"passphrase_file", .read = read_secret},
        {"password_env", .read = read_secret},
        {"password_file", .read = read_secret},
        {"sudo_password_env", .read = read_secret},
        {"sudo_password_file", .read = read_secret},
        {"bastion", .read = read_bastion},
        {"proxy_command", .read = read_proxy_command},
        {"host_keys", .type = KEY_CHOICE, .setting = "ssh.host_keys",
         .choices = "accept-new strict"},
        {"fingerprint", .read = read_fingerprints},
        {"connection", .type = KEY_CHOICE, .setting = "ssh.connection", .choices = "ssh local"},
        {0},
    };
    static const char *const secrets[] = {"passphrase", "password", "sudo_password"};
    for (size_t at = 0; at < LENGTH(secrets); at++) {
        struct field inline_secret = field_at(field, secrets[at]);
        if (yaml_tree_find(field->value, secrets[at]))
            return named_secret_refuse_inline(&inline_secret, target);
    }
    return field_map(field, keys, target);
}

struct ssh_settings ssh_settings_from(const json_t *settings)
{
    bool strict = str_equal(json_member(settings, "ssh.host_keys"), "strict");
    return (struct ssh_settings){
        .is_local = str_equal(json_member(settings, "ssh.connection"), "local"),
        .user = json_member(settings, "ssh.user"),
        .port = (int)json_integer_value(json_object_get(settings, "ssh.port")),
        .key = json_member(settings, "ssh.key"),
        .key_text = secret_at(settings, "ssh.key_env"),
        .passphrase = secret_at(settings, "ssh.passphrase"),
        .password = secret_at(settings, "ssh.password"),
        .sudo_password = secret_at(settings, "ssh.sudo_password"),
        .bastion = json_member(settings, "ssh.bastion"),
        .proxy_command = json_member(settings, "ssh.proxy_command"),
        .host_keys = strict ? HOST_KEYS_STRICT : HOST_KEYS_ACCEPT_NEW,
        .names_host_keys = json_member(settings, "ssh.host_keys"),
    };
}

bool ssh_settings_equal(const struct ssh_settings *a, const struct ssh_settings *b)
{
    return a->is_local == b->is_local && str_equal(a->user, b->user) && a->port == b->port &&
           str_equal(a->key, b->key) && named_secret_equal(a->key_text, b->key_text) &&
           named_secret_equal(a->passphrase, b->passphrase) &&
           named_secret_equal(a->password, b->password) &&
           named_secret_equal(a->sudo_password, b->sudo_password) &&
           str_equal(a->bastion, b->bastion) && str_equal(a->proxy_command, b->proxy_command) &&
           a->host_keys == b->host_keys &&
           str_equal(strlist_join(a->fingerprints, " "), strlist_join(b->fingerprints, " "));
}

struct ssh_settings ssh_settings_for_others(struct ssh_settings settings)
{
    settings.is_local = false;
    settings.key_alias = settings.absence = NULL;
    settings.fingerprints = (struct strlist){0};
    return settings;
}
