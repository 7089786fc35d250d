/* ssh_config's algorithm lists, against what sshd says was negotiated. */
#include "tests/unit/ssh/sshd.h"
#include "tests/unit/test.h"

static enum error_code log_in_with(const struct sshd *sshd, const char *config)
{
    write_home_file("~/.ssh/config", config);
    return log_in(&sshd->host);
}

TEST(the_configured_algorithms_are_negotiated)
{
    struct sshd *sshd = sshd_start("LogLevel DEBUG1");
    assert_int_equal(
        log_in_with(sshd, "Ciphers unknown,aes192-ctr\nMACs hmac-sha2-512\n"
                          "KexAlgorithms ecdh-sha2-nistp384\n"
                          "HostKeyAlgorithms ecdsa-sha2-nistp256-cert-v01@openssh.com,ecdsa-*\n"),
        ERROR_NONE);
    assert_int_equal(sshd_log_count(sshd, "kex: algorithm: ecdh-sha2-nistp384"), 1);
    assert_int_equal(sshd_log_count(sshd, "kex: host key algorithm: ecdsa-sha2-nistp256"), 1);
    assert_int_equal(sshd_log_count(sshd, "cipher: aes192-ctr MAC: hmac-sha2-512 "), 2);
}

TEST(a_prefix_appends_to_removes_from_or_precedes_the_defaults)
{
    struct sshd *old = sshd_start("Ciphers aes128-cbc"), *sshd = sshd_start("LogLevel DEBUG1");
    assert_int_equal(log_in_with(old, ""), ERROR_UNREACHABLE);
    assert_int_equal(log_in_with(old, "Ciphers +aes128-cbc"), ERROR_NONE);
    assert_int_equal(log_in_with(sshd, "Ciphers +aes128-ctr"), ERROR_NONE);
    assert_int_equal(sshd_log_count(sshd, "cipher: chacha20-poly1305"), 2);
    assert_int_equal(log_in_with(sshd, "Ciphers -chacha20*,*-gcm@openssh.com,aes256-ctr"),
                     ERROR_NONE);
    assert_int_equal(sshd_log_count(sshd, "cipher: aes192-ctr"), 2);
    assert_int_equal(log_in_with(sshd, "Ciphers ^aes128-ctr"), ERROR_NONE);
    assert_int_equal(sshd_log_count(sshd, "cipher: aes128-ctr"), 2);
}

TEST(a_list_that_cannot_be_met_is_named_and_never_replaced_by_the_defaults)
{
    struct sshd *sshd = sshd_start("Ciphers aes128-ctr");
    assert_int_equal(log_in_with(sshd, "Ciphers aes256-ctr"), ERROR_UNREACHABLE);
    assert_contains(test_error.hint, "Ciphers");
    assert_int_equal(log_in_with(sshd, "KexAlgorithms unknown"), ERROR_UNSUPPORTED);
    assert_contains(test_error.message, "KexAlgorithms");
    assert_int_equal(log_in_with(sshd, "MACs -*"), ERROR_UNSUPPORTED);
    assert_contains(test_error.message, "MACs");
    assert_int_equal(log_in_with(sshd, "HostKeyAlgorithms ssh-ed25519-cert-v01@openssh.com"),
                     ERROR_UNSUPPORTED);
    assert_contains(test_error.message, "HostKeyAlgorithms");
    assert_int_equal(sshd_login_count(sshd), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(the_configured_algorithms_are_negotiated),
        SSH_TEST(a_prefix_appends_to_removes_from_or_precedes_the_defaults),
        SSH_TEST(a_list_that_cannot_be_met_is_named_and_never_replaced_by_the_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
