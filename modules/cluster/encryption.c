#include "cluster/encryption.h"

#include "base/crypto.h"
#include "base/secret.h"
#include "format/yaml.h"

enum {
    KEY_BYTES = 32
};

static json_t *providers_of(const char *config)
{
    json_t *tree = yaml_read_map(str_or(config, ""), ENCRYPTION_CONFIG, &(struct error){0});
    return json_at(json_array_get(json_at(tree, "resources"), 0), "providers");
}

const char *encryption_key(const char *config)
{
    const json_t *providers = providers_of(config);
    JSON_EACH(provider, providers)
        if (json_at(provider, "secretbox"))
            return json_text(json_array_get(json_at(provider, "secretbox.keys"), 0), "secret");
    return NULL;
}

bool encryption_writes(const char *config)
{
    const json_t *first = json_array_get(providers_of(config), 0);
    return first && !json_at(first, "identity");
}

const char *encryption_config(const char *key, bool writes)
{
    if (!key)
        key = random_base64(KEY_BYTES);
    secret_register(key);
    json_t *secretbox =
        json_pack("{s:{s:[{s:s, s:s}]}}", "secretbox", "keys", "name", "gkube-1", "secret", key);
    json_t *identity = json_pack("{s:{}}", "identity");
    return yaml_write(json_pack("{s:s, s:s, s:[{s:[s], s:[o, o]}]}", "apiVersion",
                                "apiserver.config.k8s.io/v1", "kind", "EncryptionConfiguration",
                                "resources", "resources", "secrets", "providers",
                                writes ? secretbox : identity, writes ? identity : secretbox));
}
