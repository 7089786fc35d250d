#include <sys/stat.h>

#include "base/file.h"
#include "kube/kubeconfig.h"
#include "tests/unit/test.h"

static struct error err;
static const char *path, *backup;

static void begin_with(const char *text)
{
    path = str_format("%s/.kube/config", test_directory());
    if (text)
        assert_int_equal(file_write(path, text, 0644, &err), 0);
}

static int save(const char *authority, const char *server)
{
    const char *admin = str_format("clusters: [{cluster: {certificate-authority-data: %s}}]\n"
                                   "users: [{user: {client-key-data: a2V5}}]\n",
                                   authority);
    return kubeconfig_save(kubeconfig_for_operator(admin, "lab", server, &err), path, &backup,
                           &err);
}

static const char *text_of(const char *file)
{
    return file_read(file, NULL, &err);
}

static struct stat status_of(const char *file)
{
    struct stat status;
    assert_int_equal(stat(file, &status), 0);
    return status;
}

TEST(a_new_file_is_private_and_written_once)
{
    begin_with(NULL);
    assert_int_equal(save("one", "https://a:6443"), 0);
    assert_string_equal(kubeconfig_server(text_of(path)), "https://a:6443");
    assert_contains(text_of(path), "current-context: lab");
    struct stat first = status_of(path);
    assert_int_equal(first.st_mode & 0777, 0600);
    assert_int_equal(save("one", "https://a:6443"), 0);
    assert_int_equal(status_of(path).st_ino, first.st_ino);
}

TEST(other_entries_and_settings_stay)
{
    begin_with("kind: Config\ncurrent-context: work\nusers: null\nclusters:\n- {name: work}\n"
               "- {name: lab, cluster: {certificate-authority-data: one, server: old}}\n"
               "contexts: [{name: lab, context: {namespace: mine}}]\n");
    assert_int_equal(save("one", "moved"), 0);
    assert_null(backup);
    assert_contains(text_of(path), "current-context: work");
    assert_contains(text_of(path), "name: work");
    assert_contains(text_of(path), "namespace: mine");
    assert_contains(text_of(path), "server: moved");
}

TEST(what_would_be_lost_is_kept_beside_the_file)
{
    begin_with("# mine\nkind: Config\n");
    assert_int_equal(save("one", "a"), 0);
    const char *first = backup;
    assert_int_equal(save("two", "a"), 0);
    assert_contains(text_of(first), "# mine");
    assert_contains(text_of(backup), "data: one");
    assert_int_equal(status_of(backup).st_mode & 0777, 0600);
}

TEST(a_file_that_is_no_kubeconfig_is_left_alone)
{
    static const char *const texts[] = {"masters: [a]\n", "kind: Pod\n", "clusters: 3\n", "a: [\n"};
    for (size_t at = 0; at < LENGTH(texts); at++) {
        begin_with(texts[at]);
        assert_int_equal(save("one", "a"), -1);
        assert_string_equal(text_of(path), texts[at]);
    }
}

TEST(only_the_same_clusters_file_is_removed)
{
    begin_with(NULL);
    assert_int_equal(save("b25l", "https://a"), 0);
    kubeconfig_remove(path, NULL);
    kubeconfig_remove(path, "clusters: [{cluster: {certificate-authority-data: dHdv}}]");
    assert_true(file_exists(path));
    kubeconfig_remove(path, "clusters: [{cluster: {certificate-authority-data: b25l}}]");
    assert_false(file_exists(path));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_same_clusters_file_is_removed),
        cmocka_unit_test(a_new_file_is_private_and_written_once),
        cmocka_unit_test(other_entries_and_settings_stay),
        cmocka_unit_test(what_would_be_lost_is_kept_beside_the_file),
        cmocka_unit_test(a_file_that_is_no_kubeconfig_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
