/* The folder for the runtime's images and containers. */
#include "inventory/hosts/settings.h"
#include "inventory/names.h"

/* These do not outlive a boot, are emptied by `down`, or are what moves. */
static const char *const unfit[] = {"/dev",
                                    "/proc",
                                    "/run",
                                    "/sys",
                                    "/tmp",
                                    "/var/run",
                                    "/var/lib/gkube",
                                    "/var/lib/kubelet",
                                    "/var/lib/containerd",
                                    "/var/lib/docker"};

int read_data_dir(const struct field *field, void *target)
{
    struct strbuf path = {0};
    struct strlist parts = str_split(field_text(field), '/');
    /* Overlay mounts take their folders in a list with commas and colons. */
    bool is_plain = *field_text(field) == '/' && made_of(field_text(field), ALPHANUMERIC "/._-+");
    STRLIST_EACH(part, parts) {
        is_plain &= !str_equal(part, ".") && !str_equal(part, "..");
        if (*part)
            strbuf_addf(&path, "/%s", part);
    }
    if (!is_plain || !path.data)
        return reject_value(field, "the full path of a folder",
                            "write it as /data, with letters, digits and . _ - + only");
    for (size_t i = 0; i < LENGTH(unfit); i++)
        if (str_starts(str_format("%s/", path.data), str_format("%s/", unfit[i])))
            return reject(field,
                          "mount the disk on a folder of its own, and name that, as in /data",
                          "data_dir cannot be in %s", unfit[i]);
    return setting_store(target, "data_dir", json_string(path.data));
}
