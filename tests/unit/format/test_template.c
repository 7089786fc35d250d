#include "tests/unit/test.h"

#include "base/file.h"
#include "format/template.h"
#include "format/yaml.h"

static struct error err;

static json_t *tree(const char *yaml)
{
    return yaml_read_map(yaml, "test", &err);
}

TEST(files_are_embedded_as_they_are)
{
    const char *text = file_read("inventory.example", NULL, &err);
    assert_string_equal(template_text("inventory.example"), text);
    assert_string_equal(template_script("inventory.example", tree("a: 1")),
                        str_format("a=1\n%s", text));
    assert_int_equal(json_array_size(template_objects("inventory.example", NULL)), 1);
}

TEST(variables_are_quoted)
{
    assert_string_equal(
        template_assignments(tree("{s: $(x) 'y', i: 3, t: true, f: false, z: ~, l: [a b, 2]}")),
        "s='$(x) '\\''y'\\'''\ni=3\nt=1\nf=''\nz=''\nl='a b\n2'\n");
    assert_string_equal(template_assignments(NULL), "");
}

TEST(placeholders_take_values_of_any_type)
{
    json_t *filled = template_fill(tree("a: ${map}\nb: ${none}\nc:\n- ${none}\n- ${text}\n"
                                        "d: ${text}/x\ne: null"),
                                   tree("{map: {k: 1}, none: null, text: '${map}'}"), "test");
    assert_string_equal(yaml_write(filled),
                        yaml_write(tree("{a: {k: 1}, c: ['${map}'], d: '${text}/x', e: null}")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_are_embedded_as_they_are),
        cmocka_unit_test(variables_are_quoted),
        cmocka_unit_test(placeholders_take_values_of_any_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
