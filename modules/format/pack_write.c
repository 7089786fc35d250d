#include "format/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/crypto.h"
#include "format/age.h"
#include "format/tar.h"

struct pack_writer {
    const char *path, *name;
    char *draft;
    int descriptor, fault;
    off_t size, added; /* of the member */
    struct age_writer *encrypted;
    struct sha256 *hash;
    json_t *files;
};

static int fail_to_write(const char *path, int fault, struct error *err)
{
    error_set(err, ERROR_LOCAL_FILE, "cannot write %s: %s", path, strerror(fault));
    return fail_hint(err, "make room, or choose another place with -o");
}

struct pack_writer *pack_create(const char *path, struct error *err)
{
    struct pack_writer *writer = NEW(struct pack_writer);
    *writer = (struct pack_writer){path, .draft = str_format("%s.unfinished.XXXXXX", path),
                                   .files = json_object()};
    if (file_check_replaceable(path, err) || folder_create(path_folder(path), err))
        return NULL;
    writer->descriptor = mkostemp(writer->draft, O_CLOEXEC);
    if (writer->descriptor >= 0)
        return writer;
    fail_to_write(path, errno, err);
    return NULL;
}

void pack_encrypt(struct pack_writer *writer, const char *passphrase)
{
    if (!(writer->encrypted = age_begin(writer->descriptor, passphrase, AGE_WORK_FACTOR)))
        writer->fault = errno;
}

static void append(struct pack_writer *writer, const void *bytes, size_t length)
{
    if (!writer->fault && !(writer->encrypted ? age_add(writer->encrypted, bytes, length)
                                              : write_bytes(writer->descriptor, bytes, length)))
        writer->fault = errno;
}

void pack_begin(struct pack_writer *writer, const char *name, off_t size)
{
    writer->name = name;
    writer->hash = sha256_begin();
    writer->size = size;
    writer->added = 0;
    struct tar_header header = tar_header_for("", name, size);
    append(writer, &header, sizeof(header));
}

void pack_add(struct pack_writer *writer, const void *bytes, size_t length)
{
    sha256_add(writer->hash, bytes, length);
    writer->added += (off_t)length;
    append(writer, bytes, length);
}

const char *pack_end(struct pack_writer *writer, struct error *err)
{
    if (writer->added != writer->size && !writer->fault)
        writer->fault = EIO;
    append(writer, (char[TAR_BLOCK]){0}, tar_padding(writer->size));

    const char *sum = sha256_end(writer->hash);
    writer->hash = NULL;
    json_object_set(writer->files, writer->name, json_string(sum));
    if (!writer->fault)
        return sum;
    fail_to_write(writer->path, writer->fault, err);
    return NULL;
}

int pack_add_text(struct pack_writer *writer, const char *name, const char *text, struct error *err)
{
    pack_begin(writer, name, (off_t)strlen(text));
    pack_add(writer, text, strlen(text));
    return pack_end(writer, err) ? 0 : -1;
}

bool pack_has(const struct pack_writer *writer, const char *name)
{
    return json_object_get(writer->files, name);
}

int pack_finish(struct pack_writer *writer, const char *kind, json_t *manifest, struct error *err)
{
    json_t *whole = json_pack("{s:s, s:i}", "kind", kind, "format", PACK_FORMAT);
    json_object_update(whole, manifest);
    json_set(whole, "files", writer->files);
    const char *text = json_pretty(whole);
    pack_add_text(writer, "manifest.json", text, err);
    pack_add_text(writer, "manifest.sha256", str_format("%s  manifest.json\n", sha256_hex(text)),
                  err);
    append(writer, (char[2 * TAR_BLOCK]){0}, (size_t)2 * TAR_BLOCK);

    if (!writer->fault && ((writer->encrypted && !age_end(writer->encrypted)) ||
                           fsync(writer->descriptor) || rename(writer->draft, writer->path)))
        writer->fault = errno;
    int fault = writer->fault;
    pack_abandon(writer);
    return fault ? fail_to_write(writer->path, fault, err) : 0;
}

void pack_abandon(struct pack_writer *writer)
{
    if (writer->hash)
        sha256_end(writer->hash);
    close(writer->descriptor);
    unlink(writer->draft);
}
