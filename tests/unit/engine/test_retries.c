#include "tests/unit/test.h"

#include "engine/internal.h"

TEST(only_passing_faults_are_tried_again)
{
    const struct {
        const char *output;
        bool passes, is_lock;
    } cases[] = {
        {"E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 7", true, true},
        {"curl: (22) The requested URL returned error: 503", true, false},
        {"curl: (22) The requested URL returned error: 429", true, false},
        {"curl: (56) Recv failure: Connection reset by peer", true, false},
        {"E: Failed to fetch https://x/a.deb  502  Bad Gateway", true, false},
        {"curl: (22) The requested URL returned error: 404", false, false},
        {"curl: (60) SSL certificate problem: self-signed certificate", false, false},
        {"E: Unable to locate package nvidia-open", false, false},
        {"Could not connect to old:80\nE: Sub-process /usr/bin/dpkg returned an error", false,
         false},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        bool is_lock;
        const char *cause = transient_error(cases[i].output, &is_lock);
        assert_string_equal(str_or(cause, "lasting"),
                            cases[i].passes ? cases[i].output : "lasting");
        assert_int_equal(is_lock, cases[i].is_lock);
    }
}

TEST(an_error_quotes_its_cause)
{
    struct strbuf output = {0};
    strbuf_add(&output, "E: Failed to fetch http://dead/ Could not connect\n"
                        "gkube: apt has read its sources\nUnpacking a ...\n"
                        "mkdir: cannot create /x: Disk quota exceeded\n"
                        "dpkg: error processing package a (--configure):\n");
    for (int i = 0; i < 40; i++)
        strbuf_addf(&output, "Setting up %0300d ...\n", i);
    strbuf_add(&output, "E: Sub-process /usr/bin/dpkg returned an error code (1)\n");

    struct error err = {0};
    error_set_detail(&err, output_evidence(output.data));
    assert_contains(err.detail, "Disk quota exceeded\ndpkg: error processing package a");
    assert_contains(err.detail, "E: Sub-process");
    assert_lacks(err.detail, "dead");

    bool is_lock;
    assert_null(
        transient_error("Could not connect\ngkube: apt has read its sources\nE: Held", &is_lock));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_passing_faults_are_tried_again),
        cmocka_unit_test(an_error_quotes_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
