/* Finds, creates, updates and deletes the stack, and reports its events. */
#include "base/crypto.h"
#include "base/defaults.h"
#include "cloud/aliyun/aliyun.h"
#include "inventory/names.h"

enum {
    PAGE_SIZE = 50,
    MOST_RESOURCES = 200,
    /* CREATE_FAILED may show for a moment before the rollback begins. */
    ROLLBACK_DELAY = SECONDS(30),
};

static const struct error_hint hints[] = {
    {"NoStock", "the zone has run out of this type: choose another `zone` or `type`"},
    {"Quota", "raise the quota in the console's Quota Center, or ask for less"},
    {"Balance", "the account's balance is too low for pay-as-you-go machines"},
    {"Throttling", "the account has made too many calls: wait a minute and run the command again"},
    {"InvalidTimeStamp", "this machine's clock is over 15 minutes off: set it"},
    {"SignatureDoesNotMatch", "the AccessKey's secret is wrong"},
    {"InvalidAccessKeyId", "the AccessKey does not exist or is disabled: run `aliyun configure`"},
    {"InvalidSecurityToken", "the temporary credentials have expired: get new ones"},
    {"Forbidden",
     "the AccessKey's user needs permissions for ROS, ECS and VPC, and for a load balancer "
     "to SLB"},
    {"imed out", "raise `cloud.timeout`, or choose another `zone`"},
    {NULL, "the stack's events in the ROS console have the details"},
};

static int check(struct cluster *cluster, const struct field *root)
{
    const struct cloud_settings *settings = cluster->cloud;
    struct field field = field_at(root, settings->project ? "cloud.project" : "cloud.network");
    if (settings->project || settings->network)
        return reject_key(&field, "leave it out", "aliyun does not support %s", field.name);
    field = field_at(root, "cloud.zone");
    if (!str_starts(settings->zone, aliyun_region(settings)) ||
        strlen(settings->zone) == strlen(aliyun_region(settings)))
        return reject_value(&field, "a zone of the region", "write one such as cn-beijing-h");
    for (size_t i = 0; i < settings->group_count; i++) {
        field = settings->groups[i].field;
        field.err = root->err;
        if (settings->groups[i].kind.accelerator)
            return reject(&field, "leave it out",
                          "aliyun takes no accelerator: the type includes its GPUs");
    }

    field = field_at(root, "cloud.subnet");
    struct subnet own, other;
    if (!subnet_parse(str_or(settings->subnet, ALIYUN_SUBNET), &own) || own.address & ~own.mask)
        return reject_value(&field, "an IPv4 subnet", "write one such as " ALIYUN_SUBNET);
    const char *others[] = {str_or(cluster->kubernetes.pod_cidr, DEFAULT_POD_CIDR),
                            str_or(cluster->kubernetes.service_cidr, DEFAULT_SERVICE_CIDR)};
    for (size_t i = 0; i < LENGTH(others); i++)
        if (subnet_parse(others[i], &other) && subnets_overlap(own, other))
            return reject(&field, "set `cloud.subnet` to a private subnet outside that range",
                          "the machines' subnet overlaps %s, which is the cluster's", others[i]);
    return 0;
}

static int open_aliyun(struct cloud *cloud, struct error *err)
{
    struct aliyun *aliyun = cloud->state = NEW(struct aliyun);
    aliyun->client = http_client_new((struct http_server){.name = ALIYUN_API});
    return aliyun_find_key(cloud->cluster->cloud->profile, &aliyun->key, err);
}

static void close_aliyun(struct cloud *cloud)
{
    http_client_free(((struct aliyun *)cloud->state)->client);
}

static json_t *of_stack(const struct cloud *cloud)
{
    return json_pack("{s:s}", "StackId", ((const struct aliyun *)cloud->state)->stack_id);
}

static json_t *page_of(struct cloud *cloud, const char *action, json_t *parameters, long page,
                       struct error *err)
{
    json_put(parameters, "PageSize", str_format("%d", PAGE_SIZE));
    json_put(parameters, "PageNumber", str_format("%ld", page));
    return ros_call(cloud, action, parameters, NULL, NULL, err);
}

/* Deleted stacks of the name may be listed too. */
static int find_stack(struct cloud *cloud, json_t **stack, struct error *err)
{
    const char *name = cloud->cluster->name;
    *stack = NULL;
    for (long page = 1;; page++) {
        json_t *reply =
            page_of(cloud, "ListStacks", json_pack("{s:s}", "StackName.1", name), page, err);
        if (!reply)
            return -1;
        JSON_EACH(listed, json_at(reply, "Stacks"))
            if (str_equal(json_text(listed, "StackName"), name) && json_text(listed, "StackId") &&
                !str_equal(json_text(listed, "Status"), "DELETE_COMPLETE"))
                *stack = listed;
        if (*stack || page * PAGE_SIZE >= json_long(reply, "TotalCount") ||
            !json_array_size(json_at(reply, "Stacks")))
            return 0;
    }
}

static json_t *tags_of(const json_t *stack)
{
    json_t *tags = json_object();
    JSON_EACH(tag, json_at(stack, "Tags"))
        json_set_member(tags, str_or(json_text(tag, "Key"), ""), json_at(tag, "Value"));
    return tags;
}

static json_t *output_of(const json_t *stack, const char *key)
{
    return json_at(json_find(json_at(stack, "Outputs"), "OutputKey", key), "OutputValue");
}

/* An older reference has PublicIp as a list. */
static const char *address_in(const json_t *value)
{
    return json_string_value(json_is_array(value) ? json_array_get(value, 0) : value);
}

static bool exists(const json_t *resource)
{
    const char *status = json_text(resource, "Status");
    return !str_empty(json_text(resource, "PhysicalResourceId")) &&
           !str_equal(status, "DELETE_COMPLETE") && !str_starts(status, "INIT_") &&
           !str_equal(status, "CREATE_FAILED");
}

static void collect_resources(struct aliyun *aliyun, const json_t *stack, const json_t *listed,
                              struct cloud_resources *resources)
{
    aliyun->existing = json_object();
    JSON_EACH(resource, listed) {
        const char *name = str_or(json_text(resource, "LogicalResourceId"), "");
        json_t *part = json_object_get(json_at(aliyun->template, "Resources"), name);
        if (!exists(resource) || !part)
            continue;
        json_set_member(aliyun->existing, name, part);
        if (!ros_machine_of(name) || !str_equal(json_text(part, "Type"), INSTANCE_TYPE))
            continue;
        json_t *addresses = json_object_get(output_of(stack, "Addresses"), name);
        const char *id = json_text(resource, "PhysicalResourceId");
        APPEND(resources->machines, resources->machine_count) = (struct machine){
            .name = ros_machine_of(name),
            .id = made_of(id, ALPHANUMERIC "-") ? id : NULL,
            .public_address = address_in(json_at(addresses, "Public")),
            .private_address = address_in(json_at(addresses, "Private")),
            .absence =
                addresses ? NULL : str_format("its stack is in the state %s", aliyun->status),
            .is_booting = cloud_may_be_booting(json_text(resource, "CreateTime")),
        };
    }
    const char *balancer = address_in(output_of(stack, "Balancer"));
    resources->balancer_address = is_ipv4(balancer) ? balancer : NULL;
}

static bool is_about_to_roll_back(const json_t *stack)
{
    return str_equal(json_text(stack, "Status"), "CREATE_FAILED") &&
           json_is_false(json_at(stack, "DisableRollback"));
}

static int list(struct cloud *cloud, struct cloud_resources *resources, struct error *err)
{
    struct aliyun *aliyun = cloud->state;
    json_t *stack;
    if (find_stack(cloud, &stack, err))
        return -1;
    *aliyun = (struct aliyun){aliyun->client, aliyun->key, .stack_id = json_text(stack, "StackId")};
    if (!stack)
        return 0;

    stack = ros_call(cloud, "GetStack", of_stack(cloud), NULL, NULL, err);
    if (!stack ||
        cloud_check_tags(cloud, tags_of(stack), str_format("the stack %s", cloud->cluster->name),
                         resources, err))
        return -1;
    json_t *template = ros_call(cloud, "GetTemplate", of_stack(cloud), NULL, NULL, err);
    json_t *listing =
        template ? ros_call(cloud, "ListStackResources", of_stack(cloud), NULL, NULL, err) : NULL;
    if (!listing)
        return -1;
    aliyun->status = str_or(json_text(stack, "Status"), "unknown");
    aliyun->template = json_loads(str_or(json_text(template, "TemplateBody"), ""), 0, NULL);
    /* An update from a template that lacked the machines would delete them. */
    if (!json_is_object(json_at(aliyun->template, "Resources")) ||
        !json_is_array(json_at(listing, "Resources")))
        return cloud_fail(cloud, "the stack", "its template is not as gkube wrote it", err);

    collect_resources(aliyun, stack, json_at(listing, "Resources"), resources);
    cloud->id = resources->id;
    resources->is_changing = str_ends(aliyun->status, "_IN_PROGRESS");
    resources->is_partial = str_equal(aliyun->status, "CREATE_FAILED");
    resources->network_differs = ros_network_differs(cloud);
    return 0;
}

struct event_log {
    json_t *seen;
    const char *failure; /* the first that an event reported */
};

static void report_event(struct cloud *cloud, struct event_log *event_log, const json_t *event)
{
    const char *resource = str_or(json_text(event, "LogicalResourceId"), "");
    const char *status = str_or(json_text(event, "Status"), "");
    const char *machine = str_equal(json_text(event, "ResourceType"), INSTANCE_TYPE)
                              ? ros_machine_of(resource)
                              : NULL;
    const char *reason = str_ends(status, "_FAILED") ? json_text(event, "StatusReason") : NULL;
    cloud_report(cloud, machine, "%s: %s%s%s", machine ? "machine" : resource,
                 str_lower(strlist_join(str_split(status, '_'), " ")), reason ? ": " : "",
                 str_or(reason, ""));
    if (reason && !event_log->failure)
        event_log->failure = str_format("%s: %.400s", str_or(machine, resource), reason);
}

/* The newest come first, but nothing here depends on that except the order of the reports. */
static int read_events(struct cloud *cloud, struct event_log *event_log, bool reports,
                       struct error *err)
{
    SCRATCH(scratch);
    json_t *unseen = json_object();
    for (long page = 1;; page++) {
        json_t *reply = page_of(cloud, "ListStackEvents", of_stack(cloud), page, err);
        if (!reply)
            return -1;
        JSON_EACH(event, json_at(reply, "Events"))
            if (!json_object_get(event_log->seen, str_or(json_text(event, "EventId"), "")))
                json_set_member(unseen, str_or(json_text(event, "EventId"), ""), event);
        long known = (long)(json_object_size(event_log->seen) + json_object_size(unseen));
        if (known >= json_long(reply, "TotalCount") || !json_array_size(json_at(reply, "Events")))
            break;
    }
    struct strlist ids = json_keys(unseen);
    arena_use(scratch.outer);
    for (size_t i = ids.count; i--;) {
        json_set_member(event_log->seen, ids.items[i], json_true());
        if (reports)
            report_event(cloud, event_log, json_object_get(unseen, ids.items[i]));
    }
    return 0;
}

/* `*stack` becomes the stack's last state; one that is gone has the status DELETE_COMPLETE. */
static int get_stack(struct cloud *cloud, json_t **stack, struct error *err)
{
    json_t *parameters = of_stack(cloud);
    json_put(parameters, "OutputOption", "Disabled");
    const char *code;
    *stack = ros_call(cloud, "GetStack", parameters, NULL, &code, err);
    if (str_equal(code, "StackNotFound"))
        *stack = json_pack("{s:s}", "Status", "DELETE_COMPLETE");
    return *stack ? 0 : -1;
}

/* Waits until the stack is idle. Unless `goal` is NULL, fails if it is then in another state. */
static int wait_for_stack(struct cloud *cloud, struct event_log *event_log, const char *goal,
                          struct error *err)
{
    struct retry polling = cloud_polling(cloud);
    json_t *stack;
    for (millis last_active = clock_now();;) {
        struct error ignored = {0};
        if (get_stack(cloud, &stack, err))
            return -1;
        /* Errors are ignored: events are only reported, and a deleted stack has none. */
        read_events(cloud, event_log, true, &ignored);
        if (str_ends(json_text(stack, "Status"), "_IN_PROGRESS"))
            last_active = clock_now();
        else if (!is_about_to_roll_back(stack) || clock_now() > last_active + ROLLBACK_DELAY)
            break;
        if (retry_wait(&polling, "the stack", err))
            return -1;
    }
    const char *status = str_or(json_text(stack, "Status"), "unknown");
    if (!goal || str_equal(status, goal))
        return 0;
    return cloud_fail(
        cloud, str_format("the stack ended in %s", status),
        str_or(event_log->failure, str_or(json_text(stack, "StatusReason"), "no reason")), err);
}

static int wait_until_idle(struct cloud *cloud, struct error *err)
{
    struct event_log event_log = {.seen = json_object()};
    cloud_report(cloud, NULL, "wait for the stack, which is in the state %s",
                 ((struct aliyun *)cloud->state)->status);
    return read_events(cloud, &event_log, false, err)
               ? -1
               : wait_for_stack(cloud, &event_log, NULL, err);
}

static int run_operation(struct cloud *cloud, const char *action, json_t *parameters,
                         const json_t *template, const char *goal, struct error *err)
{
    struct aliyun *aliyun = cloud->state;
    struct event_log event_log = {.seen = json_object()};
    if (aliyun->stack_id && read_events(cloud, &event_log, false, err))
        return -1;
    const char *code;
    json_t *reply = ros_call(cloud, action, parameters, template, &code, err);
    /* These two have no token, so a retry may meet the operation that its first try began. */
    bool is_repeat = !json_at(parameters, "ClientToken") &&
                     (str_equal(code, "ActionInProgress") || str_equal(code, "StackNotFound"));
    if (!is_repeat && (str_equal(code, "StackExists") || str_equal(code, "ActionInProgress"))) {
        err->code = ERROR_LOCKED;
        return fail_hint(err, "another run is changing the stack: run the command again");
    }
    if (!reply && str_equal(code, "NotSupported") && str_contains(err->message, "completely same"))
        return 0;
    if (!reply && !is_repeat)
        return -1;
    aliyun->stack_id = str_or(aliyun->stack_id, json_text(reply, "StackId"));
    if (!aliyun->stack_id)
        return cloud_fail(cloud, action, "the response has no stack id", err);
    return wait_for_stack(cloud, &event_log, goal, err);
}

static json_t *with_token(const struct cloud *cloud, json_t *parameters)
{
    json_put(parameters, "ClientToken", random_text(32));
    json_put(parameters, "TimeoutInMinutes",
             str_format("%ld", (long)(cloud->cluster->cloud->timeout / MINUTES(1))));
    return parameters;
}

static int create(struct cloud *cloud, struct order order, struct error *err)
{
    json_t *parameters =
        json_pack("{s:s, s:s}", "StackName", cloud->cluster->name, "DisableRollback",
                  cloud->cluster->cloud->rollback ? "false" : "true");
    json_t *tags = cloud_tags(cloud);
    struct strlist keys = json_keys(tags);
    STRLIST_EACH(key, keys) {
        json_set_member(parameters, str_format("Tags.%zu.Key", key_at + 1), json_string(key));
        json_set_member(parameters, str_format("Tags.%zu.Value", key_at + 1),
                        json_object_get(tags, key));
    }
    return run_operation(cloud, "CreateStack", with_token(cloud, parameters),
                         ros_template(cloud, order, false), "CREATE_COMPLETE", err);
}

static int update(struct cloud *cloud, const json_t *template, struct error *err)
{
    if (!template || json_equal(template, ((struct aliyun *)cloud->state)->template))
        return 0;
    if (run_operation(cloud, "UpdateStack", with_token(cloud, of_stack(cloud)), template,
                      "UPDATE_COMPLETE", err))
        return -1;
    return cloud_list(cloud, err);
}

/* ROS cannot delete a stack during an operation. */
static int destroy(struct cloud *cloud, struct error *err)
{
    if (cloud_wait(cloud, err))
        return -1;
    if (!cloud->resources.id)
        return 0;
    return run_operation(cloud, "DeleteStack", of_stack(cloud), NULL, "DELETE_COMPLETE", err);
}

static bool is_rolled_back(const struct cloud *cloud)
{
    return str_equal(((struct aliyun *)cloud->state)->status, "CREATE_ROLLBACK_COMPLETE");
}

static int apply(struct cloud *cloud, struct order order, struct error *err)
{
    const struct aliyun *aliyun = cloud->state;
    if (is_rolled_back(cloud) && (destroy(cloud, err) || cloud_list(cloud, err)))
        return -1;
    if (!aliyun->stack_id)
        return create(cloud, order, err);

    if (cloud->resources.is_partial) {
        if (run_operation(cloud, "ContinueCreateStack", of_stack(cloud),
                          ros_template(cloud, order, true), "CREATE_COMPLETE", err) ||
            cloud_list(cloud, err))
            return -1;
        order.create.count = 0;
    }
    if (update(cloud, ros_template_without_listener(cloud), err))
        return -1;
    return update(cloud, ros_template(cloud, order, false), err);
}

static int validate(struct cloud *cloud, struct order order, struct error *err)
{
    const struct aliyun *aliyun = cloud->state;
    const char *zone = json_text(aliyun->existing, "VSwitch.Properties.ZoneId");
    if (str_starts(aliyun->status, "DELETE_") ||
        str_equal(aliyun->status, "CREATE_ROLLBACK_FAILED")) {
        error_set(err, ERROR_CLOUD, "the stack is in the state %s", aliyun->status);
        return fail_hint(err, "`gkube down` deletes what is left of it");
    }
    if (zone && !str_equal(zone, cloud->cluster->cloud->zone)) {
        error_set(err, ERROR_UNSUPPORTED, "the cluster is in the zone %s", zone);
        return fail_hint(err, "write that zone, or run `gkube down` first");
    }
    if (json_object_size(json_at(ros_template(cloud, order, false), "Resources")) <= MOST_RESOURCES)
        return 0;
    error_set(err, ERROR_UNSUPPORTED, "a stack holds at most %d resources", MOST_RESOURCES);
    return fail_hint(err, "ask for fewer machines");
}

static json_t *preview(struct cloud *cloud, struct order order)
{
    return ros_template(cloud, order, false);
}

const struct provider provider_aliyun = {
    .name = "aliyun",
    .login_user = "root",
    .key_types = "ssh-rsa ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521",
    .hints = hints,
    .check = check,
    .kind_of = aliyun_kind_of,
    .credential_files = aliyun_credential_files,
    .open = open_aliyun,
    .close = close_aliyun,
    .list = list,
    .wait_until_idle = wait_until_idle,
    .validate = validate,
    .preview = preview,
    .apply = apply,
    .destroy = destroy,
};
