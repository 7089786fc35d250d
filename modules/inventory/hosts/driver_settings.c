#include "inventory/hosts/driver_settings.h"

#include "base/version.h"
#include "inventory/hosts/settings.h"
#include "inventory/names.h"

/* The first release in the repositories that serve every distribution. */
#define OLDEST_TOOLKIT "1.14.0"
#define SOURCES \
    DRIVER_FROM_NVIDIA " " DRIVER_FROM_DISTRIBUTION " " DRIVER_FROM_RUNFILE " " DRIVER_PREINSTALLED
#define MODULES MODULE_OPEN " " MODULE_PROPRIETARY
#define PACKAGES CONTAINER_TOOLKIT " " NVIDIA_DOCKER2

enum {
    LOWEST_BRANCH = 100,
    HIGHEST_BRANCH = 9999,
};

/* How many numbers, joined by dots, make up the text; 0 if it holds anything else. */
static size_t count_numbers(const char *text)
{
    struct strlist parts = str_split(text, '.');
    STRLIST_EACH(part, parts)
        if (!made_of(part, DIGITS) || strlen(part) > 4)
            return 0;
    return parts.count;
}

static int read_branch(const struct field *field, void *target)
{
    long branch;
    if (strchr(field_text(field), '.'))
        return reject_value(field, "a branch",
                            "write only the first number, as in 580, or use `version`");
    if (field_number(field, LOWEST_BRANCH, HIGHEST_BRANCH, &branch))
        return -1;
    return setting_store(target, "driver.branch", json_integer(branch));
}

static int read_driver_version(const struct field *field, void *target)
{
    const char *version = field_text(field);
    size_t numbers = count_numbers(version);
    if (numbers < 2 || numbers > 3 || strtol(version, NULL, 10) < LOWEST_BRANCH)
        return reject_value(field, "a full driver version",
                            "write it as 580.178.04, or give only a `branch`");
    return setting_store(target, "driver.version", json_string(version));
}

static int read_sha256(const struct field *field, void *sum)
{
    return field_sha256(field, "`sha256sum` on the runfile prints it", sum);
}

/* Branch, version and checksum name one driver, so setting one on a host overrides all three. */
static int resolve_release(const struct field *field, json_t *settings)
{
    const char *version = json_member(settings, "driver.version");
    const json_t *branch = json_object_get(settings, "driver.branch");
    if (!version && json_object_get(settings, "driver.sha256")) {
        struct field sum = field_at(field, "sha256");
        return reject_key(&sum, "add the runfile's `version`",
                          "a driver checksum needs a driver version");
    }
    if (!version && !branch)
        return 0;

    long number = version ? strtol(version, NULL, 10) : (long)json_integer_value(branch);
    if (branch && json_integer_value(branch) != number) {
        struct field own = field_at(field, "branch");
        return reject(&own, "remove `branch`: the version implies it",
                      "driver %s is not in branch %s", version, field_text(&own));
    }
    json_set_member(settings, "driver.branch", json_integer(number));
    json_object_update_missing(settings,
                               json_pack("{s:n, s:n}", "driver.version", "driver.sha256"));
    return 0;
}

int read_driver(const struct field *field, void *target)
{
    static const struct key keys[] = {
        {"source", .type = KEY_CHOICE, .setting = "driver.source", .choices = SOURCES},
        {"module", .type = KEY_CHOICE, .setting = "driver.module", .choices = MODULES},
        {"branch", .read = read_branch},
        {"version", .read = read_driver_version},
        {"sha256", .read = read_sha256, .setting = "driver.sha256"},
        {0},
    };
    return field_map(field, keys, target) ? -1 : resolve_release(field, *(json_t **)target);
}

static int read_toolkit_version(const struct field *field, void *target)
{
    const char *version = field_text(field) + (*field_text(field) == 'v');
    if (count_numbers(version) != 3 || !version_in(version, "1") ||
        !version_at_least(version, OLDEST_TOOLKIT))
        return reject_value(
            field, "a Container Toolkit release from " OLDEST_TOOLKIT,
            "write it as 1.20.2, also with nvidia-docker2, which needs the toolkit");
    return setting_store(target, "toolkit.version", json_string(version));
}

const struct key toolkit_keys[] = {
    {"package", .type = KEY_CHOICE, .setting = "toolkit.package", .choices = PACKAGES},
    {"version", .read = read_toolkit_version},
    {0},
};

void driver_settings_apply(const json_t *settings, struct host *host)
{
    host->driver = (struct driver_settings){
        .source = json_member(settings, "driver.source"),
        .module = json_member(settings, "driver.module"),
        .branch = (int)json_integer_value(json_object_get(settings, "driver.branch")),
        .version = json_member(settings, "driver.version"),
        .sha256 = json_member(settings, "driver.sha256"),
    };
    host->toolkit = (struct toolkit_settings){json_member(settings, "toolkit.package"),
                                              json_member(settings, "toolkit.version")};
}

json_t *driver_settings_describe(const struct host *host)
{
    const struct driver_settings *driver = &host->driver;
    return json_pack("{s:{s:s?, s:s?, s:o?, s:s?, s:s?}, s:{s:s?, s:s?}}", "driver", "source",
                     driver->source, "module", driver->module, "branch",
                     driver->branch ? json_integer(driver->branch) : NULL, "version",
                     driver->version, "sha256", driver->sha256, "toolkit", "package",
                     host->toolkit.package, "version", host->toolkit.version);
}
