/* Files encrypted with a passphrase, in the format of age: https://age-encryption.org/v1 */
#pragma once

#include "base/error.h"

enum {
    AGE_WORK_FACTOR = 18 /* age's own: scrypt takes 256 MB, and about a second */
};

/* These give NULL or false, with errno set, if they cannot write. */
struct age_writer *age_begin(int descriptor, const char *passphrase, int work_factor);
bool age_add(struct age_writer *writer, const void *bytes, size_t length);
bool age_end(struct age_writer *writer);

bool age_recognizes(int descriptor);
/* After a failure, what was written to `to` must not be used. Errors call the file `name`. */
int age_decrypt(int from, int to, const char *passphrase, const char *name, struct error *err);
