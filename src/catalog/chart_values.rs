//! The names of the chart's values, as of 0.92.

/// The top-level values.
const KNOWN: &str = "affinity automountServiceAccountToken certsSecretName checkInterval concurrent configMapLabels \
    configMaps connectionMaxAge deploymentAnnotations deploymentInitContainers deploymentLabels deploymentLifecycle \
    envVars extraContainers extraEnv extraEnvFrom extraEnvFromRefs extraObjects fullnameOverride gitlabUrl hostAliases \
    hostname hpa image imagePullPolicy imagePullSecrets livenessProbe logFormat logLevel metrics nameOverride namespace \
    nodeSelector podAnnotations podDisruptionBudget podLabels podSecurityContext preEntrypointScript priorityClassName \
    probeTimeoutSeconds rbac readinessProbe replicas resources revisionHistoryLimit runnerRegistrationToken runnerToken \
    runners runtimeClassName schedulerName secrets securityContext sentryDsn service serviceAccount sessionServer \
    shutdown_timeout startupProbe strategy terminationGracePeriodSeconds tolerations topologySpreadConstraints \
    unregisterRunners useTini volumeMounts volumes";

pub fn is_known(name: &str) -> bool {
    KNOWN.split_whitespace().any(|known| known == name)
}
