/* Lists, creates and deletes a cluster's instances and firewall rules. */
#include "base/defaults.h"
#include "cloud/gce/gce.h"
#include "http/http.h"
#include "inventory/names.h"
#include "ssh/public_key.h"

#define RULES "/global/firewalls"

enum {
    LONGEST_SUFFIX = 26 /* a group's name and a number */
};

static const struct error_hint hints[] = {
    {"RESOURCE_POOL_EXHAUSTED",
     "the zone has run out of this type: choose another `zone` or `type`"},
    {"QUOTA_EXCEEDED", "raise that quota in the console, under IAM & Admin; a new project has none "
                       "for GPUS_ALL_REGIONS"},
    {"ateLimitExceeded",
     "the project has made too many calls: wait a minute and run the command again"},
    {"RATE_EXCEEDED",
     "the project has made too many calls: wait a minute and run the command again"},
    {"reasonable timeframe", "this machine's clock is off: set it"},
    {"invalid_",
     "the credentials are revoked or have expired: run `gcloud auth application-default "
     "login`, or make a new key; a wrong clock also causes this"},
    {"accessNotConfigured", "turn the API on: `gcloud services enable compute.googleapis.com`"},
    {"forbidden", "the account needs the roles compute.instanceAdmin.v1 and compute.securityAdmin"},
    {NULL, "the console's list of operations has the details"},
};

static int check_group(const struct machine_group *group, struct error *err)
{
    struct machine_kind kind = gce_kind_of(group);
    struct field field = group->field;
    field.err = err;
    if (kind.accelerator && !str_starts(kind.type, "n1-") && !str_starts(kind.type, "custom-"))
        return reject(&field,
                      "choose a type such as " GCE_NODE_TYPE ", or leave the accelerator out",
                      "only N1 machines take an accelerator, and %s is not one", kind.type);
    if (str_equal(group->pattern.ssh.user, "root"))
        return reject(&field, "leave `ssh.user` out", "Google's images do not allow root logins");
    return 0;
}

static int check(struct cluster *cluster, const struct field *root)
{
    const struct cloud_settings *settings = cluster->cloud;
    struct field field = field_at(root, "cloud.profile");
    if (settings->profile)
        return reject_key(&field, "name a key in GOOGLE_APPLICATION_CREDENTIALS instead",
                          "gce has no profiles");
    field = field_at(root, "cloud.zone");
    const char *dash = strrchr(settings->zone, '-');
    if (!dash || strlen(dash) != 2 || !str_starts(settings->zone, str_or(settings->region, "")))
        return reject_value(&field, "a zone of the region", "write one such as us-central1-a");
    field = field_at(root, "name");
    if (strlen(cluster->name) + LONGEST_SUFFIX > LONGEST_LABEL)
        return reject(&field, "shorten it", "on gce, a cluster's name has at most %d characters",
                      LONGEST_LABEL - LONGEST_SUFFIX);
    field = field_at(root, str_or(cluster->exposed_port.balancer_key, "addons"));
    if (cluster->exposed_port.balancer_key)
        return reject(&field, "write NodePort, or leave it out and use `gkube open jupyter`",
                      "on gce, nothing would give a LoadBalancer its address");
    for (size_t i = 0; i < settings->group_count; i++)
        if (check_group(&settings->groups[i], root->err))
            return -1;
    return 0;
}

static int open_gce(struct cloud *cloud, struct error *err)
{
    struct gce *gce = cloud->state = NEW(struct gce);
    gce->api = http_client_new((struct http_server){.name = GCE_API});
    gce->host_keys = json_object();
    return gce_find_credentials(gce, cloud->cluster->cloud->project, err);
}

static void close_gce(struct cloud *cloud)
{
    struct gce *gce = cloud->state;
    http_client_free(gce->api);
    http_client_free(gce->accounts);
}

static const char *rule_path(const json_t *rule)
{
    return str_format(RULES "/%s", json_text(rule, "name"));
}

static const char *instance_path(const struct cloud *cloud, const char *machine)
{
    return gce_zonal(cloud, str_format("instances/%s", gce_name(cloud->cluster, machine)));
}

static int find_rules(struct cloud *cloud, json_t *found, struct cloud_resources *resources,
                      struct error *err)
{
    json_t *wanted = gce_rules(cloud);
    JSON_EACH(rule, wanted) {
        const char *name = json_text(rule, "name");
        json_t *live;
        if (gce_get(cloud, rule_path(rule), &live, err))
            return -1;
        if (!live)
            continue;
        const json_t *tags = gce_rule_tags(live);
        if (cloud_check_tags(cloud, tags, str_format("the firewall rule %s", name), resources, err))
            return -1;
        /* Otherwise `down` would find no machine, and delete only the rules that protect them. */
        if (!str_equal(json_member(tags, TAG_ZONE), cloud->cluster->cloud->zone)) {
            error_set(err, ERROR_UNSUPPORTED, "the cluster is in the zone %s",
                      str_or(json_member(tags, TAG_ZONE), "?"));
            return fail_hint(err, "write that zone; to move, first run `gkube down` with it");
        }
        json_set_member(found, name, live);
    }
    return 0;
}

static json_t *list_instances(struct cloud *cloud, struct error *err)
{
    json_t *instances = json_array();
    json_t *query = json_pack("{s:s}", "filter",
                              str_format("labels." TAG_CLUSTER " = %s", cloud->cluster->name));
    do {
        json_t *page;
        if (gce_get(cloud, gce_zonal(cloud, str_format("instances?%s", form_encode(query))), &page,
                    err))
            return NULL;
        if (!page) {
            error_set(err, ERROR_CLOUD, "there is no project %s, or it has no zone %s",
                      ((struct gce *)cloud->state)->project, cloud->cluster->cloud->zone);
            error_set_hint(err, "check `cloud.project` and `cloud.zone`");
            return NULL;
        }
        json_array_extend(instances, json_at(page, "items"));
        json_put(query, "pageToken", json_text(page, "nextPageToken"));
    } while (!str_empty(json_text(query, "pageToken")));
    return instances;
}

/* The guest writes these, so only a valid key of the stated type is used. */
static int read_host_keys(struct cloud *cloud, struct machine *machine, struct error *err)
{
    json_t *known = ((struct gce *)cloud->state)->host_keys, *attributes;
    struct strlist published = {0};
    if (gce_get(cloud,
                str_format("%s/getGuestAttributes?queryPath=%s",
                           instance_path(cloud, machine->name), http_escape("hostkeys/")),
                &attributes, err))
        return -1;
    JSON_EACH(item, json_at(attributes, "queryValue.items")) {
        const char *line = str_format("%s %s", str_or(json_text(item, "key"), ""),
                                      str_or(json_text(item, "value"), ""));
        struct bytes key = public_key_in_text(line);
        if (key.length && str_words(line).count == 2)
            strlist_add(&published, public_key_fingerprint(key));
    }
    /* With no fingerprint, any key would be trusted on first use. */
    if (published.count)
        machine->fingerprints = published;
    /* Google's agent may yet replace, one by one, the keys that cloud-init published. */
    if (!machine->is_booting)
        json_set_member(known, machine->id, json_from_strlist(machine->fingerprints));
    return 0;
}

static int add_machine(struct cloud *cloud, const json_t *instance,
                       struct cloud_resources *resources, struct error *err)
{
    const char *status = str_or(json_text(instance, "status"), "");
    json_t *interface = json_array_get(json_at(instance, "networkInterfaces"), 0);
    struct machine machine = {
        .name = json_member(json_at(instance, "labels"), TAG_HOST),
        .id = str_format("compute.%s", http_escape(str_or(json_text(instance, "id"), ""))),
        .public_address =
            json_text(json_array_get(json_at(interface, "accessConfigs"), 0), "natIP"),
        .private_address = json_text(interface, "networkIP"),
        .is_booting = cloud_may_be_booting(json_text(instance, "creationTimestamp")),
    };
    machine.fingerprints =
        json_to_strlist(json_object_get(((struct gce *)cloud->state)->host_keys, machine.id));
    if (!str_equal(status, "RUNNING")) {
        machine.absence = str_format("its machine is %s", status);
        resources->is_changing |=
            strlist_has(str_words("PENDING PROVISIONING STAGING STOPPING DEPROVISIONING"), status);
    } else if (!machine.fingerprints.count && read_host_keys(cloud, &machine, err)) {
        return -1;
    } else if (!machine.fingerprints.count) {
        machine.absence =
            "its machine has published no host key; its image needs Google's guest agent";
        resources->is_changing |= machine.is_booting;
    }
    APPEND(resources->machines, resources->machine_count) = machine;
    return 0;
}

/* The cloud may reorder lists, and spells the network in full. */
static bool rule_differs(const json_t *wanted, const json_t *live)
{
    struct strlist lists = str_words("sourceRanges sourceTags targetTags allowed denied");
    STRLIST_EACH(key, lists) {
        if (json_array_size(json_at(wanted, key)) != json_array_size(json_at(live, key)))
            return true;
        JSON_EACH(item, json_at(wanted, key)) {
            bool is_there = false;
            JSON_EACH(other, json_at(live, key))
                is_there |= json_equal(item, other);
            if (!is_there)
                return true;
        }
    }
    return json_is_true(json_at(live, "disabled")) ||
           json_long(live, "priority") != json_long(wanted, "priority");
}

static int list(struct cloud *cloud, struct cloud_resources *resources, struct error *err)
{
    json_t *rules = json_object();
    json_t *instances =
        find_rules(cloud, rules, resources, err) ? NULL : list_instances(cloud, err);
    if (!instances)
        return -1;
    JSON_EACH(instance, instances) {
        const json_t *labels = json_at(instance, "labels");
        const char *name = json_text(instance, "name"), *host = json_member(labels, TAG_HOST);
        /* A copy of a machine has its labels, but not its name. */
        if (!host || !is_dns_label(host) || !str_equal(name, gce_name(cloud->cluster, host)))
            continue;
        if (cloud_check_tags(cloud, labels, str_format("the machine %s", name), resources, err) ||
            add_machine(cloud, instance, resources, err))
            return -1;
    }

    ((struct gce *)cloud->state)->rules = rules;
    cloud->id = str_or(resources->id, cloud->id);
    json_t *wanted = gce_rules(cloud);
    JSON_EACH(rule, wanted)
        resources->network_differs |=
            rule_differs(rule, json_object_get(rules, json_text(rule, "name")));
    return 0;
}

static int wait_until_idle(struct cloud *cloud, struct error *err)
{
    const char *awaited = "the machines to start and publish host keys";
    struct retry polling = cloud_polling(cloud);
    cloud_report(cloud, NULL, "wait for %s", awaited);
    while (cloud->resources.is_changing)
        if (retry_wait(&polling, awaited, err) || cloud_list(cloud, err))
            return -1;
    return 0;
}

static int validate(struct cloud *cloud, struct order order, struct error *err)
{
    STRLIST_EACH(name, order.create) {
        json_t *existing;
        if (gce_get(cloud, instance_path(cloud, name), &existing, err))
            return -1;
        if (existing)
            return cloud_fail_not_ours(str_format("the machine %s", gce_name(cloud->cluster, name)),
                                       err);
    }
    return 0;
}

static json_t *preview(struct cloud *cloud, struct order order)
{
    json_t *instances = json_array();
    STRLIST_EACH(name, order.create)
        json_push(instances, gce_instance(cloud, name));
    return json_pack("{s:o, s:o}", "firewalls", gce_rules(cloud), "instances", instances);
}

/* One after another, so that no machine is ever without the rule that protects it. */
static int write_rules(struct cloud *cloud, struct error *err)
{
    json_t *wanted = gce_rules(cloud), *rules = ((struct gce *)cloud->state)->rules;
    JSON_EACH(rule, wanted) {
        json_t *live = json_object_get(rules, json_text(rule, "name"));
        if (live)
            json_set_member(rule, "network", json_at(live, "network"));
        struct gce_change change = {
            live ? "PUT" : "POST", live ? rule_path(rule) : RULES, rule, NULL,
            str_format("%s the firewall rule %s", live ? "change" : "create",
                       json_text(rule, "name"))};
        if (rule_differs(rule, live) && gce_apply(cloud, &change, 1, err))
            return -1;
    }
    return 0;
}

static int change_machines(struct cloud *cloud, struct order order, struct error *err)
{
    struct gce_change *changes = NULL;
    size_t count = 0;
    STRLIST_EACH(name, order.remove)
        if (cloud_machine(cloud, name))
            APPEND(changes, count) =
                (struct gce_change){"DELETE", instance_path(cloud, name), NULL, name,
                                    str_format("delete %s", gce_name(cloud->cluster, name))};
    STRLIST_EACH(name, order.create)
        APPEND(changes, count) =
            (struct gce_change){"POST", gce_zonal(cloud, "instances"), gce_instance(cloud, name),
                                name, str_format("create %s", gce_name(cloud->cluster, name))};
    return gce_apply(cloud, changes, count, err);
}

static int apply(struct cloud *cloud, struct order order, struct error *err)
{
    return write_rules(cloud, err) ? -1 : change_machines(cloud, order, err);
}

static int destroy(struct cloud *cloud, struct error *err)
{
    if (change_machines(cloud, (struct order){.remove = cloud_machine_names(cloud)}, err))
        return -1;
    json_t *rules = ((struct gce *)cloud->state)->rules;
    struct strlist names = json_keys(rules);
    for (size_t i = names.count; i--;) {
        struct gce_change change = {"DELETE", str_format(RULES "/%s", names.items[i]),
                                    .summary =
                                        str_format("delete the firewall rule %s", names.items[i])};
        if (gce_apply(cloud, &change, 1, err))
            return -1;
    }
    return 0;
}

const struct provider provider_gce = {
    .name = "gce",
    .login_user = "gkube",
    .key_types = "ssh-ed25519 ssh-rsa ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521",
    .hints = hints,
    .check = check,
    .kind_of = gce_kind_of,
    .credential_files = gce_credential_files,
    .open = open_gce,
    .close = close_gce,
    .list = list,
    .wait_until_idle = wait_until_idle,
    .read_host_keys = read_host_keys,
    .validate = validate,
    .preview = preview,
    .apply = apply,
    .destroy = destroy,
};
