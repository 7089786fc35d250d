/*
 * Installing from a bundle. Its manifest has `downloads` (a member for each URL), `systems` (for
 * each an `index` and the `packages` that were asked for) and `images` (by processor and name, a
 * `member` and the `hosts` that need it). It also names the versions of Kubernetes, the toolkit and
 * the device plugin that it was made for.
 */
#pragma once

#include "cluster/context.h"
#include "cluster/target.h"
#include "format/pack.h"
#include "host/platform.h"

#define BUNDLE_DIR STATE_DIR "/bundle"
#define FOR_ALL_HOSTS "all"
#define FOR_MASTERS "masters"
#define FOR_GPU_HOSTS "gpus"

const char *bundle_system(struct platform platform); /* "debian-13-amd64" */
/* The member that holds what is at a URL, or NULL. */
const char *bundle_download(const struct pack *bundle, const char *url);
/* The bundle's version, unless the inventory asks for another. */
const char *bundle_kubernetes(const struct pack *bundle, const char *wanted);
/* Where neither the inventory nor the cluster names a version, the bundle's is the default. */
void bundle_set_defaults(const struct pack *bundle, const struct cluster *cluster,
                         const json_t *record, struct target *target);
/* The member that holds the package index for the host's system. */
const char *bundle_index(const struct step_context *ctx);
bool bundle_has_package(const struct step_context *ctx, const char *name);
/* Those of the bundle's images that the host needs, by name. */
json_t *bundle_images(const struct step_context *ctx);
