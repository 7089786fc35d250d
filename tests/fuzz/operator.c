/* The operator's own files and command line. */
#include "tests/fuzz/fuzz.h"

#include "base/crypto.h"
#include "base/file.h"
#include "base/version.h"
#include "cli/cli.h"
#include "inventory/inventory.h"
#include "kube/kubeconfig.h"
#include "ssh/auth/agent.h"
#include "ssh/hostkeys/known_hosts.h"
#include "ssh/public_key.h"

#define ADMIN "clusters: [cluster: {certificate-authority-data: Q0E=}]\nusers: [user: {token: t}]"
#define KEY "AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

/* A file that is refused stays as it is, and saving a second time changes nothing. */
bool fuzz_kubeconfig(struct input input)
{
    struct error err;
    kubeconfig_server(input.text);
    const char *path = fuzz_file("config", input), *backup;
    const json_t *config = kubeconfig_for_operator(ADMIN, "gkube", "https://192.0.2.1:6443", &err);
    if (kubeconfig_save(config, path, &backup, &err)) {
        HOLDS(str_equal(file_read(path, NULL, &err), input.text));
        return false;
    }
    const char *saved = file_read(path, NULL, &err);
    HOLDS(!kubeconfig_save(config, path, &backup, &err) && !backup);
    HOLDS(str_equal(file_read(path, NULL, &err), saved));
    return true;
}

static const struct host GPU1 = {.name = "gpu1", .address = "gpu1"};

/* A configuration from config_parse() runs no command and includes no file. */
bool fuzz_ssh_config(struct input input)
{
    const struct config *config = config_parse(input.text);
    const struct route *route = route_resolve(config, &GPU1);
    HOLDS(route);
    for (const struct route *hop = route; hop; hop = hop->bastion)
        HOLDS(hop->hostname && hop->user && hop->port > 0 && hop->port <= 65535);

    struct host host = GPU1;
    host.ssh = (struct ssh_settings){.user = "ops", .port = 2222};
    const struct route *named = route_copy(route_resolve(config, &host));
    HOLDS(str_equal(named->user, "ops") && named->port == 2222);
    return !route->config_error;
}

/* The bytes are copied to a block of their own size, so that reading past them is noticed. */
bool fuzz_ssh_keys(struct input input)
{
    struct bytes blob = {memcpy(arena_alloc(input.length, 1), input.text, input.length),
                         input.length};
    struct certificate certificate;
    bool is_certificate = certificate_parse(blob, &certificate);
    HOLDS(!is_certificate ||
          (*public_key_type(certificate.key) && certificate.key.length < blob.length));
    struct agent_keys keys = agent_parse_list(blob);
    for (size_t i = 0; i < keys.count; i++)
        HOLDS(keys.items[i].comment && keys.items[i].blob.length < blob.length);

    struct bytes key = public_key_in_text(input.text);
    HOLDS(*public_key_fingerprint(public_key_plain(key)));
    return is_certificate || keys.count || key.length;
}

/* Under `strict` only a key that the file holds is accepted, and the file is not written. */
bool fuzz_known_hosts(struct input input)
{
    struct error err;
    const char *path = fuzz_file(".ssh/known_hosts", input), *recorded;
    struct host host = GPU1;
    host.ssh.host_keys = HOST_KEYS_STRICT;
    const struct route *route = route_resolve(config_parse(""), &host);
    struct bytes key = bytes_from_base64(KEY);

    struct known_hosts *known = known_hosts_new();
    HOLDS(str_contains(known_hosts_algorithms(known, route, (struct strlist){0}), "ssh-ed25519"));
    bool accepted = !known_hosts_check(known, route, key, &recorded, &err);
    known_hosts_free(known);

    size_t length;
    HOLDS(accepted ? memmem(input.text, input.length, KEY, strlen(KEY)) != NULL : *err.hint);
    HOLDS(file_read(path, &length, &err) && length == input.length);
    return accepted;
}

static void check_word(const char *word, const struct cluster *cluster)
{
    struct error err = {0};
    millis duration;
    HOLDS(!duration_parse(word, &duration) || duration >= 0);
    HOLDS(version_compare(word, version_find(word)) == -version_compare(version_find(word), word));
    HOLDS(str_equal(base64_decode(base64_encode(word, strlen(word)), NULL), word));
    base64_decode(word, NULL);
    HOLDS(json_string(str_printable(word)));
    HOLDS(inventory_select(cluster, word, &err) || err.code == ERROR_USAGE);
}

bool fuzz_arguments(struct input input)
{
    struct error err = {0};
    const struct cluster *cluster =
        inventory_parse("masters: m1\nnodes: [{hosts: 'gpu[1:3]', labels: {a: b}}]", "f", &err);
    struct strlist words = str_words(str_format("gkube %s", input.text));
    char **argv = NEW_ARRAY(char *, words.count + 1);
    STRLIST_EACH(word, words) {
        argv[word_at] = str_copy(word);
        check_word(word, cluster);
    }
    struct options options;
    bool accepted = !options_parse((int)words.count, argv, &options, &err);
    HOLDS(accepted ? options.help || options.command : err.code == ERROR_USAGE);
    return accepted;
}
