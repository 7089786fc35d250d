#include "tests/unit/test.h"

#include "base/secret.h"

TEST(every_occurrence_is_hidden)
{
    secret_register("");
    secret_register(NULL);
    {
        SCRATCH(scratch);
        secret_register(str_copy("s3cret"));
    }
    assert_string_equal(secret_redact("s3cret and s3cret."), "[secret] and [secret].");
    assert_string_equal(secret_redact("nothing"), "nothing");
}

TEST(a_secret_that_holds_another_is_hidden_whole)
{
    secret_register("abc123");
    secret_register("abc123.0123456789abcdef");
    assert_string_equal(secret_redact("abc123.0123456789abcdef abc123"), "[secret] [secret]");
}

TEST(what_looks_like_a_credential_is_masked)
{
    const char *const lines[][2] = {
        {"  password = \"hunter2\"", "  password =[secret]"},
        {"HTTPS_PROXY=http://ada:hunter2@proxy:3128", "HTTPS_PROXY=http://[secret]"},
        {"join with ab12cd.0123456789abcdef now", "join with [secret]"},
        {"Bearer eyJhbGciOi.x.y", "Bearer [secret]"},
        {"-----BEGIN EC PRIVATE KEY-----\nMHc\n-----END EC PRIVATE KEY-----\nafter",
         "[secret]\n[secret]\n[secret]\nafter"},
        {"  cacheUnauthorizedTTL: 5m0s", "  cacheUnauthorizedTTL: 5m0s"},
        {"tokenTTL: 5m hunter2", "tokenTTL:[secret]"},
        {"password: 30s", "password:[secret]"},
        {"Xid 48 on ada@gpu1, see kubelet.go:12", "Xid 48 on ada@gpu1, see kubelet.go:12"},
    };
    for (size_t i = 0; i < LENGTH(lines); i++)
        assert_string_equal(secret_mask(lines[i][0]), str_format("%s\n", lines[i][1]));
}

TEST(a_programs_log_keeps_its_words)
{
    const char *line =
        "E0102 authentication.go:75] \"Unable to authenticate\" err=\"x509: unknown\"\n";
    assert_string_equal(secret_mask(line), line);
    assert_lacks(secret_mask("I0102 authentication.go:75] \"ok\" password=\"hunter2\""), "hunter2");
    assert_lacks(secret_mask("{\"caller\":\"auth/store.go:1\",\"token\":\"hunter2\"}"), "hunter2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_occurrence_is_hidden),
        cmocka_unit_test(a_secret_that_holds_another_is_hidden_whole),
        cmocka_unit_test(what_looks_like_a_credential_is_masked),
        cmocka_unit_test(a_programs_log_keeps_its_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
