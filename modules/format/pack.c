#include "format/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/crypto.h"
#include "format/age.h"
#include "format/stored.h"
#include "format/tar.h"

struct pack_writer {
    const char *path, *name;
    char *draft;
    int descriptor, write_errno;
    off_t size, added; /* of the member */
    struct age_writer *encrypted;
    struct sha256 *hash;
    json_t *files;
};

static int fail_to_write(const char *path, int write_errno, struct error *err)
{
    error_set(err, ERROR_LOCAL_FILE, "cannot write %s: %s", path, strerror(write_errno));
    return fail_hint(err, "free some disk space, or choose another path with -o");
}

struct pack_writer *pack_create(const char *path, struct error *err)
{
    struct pack_writer *writer = NEW(struct pack_writer);
    *writer = (struct pack_writer){path, .draft = str_format("%s.unfinished.XXXXXX", path),
                                   .files = json_object()};
    if (file_check_replaceable(path, err) || directory_create(path_directory(path), err))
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
        writer->write_errno = errno;
}

static void append(struct pack_writer *writer, const void *bytes, size_t length)
{
    if (!writer->write_errno &&
        !(writer->encrypted ? age_add(writer->encrypted, bytes, length)
                            : write_bytes(writer->descriptor, bytes, length)))
        writer->write_errno = errno;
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
    if (writer->added != writer->size && !writer->write_errno)
        writer->write_errno = EIO;
    append(writer, (char[TAR_BLOCK]){0}, tar_padding(writer->size));

    const char *sum = sha256_end(writer->hash);
    writer->hash = NULL;
    json_set_member(writer->files, writer->name, json_string(sum));
    if (!writer->write_errno)
        return sum;
    fail_to_write(writer->path, writer->write_errno, err);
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

    if (!writer->write_errno && ((writer->encrypted && !age_end(writer->encrypted)) ||
                                 fsync(writer->descriptor) || rename(writer->draft, writer->path)))
        writer->write_errno = errno;
    int write_errno = writer->write_errno;
    pack_abandon(writer);
    return write_errno ? fail_to_write(writer->path, write_errno, err) : 0;
}

void pack_abandon(struct pack_writer *writer)
{
    if (writer->hash)
        sha256_end(writer->hash);
    close(writer->descriptor);
    unlink(writer->draft);
}

/* Up to the first block that is no header. */
static json_t *find_members(int descriptor, off_t start)
{
    json_t *members = json_object();
    struct tar_header header;
    const char *name;
    off_t size;
    for (off_t at = start; pread(descriptor, &header, sizeof(header), at) == sizeof(header) &&
                           tar_header_read(&header, &name, &size);
         at += TAR_BLOCK + size + (off_t)tar_padding(size))
        json_set_member(members, name,
                        json_pack("{s:I, s:I}", "offset", (json_int_t)at + TAR_BLOCK, "size",
                                  (json_int_t)size));
    return members;
}

const struct file_part *pack_part(const struct pack *pack, const char *name)
{
    json_t *member = name ? json_object_get(pack->members, name) : NULL;
    if (!member)
        return NULL;
    struct file_part *part = NEW(struct file_part);
    *part =
        (struct file_part){pack->descriptor, json_long(member, "offset"), json_long(member, "size"),
                           json_member(json_at(pack->manifest, "files"), name)};
    return part;
}

bool pack_member_has(const struct pack *pack, const char *member, const char *name)
{
    const struct file_part *part = pack_part(pack, member);
    return part && json_object_get(find_members(part->descriptor, part->offset), name);
}

const char *pack_text(const struct pack *pack, const char *name)
{
    const struct file_part *part = pack_part(pack, name);
    if (!part || part->size > FILE_SIZE_LIMIT)
        return NULL;
    char *text = arena_alloc((size_t)part->size + 1, 1);
    return pread(part->descriptor, text, (size_t)part->size, part->offset) == part->size ? text
                                                                                         : NULL;
}

static bool is_intact(const struct file_part *part)
{
    struct sha256 *hash = sha256_begin();
    char chunk[65536];
    off_t done = 0;
    for (ssize_t got = 1; done < part->size && got > 0; done += got) {
        got = pread(part->descriptor, chunk, (size_t)MIN((off_t)sizeof(chunk), part->size - done),
                    part->offset + done);
        sha256_add(hash, chunk, (size_t)MAX(got, 0));
    }
    return str_equal(sha256_end(hash), part->sha256) && done == part->size;
}

static int refuse(const struct pack *pack, const char *kind, const char *why, struct error *err)
{
    error_set(err, ERROR_INVALID_FILE, "%s cannot be used as a %s: %s", pack->path, kind, why);
    return fail_hint(err, "nothing was changed; copy it again, or use another that `gkube %s` made",
                     kind);
}

static int check(struct pack *pack, const char *kind, struct error *err)
{
    const char *text = pack_text(pack, "manifest.json"), *sum = pack_text(pack, "manifest.sha256");
    if (!text || !sum)
        return refuse(pack, kind, "it is truncated, damaged, or not written by gkube", err);
    if (!str_starts(sum, sha256_hex(text)) || !(pack->manifest = json_parse(text, "", err)))
        return refuse(pack, kind, "its manifest is damaged", err);
    if (!str_equal(json_text(pack->manifest, "kind"), kind))
        return refuse(pack, kind,
                      str_format("it is a %s", str_or(json_text(pack->manifest, "kind"), "?")),
                      err);
    static const struct stored_format format = {PACK_FORMAT, .refusal = ERROR_INVALID_FILE};
    if (stored_migrate(&format, json_long(pack->manifest, "format"), pack->manifest, pack->path,
                       err))
        return -1;

    struct strlist names = json_keys(json_at(pack->manifest, "files"));
    STRLIST_EACH(name, names) {
        const struct file_part *part = pack_part(pack, name);
        if (!part || !is_intact(part))
            return refuse(pack, kind, str_format("its member %s is damaged", name), err);
    }
    if (json_object_size(pack->members) != names.count + 2)
        return refuse(pack, kind, "it has members that its manifest does not list", err);
    return 0;
}

const struct pack *pack_open(const char *path, const char *kind, struct error *err)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0)
        return pack_read(descriptor, path, kind, err);
    error_set(err, ERROR_USAGE, "cannot read %s: %s", path, strerror(errno));
    return NULL;
}

const struct pack *pack_read(int descriptor, const char *path, const char *kind, struct error *err)
{
    struct pack *pack = NEW(struct pack);
    *pack = (struct pack){path, .descriptor = descriptor};
    pack->members = find_members(pack->descriptor, 0);
    if (check(pack, kind, err) == 0)
        return pack;
    pack_close(pack);
    return NULL;
}

void pack_close(const struct pack *pack)
{
    if (pack)
        close(pack->descriptor);
}
