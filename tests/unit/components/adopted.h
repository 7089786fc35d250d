/* A cluster that was made by hand with kubeadm, as a run would observe it. */
#pragma once

#include "tests/unit/components/context.h"

#include "cluster/adoption.h"

/* Lines of facts. */
#define BY_HAND "path " KUBELET_CONF "\n" RUNNING("kubelet")
#define MASTER_BY_HAND BY_HAND "path " API_SERVER_MANIFEST "\nboot-id boot-m1\naddress 192.0.2.10\n"
#define WORKER_BY_HAND BY_HAND "boot-id boot-n1\naddress 192.0.2.21\n"

/* A Ready Node of the machine whose boot id is "boot-HOST". `more` is YAML to merge in. */
json_t *node_of(const char *name, const char *host, const char *address, const char *more);
/* ADOPTION_OBJECTS: cgroupfs, the pod network 10.32.0.0/12, and no device plugin. */
json_t *kubeadm_objects(const char *version);
void set_daemonset(json_t *objects, const char *name, const char *image);

/* Puts a scene's host in the cluster that `objects` describe. */
struct step_context *in_adopted(struct step_context *ctx, json_t *objects);
/* A run on m1 and n1 whose API has `objects`, and a Node for each host that has joined. */
struct run *adopted_run(const struct workflow *workflow, const char *master, const char *worker,
                        json_t *objects);
