/* Settings that pass through to the kubelet. */
#include "inventory/draft.h"

#include <ctype.h>

#include "inventory/names.h"

/*
 * The kubelet ignores a field that it does not know, so a misspelling has to be caught here.
 * These are the JSON names of KubeletConfiguration in k8s.io/kubelet/config/v1beta1/types.go.
 */
static const struct field_group {
    json_type type;
    const char *type_name, *names;
} known_fields[] = {
    {JSON_INTEGER, "a number",
     "containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS "
     "evictionMaxPodGracePeriod healthzPort imageGCHighThresholdPercent "
     "imageGCLowThresholdPercent iptablesDropBit iptablesMasqueradeBit kubeAPIBurst kubeAPIQPS "
     "maxOpenFiles maxParallelImagePulls maxPods memoryThrottlingFactor "
     "nodeLeaseDurationSeconds nodeStatusMaxImages oomScoreAdj podPidsLimit podsPerCore port "
     "readOnlyPort registryBurst registryPullQPS"},
    {JSON_TRUE, "true or false",
     "cgroupsPerQOS cpuCFSQuota enableContentionProfiling enableControllerAttachDetach "
     "enableDebugFlagsHandler enableDebuggingHandlers enableProfilingHandler enableServer "
     "enableSystemLogHandler enableSystemLogQuery failCgroupV1 failSwapOn "
     "kernelMemcgNotification localStorageCapacityIsolation makeIPTablesUtilChains "
     "mergeDefaultEvictionSettings protectKernelDefaults registerNode rotateCertificates "
     "runOnce seccompDefault serializeImagePulls serverTLSBootstrap singleProcessOOMKill"},
    {JSON_STRING, "text",
     "address cgroupRoot clusterDomain configMapAndSecretChangeDetectionStrategy "
     "containerLogMaxSize containerLogMonitorInterval containerRuntimeEndpoint contentType "
     "cpuCFSQuotaPeriod cpuManagerPolicy cpuManagerReconcilePeriod "
     "evictionPressureTransitionPeriod fileCheckFrequency hairpinMode healthzBindAddress "
     "httpCheckFrequency imageMaximumGCAge imageMinimumGCAge "
     "imagePullCredentialsVerificationPolicy imageServiceEndpoint kubeletCgroups "
     "kubeReservedCgroup memoryManagerPolicy memoryReservationPolicy nodeStatusReportFrequency "
     "nodeStatusUpdateFrequency podCIDR podLogsDir providerID reservedSystemCPUs resolvConf "
     "runtimeRequestTimeout showHiddenMetricsForVersion shutdownGracePeriod "
     "shutdownGracePeriodCriticalPods staticPodPath staticPodURL "
     "streamingConnectionIdleTimeout syncFrequency systemCgroups systemReservedCgroup "
     "tlsCertFile tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy topologyManagerScope "
     "volumePluginDir volumeStatsAggPeriod"},
    {JSON_ARRAY, "a list",
     "allowedUnsafeSysctls clusterDNS enforceNodeAllocatable "
     "preloadedImagesVerificationAllowlist registerWithTaints reservedMemory "
     "shutdownGracePeriodByPodPriority tlsCipherSuites tlsCurvePreferences"},
    {JSON_OBJECT, "a map",
     "authentication authorization cpuManagerPolicyOptions crashLoopBackOff defaultPodSysctls "
     "evictionHard evictionMinimumReclaim evictionSoft evictionSoftGracePeriod kubeReserved "
     "logging memorySwap qosReserved staticPodURLHeader systemReserved "
     "topologyManagerPolicyOptions tracing userNamespaces"},
};

static const struct {
    const char *name, *hint;
} reserved_fields[] = {
    {"apiVersion", "remove it: gkube writes it to suit kubernetes.version"},
    {"kind", "remove it: gkube writes it"},
    {"cgroupDriver", "remove it: gkube sets it to match the container runtime"},
    {"featureGates", "put the gates under kubernetes.feature_gates"},
};

/* A value of the wrong type would keep the kubelet from starting. */
static int store_typed(const struct field *field, const struct field_group *group, json_t *kubelet)
{
    json_t *value = yaml_tree_json(field->value);
    if (json_is_null(value))
        return 0;
    json_type type = json_is_number(value)    ? JSON_INTEGER
                     : json_is_boolean(value) ? JSON_TRUE
                                              : json_typeof(value);
    if (type != group->type)
        return reject_value(field, group->type_name,
                            "quotes make a value text; a duration has a unit, as in 30s; a list is "
                            "[a, b] and a map is {a: b}");
    return json_set_member(kubelet, field->key->text, value);
}

int read_kubelet_field(const struct field *field, void *kubelet)
{
    const char *name = field->key->text;
    for (size_t i = 0; i < LENGTH(reserved_fields); i++)
        if (str_equal(name, reserved_fields[i].name))
            return reject_key(field, reserved_fields[i].hint,
                              "%s cannot be set under kubernetes.kubelet", name);

    struct strlist known = {0};
    for (size_t i = 0; i < LENGTH(known_fields); i++) {
        struct strlist names = str_words(known_fields[i].names);
        if (strlist_has(names, name))
            return store_typed(field, &known_fields[i], *(json_t **)kubelet);
        STRLIST_EACH(other, names)
            strlist_add(&known, other);
    }
    const char *hint = "use the fields of KubeletConfiguration, as in maxPods, and not flags";
    return reject_key(field, suggestion(name, known, hint), "unknown kubelet setting \"%.120s\"",
                      name);
}

int read_feature_gate(const struct field *field, void *gates)
{
    const char *name = field->key->text;
    if (!made_of(name, ALPHANUMERIC) || !isupper((unsigned char)*name))
        return reject_key(field, "write a gate as in `CPUManagerPolicyAlphaOptions: true`",
                          "\"%.120s\" is not the name of a feature gate", name);
    if (yaml_tree_is_null(field->value))
        return 0;
    bool enabled;
    if (field_boolean(field, &enabled))
        return -1;
    return json_set_member(*(json_t **)gates, name, json_boolean(enabled));
}
