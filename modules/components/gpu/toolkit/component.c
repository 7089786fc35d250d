/* NVIDIA's container toolkit. */
#include "components/component.h"
#include "components/gpu/toolkit/toolkit.h"
#include "format/toml.h"

static int diagnose_toolkit(const struct step_context *ctx, struct error *err)
{
    const struct facts *facts = ctx->facts;
    if (!facts_has_path(facts, NVIDIA_RUNTIME))
        return found(err, NULL, "`gkube up` installs it", "NVIDIA's Container Toolkit is missing");
    if (toml_parse(facts_text(facts, TOOLKIT_CONFIG), TOOLKIT_CONFIG, err))
        return 0;
    return found(err, str_copy(err->message), "fix that line",
                 "the toolkit cannot read its configuration, so no container starts");
}

static const struct check checks[] = {
    {"toolkit", diagnose_toolkit, .needs = OWN_GPUS, .breaks = BASICS},
    {0},
};

const struct component component_toolkit = {
    .name = "toolkit",
    .steps = {[PREPARE] = STEPS(&step_nvidia_docker, &step_toolkit, &step_device_links),
              [RECONFIGURE] = STEPS(&step_toolkit, &step_device_links),
              [UNINSTALL] = STEPS(&step_undo_device_links, &step_undo_toolkit)},
    .checks = checks,
};
