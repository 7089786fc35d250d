#include "components/check.h"

#include "components/component.h"

int found(struct error *err, const char *evidence, const char *hint, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = str_vformat(format, arguments);
    va_end(arguments);
    error_set(err, ERROR_CHECK, "%s", message);
    error_set_detail(err, evidence);
    return fail_hint(err, "%s", hint);
}

const char *probed(const struct step_context *ctx, const char *key)
{
    return str_or(strlist_join(facts_found(ctx->facts, key), "\n"), NULL);
}

int check_pods_in_role(const struct step_context *ctx, const char *role, const char *hint,
                       struct error *err)
{
    const json_t *pod = json_find(ctx->unhealthy_pods, "role", role);
    return pod ? found(err, json_text(pod, "evidence"), hint, "pod %s is not running",
                       json_text(pod, "name"))
               : 0;
}
