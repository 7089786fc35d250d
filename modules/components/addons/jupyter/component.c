/* The notebook's settings, its check and its record. */
#include <string.h>

#include "base/crypto.h"
#include "base/defaults.h"
#include "components/addons/jupyter/jupyter.h"
#include "components/component.h"
#include "inventory/names.h"
#include "inventory/sections/cloud_settings.h"

enum {
    FIRST_NODE_PORT = 30000,
    LAST_NODE_PORT = 32767,
    LOCAL_PORT = 8888,
    MOST_GPUS = 1024,
    EXPIRING_DAYS = 30,
};

static struct jupyter_settings *settings_of(const struct addon *addon)
{
    return addon->settings;
}

static int read_gpus(const struct field *field, void *addon)
{
    return field_number(field, 0, MOST_GPUS, &settings_of(addon)->gpus);
}

static int read_service(const struct field *field, void *addon)
{
    return field_choice(field, SERVICE_CLUSTER_IP " " SERVICE_NODE_PORT " " SERVICE_LOAD_BALANCER,
                        &settings_of(addon)->service);
}

static int read_node_port(const struct field *field, void *addon)
{
    return field_number(field, FIRST_NODE_PORT, LAST_NODE_PORT, &settings_of(addon)->node_port);
}

static int read_node(const struct field *field, void *addon)
{
    settings_of(addon)->node = str_lower(field_text(field));
    return is_node_name(str_lower(field_text(field)))
               ? 0
               : reject_value(field, "a host's name", "`gkube validate --json` lists the names");
}

static int read_directory(const struct field *field, void *addon)
{
    return addon_read_directory(field, "/data/notebooks", &settings_of(addon)->folder);
}

const struct jupyter_settings *jupyter_of(const struct cluster *cluster)
{
    const struct addon *addon = cluster_addon(cluster, JUPYTER);
    return addon ? addon->settings : NULL;
}

bool jupyter_has_service(const struct cluster *cluster, const char *type)
{
    return jupyter_of(cluster) && str_equal(jupyter_of(cluster)->service, type);
}

static int read_settings(const struct field *field, struct addon *addon)
{
    static const struct key keys[] = {
        {"gpus", .read = read_gpus},
        {"service", .read = read_service},
        {"node_port", .read = read_node_port},
        {"node", .read = read_node},
        {"folder", .read = read_directory},
        {"image", .read = addon_read_image},
        {"password_env", .read = addon_read_password},
        {"password_file", .read = addon_read_password},
        {0},
    };
    addon->settings = NEW(struct jupyter_settings);
    *settings_of(addon) =
        (struct jupyter_settings){1, NOTEBOOK_NODE_PORT, SERVICE_CLUSTER_IP, NOTEBOOK_DIR, NULL};
    struct field inline_secret = field_at(field, "password");
    if (inline_secret.value != field->value)
        return named_secret_refuse_inline(&inline_secret, NULL);
    return addon_read_keys(field, keys, addon);
}

static int check_settings(const struct field *root, struct cluster *cluster)
{
    struct field own = field_at(root, "addons." JUPYTER);
    if (jupyter_of(cluster)->gpus && check_limits_are_served(&own, cluster))
        return -1;
    if (!jupyter_has_service(cluster, SERVICE_CLUSTER_IP))
        cluster->exposed_port.number = jupyter_of(cluster)->node_port;
    if (jupyter_has_service(cluster, SERVICE_LOAD_BALANCER))
        cluster->exposed_port.balancer_key = "addons.jupyter.service";
    /* In a cloud, the machines' numbers may have gaps. */
    const char *node = jupyter_of(cluster)->node;
    if (!node || cluster_host(cluster, node) || (cluster->cloud && group_of(cluster->cloud, node)))
        return 0;
    struct field field = field_at(root, "addons.jupyter.node");
    return reject_value(&field, "one of the hosts", "`gkube validate --json` lists their names");
}

static json_t *describe(const struct addon *addon)
{
    if (!addon)
        return NULL;
    const struct jupyter_settings *jupyter = addon->settings;
    return json_pack("{s:I, s:s, s:I, s:s?, s:s, s:s?}", "gpus", (json_int_t)jupyter->gpus,
                     "service", jupyter->service, "node_port", (json_int_t)jupyter->node_port,
                     "node", jupyter->node, "folder", jupyter->folder, "image", addon->image);
}

static int read_password(struct kube *kube, const char **password, struct error *err)
{
    json_t *secret;
    if (kube_get(kube, JUPYTER_SECRET, &secret, err))
        return -1;
    *password = base64_decode(json_text(secret, "data.password"), NULL);
    return 0;
}

static bool has_notebook(const struct step_context *ctx)
{
    return on_the_master(ctx) && addon_note(ctx, JUPYTER);
}

static int diagnose_tls(const struct step_context *ctx, struct error *err)
{
    if (!has_notebook(ctx))
        return 0;
    const json_t *service = context_object(ctx, JUPYTER_SERVICE);
    const char *type = json_text(service, "spec.type");
    if (!service_has_tls(service))
        return !type || str_equal(type, SERVICE_CLUSTER_IP)
                   ? 0
                   : found(err, NULL,
                           "`gkube up --allow disrupt` restarts it with TLS; `service: ClusterIP` "
                           "stops exposing it without a restart",
                           "the notebook's %s sends its password and files unencrypted", type);
    long days;
    if (certificate_days_left(tls_certificate_in(context_object(ctx, JUPYTER_TLS_SECRET)), &days) &&
        days >= EXPIRING_DAYS)
        return 0;
    return found(err, NULL, "`gkube up` renews it without stopping kernels",
                 "the notebook's certificate is missing, has expired or expires soon");
}

static const struct step step_read_notebook = {
    .name = "jupyter",
    .applies = has_notebook,
    .if_adopted = on_any_host,
    .objects = LIST_OF(JUPYTER_SERVICE, JUPYTER_TLS_SECRET),
    .is_check = true,
};

const struct component component_jupyter = {
    .name = JUPYTER,
    .addon = {JUPYTER, read_settings, check_settings, .describe = describe},
    .steps = {[INSTALL] = STEPS(&step_jupyter_home, &step_jupyter),
              [REMOVE_NODE] = STEPS(&step_leave_notebooks),
              [DOCTOR] = STEPS(&step_read_notebook)},
    .checks = (const struct check[]){{"jupyter", diagnose_tls, .needs = API}, {0}},
    .web_ui = {JUPYTER, JUPYTER_SERVICE, LOCAL_PORT, "password", read_password, JUPYTER_TLS_SECRET},
};
