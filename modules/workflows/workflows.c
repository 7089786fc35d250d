#include "workflows/workflows.h"

#include <stdlib.h>

#include "components/gpu/health/health.h"
#include "components/kubernetes/backup/backup.h"
#include "components/kubernetes/certificates/certificates.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/membership/membership.h"
#include "components/kubernetes/node/node.h"
#include "components/os/firewall/firewall.h"
#include "components/rdma/rdma.h"
#include "components/teams/teams.h"
#include "diagnosis/diagnosis.h"
#include "diagnosis/gpu_use.h"
#include "workflows/acceptance/acceptance.h"

enum {
    MOST_STEPS = 256
};

static bool all_placed(const struct step *const *needs, const struct step *step,
                       const struct step *const *waiting)
{
    for (; needs && *needs; needs++)
        if (*needs != step && steps_include(waiting, *needs))
            return false;
    return true;
}

static bool can_be_placed(const struct step *step, const struct step *const *waiting)
{
    return all_placed(step->needs, step, waiting) &&
           all_placed(step->needs_master, step, waiting) &&
           all_placed(step->needs_masters, step, waiting) &&
           all_placed(STEPS(step->follows), step, waiting);
}

/* Takes the first that waits for no other, and one with `needs_all` only if there is no choice. */
static const struct step *take_next(const struct step **waiting)
{
    const struct step **next = NULL;
    for (const struct step **step = waiting; *step; step++)
        if (can_be_placed(*step, waiting) && (!next || (*next)->needs_all))
            next = step;
    if (!next)
        abort(); /* steps wait for each other */
    const struct step *taken = *next;
    for (; *next; next++)
        next[0] = next[1];
    return taken;
}

static void add_steps(const struct step **list, size_t *count, const struct step *const *steps)
{
    for (; steps && *steps; steps++) {
        if (*count == MOST_STEPS - 1)
            abort();
        list[(*count)++] = *steps;
    }
}

void workflow_assemble(struct workflow *workflow, const struct step *const *first, unsigned phases,
                       const struct step *const *last)
{
    const struct step *waiting[MOST_STEPS] = {0},
                      **steps = calloc(MOST_STEPS, sizeof(const struct step *));
    if (!steps)
        abort();
    size_t count = 0;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        EACH_COMPONENT(component)
            add_steps(waiting, &count, phases & PHASE(phase) ? component->steps[phase] : NULL);
    workflow->steps = steps;
    add_steps(steps, &workflow->step_count, first);
    while (waiting[0])
        add_steps(steps, &workflow->step_count, STEPS(take_next(waiting)));
    add_steps(steps, &workflow->step_count, last);
}

bool adoption_admits(const struct step *step, const struct step_context *ctx)
{
    return !facts_adopted(ctx->facts) || (step->if_adopted && step->if_adopted(ctx));
}

static bool has_joined(const struct step *step, const struct step_context *ctx)
{
    (void)step;
    return facts_has_path(ctx->facts, JOINED_MARK) &&
           facts_service(ctx->facts, API_PROXY).exists == target_uses_api_proxy(ctx->target);
}

bool admits_none(const struct step *step, const struct step_context *ctx)
{
    (void)step, (void)ctx;
    return false;
}

bool admits_all_but_uncordon(const struct step *step, const struct step_context *ctx)
{
    (void)ctx;
    return step != &step_uncordon_verified;
}

struct workflow workflow_bundle = {.purpose = TO_BUILD, .admits = admits_none};
struct workflow workflow_plan = {.purpose = TO_BUILD, .admits = adoption_admits};
struct workflow workflow_up = {
    .purpose = TO_BUILD, .admits = adoption_admits, .takes_lease = true, .stages = up_stages};
struct workflow workflow_add_node = {
    .purpose = TO_GROW, .admits = adoption_admits, .takes_lease = true};
struct workflow workflow_restore = {.purpose = TO_BUILD, .takes_lease = true};
struct workflow workflow_remove_node = {
    .purpose = TO_SHRINK, .confirmation = CONFIRMS_REMOVAL, .takes_lease = true};
struct workflow workflow_down = {
    .purpose = TO_DESTROY, .confirmation = CONFIRMS_REMOVAL, .takes_lease = true};
struct workflow workflow_verify = {.verifies_again = true};
static const struct step step_read_hardware = {.name = "hardware",
                                               .probes = LIST_OF(RDMA_PROBE, "probes/model.sh")};
static const struct workflow hardware = {WITH_STEPS(&step_read_hardware)};
struct workflow workflow_acceptance = {
    .verifies_again = true, .takes_lease = true, .stages = STAGES(&hardware)};
struct workflow workflow_uncordon = {
    .verifies_again = true, .admits = admits_all_but_uncordon, .takes_lease = true};
struct workflow workflow_status = {.purpose = TO_REPORT};
/* It is only ever predicted. */
struct workflow workflow_doctor = {.purpose = TO_REPORT, .admits = adoption_admits};

__attribute__((constructor)) static void assemble(void)
{
    workflow_assemble(&workflow_up, NULL, PHASE(PREPARE) | PHASE(INSTALL), NULL);
    workflow_bundle.steps = workflow_plan.steps = workflow_add_node.steps = workflow_up.steps;
    workflow_bundle.step_count = workflow_plan.step_count = workflow_add_node.step_count =
        workflow_up.step_count;
    workflow_assemble(&workflow_restore, NULL, PHASE(PREPARE),
                      STEPS(&step_restore_unpack, &step_members_before_restore,
                            &step_restore_withdraw, &step_restore, &step_teams));
    workflow_assemble(&workflow_remove_node, NULL, PHASE(UNINSTALL) | PHASE(REMOVE_NODE), NULL);
    workflow_assemble(&workflow_down, NULL, PHASE(DOWN) | PHASE(UNINSTALL), NULL);
    workflow_assemble(&workflow_verify, NULL, PHASE(VERIFY), NULL);
    workflow_assemble(&workflow_acceptance, NULL, PHASE(VERIFY), NULL);
    workflow_assemble(&workflow_uncordon, STEPS(&step_repair_plugin), PHASE(VERIFY),
                      STEPS(&step_return_to_service, &step_release));
    workflow_assemble(&workflow_status, NULL, PHASE(STATUS), NULL);
    workflow_assemble(&workflow_doctor, STEPS(&step_doctor), PHASE(DOCTOR), NULL);
}

const struct workflow workflow_masters_changed = {
    WITH_STEPS(&step_identity, &step_firewall, &step_firewall_annotation, &step_api_proxy),
    .purpose = TO_BUILD, .admits = has_joined, .takes_lease = true};
const struct workflow workflow_renew_certs = {
    WITH_STEPS(&step_renewal, &step_api_is_back, &step_kubelet_renewal, &step_certificates),
    .purpose = TO_REPAIR, .takes_lease = true};
const struct workflow workflow_gpus = {WITH_STEPS(&step_gpu_use), .purpose = TO_REPORT,
                                       .skips_pods = true};
/* It is only observed. */
const struct workflow workflow_health = {WITH_STEPS(&step_health, &step_read_rdma),
                                         .purpose = TO_REPORT, .admits = admits_none};
const struct workflow workflow_credentials = {.purpose = TO_OPERATE};
