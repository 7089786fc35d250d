/*
 * A kubelet that starts admits its running pods again, and fails those that no longer fit the node.
 * This predicts which. Where only the kubelet could tell, a pod counts as rejected.
 */
#pragma once

#include "cluster/context.h"
#include "cluster/node_facts.h"

#define KUBELET_CONFIG "/var/lib/kubelet/config.yaml"
#define MEMORY_PROBE "probes/memory.sh"

/* Fills in what admission goes by. */
void admission_describe_pod(struct pod *pod, const json_t *object);

struct rejection {
    const struct pod *pod;
    const char *reason;
    bool is_certain;
};

struct rejections {
    struct rejection *items;
    size_t count;
};

/* `before` and `after` are the texts of the kubelet's configuration. */
struct rejections admission_predict(const struct step_context *ctx, const char *before,
                                    const char *after);
