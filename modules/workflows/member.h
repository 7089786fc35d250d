/* A member's credentials: a client certificate that the cluster signs. */
#pragma once

#include "base/crypto.h"
#include "engine/run.h"

struct member {
    const char *name, *user;
    struct strlist teams;
    struct key_pair pair;
};

/* Fails unless the inventory lists that name, which may be typed in any case. */
int member_find(const struct cluster *cluster, const char *name, struct member *member,
                struct error *err);
/* The key is made here, and goes to no host. */
int member_certify(struct kube *kube, struct member *member, millis lifetime, struct error *err);
