/* The wait for a young machine: a real sshd, and a Compute Engine API that follows a script. */
#include "tests/unit/test.h"

#include "base/file.h"
#include "cloud/gce/gce.h"
#include "inventory/inventory.h"
#include "tests/unit/http/server.h"
#include "tests/unit/ssh/sshd.h"
#include "workflows/machines.h"

#define READ_KEYS                                                             \
    "GET /compute/v1/projects/p/zones/us-central1-a/instances/demo-master-1/" \
    "getGuestAttributes?queryPath=hostkeys%2F"

static struct error err;
static struct sshd *sshd;
static char warning[1024];

static void keep_warning(const struct event *event, void *unused)
{
    (void)unused;
    if (event->type == EVENT_WARNING)
        snprintf(warning, sizeof(warning), "%s", event->message);
}

/* "ed25519" is the machine's own key, and "~/key" one that it never offers. */
static const char *fingerprint(const char *key)
{
    return str_words(must_run("cd %s; ssh-keygen -lf %s.pub", sshd->folder, key)).items[1];
}

static const char *published(const char *key)
{
    struct strlist words = str_words(must_run("cd %s; cat %s.pub", sshd->folder, key));
    return json_compact(json_pack("{s:{s:[{s:s, s:s}]}}", "queryValue", "items", "key",
                                  words.items[0], "value", words.items[1]));
}

/* Returns the fingerprints that the run would then pin. */
static const char *await_machine(const char *first_key, millis time, const struct exchange *script)
{
    struct server *server = server_start("IP:127.0.0.1", false, script);
    setenv("no_proxy", "*", 1);
    struct gce gce = {
        .project = "p", .token = "t", .token_ends = NEVER, .host_keys = json_object()};
    gce.api = http_client_new(
        (struct http_server){.name = str_format("127.0.0.1:%d", server_port(server)),
                             .ca = file_read(server_file(server, "ca.crt"), NULL, &err)});
    struct cluster *cluster =
        inventory_parse("name: demo\nmasters: {count: 1}\n"
                        "cloud: {provider: gce, zone: us-central1-a, allow_from: 203.0.113.7}\n",
                        "i.yml", &err);
    assert_non_null(cluster);
    cluster->cloud->groups[0].pattern.ssh = sshd->host.ssh;

    struct machine machine = {
        "master-1",        "compute.1", "127.0.0.1", "127.0.0.1", str_words(fingerprint(first_key)),
        .is_booting = true};
    struct fleet fleet = {.cloud = {cluster, &provider_gce, &gce, .deadline = NEVER,
                                    .resources = {.machines = &machine, .machine_count = 1}}};
    *warning = '\0';
    fleet_attach(&fleet,
                 (struct run_options){.deadline = clock_now() + time, .on_event = keep_warning},
                 cluster);
    assert_int_equal(fleet_provide(&fleet, (struct order){0}, &err), 0);
    http_client_free(gce.api);
    server_finish(server);
    const struct cluster *found = cloud_cluster(&fleet.cloud, (struct strlist){0});
    return strlist_join(found->hosts[0].ssh.fingerprints, " ");
}

TEST(a_mismatch_is_answered_by_reading_the_keys_again)
{
    sshd = sshd_start("");
    const struct exchange script[] = {
        {READ_KEYS, 200, .body = published("~/key")},
        {READ_KEYS, .status = 404},
        {READ_KEYS, 400, .body = "{}"},
        {READ_KEYS, 200, .body = published("ed25519")},
        {READ_KEYS, 200, .body = published("ed25519")},
        {0},
    };
    assert_string_equal(await_machine("~/key", MINUTES(2), script), fingerprint("ed25519"));
    assert_int_equal(sshd_login_count(sshd), 1);
}

TEST(keys_that_are_replaced_after_the_first_login_are_followed)
{
    sshd = sshd_start("");
    const struct exchange script[] = {{READ_KEYS, 200, .body = published("ecdsa")}, {0}};
    assert_string_equal(await_machine("ed25519", MINUTES(2), script), fingerprint("ecdsa"));
}

TEST(a_key_that_is_never_published_is_never_accepted)
{
    sshd = sshd_start("");
    const struct exchange script[] = {{READ_KEYS, 200, .body = "{}"}, {0}};
    assert_string_equal(await_machine("~/key", 0, script), fingerprint("~/key"));
    assert_int_equal(sshd_login_count(sshd), 0);
    assert_contains(warning, "no host key that the cloud has published");
    assert_false(file_exists(path_resolve("~/.ssh/known_hosts", ".")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(a_mismatch_is_answered_by_reading_the_keys_again),
        SSH_TEST(keys_that_are_replaced_after_the_first_login_are_followed),
        SSH_TEST(a_key_that_is_never_published_is_never_accepted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
