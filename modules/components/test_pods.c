#include "components/test_pods.h"

#include "base/crypto.h"
#include "components/gpu/dra/dra.h"
#include "components/gpu/sharing/allocatable.h"
#include "components/legacy/legacy.h"
#include "components/network/network.h"

/* A test result is valid for the machine and the software that it ran on. */
const char *test_fingerprint(const struct step_context *ctx, json_t *parts)
{
    json_push(parts, json_string(str_or(ctx->facts->machine_id, "")));
    json_push(parts, json_string(ctx->facts->kernel));
    json_push(parts, ctx->facts->programs);
    return str_copy_bytes(sha256_hex(json_dumps(parts, JSON_SORT_KEYS)), 16);
}

bool is_verified(const struct step_context *ctx, const char *key, const char *fingerprint)
{
    const char *recorded = api_annotation(ctx->node.node, key);
    return str_equal(recorded, fingerprint) && !ctx->host_changed && !ctx->verify_again &&
           !node_cordon_reason(ctx->node.node);
}

void plan_test_pod(struct plan *plan, struct test test)
{
    const struct step_context *ctx = plan->ctx;
    json_t *values =
        json_pack("{s:s, s:s, s:s, s:s, s:o?, s:o?}", "name",
                  str_format("gkube-%s-%s", test.name, random_text(8)), "test", test.name, "node",
                  node_name(ctx->host), "image", mirror_image(ctx->cluster, test.image), "command",
                  test.command, "resources", test.resources);
    json_set(values, "env", test.env ? test.env : json_null());
    struct action *action = plan_add(plan, ACTION_TEST_POD, test.summary);
    action->object = json_array_get(template_objects("manifests/test-pod.yaml", values), 0);
    json_t *pod = json_at(action->object, "spec");
    if (test.claim) {
        json_set(pod, "volumes",
                 json_pack("[{s:s, s:{s:s}}]", "name", "data", "persistentVolumeClaim", "claimName",
                           test.claim));
        json_set(first_container(pod), "volumeMounts",
                 json_pack("[{s:s, s:s}]", "name", "data", "mountPath", "/data"));
    }
    if (test.claims_gpu) {
        json_set(pod, "resourceClaims",
                 json_pack("[{s:s, s:s}]", "name", "gpu", "resourceClaimTemplateName", TEST_CLAIM));
        json_set(first_container(pod), "resources",
                 json_pack("{s:[{s:s}]}", "claims", "name", "gpu"));
    }
    api_object_fit(action->object, ctx->target->kubernetes_version);
    action->expected = test.expected;
    action->hint = test.hint;
}

/* The old result is cleared first, so that a test that fails is run again next time. */
void plan_test(const struct step_context *ctx, struct plan *plan, struct test test)
{
    const char *node = node_path(node_name(ctx->host)), *key = test.key;
    if (api_annotation(ctx->node.node, key))
        plan_patch(plan, "clear the last test result", node, annotation_patch(key, NULL));
    if (test.is_gpushare)
        plan_gpushare_checks(plan);
    plan_test_pod(plan, test);
    plan_patch(plan, "record that the test passed", node, annotation_patch(key, test.fingerprint));
}

int plan_test_once(struct plan *plan, struct test test, json_t *parts, struct error *err)
{
    test.fingerprint = test_fingerprint(plan->ctx, parts);
    if (is_verified(plan->ctx, test.key, test.fingerprint))
        return 0;
    if (require_network(plan->ctx, err))
        return -1;
    plan_test(plan->ctx, plan, test);
    return 0;
}
