/* The inventory that `gkube init` writes. */
#pragma once

#include "inventory/field.h"

/* Written when no hosts are given. */
#define MASTER_PLACEHOLDER "MASTER_ADDRESS"
#define NODE_PLACEHOLDER "NODE_ADDRESS"

/* With these entries, as typed. Without masters it keeps its placeholders. NULL for a bad entry. */
const char *starter_text(struct strlist masters, struct strlist nodes, struct error *err);
/* Rejects an entry that is still a placeholder. */
int starter_refuse_placeholder(const struct field *entry);
