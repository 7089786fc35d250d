/* A control plane component's flags, in its static pod and in a ClusterConfiguration. */
#include "components/component.h"
#include "components/kubernetes/control_plane/kubeadm.h"
#include "host/kubelet_facts.h"

const char *command_flag(const json_t *command, const char *flag)
{
    return flag_value(json_to_strlist(command), str_format("--%s", flag));
}

/* Up to v1beta3 flags are a map; from v1beta4 a list. */
static bool has_flag_map(const json_t *config)
{
    const char *api = json_text(config, "apiVersion");
    return str_ends(api, "/v1beta1") || str_ends(api, "/v1beta2") || str_ends(api, "/v1beta3");
}

const char *kubeadm_flag(const json_t *config, const char *component, const char *flag)
{
    json_t *flags = json_at(json_at(config, component), "extraArgs");
    return has_flag_map(config) ? json_member(flags, flag)
                                : json_text(json_find(flags, "name", flag), "value");
}

void set_named_item(json_t *parent, const char *key, const char *name, json_t *item)
{
    json_t *items = json_array();
    bool placed = !item;
    JSON_EACH(other, json_at(parent, key)) {
        bool is_it = str_equal(json_text(other, "name"), name);
        if (!is_it || !placed)
            json_push(items, is_it ? item : other);
        placed |= is_it;
    }
    if (!placed)
        json_push(items, item);
    json_set_member(parent, key, items);
    if (!json_array_size(items))
        json_object_del(parent, key);
}

void kubeadm_set_flag(json_t *config, const char *component, const char *flag, const char *value)
{
    json_t *parent = json_object_at(config, component);
    if (!has_flag_map(config)) {
        set_named_item(parent, "extraArgs", flag,
                       value ? json_pack("{s:s, s:s}", "name", flag, "value", value) : NULL);
        return;
    }
    json_t *flags = json_object_at(parent, "extraArgs");
    if (value)
        json_set_member(flags, flag, json_string(value));
    else
        json_object_del(flags, flag);
    if (!json_object_size(flags))
        json_object_del(parent, "extraArgs");
}
