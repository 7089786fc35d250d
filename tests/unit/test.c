#include "tests/unit/test.h"

#include <ftw.h>
#include <unistd.h>

static char root[] = "/tmp/gkube-test-XXXXXX";
static pid_t owner;

void check_contains(const char *text, const char *part, bool expected, const char *file, int line)
{
    if (text && str_contains(text, part) == expected)
        return;
    print_error("expected %s\"%s\" in:\n%s\n", expected ? "" : "no ", part, text ? text : "NULL");
    _fail(file, line);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_root(void)
{
    if (getpid() == owner)
        nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *test_directory(void)
{
    if (!owner) {
        assert_non_null(mkdtemp(root));
        owner = getpid();
        atexit(remove_root);
    }
    char *folder = mkdtemp(str_format("%s/XXXXXX", root));
    assert_non_null(folder);
    return folder;
}
