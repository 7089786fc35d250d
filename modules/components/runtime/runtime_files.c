#include "components/component.h"
#include "components/runtime/runtime.h"
#include "components/shared_file.h"
#include "format/utf8.h"

json_t *read_json_file(const struct facts *facts, const char *path, struct error *err)
{
    const char *text = str_or(facts_text(facts, path), "");
    text += str_starts(text, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    json_t *object = *str_trim(text) ? json_parse(text, path, err) : json_object();
    if (json_is_object(object))
        return object;
    if (object)
        error_set(err, ERROR_INVALID_FILE, "%s does not hold a JSON object", path);
    refuse_invalid_file(err);
    return NULL;
}

struct service_state runtime_service(const struct facts *facts, const char *name)
{
    bool is_docker = str_equal(name, RUNTIME_DOCKER);
    bool has_containers = facts_joined(facts) || facts->has_containers;
    bool stops_them =
        is_docker ? !facts->docker.live_restore : facts_service(facts, name).kills_children;
    return (struct service_state){
        .name = name,
        .health = is_docker ? "docker info" : "ctr version",
        .restart_effects = has_containers && stops_them ? EFFECT_DISRUPT : 0,
    };
}
