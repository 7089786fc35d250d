#include "format/archive.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "format/tar.h"

static void add_file(gzFile archive, const char *directory, const char *name, const char *text)
{
    size_t length = strlen(text);
    struct tar_header header = tar_header_for(directory, name, (off_t)length);
    gzwrite(archive, &header, sizeof(header));
    gzwrite(archive, text, (unsigned)length);
    gzwrite(archive, (char[TAR_BLOCK]){0}, (unsigned)tar_padding((off_t)length));
}

int archive_write(const char *path, const char *directory, const json_t *files, struct error *err)
{
    if (file_check_replaceable(path, err))
        return -1;
    char *draft = str_format("%s.XXXXXX", path);
    int descriptor = mkstemp(draft);
    gzFile archive = descriptor < 0 ? NULL : gzdopen(descriptor, "wb");
    struct strlist names = json_keys(files);
    if (archive) {
        STRLIST_EACH(name, names)
            add_file(archive, directory, name, str_or(json_member(files, name), ""));
        gzwrite(archive, (char[2 * TAR_BLOCK]){0}, 2 * TAR_BLOCK);
        /* zlib keeps a failed write's error until here. */
        if (gzclose(archive) == Z_OK && rename(draft, path) == 0)
            return 0;
    }
    error_set(err, ERROR_LOCAL_FILE, "cannot write %s: %s", path, strerror(errno));
    if (descriptor >= 0)
        unlink(draft);
    return fail_hint(err, "choose another path");
}
