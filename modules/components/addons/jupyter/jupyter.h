/* A JupyterLab notebook with GPUs. */
#pragma once

#include "components/addons/addon.h"
#include "components/component.h"

#define JUPYTER "jupyter"
#define JUPYTER_SERVICE ADDON_OBJECT("api", "services", "jupyter")
#define JUPYTER_SECRET ADDON_OBJECT("api", "secrets", "jupyter")
#define JUPYTER_TLS_SECRET ADDON_OBJECT("api", "secrets", "jupyter-tls")

#define SERVICE_CLUSTER_IP "ClusterIP"
#define SERVICE_NODE_PORT "NodePort"
#define SERVICE_LOAD_BALANCER "LoadBalancer"

struct jupyter_settings {
    long gpus, node_port;
    const char *service, *folder;
    const char *node; /* or NULL */
};

extern const struct step step_jupyter_home, step_jupyter, step_leave_notebooks;

/* NULL unless the inventory asks for it. */
const struct jupyter_settings *jupyter_of(const struct cluster *cluster);
bool jupyter_has_service(const struct cluster *cluster, const char *type);
/* The Secret to apply: with the live one's certificate, until that is due for renewal. */
json_t *jupyter_tls_secret(const json_t *live);
