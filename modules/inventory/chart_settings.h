/* Keys that every Helm chart in an inventory has. */
#pragma once

#include "inventory/cluster.h"
#include "inventory/field.h"

int read_chart_version(const struct field *field, void *version); /* into a string */
int read_chart_values(const struct field *field, void *values);   /* into a JSON object */

/* For an add-on that is a chart of gkube's choice. Its `settings` are a struct chart_overrides. */
int read_chart_addon(const struct field *field, struct addon *addon);
json_t *describe_chart_addon(const struct addon *addon);
