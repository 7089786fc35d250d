#include "tests/unit/components/context.h"

#include "components/objects.h"
#include "engine/drift.h"
#include "tests/unit/engine/api.h"

#define PATH "/apis/apps/v1/namespaces/default/deployments/web"
#define DISCOVERY                                                                             \
    {                                                                                         \
        "GET /apis/apps/v1", 200,                                                             \
            .body = "{\"resources\": [{\"name\": \"deployments\", \"kind\": \"Deployment\", " \
                    "\"namespaced\": true}]}"                                                 \
    }
#define DRY_RUN "PATCH " PATH "?fieldManager=gkube&force=true&dryRun=All"

static json_t *manifest(const struct step_context *ctx)
{
    (void)ctx;
    return tree_of(
        "[{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}]");
}

static const char *json(const char *yaml)
{
    return json_compact(tree_of(yaml));
}

/* NULL if they cannot be compared. */
static const json_t *drift_of(const char *live, long status, const char *applied)
{
    const struct exchange script[] = {
        DISCOVERY,
        {"GET " PATH, live ? 200 : 404, .body = json(str_or(live, "{}"))},
        {live ? DRY_RUN : NULL, status, .body = json(applied)},
        {0},
    };
    struct server *server;
    struct kube *kube = api_start(script, &server);
    struct step_context *ctx = master_context("", "");
    drift_read(kube, &(struct step){.compares = manifest}, ctx, &(struct error){0});
    kube_free(kube);
    server_finish(server);
    return ctx->drift;
}

TEST(the_servers_bookkeeping_is_no_difference)
{
    assert_tree(drift_of("{metadata: {generation: 1, managedFields: []}, spec: {replicas: 2}, "
                         "status: {replicas: 1}}",
                         200,
                         "{metadata: {generation: 2}, spec: {replicas: 2}, status: {replicas: 2}}"),
                "[]");
}

TEST(a_missing_or_edited_object_is_one)
{
    assert_true(json_is_true(json_at(json_array_get(drift_of(NULL, 0, "{}"), 0), "missing")));
    const json_t *drift =
        drift_of("{spec: {replicas: 1}, status: {replicas: 1}}", 200, "spec: {replicas: 2}");
    assert_true(json_is_false(json_at(json_array_get(drift, 0), "replaces_pods")));
    drift = drift_of("{spec: {replicas: 5}, status: {replicas: 5}}", 200, "spec: {replicas: 2}");
    assert_true(json_is_true(json_at(json_array_get(drift, 0), "replaces_pods")));
    assert_int_equal(json_array_size(drift_of("spec: {replicas: 5}", 422, "{}")), 1);
}

TEST(an_autoscaler_keeps_its_replicas)
{
    const json_t *drift = drift_of("{metadata: {managedFields: [{manager: kube-controller-manager, "
                                   "subresource: scale}]}, spec: {paused: true}}",
                                   200, "{}");
    assert_tree(json_at(json_array_get(drift, 0), "object.spec"), "{}");
}

TEST(what_cannot_be_compared_is_not_taken_to_match)
{
    assert_null(drift_of("spec: {replicas: 2}", 403, "message: forbidden"));
}

TEST(an_object_is_found_whatever_the_plural_of_its_kind)
{
    const char *policy = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: "
                         "{namespace: a, name: b}}";
    struct step_context *ctx = master_context("", "");
    struct plan first = {.ctx = ctx}, second = {.ctx = ctx};
    plan_objects(&first, (struct object_set){.objects = json_pack("[o]", tree_of(policy))});
    context_add_object(ctx, "/apis/networking.k8s.io/v1/namespaces/a/networkpolicies/b",
                       first.actions->object);
    plan_objects(&second, (struct object_set){.objects = json_pack("[o]", tree_of(policy))});
    assert_int_equal(second.count, 0);
}

TEST(a_diff_shows_no_credential)
{
    const char *object = "spec: {env: [{name: DB_PASSWORD, value: hunter2}, {name: MODE, value: "
                         "fast}], replicas: %d, token: \"first\\nsecond\\n\"}";
    const json_t *drift =
        drift_of(str_replace(object, "%d", "1"), 200, str_replace(object, "%d", "2"));
    const char *diff = action_diff(
        &(struct action){ACTION_APPLY, .diff = json_text(json_array_get(drift, 0), "diff")});
    assert_contains(diff, "fast");
    assert_lacks(diff, "hunter2");
    assert_lacks(diff, "first");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_servers_bookkeeping_is_no_difference),
        cmocka_unit_test(a_missing_or_edited_object_is_one),
        cmocka_unit_test(an_autoscaler_keeps_its_replicas),
        cmocka_unit_test(what_cannot_be_compared_is_not_taken_to_match),
        cmocka_unit_test(an_object_is_found_whatever_the_plural_of_its_kind),
        cmocka_unit_test(a_diff_shows_no_credential),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
