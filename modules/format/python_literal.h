/* The Python literals that are the values in Ansible's INI files. */
#pragma once

#include "format/yaml/tree.h"

/*
 * A string, number, True, False, None, list, tuple or dict, as the same tree in YAML would be read;
 * NULL for any other text, and past the limits of yaml/tree.h. Numbers keep their spelling. Every
 * value gets the position of `at`.
 */
const struct yaml_value *python_literal_parse(const char *text, const struct yaml_value *at);
