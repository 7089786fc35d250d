/* Whether the notebook keeps its password and its files off the network. */
#include "base/crypto.h"
#include "diagnosis/checks.h"
#include "steps/jupyter_tls.h"

enum {
    EXPIRING_DAYS = 30
};

int read_notebook(struct run *run, struct notebook *notebook, struct error *err)
{
    *notebook = (struct notebook){0};
    struct scene scene = member_scene(run, run->master);
    if (!addon_note(&scene, "jupyter"))
        return 0;
    return kube_get(run->kube, JUPYTER_SERVICE, &notebook->service, err) ||
                   kube_get(run->kube, JUPYTER_TLS_SECRET, &notebook->tls_secret, err)
               ? -1
               : 0;
}

int see_notebook(const struct patient *patient, struct error *err)
{
    const json_t *service = patient->notebook.service;
    const char *type = json_text(service, "spec.type");
    if (!service_has_tls(service))
        return !type || str_equal(type, SERVICE_CLUSTER_IP)
                   ? 0
                   : found(err, NULL,
                           "`gkube up --allow disrupt` restarts it with TLS; `service: ClusterIP` "
                           "takes it off the network without a restart",
                           "the notebook's %s carries its password and files in clear", type);
    long days;
    if (certificate_days_left(tls_certificate_in(patient->notebook.tls_secret), &days) &&
        days >= EXPIRING_DAYS)
        return 0;
    return found(err, NULL, "`gkube up` makes a new one, and stops no kernel",
                 "the notebook's certificate is missing, has expired or expires soon");
}
