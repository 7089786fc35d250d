/* A GPU's path, from the PCI bus to a pod. */
#include "checks/isolation.h"
#include "checks/offer.h"
#include "diagnosis/checks.h"
#include "format/toml.h"
#include "steps/driver_present.h"
#include "steps/packages.h"
#include "steps/steps.h"

#define REBOOT "`gkube up --allow disrupt` drains the node and reboots it"
#define POWER_CYCLE "drain the node and power it off and on; if the card goes again, replace it"
/* What a program's own bugs cause, and NVIDIA's device plugin overlooks too. */
#define HARMLESS_XIDS "13 31 43 45 68 109"

static const char *kernel_log(const struct patient *patient)
{
    return probed(patient->scene, "nvrm");
}

int see_cards(const struct patient *patient, struct error *err)
{
    const struct scene *scene = patient->scene;
    long had = node_card_count(scene->node.node);
    if (check_gpu_count(scene, err))
        return -1;
    if (had <= (long)scene->facts->card_count || !on_gpu_hosts(scene))
        return 0;
    return found(err, kernel_log(patient), POWER_CYCLE, "the PCI bus has %s, and had %ld",
                 str_count(scene->facts->card_count, "NVIDIA GPU"), had);
}

int see_nouveau(const struct patient *patient, struct error *err)
{
    const struct facts *facts = patient->scene->facts;
    for (const struct pci_gpu *card = facts->cards; card < facts->cards + facts->card_count; card++)
        if (str_equal(card->driver, "nouveau") || str_starts(str_lower(card->driver), "nova"))
            return found(err, NULL, "`gkube up` blacklists it, and reboots if it must",
                         "%s holds the card at %s, so NVIDIA's module cannot", card->driver,
                         card->slot);
    return 0;
}

int see_secure_boot(const struct patient *patient, struct error *err)
{
    const struct facts *facts = patient->scene->facts;
    if (facts->driver.loaded || !facts->driver.installed || !facts->secure_boot ||
        facts->dkms_key_enrolled || !probed(patient->scene, "dkms"))
        return 0;
    return found(err, probed(patient->scene, "dkms"),
                 "run `mokutil --import /var/lib/dkms/mok.pub` and confirm at the console during a "
                 "reboot, or turn Secure Boot off",
                 "Secure Boot is on, and the key that signed NVIDIA's module is not enrolled");
}

int see_module(const struct patient *patient, struct error *err)
{
    const struct facts *facts = patient->scene->facts;
    if (facts->driver.loaded)
        return 0;
    if (facts->driver.installed)
        return found(err, kernel_log(patient), "`gkube up` loads it, or shows why it cannot",
                     "NVIDIA's module %s is installed, but not loaded", facts->driver.installed);
    return found(err, probed(patient->scene, "dkms"),
                 "`gkube up` installs the headers and builds it",
                 "there is no NVIDIA module for the running kernel %s%s", facts->kernel,
                 facts->has_headers ? "" : ", which has no headers");
}

int see_mismatch(const struct patient *patient, struct error *err)
{
    const struct driver_facts *driver = &patient->scene->facts->driver;
    if (!str_contains(driver->complaint, "version mismatch"))
        return 0;
    return found(
        err, str_format("%s%s", driver->complaint, str_or(probed(patient->scene, "upgrade"), "")),
        REBOOT, "the loaded module is %s, and the installed driver %s: no new job gets a GPU",
        driver->loaded, str_or(driver->installed, "is another"));
}

int see_lost_card(const struct patient *patient, struct error *err)
{
    const struct facts *facts = patient->scene->facts;
    const char *complaint = str_or(facts->driver.complaint, "");
    bool is_named = str_contains(complaint, "GPU is lost") ||
                    str_contains(complaint, "device handle") ||
                    str_contains(kernel_log(patient), "fallen off the bus");
    if (!is_named && (!facts->driver.works || facts->driver.gpu_count >= facts->card_count))
        return 0;
    return found(err, str_format("%s%s", complaint, str_or(kernel_log(patient), "")), POWER_CYCLE,
                 "a card is lost: the driver lists %zu of %zu", facts->driver.gpu_count,
                 facts->card_count);
}

int see_nvidia_smi(const struct patient *patient, struct error *err)
{
    const struct driver_facts *driver = &patient->scene->facts->driver;
    const char *evidence =
        str_format("%s%s", str_or(driver->complaint, ""), str_or(kernel_log(patient), ""));
    if (driver->works)
        return 0;
    if (str_contains(driver->complaint, "hung"))
        return found(err, evidence, "drain the node and reboot it", "nvidia-smi hangs");
    return found(
        err, evidence,
        "if the kernel says that the card needs the open or the proprietary module, remove the "
        "driver and run `gkube up`; otherwise reboot",
        "the module is loaded, and nvidia-smi finds no card");
}

/* "NVRM: Xid (PCI:0000:3b:00): 48, ..." */
int see_xid(const struct patient *patient, struct error *err)
{
    struct strlist lines = facts_found(patient->scene->facts, "xid"), evidence = {0};
    long last = 0;
    STRLIST_EACH(line, lines) {
        const char *end = strstr(line, "): ");
        long number = end ? strtol(end + strlen("): "), NULL, 10) : 0;
        if (!number || strlist_has(str_words(HARMLESS_XIDS), str_format("%ld", number)))
            continue;
        strlist_add(&evidence, line);
        last = number;
    }
    if (!last)
        return 0;
    return found(err, strlist_join(evidence, "\n"),
                 "look the number up in NVIDIA's Xid catalogue; draining and rebooting the node "
                 "resets the card",
                 "a card has reported Xid %ld since the boot", last);
}

int see_fabric_manager(const struct patient *patient, struct error *err)
{
    const struct facts *facts = patient->scene->facts;
    if (!facts->has_nvswitch || facts_service(facts, FABRIC_MANAGER).active)
        return 0;
    return found(
        err, probed(patient->scene, "journal-" FABRIC_MANAGER),
        "`gkube up` installs the driver's own version of it, and starts it",
        "the host has NVSwitches and Fabric Manager does not run, so CUDA gives error 802");
}

/* The probe prints each card's index with its instances, once any card has MIG on. */
int see_mig(const struct patient *patient, struct error *err)
{
    const struct facts *facts = patient->scene->facts;
    struct strlist modes = facts_found(facts, "mig-mode"),
                   cards = facts_found(facts, "mig-instances");
    for (size_t i = 0; i < MIN(modes.count, cards.count); i++)
        if (str_starts(modes.items[i], "Enabled") && str_words(cards.items[i]).count < 2)
            return found(
                err, NULL,
                shares_by(patient->scene, SHARING_MIG)
                    ? "`gkube up` creates them"
                    : "write `gpu: {sharing: mig, ...}`, or run `nvidia-smi -mig 0` and reboot",
                "GPU %zu has MIG on and no instances, so it can compute nothing", i);
    return 0;
}

int see_next_kernel(const struct patient *patient, struct error *err)
{
    const struct facts *facts = patient->scene->facts;
    if (!facts->next_kernel || facts->driver.next)
        return 0;
    const char *hint =
        prebuilt_modules(facts) && !facts_package_like(facts, "nvidia-dkms*")
            ? "its prebuilt module needs a newer driver: upgrade the driver, or remove that kernel"
            : str_format("install that kernel's headers, and run `dkms autoinstall -k %s`",
                         shell_quote(facts->next_kernel));
    return found(err, probed(patient->scene, "dkms"), hint,
                 "kernel %s would boot next, and has no NVIDIA module", facts->next_kernel);
}

int see_driver_version(const struct patient *patient, struct error *err)
{
    return check_driver_is_safe(patient->scene, err);
}

int see_toolkit(const struct patient *patient, struct error *err)
{
    const struct facts *facts = patient->scene->facts;
    if (!facts_has_path(facts, NVIDIA_RUNTIME))
        return found(err, NULL, "`gkube up` installs it", "NVIDIA's Container Toolkit is missing");
    if (toml_parse(facts_text(facts, TOOLKIT_CONFIG), TOOLKIT_CONFIG, err))
        return 0;
    return found(err, str_copy(err->message), "mend that line",
                 "the toolkit cannot read its configuration, so no container starts");
}

/* Someone else's plugin may go by a RuntimeClass instead. */
int see_default_runtime(const struct patient *patient, struct error *err)
{
    const struct scene *scene = patient->scene;
    const char *name = uses_docker(scene) ? scene->facts->docker.default_runtime
                                          : probed(scene, "default-runtime");
    if (!name || str_equal(name, "nvidia") ||
        (scene->target->adopted && scene->target->adopted->foreign_plugin))
        return 0;
    return found(err, NULL, "`gkube up` makes it the default",
                 "pods start under %s and not under NVIDIA's runtime, so none sees a GPU", name);
}

int see_plugin(const struct patient *patient, struct error *err)
{
    const struct node_facts *node = &patient->scene->node;
    if (blame_pod(patient, ROLE_PLUGIN,
                  "mend what it says; `gkube upgrade-plugin` installs it afresh", err))
        return -1;
    for (size_t i = 0; i < node->pod_count; i++)
        if (node->pods[i].plugin || str_contains(node->pods[i].name, "gpushare"))
            return 0;
    if (amounts_total(node_gpu_offer(node->node)) && patient->scene->target->adopted)
        return 0;
    return found(err, NULL, "`gkube up` restores its DaemonSet and the node's labels",
                 "no device plugin runs on the node");
}

int see_allocatable(const struct patient *patient, struct error *err)
{
    const struct scene *scene = patient->scene;
    json_t *offer = node_gpu_offer(scene->node.node), *wanted = wanted_offer(scene);
    const struct adoption *adopted = scene->target->adopted;
    bool is_others = adopted && (adopted->foreign_plugin || adopted->gpu_operator);
    if (!is_others && check_sharing_is_applied(scene->host, scene->node.node, err))
        return -1;
    if (json_equal(offer, wanted) ||
        node_allocatable_gpus(scene->node.node) == amounts_total(wanted) ||
        (is_others && amounts_total(offer)))
        return 0;
    return found(err, probed(scene, "journal-devices"),
                 "delete the device plugin's pod on this node, so that it looks at the cards again",
                 "the node offers %s, and should offer %s", str_or(amounts_text(offer), "no GPU"),
                 amounts_text(wanted));
}

int see_stale_uuids(const struct patient *patient, struct error *err)
{
    const struct scene *scene = patient->scene;
    struct strlist names = {0};
    for (const struct pod *pod = scene->node.pods; pod < scene->node.pods + scene->node.pod_count;
         pod++) {
        const char *uuid = pod_uuid(scene->facts, pod);
        for (size_t i = 0; uuid && i < scene->facts->driver.gpu_count; i++)
            uuid = str_starts(uuid, scene->facts->driver.gpus[i].uuid) ? NULL : uuid;
        if (uuid)
            strlist_add(&names, str_format("%s/%s", pod->namespace, pod->name));
    }
    if (!names.count)
        return 0;
    return found(
        err, NULL,
        "delete them; `gkube upgrade-plugin --recreate-pods` does that, and prevents it in future",
        "pods hold a card that the machine no longer has, and can never start: %s",
        strlist_summary(names, 5));
}

int see_gpu_pods(const struct patient *patient, struct error *err)
{
    return blame_pod(patient, ROLE_GPU_USER,
                     "delete it; `gkube verify` shows whether a new pod gets a GPU", err);
}

int see_isolation(const struct patient *patient, struct error *err)
{
    const struct scene *scene = patient->scene;
    if (check_isolation_is_on(scene, err))
        return -1;
    struct strlist names = {0};
    for (const struct pod *pod = scene->node.pods; pod < scene->node.pods + scene->node.pod_count;
         pod++)
        if (pod_sees_other_gpus(scene->facts, pod))
            strlist_add(&names, pod_name(pod));
    if (!names.count || !wants_isolation(scene))
        return 0;
    return found(
        err, NULL,
        "a pod from before the isolation keeps them until it is replaced: delete it when it can go",
        "these pods see GPUs that they did not ask for: %s", strlist_summary(names, 5));
}
