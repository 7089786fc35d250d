#include "format/tar.h"

#include <time.h>

#include "base/str.h"

static unsigned checksum_of(struct tar_header header)
{
    memset(header.checksum, ' ', sizeof(header.checksum));
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof(header); i++)
        sum += ((const unsigned char *)&header)[i];
    return sum & 0777777;
}

struct tar_header tar_header_for(const char *prefix, const char *name, off_t size)
{
    struct tar_header header = {.mode = "0000600",
                                .user = "0",
                                .group = "0",
                                .type = '0',
                                .magic = "ustar",
                                .version = {'0', '0'}};
    snprintf(header.name, sizeof(header.name), "%s", name);
    snprintf(header.prefix, sizeof(header.prefix), "%s", prefix);
    /* From 8 GiB the digits take the terminator's place. */
    memcpy(header.size, str_format("%011llo", (unsigned long long)size), sizeof(header.size));
    snprintf(header.time, sizeof(header.time), "%011o", (unsigned)time(NULL));
    snprintf(header.checksum, sizeof(header.checksum), "%06o", checksum_of(header) & 0777777);
    return header;
}

static long long octal(const char *field, size_t width)
{
    return strtoll(str_copy_bytes(field, width), NULL, 8);
}

bool tar_header_read(const struct tar_header *header, const char **name, off_t *size)
{
    *name = str_copy_bytes(header->name, sizeof(header->name));
    *size = octal(header->size, sizeof(header->size));
    return *size >= 0 && memcmp(header->magic, "ustar", 5) == 0 &&
           octal(header->checksum, sizeof(header->checksum)) == checksum_of(*header);
}

size_t tar_padding(off_t size)
{
    return (size_t)((TAR_BLOCK - size % TAR_BLOCK) % TAR_BLOCK);
}
