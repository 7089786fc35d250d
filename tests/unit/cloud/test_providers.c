/* Signatures, credentials, and what each provider would send. */
#include "tests/unit/test.h"

#include <unistd.h>

#include "base/file.h"
#include "base/secret.h"
#include "cloud/aliyun/aliyun.h"
#include "cloud/gce/gce.h"
#include "inventory/inventory.h"
#include "tests/unit/golden.h"
#include "tests/unit/http/server.h"

#define PLACE "name: demo\nmasters: {count: 1}\ncloud: {allow_from: 203.0.113.7, "
#define ALIYUN PLACE "provider: aliyun, zone: cn-beijing-h}\n"
#define GCE PLACE "provider: gce, zone: us-central1-a}\n"
#define BALANCED "addons: {jupyter: {service: LoadBalancer}}\n"

static struct error err;

static struct cloud *cloud_of(const char *text, void *state)
{
    struct cloud *cloud = NEW(struct cloud);
    *cloud = (struct cloud){inventory_parse(text, "i.yml", &err),
                            str_contains(text, "gce") ? &provider_gce : &provider_aliyun, state,
                            .id = "abc123", .public_key = "ssh-rsa AAAA"};
    if (!cloud->cluster)
        fail_msg("%s", err.message);
    return cloud;
}

static const char *authorization(struct acs_request request)
{
    request.date = "2023-10-26T10:22:32Z";
    request.nonce = "3156853299f313e23d1673dc12e1703d";
    struct strlist lines = aliyun_sign(
        &request, (struct access_key){"YourAccessKeyId", .secret = "YourAccessKeySecret"});
    return lines.items[lines.count - 1];
}

TEST(alibabas_published_example_gets_its_signature)
{
    json_t *query = json_pack("{s:s, s:s}", "RegionId", "cn-shanghai", "ImageId",
                              "win2019_1809_x64_dtc_zh-cn_40G_alibase_20230811.vhd");
    assert_string_equal(
        authorization((struct acs_request){"ecs.cn-shanghai.aliyuncs.com", "RunInstances",
                                           "2014-05-26", .query = query}),
        "authorization: ACS3-HMAC-SHA256 "
        "Credential=YourAccessKeyId,SignedHeaders=host;x-acs-action;"
        "x-acs-content-sha256;x-acs-date;x-acs-signature-nonce;x-acs-version,Signature="
        "06563a9e1b43f5dfe96b81484da74bceab24a1d853912eee15083a6f0f3283c0");
}

TEST(a_body_and_awkward_characters_are_signed)
{
    json_t *query = json_pack("{s:s, s:s, s:s, s:s}", "StackName", "demo", "RegionId", "cn-beijing",
                              "Parameters.1.ParameterValue", "a b*~/+\u00e9",
                              "Parameters.1.ParameterKey", "Note");
    const char *body = "TemplateBody=%7B%22ROSTemplateFormatVersion%22%3A%222015-09-01%22%7D";
    assert_contains(authorization((struct acs_request){
                        "ros.aliyuncs.com", "CreateStack", "2019-09-10", .query = query,
                        .content_type = "application/x-www-form-urlencoded", .body = body}),
                    "2fb97f8c27932d7c487c23829768001dbcd76800e8d050d9e4e299201ece7c2d");
}

TEST(a_zone_tells_its_region)
{
    assert_string_equal(aliyun_region(&(struct cloud_settings){.zone = "cn-beijing-h"}),
                        "cn-beijing");
    assert_string_equal(aliyun_region(&(struct cloud_settings){.zone = "us-east-1b"}), "us-east-1");
}

static void start_with_file(const char *name, const char *text)
{
    struct strlist all = {0};
    for (char **entry = environ; *entry; entry++)
        strlist_add(&all, str_split(*entry, '=').items[0]);
    STRLIST_EACH(variable, all)
        if (str_starts(variable, "ALI") || str_starts(variable, "GOOGLE_") ||
            str_starts(variable, "CLOUDSDK_"))
            unsetenv(variable);
    setenv("HOME", test_directory(), 1);
    assert_int_equal(file_write(path_resolve(name, test_directory()), text, 0600, &err), 0);
}

TEST(the_environment_goes_before_the_current_profile_but_not_before_a_named_one)
{
    start_with_file(
        "~/.aliyun/config.json",
        "{\"current\": \"a\", \"profiles\": [{\"name\": \"a\", \"mode\": \"StsToken\", "
        "\"access_key_id\": \"A\", \"access_key_secret\": \"sa-hidden\", \"sts_token\": "
        "\"t+hidden\"}, {\"name\": \"sso\", \"mode\": \"CloudSSO\"}]}");
    struct access_key key;
    assert_int_equal(aliyun_find_key(NULL, &key, &err), 0);
    assert_string_equal(key.token, "t+hidden");
    assert_lacks(secret_redact("sa-hidden t+hidden t%2Bhidden"), "hidden");
    setenv("ALICLOUD_ACCESS_KEY_ID", "E", 1);
    assert_int_equal(aliyun_find_key(NULL, &key, &err), -1);
    setenv("ALICLOUD_ACCESS_KEY_SECRET", "se-hidden", 1);
    assert_int_equal(aliyun_find_key(NULL, &key, &err), 0);
    assert_true(str_equal(key.id, "E") && !key.token);
    assert_true(!aliyun_find_key("a", &key, &err) && str_equal(key.id, "A"));
    assert_int_equal(aliyun_find_key("sso", &key, &err), -1);
    assert_contains(err.message, "mode CloudSSO");
}

TEST(unusable_google_credentials_are_named_and_not_quoted)
{
    const char *const cases[][2] = {
        {"{\"private_key\": \"hidden", "is not a credentials file"},
        {"{\"type\": \"external_account\"}", "type external_account"},
        {"{\"type\": \"authorized_user\", \"token_uri\": \"http://a/b\"}", "not an https URL"},
        {"{\"type\": \"service_account\", \"client_email\": \"a\", \"private_key\": \"hidden\"}",
         "RSA key"},
        {"{\"type\": \"authorized_user\", \"refresh_token\": \"r-hidden\"}",
         "names a valid project"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        start_with_file("~/.config/gcloud/application_default_credentials.json", cases[i][0]);
        struct gce gce = {0};
        assert_int_equal(gce_find_credentials(&gce, NULL, &err), -1);
        http_client_free(gce.accounts);
        assert_contains(err.message, cases[i][1]);
        assert_lacks(err.message, "hidden");
    }
}

static json_t *preview_of(const char *text, void *state)
{
    struct cloud *cloud = cloud_of(text, state);
    return cloud_preview(cloud, cloud_order(cloud), &err);
}

TEST(what_is_sent_is_in_golden_files)
{
    assert_golden("clouds/aliyun.json",
                  json_pretty(preview_of(ALIYUN BALANCED "nodes: {count: 1}", NEW(struct aliyun))));
    assert_golden("clouds/gce.json",
                  json_pretty(preview_of(GCE "nodes: [{count: 1, gpu: {count: 2}}, {name: h100, "
                                             "count: 1, type: a3-highgpu-8g}]",
                                         &(struct gce){.project = "p"})));
}

static struct cloud *stack_edited(const char *before, const char *after)
{
    struct aliyun *state = NEW(struct aliyun);
    state->existing = json_at(preview_of(before, NEW(struct aliyun)), "Resources");
    return cloud_of(after, state);
}

TEST(an_update_leaves_existing_machines_word_for_word)
{
    struct cloud *cloud =
        stack_edited(ALIYUN "nodes: {count: 2}", ALIYUN "nodes: {count: 2, image: other}");
    cloud->public_key = "ssh-rsa BBBB";
    assert_false(ros_network_differs(cloud));
    json_t *resources = json_at(
        ros_template(cloud, (struct order){str_words("node-3"), str_words("node-1")}, false),
        "Resources");
    assert_null(json_at(resources, "nodeX1"));
    assert_contains(json_text(resources, "nodeX2.Properties.ImageId"), "ubuntu");
    assert_string_equal(json_text(resources, "nodeX3.Properties.ImageId"), "other");
    assert_string_equal(json_text(resources, "KeyPair.Properties.PublicKeyBody"), "ssh-rsa AAAA");
}

TEST(a_listener_that_must_change_goes_first)
{
    assert_null(ros_template_without_listener(stack_edited(ALIYUN BALANCED, ALIYUN BALANCED)));
    struct cloud *cloud = stack_edited(
        ALIYUN BALANCED, ALIYUN "addons: {jupyter: {service: LoadBalancer, node_port: 30001}}");
    assert_true(ros_network_differs(cloud));
    json_t *resources = json_at(ros_template_without_listener(cloud), "Resources");
    assert_true(json_at(resources, "Balancer") && !json_at(resources, "Listener"));
    assert_null(
        json_at(ros_template(stack_edited(ALIYUN BALANCED, ALIYUN), (struct order){0}, false),
                "Resources.Balancer"));
}

TEST(both_clouds_times_are_read)
{
    assert_true(cloud_may_be_booting(clock_timestamp(-MINUTES(9))));
    assert_false(cloud_may_be_booting(clock_timestamp(-MINUTES(11))));
    assert_false(cloud_may_be_booting(NULL));
    millis utc = clock_since("2020-01-01T08:00:00"),
           pacific = clock_since("2020-01-01T00:00:00.123-08:00");
    assert_in_range(pacific - utc, 0, SECONDS(60));
}

TEST(a_transient_error_is_retried_until_the_deadline)
{
    const char *request = "GET /compute/v1/projects/p/thing";
    const struct exchange script[] = {
        {request, 503, .body = "{}"},
        {request, 200, .body = "{\"name\": \"thing\"}"},
        {request, 429, .body = "{}"},
        {0},
    };
    struct server *server = server_start("IP:127.0.0.1", false, script);
    setenv("no_proxy", "*", 1);
    struct gce gce = {.project = "p", .token = "t", .token_ends = NEVER};
    gce.api = http_client_new(
        (struct http_server){.name = str_format("127.0.0.1:%d", server_port(server)),
                             .ca = file_read(server_file(server, "ca.crt"), NULL, &err)});
    struct cloud *cloud = cloud_of(GCE, &gce);
    json_t *thing;

    cloud->deadline = NEVER;
    assert_int_equal(gce_get(cloud, "/thing", &thing, &err), 0);
    assert_string_equal(json_text(thing, "name"), "thing");
    cloud->deadline = clock_now();
    assert_int_equal(gce_get(cloud, "/thing", &thing, &err), -1);
    assert_int_equal(err.code, ERROR_TIMEOUT);
    http_client_free(gce.api);
    server_finish(server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(alibabas_published_example_gets_its_signature),
        cmocka_unit_test(a_body_and_awkward_characters_are_signed),
        cmocka_unit_test(a_zone_tells_its_region),
        cmocka_unit_test(
            the_environment_goes_before_the_current_profile_but_not_before_a_named_one),
        cmocka_unit_test(unusable_google_credentials_are_named_and_not_quoted),
        cmocka_unit_test(what_is_sent_is_in_golden_files),
        cmocka_unit_test(an_update_leaves_existing_machines_word_for_word),
        cmocka_unit_test(a_listener_that_must_change_goes_first),
        cmocka_unit_test(both_clouds_times_are_read),
        cmocka_unit_test(a_transient_error_is_retried_until_the_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
