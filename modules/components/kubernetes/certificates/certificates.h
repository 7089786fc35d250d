/* Certificate expiry and renewal. */
#pragma once

#include "components/component.h"

#define KUBELET_CERTIFICATE_PROBE "probes/kubelet-certificate.sh"

enum {
    EXPIRING_DAYS = 30
};

extern const struct step step_renewal, step_api_is_back, step_kubelet_renewal, step_certificates;

/* From facts that step_certificates has read: days left by file, and the least of them or NULL. */
json_t *certificate_lifetimes(const struct facts *facts);
json_t *certificate_days_to_first_expiry(const struct facts *facts);
