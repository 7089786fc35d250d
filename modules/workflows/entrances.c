#include "workflows/entrances.h"

#include "base/crypto.h"
#include "steps/jupyter_tls.h"

enum {
    JUPYTER_PORT = 8888,
    DASHBOARD_PORT = 4466,
    TOKEN_SECONDS = 8 * 3600,
};

static const char *scheme_of(const json_t *service)
{
    return service_has_tls(service) ? "https" : "http";
}

static long port_of(const json_t *service, const char *key)
{
    return json_long(json_array_get(json_at(service, "spec.ports"), 0), key);
}

static int read_fingerprint(struct kube *kube, const json_t *service, const char **fingerprint,
                            struct error *err)
{
    json_t *secret = NULL;
    if (service_has_tls(service) && kube_get(kube, JUPYTER_TLS_SECRET, &secret, err))
        return -1;
    *fingerprint = certificate_fingerprint(tls_certificate_in(secret));
    return 0;
}

static int read_password(struct kube *kube, struct entrance *entrance, struct error *err)
{
    json_t *secret;
    if (kube_get(kube, JUPYTER_SECRET, &secret, err))
        return -1;
    entrance->secret_kind = "password";
    entrance->secret = base64_decode(json_text(secret, "data.password"), NULL);
    return 0;
}

static int request_token(struct kube *kube, struct entrance *entrance, struct error *err)
{
    json_t *answer =
        kube_create(kube, DASHBOARD_ADMIN "/token",
                    json_pack("{s:s, s:s, s:{s:i}}", "apiVersion", "authentication.k8s.io/v1",
                              "kind", "TokenRequest", "spec", "expirationSeconds", TOKEN_SECONDS),
                    err);
    entrance->secret_kind = "token";
    entrance->secret = json_text(answer, "status.token");
    return answer ? 0 : -1;
}

int entrance_find(struct run *run, const char *name, struct entrance *entrance, struct error *err)
{
    struct kube *kube = run_api(run, err);
    if (!kube)
        return -1;
    if (str_equal(name, "api")) {
        int port = run->target.adopted ? run->target.adopted->api_port : API_PORT;
        *entrance =
            (struct entrance){run->target.master_address, port, API_PORT, .scheme = "https"};
        return 0;
    }

    bool is_jupyter = str_equal(name, "jupyter");
    json_t *service;
    if (kube_get(kube, is_jupyter ? JUPYTER_SERVICE : DASHBOARD_SERVICE, &service, err))
        return -1;
    *entrance =
        (struct entrance){json_text(service, "spec.clusterIP"), (int)port_of(service, "port"),
                          is_jupyter ? JUPYTER_PORT : DASHBOARD_PORT, .scheme = scheme_of(service)};
    if (service && ((is_jupyter ? read_password : request_token)(kube, entrance, err) ||
                    read_fingerprint(kube, service, &entrance->fingerprint, err)))
        return -1;
    if (entrance->address && entrance->secret)
        return 0;
    error_set(err, ERROR_CHECK, "the cluster has no %s", name);
    return fail_hint(err, "write `addons: {%s: true}` in the inventory, and run `gkube up`", name);
}

static const char *public_url(const struct run *run, const json_t *service)
{
    json_t *ingress = json_array_get(json_at(service, "status.loadBalancer.ingress"), 0);
    const char *address = str_or(json_text(ingress, "ip"), json_text(ingress, "hostname"));
    if (address)
        return str_format("%s://%s/", scheme_of(service), str_printable(address));
    if (!str_equal(json_text(service, "spec.type"), SERVICE_NODE_PORT))
        return NULL;
    /* Every node answers on a node port, but only over IPv4. */
    address = strchr(run->target.external_address, ':') ? run->target.master_address
                                                        : run->target.external_address;
    return str_format("%s://%s:%ld/", scheme_of(service), address, port_of(service, "nodePort"));
}

json_t *entrances_describe(struct run *run)
{
    const struct addon_settings *addons = &run->cluster->addons;
    const struct {
        const char *name, *path;
        bool wanted;
    } services[] = {{"jupyter", JUPYTER_SERVICE, addons->jupyter},
                    {"dashboard", DASHBOARD_SERVICE, addons->dashboard}};
    json_t *described = json_object();
    for (size_t i = 0; i < LENGTH(services) && run->kube; i++) {
        json_t *service = NULL;
        const char *fingerprint = NULL;
        struct error err = {0};
        if (services[i].wanted && (kube_get(run->kube, services[i].path, &service, &err) ||
                                   read_fingerprint(run->kube, service, &fingerprint, &err)))
            run_emit(run, (struct event){EVENT_WARNING,
                                         .message = str_format("cannot tell how to reach %s: %s",
                                                               services[i].name, err.message)});
        else if (service)
            json_object_set(described, services[i].name,
                            json_pack("{s:s?, s:s?}", "url", public_url(run, service),
                                      "fingerprint", fingerprint));
    }
    return described;
}
