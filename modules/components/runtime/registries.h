/* What the inventory's registries ask of each runtime. */
#pragma once

#include "components/component.h"
#include "components/runtime/containerd_config.h"
#include "components/shared_file.h"
#include "host/mounts.h"

#define CONTAINERD_CERTS "/etc/containerd/certs.d"
#define CA_FILE "gkube.crt"
#define HOSTS_FILE "hosts.toml"
#define HOSTS_FILE_HEADER "# Written by gkube.\n"
/* With Docker, the kubelet keeps the registry credentials. */
#define KUBELET_LOGINS KUBELET_DIR "/config.json"
#define DOCKER_LISTS_RECORD STATE_DIR "/registries.json"

/* Adds the text of each hosts.toml to `files`, by path. */
int containerd_hosts_files(const struct step_context *ctx, json_t *files, struct error *err);
/* Whether containerd's configuration has registry settings to add or remove. */
bool containerd_has_registries(const struct step_context *ctx);
/* Edits the file of containerd's configuration at `path`. */
void containerd_use_registries(struct toml_editor *editor, const struct containerd_layout *layout,
                               const char *path, const struct step_context *ctx);

/* Unless they are `wanted`, removes gkube's entries. */
int plan_docker_registries(struct plan *plan, bool wanted, struct error *err);
/* Whether kubeadm's images need a login that only the kubelet has. */
bool kubeadm_lacks_login(const struct step_context *ctx);
