/* Walks each host's links in order, and leaves out those that an earlier finding explains. */
#include "checks/isolation.h"
#include "diagnosis/checks.h"
#include "format/template.h"
#include "steps/api_server.h"
#include "steps/packages.h"
#include "steps/sharing.h"
#include "steps/steps.h"

/* What can be broken or missing. */
enum part {
    MEMBERSHIP = 1 << 0,
    BASICS = 1 << 1, /* whatever any pod needs */
    CARDS = 1 << 2,
    DRIVER = 1 << 3,
    API = 1 << 4,
    PLUGIN = 1 << 5,
    NO_CARDS = 1 << 6,
    NOT_OUR_DRIVER = 1 << 7, /* there are no cards, or the GPU Operator looks after them */
    SETTINGS = 1 << 8,
};

#define CHECK_API "api"
#define OWN_GPUS (MEMBERSHIP | NOT_OUR_DRIVER)
#define PODS (MEMBERSHIP | BASICS | API)
#define GPU_PODS (PODS | NO_CARDS | CARDS | DRIVER | PLUGIN)

static int see_disk(const struct patient *patient, struct error *err)
{
    return check_disk(patient->scene, err);
}

static int see_clock(const struct patient *patient, struct error *err)
{
    return check_clock(patient->scene, err);
}

static int see_machine_id(const struct patient *patient, struct error *err)
{
    return check_machine_id(patient->scene, err);
}

static int see_kernel_settings(const struct patient *patient, struct error *err)
{
    return check_kernel_settings(patient->scene, err);
}

static int see_secrets(const struct patient *patient, struct error *err)
{
    return check_api_server(patient->scene, err);
}

static int see_unfinished(const struct patient *patient, struct error *err)
{
    return check_unfinished(patient->scene, err);
}

static const struct link {
    const char *name;
    patient_check *check;
    unsigned unless, breaks;
} links[] = {
    {"joined", see_joined, 0, MEMBERSHIP},
    {"disk", see_disk, MEMBERSHIP, BASICS},
    {"clock", see_clock, MEMBERSHIP, BASICS},
    {"machine-id", see_machine_id, MEMBERSHIP, 0},
    {"kernel-settings", see_kernel_settings, MEMBERSHIP, SETTINGS},
    {"certificates", see_certificates_expired, MEMBERSHIP | BASICS, BASICS},
    {"certificates", see_certificates_expiring, MEMBERSHIP | BASICS, 0},

    {"gpu-count", see_cards, MEMBERSHIP, CARDS},
    {"nouveau", see_nouveau, OWN_GPUS | CARDS, DRIVER},
    {"secure-boot", see_secure_boot, OWN_GPUS | CARDS | DRIVER, DRIVER},
    {"module", see_module, OWN_GPUS | CARDS | DRIVER, DRIVER},
    {"driver-mismatch", see_mismatch, OWN_GPUS | CARDS | DRIVER, DRIVER},
    {"lost-card", see_lost_card, OWN_GPUS | CARDS | DRIVER, DRIVER},
    {"nvidia-smi", see_nvidia_smi, OWN_GPUS | CARDS | DRIVER, DRIVER},
    {"next-kernel", see_next_kernel, OWN_GPUS | DRIVER, 0},
    {"driver-version", see_driver_version, OWN_GPUS | DRIVER, 0},
    {"xid", see_xid, MEMBERSHIP | NO_CARDS | CARDS | DRIVER, CARDS},
    {"fabric-manager", see_fabric_manager, OWN_GPUS | DRIVER, DRIVER},
    {"mig", see_mig, OWN_GPUS | DRIVER, DRIVER},
    {"toolkit", see_toolkit, OWN_GPUS, BASICS},

    {"runtime", see_runtime, MEMBERSHIP | BASICS, BASICS},
    {"cri", see_cri, MEMBERSHIP | BASICS, BASICS},
    {"default-runtime", see_default_runtime, OWN_GPUS | BASICS, PLUGIN},
    {"cgroup-driver", see_cgroup_driver, MEMBERSHIP | BASICS, BASICS},
    {"swap", see_swap, MEMBERSHIP | BASICS, BASICS},
    {"kubelet", see_kubelet, MEMBERSHIP | BASICS, BASICS},
    {"manifests", see_manifests, MEMBERSHIP | BASICS, BASICS},
    {"control-plane", see_control_plane, MEMBERSHIP | BASICS, BASICS},
    {"bridge", see_bridge, MEMBERSHIP | BASICS | SETTINGS, BASICS},
    {"firewall", see_firewall, MEMBERSHIP | BASICS, BASICS},
    {"firewall", see_open_firewall, MEMBERSHIP, 0},
    {"node", see_node, PODS, BASICS},
    {"node-address", see_node_address, PODS, BASICS},
    {"system-pods", see_system_pods, PODS, BASICS},
    {"extender", see_extender, PODS, PLUGIN},
    {"secrets", see_secrets, MEMBERSHIP | BASICS, 0},
    {"snapshots", see_snapshots, MEMBERSHIP | BASICS, 0},
    {"jupyter", see_notebook, API, 0},

    {"unfinished", see_unfinished, PODS | CARDS | DRIVER | PLUGIN, PLUGIN},
    {"plugin", see_plugin, GPU_PODS, PLUGIN},
    {"allocatable", see_allocatable, GPU_PODS, PLUGIN},
    {"stale-uuid", see_stale_uuids, GPU_PODS | NOT_OUR_DRIVER, PLUGIN},
    {"gpu-pods", see_gpu_pods, PODS | CARDS | DRIVER | PLUGIN, 0},
    {"isolation", see_isolation, GPU_PODS | NOT_OUR_DRIVER, 0},
};

struct strlist doctor_names(void)
{
    struct strlist names = list_of(LIST_OF(CHECK_ACCESS, CHECK_PLATFORM, CHECK_API));
    for (size_t i = 0; i < LENGTH(links); i++)
        strlist_add_once(&names, links[i].name);
    return names;
}

void examine_patient(const struct patient *patient, struct findings *findings)
{
    const struct scene *scene = patient->scene;
    unsigned broken = (scene->api_answers ? 0 : API) | (has_cards(scene) ? 0 : NO_CARDS) |
                      (on_gpu_hosts(scene) ? 0 : NOT_OUR_DRIVER);
    for (const struct link *link = links; link < links + LENGTH(links); link++) {
        struct finding finding = {.host = scene->host};
        if (broken & link->unless || skips_check(scene, link->name) ||
            !link->check(patient, &finding.error))
            continue;
        error_set_check(&finding.error, link->name);
        APPEND(findings->items, findings->count) = finding;
        broken |= link->breaks;
    }
}

static struct patient patient_of(const struct run *run, const struct member *member,
                                 const json_t *ailing)
{
    struct patient patient = {.ailing = json_array(), .api_is_up = run->kube || run->api_error};
    json_array_extend(patient.ailing, json_object_get(ailing, node_name(member->host)));
    if (member == run->master)
        json_array_extend(patient.ailing, json_object_get(ailing, ""));
    EACH_TASK(task, member, run) {
        if (task->step == &step_doctor)
            patient.scene = task->predicted.scene;
        patient.lacks_firewall_rules |= task->step == &step_firewall && task->predicted.count;
    }
    return patient;
}

static bool has_finding_on(struct findings findings, const struct host *host)
{
    for (size_t i = 0; i < findings.count; i++)
        if (findings.items[i].host == host)
            return true;
    return false;
}

/* Without it, the checks of Nodes and pods have not been made. */
static void report_unread_api(struct run *run, struct error problem, struct findings *findings)
{
    const struct host *master = run->master->host;
    bool is_explained = !run->kube && has_finding_on(*findings, master);
    if (!problem.code || is_explained || strlist_has(run->options.wishes.skipped_checks, CHECK_API))
        return;
    if (!*problem.hint)
        error_set_hint(&problem, "run it again; the logs of the API server and etcd are in "
                                 "/var/log/pods on the master");
    error_set_check(&problem, CHECK_API);
    APPEND(findings->items, findings->count) = (struct finding){master, problem};
}

struct findings doctor_examine(struct run *run)
{
    struct findings findings = {0};
    struct error unread = {0};
    struct notebook notebook = {0};
    const json_t *ailing = run->objects ? ailing_pods(run, &unread) : NULL;
    if (!run->objects)
        fail_for_silent_api(run, &unread);
    else if (ailing)
        read_notebook(run, &notebook, &unread);

    EACH_MEMBER(member, run) {
        struct patient patient = patient_of(run, member, ailing);
        if (member == run->master && !unread.code)
            patient.notebook = notebook;
        struct finding lost = {.host = member->host};
        if (member == run->master && run_check_control_plane(run, &lost.error)) {
            error_set_check(&lost.error, "control-plane");
            APPEND(findings.items, findings.count) = lost;
        } else if (patient.scene) {
            examine_patient(&patient, &findings);
        } else if (member->error && member->complaint) {
            struct finding finding = {member->host, *member->complaint};
            error_set_check(&finding.error, str_or(member->complaint->check, "identity"));
            APPEND(findings.items, findings.count) = finding;
        }
    }
    report_unread_api(run, unread, &findings);
    return findings;
}

static const char *report_inquiry(const struct scene *scene)
{
    return scene->wishes->report ? template_text("host/report.sh") : NULL;
}

/* It only has the hosts read. */
const struct step step_doctor = {
    .name = "doctor",
    .inquiry = report_inquiry,
    .files = LIST_OF("/var/lib/kubelet/config.yaml", TOOLKIT_CONFIG, DEVICE_CHECKPOINT,
                     ISOLATED_CONFIG, ENCRYPTION_CONFIG, INSTALLED_RECORD),
    .paths = LIST_OF(NVIDIA_RUNTIME, RUNFILE_MARK),
    .packages = LIST_OF(NVIDIA_PACKAGES),
    .services = LIST_OF("containerd.service", "docker.service", FABRIC_MANAGER ".service"),
    .sysctls = LIST_OF("net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables"),
    .probes = LIST_OF("probes/doctor.sh", KUBELET_CERTIFICATE_PROBE, SPACE_PROBE, MIG_PROBE,
                      GPU_VISIBILITY_PROBE, KERNEL_SETTINGS_PROBE),
    .is_check = true,
};
