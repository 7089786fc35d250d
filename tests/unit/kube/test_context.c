#include "base/file.h"
#include "diagnosis/gpu_use.h"
#include "tests/unit/http/server.h"
#include "tests/unit/test.h"

#define PODS "GET /api/v1/pods?fieldSelector=status.phase!=Succeeded,status.phase!=Failed"
#define POD                                                                                    \
    "{\"spec\":{\"nodeName\":\"g1\",\"containers\":[{\"resources\":{\"limits\":{\"nvidia.com/" \
    "gpu\":"                                                                                   \
    "\"1\"}}}]}}"

static struct error err;
static const char *cluster_fields = "";

static const char *saved(const char *folder, const char *name, const char *text)
{
    const char *path = str_format("%s/%s", folder, name);
    assert_int_equal(file_write(path, text, 0600, &err), 0);
    return path;
}

/* Two files, as a KUBECONFIG list has them, and one that does not exist. */
static struct kube *open_with(const struct server *server, const char *user, const char *context)
{
    const char *folder = path_directory(server_file(server, "ca.crt"));
    const char *first =
        saved(test_directory(), "first",
              "current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u}}]");
    const char *second =
        saved(folder, "second",
              str_format("current-context: y\nusers: [{name: other}, {name: u, user: {%s}}]\n"
                         "clusters: [{name: c, cluster: {server: 'https://127.0.0.1:%d/', "
                         "certificate-authority: ca.crt%s}}]\n",
                         user, server_port(server), cluster_fields));
    setenv("no_proxy", "*", 1);
    return kube_open(list_of(LIST_OF("/nonexistent", first, second)), context, &err);
}

TEST(pods_are_read_page_by_page_with_a_certificate)
{
    const struct exchange script[] = {
        {"GET /api/v1/nodes?limit=100", 200,
         .body = "{\"items\":[{\"metadata\":{\"name\":\"g1\"}}]}"},
        {PODS "&limit=100", 200,
         .body = "{\"metadata\":{\"continue\":\"next\"},\"items\":[" POD "]}"},
        {PODS "&limit=100&continue=next", 200, .body = "{\"items\":[" POD "]}"},
        {0},
    };
    struct server *server = server_start("IP:127.0.0.1", true, script);
    struct kube *kube =
        open_with(server, "client-certificate: client.crt, client-key: client.key", NULL);
    struct gpu_use use = gpu_use_new();
    assert_int_equal(gpu_use_read(kube, NULL, &use, &err), 0);
    assert_contains(json_compact(json_at(gpu_use_report(&use), "totals")), "\"allocated\":2");
    kube_free(kube);
    server_finish(server);
}

TEST(a_token_logs_in_and_a_node_that_is_not_there_is_named)
{
    const struct exchange script[] = {
        {"GET /api/v1/nodes/a%2Fb", 404, .holds = "Bearer hush-hush"},
        {0},
    };
    struct server *server = server_start("DNS:kubernetes", false, script);
    cluster_fields = ", tls-server-name: kubernetes";
    struct kube *kube = open_with(server, "token: hush-hush", "x");
    struct gpu_use use = gpu_use_new();
    assert_int_equal(gpu_use_read(kube, "a/b", &use, &err), -1);
    assert_contains(err.message, "no node \"a/b\"");
    kube_free(kube);

    assert_null(open_with(server, "exec: {command: aws}", NULL));
    assert_contains(err.hint, "credential plugins");
    assert_null(open_with(server, "token: t", "z"));
    assert_contains(err.message, "no context \"z\"");
    server_finish(server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pods_are_read_page_by_page_with_a_certificate),
        cmocka_unit_test(a_token_logs_in_and_a_node_that_is_not_there_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
