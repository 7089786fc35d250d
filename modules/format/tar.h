/* The headers of POSIX's ustar format. Numbers are in octal. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum {
    TAR_BLOCK = 512
};

struct tar_header {
    char name[100], mode[8], user[8], group[8], size[12], time[12], checksum[8], type;
    char link[100], magic[6], version[2], owners[80], prefix[155], padding[12];
};

/* For a file of less than 64 GiB that only its owner may read. */
struct tar_header tar_header_for(const char *prefix, const char *name, off_t size);
/* False if it is no header, or a damaged one. */
bool tar_header_read(const struct tar_header *header, const char **name, off_t *size);
size_t tar_padding(off_t size);
