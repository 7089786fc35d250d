#include "tests/unit/inventory/ansible_files.h"

#include "base/file.h"
#include "inventory/inventory.h"
#include "tests/unit/test.h"

static const char *written(const char *folder, const char *name, const char *text)
{
    struct error err;
    const char *path = str_format("%s/%s", folder, name);
    assert_int_equal(directory_create(path_directory(path), &err), 0);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
    return path;
}

const char *ansible_files(const char *const *texts)
{
    const char *folder = test_directory();
    for (const char *const *pair = texts + 1; *pair; pair += 2)
        written(folder, pair[0], pair[1]);
    return written(folder, "inventory", *texts);
}

struct cluster *cluster_in(const char *path)
{
    struct error err = {0};
    struct cluster *cluster = inventory_load(path, &err);
    if (!cluster)
        fail_msg("%s", error_text(&err));
    return cluster;
}
