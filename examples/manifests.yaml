---
# Source: gitlab-runner/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: runner-gitlab-runner
  namespace: "ci"
  labels:
    app: runner-gitlab-runner
    chart: gitlab-runner-0.90.0
    release: "runner"
---
# Source: gitlab-runner/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: runner-gitlab-runner
  namespace: "ci"
  labels:
    app: runner-gitlab-runner
    chart: gitlab-runner-0.90.0
    release: "runner"
data:
  entrypoint: |
    #!/bin/bash
    set -e
    export CONFIG_PATH_FOR_INIT=/home/gitlab-runner/.gitlab-runner/
    mkdir -p "$CONFIG_PATH_FOR_INIT"
    cp /configmaps/config.toml "$CONFIG_PATH_FOR_INIT"
    [ ! -f /secrets/runner-token ] || export CI_SERVER_TOKEN="$(</secrets/runner-token)"
    [ ! -f /secrets/runner-registration-token ] || export REGISTRATION_TOKEN="$(</secrets/runner-registration-token)"
    sh /configmaps/register-the-runner
    bash /configmaps/pre-entrypoint-script
    exec /entrypoint run --working-directory=/home/gitlab-runner
  config.toml: |
    concurrent = 10
    check_interval = 3
  config.template.toml: |
    [[runners]]
      [runners.kubernetes]
        namespace = "ci"
        image = "alpine"
  register-the-runner: |
    #!/bin/sh
    /entrypoint register --template-config /configmaps/config.template.toml --non-interactive
  check-live: |
    #!/bin/bash
    pgrep -f 'register-the-runner|gitlab.*runner' >/dev/null
  pre-entrypoint-script: ""
---
# Source: gitlab-runner/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: runner-gitlab-runner
  namespace: "ci"
  labels:
    app: runner-gitlab-runner
    chart: gitlab-runner-0.90.0
    release: "runner"
rules:
  - {apiGroups: [""], resources: ["*"], verbs: ["*"]}
---
# Source: gitlab-runner/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: runner-gitlab-runner
  namespace: "ci"
  labels:
    app: runner-gitlab-runner
    chart: gitlab-runner-0.90.0
    release: "runner"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: runner-gitlab-runner
subjects:
  - kind: ServiceAccount
    name: runner-gitlab-runner
    namespace: "ci"
---
# Source: gitlab-runner/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runner-gitlab-runner
  namespace: "ci"
  labels:
    app: runner-gitlab-runner
    chart: gitlab-runner-0.90.0
    release: "runner"
spec:
  selector:
    matchLabels:
      app: runner-gitlab-runner
  template:
    metadata:
      labels:
        app: runner-gitlab-runner
      annotations:
        checksum/configmap: "22bfbdbcdaf03f0ed76810b353f3be0d4110f14e17a7afb0ff8a4934e0a734e4"
    spec:
      serviceAccountName: runner-gitlab-runner
      securityContext:
        fsGroup: 65533
        runAsUser: 100
      terminationGracePeriodSeconds: 3600
      containers:
        - name: manager
          image: gitlab/gitlab-runner:alpine-v19.1.1
          command: [/usr/bin/dumb-init, --, /bin/bash, /configmaps/entrypoint]
          env:
            - name: CI_SERVER_URL
              value: "https://gitlab.example.com/"
            - name: RUNNER_EXECUTOR
              value: kubernetes
          lifecycle:
            preStop:
              exec:
                command: [/entrypoint, unregister, --all-runners]
          livenessProbe:
            exec:
              command: [/bin/bash, /configmaps/check-live]
            initialDelaySeconds: 60
            timeoutSeconds: 4
            periodSeconds: 60
          readinessProbe:
            exec:
              command: [pgrep, gitlab.*runner]
            initialDelaySeconds: 60
            timeoutSeconds: 4
            periodSeconds: 60
            successThreshold: 1
            failureThreshold: 3
          resources: {}
          volumeMounts:
            - {name: config, mountPath: /home/gitlab-runner/.gitlab-runner}
            - {name: configmaps, mountPath: /configmaps}
      volumes:
        - name: config
          emptyDir: {medium: Memory}
        - name: configmaps
          configMap:
            name: runner-gitlab-runner
