#include "base/crypto.h"
#include "base/secret.h"
#include "components/addons/jupyter/jupyter.h"
#include "components/component.h"

enum {
    LIFETIME_DAYS = 730, /* Apple's systems take at most 825 */
    RENEWAL_DAYS = 180,
};

/* Jupyter reads the files for each connection, so a renewal needs no restart. */
json_t *jupyter_tls_secret(const json_t *live)
{
    struct key_pair pair = {tls_certificate_in(live), secret_value(live, "tls.key")};
    long days;
    if (!*pair.key || !certificate_days_left(pair.certificate, &days) || days < RENEWAL_DAYS)
        pair = self_signed_new("jupyter." ADDON_NAMESPACE ".svc", LIFETIME_DAYS);
    const char *key = base64_encode(pair.key, strlen(pair.key));
    secret_register(pair.key);
    secret_register(key);
    json_t *values = json_pack("{s:s, s:s}", "key", key, "certificate",
                               base64_encode(pair.certificate, strlen(pair.certificate)));
    return json_array_get(template_objects("manifests/jupyter-tls.yaml", values), 0);
}
