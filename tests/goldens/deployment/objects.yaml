apiVersion: apps/v1
kind: Deployment
metadata:
  name: runner-gitlab-runner
  namespace: ci
  labels:
    app: runner-gitlab-runner
    chart: gitlab-runner-0.90.0
    release: runner
spec:
  selector:
    matchLabels:
      app: runner-gitlab-runner
  template:
    metadata:
      labels:
        app: runner-gitlab-runner
      annotations:
        checksum/runnermux: CHECKSUM
    spec:
      serviceAccountName: runner-gitlab-runner
      securityContext:
        fsGroup: 65533
        runAsUser: 100
      terminationGracePeriodSeconds: 3600
      containers:
      - name: manager
        image: gitlab/gitlab-runner:alpine-v19.1.1
        command:
        - /usr/bin/dumb-init
        - "--"
        - /bin/bash
        - "-c"
        - "s=/runnermux/state/scripts/runnermux-supervisor; [ -f $s ] || s=$0/runnermux-supervisor; [ -f $s ] || exec \"$@\"; exec /bin/bash $s \"$0\" \"$@\""
        - /configmaps
        - /bin/bash
        - /configmaps/entrypoint
        env:
        - name: CI_SERVER_URL
          value: https://gitlab.example.com/
        - name: RUNNER_EXECUTOR
          value: kubernetes
        - name: RUNNERMUX_POD_TEMPLATE
          valueFrom:
            fieldRef:
              fieldPath: "metadata.annotations['checksum/runnermux']"
        - name: RUNNERMUX_POD
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: RUNNERMUX_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: HOME
          value: /home/gitlab-runner
        livenessProbe:
          exec:
            command:
            - /bin/sh
            - "-c"
            - "s=/runnermux/state/scripts/check-live; [ -f $s ] || s=/configmaps/check-live; exec /bin/sh $s"
          initialDelaySeconds: 60
          timeoutSeconds: 4
          periodSeconds: 60
        readinessProbe:
          exec:
            command:
            - /bin/sh
            - /runnermux/state/scripts/check-ready
          initialDelaySeconds: 1
          timeoutSeconds: 5
          periodSeconds: 2
          successThreshold: 1
          failureThreshold: 15
        resources: {}
        volumeMounts:
        - name: config
          mountPath: /home/gitlab-runner/.gitlab-runner
        - name: configmaps
          mountPath: /configmaps
        - name: runnermux-secrets-0
          mountPath: /runnermux/secrets/runner-gitlab-runner-runnermux
          readOnly: true
        - name: runnermux-secrets-1
          mountPath: /runnermux/secrets/runner-gitlab-runner-tokens
          readOnly: true
        - name: runnermux-secrets-2
          mountPath: /runnermux/secrets/configmap_company-ca
          readOnly: true
        - name: runnermux-state
          mountPath: /runnermux/state
        - name: runnermux-pauses
          mountPath: /runnermux/pauses
          readOnly: true
      volumes:
      - name: config
        emptyDir:
          medium: Memory
      - name: configmaps
        configMap:
          name: runner-gitlab-runner
      - name: runnermux-secrets-0
        projected:
          sources:
          - secret:
              name: runner-gitlab-runner-runnermux
              optional: true
          defaultMode: 288
      - name: runnermux-secrets-1
        projected:
          sources:
          - secret:
              name: runner-gitlab-runner-tokens
              optional: true
          defaultMode: 288
      - name: runnermux-secrets-2
        projected:
          sources:
          - configMap:
              name: company-ca
              optional: true
          defaultMode: 288
      - name: runnermux-state
        emptyDir:
          medium: Memory
      - name: runnermux-pauses
        configMap:
          name: runner-gitlab-runner-runnermux-pauses
          optional: true
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: runnermux.ci.runner-gitlab-runner
  namespace: other
  labels:
    app: runner-gitlab-runner
    chart: gitlab-runner-0.90.0
    release: runner
    runnermux/manager: runner-gitlab-runner
    runnermux/manager-namespace: ci
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: "Prune=false,Delete=false"
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    kustomize.toolkit.fluxcd.io/prune: disabled
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods/exec
  verbs:
  - create
  - delete
  - get
  - patch
- apiGroups:
  - ""
  resources:
  - pods/attach
  verbs:
  - create
  - delete
  - get
  - patch
- apiGroups:
  - ""
  resources:
  - pods/log
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - delete
  - get
  - update
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - create
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: runnermux.ci.runner-gitlab-runner
  namespace: other
  labels:
    app: runner-gitlab-runner
    chart: gitlab-runner-0.90.0
    release: runner
    runnermux/manager: runner-gitlab-runner
    runnermux/manager-namespace: ci
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: "Prune=false,Delete=false"
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    kustomize.toolkit.fluxcd.io/prune: disabled
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: runnermux.ci.runner-gitlab-runner
subjects:
- kind: ServiceAccount
  name: runner-gitlab-runner
  namespace: ci
