/* The API server's EncryptionConfiguration. `identity` stays in it, to read older backups. */
#pragma once

#include "cluster/target.h"

/* Its key in base64; NULL if the text has none, or is NULL. */
const char *encryption_key(const char *config);
/* Whether it encrypts what is written, and does not only read. */
bool encryption_writes(const char *config);
/* A NULL key makes a new one. */
const char *encryption_config(const char *key, bool writes);
