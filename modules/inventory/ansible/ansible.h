/*
 * Ansible inventories. One is read into groups and hosts (model.h), and translated into the tree of
 * a native inventory whose values remember their files. The usual readers validate that tree.
 */
#pragma once

#include "inventory/cluster.h"
#include "inventory/edit.h"

/* Decides by content. Also true for Ansible files that ansible_parse() rejects, such as a vault. */
bool ansible_recognizes(const char *text);
/* As inventory_parse(). It also reads group_vars and host_vars in the directory of `path`. */
struct cluster *ansible_parse(const char *text, const char *path, struct error *err);

/* The cluster as it will be once someone makes the edit that `by_hand` describes; "" for none. */
struct cluster *ansible_change(const char *text, const char *path,
                               const struct inventory_change *change, const char **by_hand,
                               struct error *err);

/* The text of a native inventory for the file `to`. It names passwords, and holds none. */
const char *ansible_convert(const char *text, const char *path, const char *to,
                            struct strlist *warnings, struct error *err);
