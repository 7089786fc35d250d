/* Test pods, and the record on a Node that spares it the same test next time. */
#include "base/crypto.h"
#include "base/defaults.h"
#include "checks/checks.h"
#include "checks/offer.h"
#include "format/template.h"
#include "inventory/mirrors.h"

/* A proof holds for the machine and the software that it was made with. */
static const char *fingerprint(const struct scene *scene, json_t *parts)
{
    json_array_append(parts, json_string(str_or(scene->facts->machine_id, "")));
    json_array_append(parts, json_string(scene->facts->kernel));
    json_array_append(parts, scene->facts->programs);
    return str_copy_bytes(sha256_hex(json_dumps(parts, JSON_SORT_KEYS)), 16);
}

static bool is_proven(const struct scene *scene, const char *key, const char *proof)
{
    const char *recorded = api_annotation(scene->node.node, key);
    return str_equal(recorded, proof) && !scene->host_changed && !scene->prove_again &&
           !node_cordon_reason(scene->node.node);
}

void plan_test_pod(struct plan *plan, struct test test)
{
    const struct scene *scene = plan->scene;
    json_t *values =
        json_pack("{s:s, s:s, s:s, s:s, s:o?, s:o?}", "name",
                  str_format("gkube-%s-%s", test.name, random_text(8)), "test", test.name, "node",
                  node_name(scene->host), "image", mirror_image(scene->cluster, test.image),
                  "command", test.command, "resources", test.resources);
    json_set(values, "env", test.env ? test.env : json_null());
    struct action *action = plan_add(plan, ACTION_TEST_POD, test.summary);
    action->object = json_array_get(template_objects("manifests/test-pod.yaml", values), 0);
    api_object_fit(action->object, scene->target->kubernetes_version);
    action->expected = test.expected;
    action->hint = test.hint;
}

/* An old proof goes first, so that a test that fails is run again next time. */
static void plan_test(const struct scene *scene, struct plan *plan, struct test test)
{
    const char *node = node_path(node_name(scene->host)), *key = test.key;
    if (api_annotation(scene->node.node, key))
        plan_patch(plan, "forget the last proof", node, annotation_patch(key, NULL));
    if (test.is_gpushare)
        plan_gpushare_checks(plan);
    plan_test_pod(plan, test);
    plan_patch(plan, "record the proof", node, annotation_patch(key, test.proof));
}

int plan_test_once(struct plan *plan, struct test test, json_t *parts, struct error *err)
{
    test.proof = fingerprint(plan->scene, parts);
    if (is_proven(plan->scene, test.key, test.proof))
        return 0;
    if (require_network(plan->scene, err))
        return -1;
    plan_test(plan->scene, plan, test);
    return 0;
}

static int decide_dns(const struct scene *scene, struct plan *plan, struct error *err)
{
    const char *domain = str_or(json_text(scene->cluster->kubernetes.kubelet, "clusterDomain"),
                                scene->target->adopted ? scene->target->adopted->dns_domain : NULL);
    const char *name = str_format("kubernetes.default.svc.%s", str_or(domain, "cluster.local"));
    const char *script = template_script("steps/dns-test.sh", json_pack("{s:s}", "name", name));
    struct test test = {
        .name = "dns",
        .key = DNS_PROOF,
        .summary = "look up a service's name from a pod",
        .image = DNS_TEST_IMAGE,
        .command = json_pack("[s, s, s]", "sh", "-c", script),
        .expected = str_format("Name:\t%s", name),
        .hint = "check that CoreDNS runs (`kubectl -n kube-system get pods`), that "
                "the host has a name server and a route to the services' subnet, and that "
                "no firewall drops UDP port 8472 between the nodes",
    };
    return plan_test_once(plan, test, json_array(), err);
}

struct test cuda_test(const char *resource)
{
    bool is_gpushare = str_equal(resource, GPUSHARE_RESOURCE);
    return (struct test){
        .name = "cuda",
        .key = CUDA_PROOF,
        .summary = "make a CUDA call in a pod",
        .image = CUDA_TEST_IMAGE,
        .resources = json_pack("{s:{s:s}}", "limits", resource, "1"),
        .expected = "Test PASSED",
        .hint = is_gpushare ? "read the logs of " GPUSHARE_EXTENDER " and " GPUSHARE_PLUGIN
                              " in kube-system; name other images under `gpushare`, or use "
                              "time-slicing"
                            : "nvidia-smi works on the host, so look at the runtime and the "
                              "toolkit; error 802 means that an NVSwitch host lacks Fabric Manager",
        .is_gpushare = is_gpushare,
    };
}

static int decide_cuda(const struct scene *scene, struct plan *plan, struct error *err)
{
    const struct driver_facts *driver = &scene->facts->driver;
    json_t *plugin = json_object_get(scene->objects, PLUGIN_DAEMONSET);
    json_t *parts = json_pack("[s?, o?]", driver->loaded,
                              plugin_container(json_at(plugin, "spec.template.spec")));
    for (size_t i = 0; i < driver->gpu_count; i++)
        json_array_append(parts, json_string(driver->gpus[i].uuid));
    if (scene->host->sharing.mode)
        json_array_append(parts, json_string(sharing_state(scene)));
    const char *proof = fingerprint(scene, parts);
    if (is_proven(scene, CUDA_PROOF, proof))
        return 0;
    if (require_network(scene, err) || require_plugin(scene, err))
        return -1;

    long offered = node_allocatable_gpus(scene->node.node);
    if (!offered && !scene->ahead && has_foreign_plugin(scene))
        return fail(err, ERROR_BUSY,
                    "no CUDA test was run, because the node offers no " GPU_RESOURCE);
    const char *resource = scene->host->sharing.mode ? free_share(scene, &scene->node)
                           : offered && node_gpus_in_use(&scene->node) >= offered
                               ? NULL
                               : node_gpu_resource(scene->node.node);
    if (!resource) {
        error_set(err, ERROR_BUSY, "no CUDA test was run, because every GPU is in use");
        return fail_hint(err, "run `gkube verify` when one is free");
    }
    struct test test = cuda_test(resource);
    test.proof = proof;
    plan_test(scene, plan, test);
    return 0;
}

const struct step step_dns = {
    .name = "dns",
    .decide = decide_dns,
    .needs = LIST_OF("ready"),
    .objects = LIST_OF(NETWORK_RECORD),
    .reads_node = true,
    .is_check = true,
};

const struct step step_cuda = {
    .name = "cuda",
    .applies = has_cards,
    .decide = decide_cuda,
    .needs = LIST_OF("gpus"),
    .objects = LIST_OF(NETWORK_RECORD, PLUGIN_DAEMONSET, GPUSHARE_DAEMONSET(GPUSHARE_PLUGIN),
                       GPUSHARE_DAEMONSET(GPUSHARE_EXTENDER)),
    .reads_node = true,
    .is_check = true,
};
