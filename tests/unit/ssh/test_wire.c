#include "ssh/auth/agent.h"
#include "ssh/public_key.h"
#include "tests/unit/format/seeded.h"
#include "tests/unit/ssh/sshd.h"
#include "tests/unit/test.h"

/* A damaged blob gives its own key or itself, and one that is cut short never gives another key. */
static void damage(struct bytes blob, struct bytes key)
{
    for (size_t place = 0; place < blob.length; place++) {
        SCRATCH(scratch);
        struct bytes cut = {str_copy_bytes(blob.data, place), place}, found = public_key_plain(cut);
        assert_true(found.data == cut.data || bytes_equal(found, key));
        char *flipped = str_copy_bytes(blob.data, blob.length);
        flipped[place] = (char)(flipped[place] ^ (char)(1 + below(255)));
        assert_in_range(public_key_plain((struct bytes){flipped, blob.length}).length, 1,
                        blob.length);
    }
}

TEST(private_keys_and_certificates_give_the_public_key_that_ssh_keygen_gives)
{
    static const char *const types[] = {"ed25519", "ecdsa", "ecdsa -b 384", "ecdsa -b 521",
                                        "rsa -b 1024"};
    for (size_t at = 0; at < LENGTH(types); at++) {
        must_run("cd; rm -f own; ssh-keygen -q -N phrase -a 1 -t %s -f own\n"
                 "ssh-keygen -q -s key -I me -n a,b own.pub",
                 types[at]);
        struct bytes key = public_key_in_text(must_run("cat ~/own.pub"));
        assert_contains(must_run("ssh-keygen -lf ~/own.pub"), public_key_fingerprint(key));
        struct bytes certificate = public_key_in_text(must_run("cat ~/own-cert.pub"));
        assert_true(bytes_equal(public_key_plain(certificate), key));
        damage(certificate, key);

        const char *text = must_run("cat ~/own");
        assert_true(bytes_equal(public_key_in_text(text), key));
        for (int round = 0; round < 100; round++) {
            struct bytes found = public_key_in_text(str_copy_bytes(text, below(strlen(text))));
            assert_true(!found.length || bytes_equal(found, key));
        }
    }
}

TEST(an_agents_list_that_is_cut_short_loses_only_its_end)
{
    for (int round = 0; round < 200; round++) {
        struct strbuf answer = {0};
        size_t count = below(5), *ends = NEW_ARRAY(size_t, count);
        strbuf_add(&answer, "\014");
        wire_put_number(&answer, (uint32_t)(below(2) ? count : UINT32_MAX));
        for (size_t at = 0; at < count; at++) {
            wire_put_string(&answer, bytes_of(str_format("%*zu", (int)below(20), at)));
            wire_put_string(&answer, bytes_of(str_format("%*s", (int)below(9), "")));
            ends[at] = answer.length;
        }
        size_t length = below(2) ? answer.length : below(answer.length), whole = 0;
        while (whole < count && ends[whole] <= length)
            whole++;
        struct bytes cut = {str_copy_bytes(answer.data, length), length};
        assert_int_equal(agent_parse_list(cut).count, whole);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(private_keys_and_certificates_give_the_public_key_that_ssh_keygen_gives),
        cmocka_unit_test(an_agents_list_that_is_cut_short_loses_only_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
