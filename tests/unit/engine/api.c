#include "tests/unit/test.h"

#include "base/file.h"
#include "engine/step.h"
#include "tests/unit/engine/api.h"

struct kube *api_start(const struct exchange *script, struct server **server)
{
    struct error err = {0};
    *server = server_start("IP:127.0.0.1", false, script);
    const char *path = server_file(*server, "kubeconfig");
    const char *config = str_format(
        "current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u}}]\n"
        "users: [{name: u, user: {token: hush-hush}}]\n"
        "clusters: [{name: c, cluster: {server: 'https://127.0.0.1:%d', certificate-authority: "
        "ca.crt}}]\n",
        server_port(*server));
    assert_int_equal(file_write(path, config, 0600, &err), 0);
    setenv("no_proxy", "*", 1);

    struct kube *kube = kube_open(list_of(LIST_OF(path)), NULL, &err);
    assert_non_null(kube);
    kube_set_retry_time(kube, 0);
    return kube;
}
