---
# The pod of a job on the runner `gpu`. Only a job decides:
#   - the pod's name, its own labels, and each container's command and variables
#   - the build container's image, if the job names one, and any service containers
#   - each value shown as `job-variable`, and the images `job-image` and `gitlab-runner-helper`
apiVersion: v1
kind: Pod
metadata:
  generateName: runner-
  namespace: ci-jobs
  labels:
    team: ml
    job: job-variable
spec:
  initContainers:
  - name: init-permissions
    securityContext:
      privileged: false
      capabilities:
        drop:
        - NET_RAW
    image: gitlab-runner-helper
    resources: {}
    volumeMounts:
    - name: scripts
      mountPath: /scripts-job-variable
    - name: logs
      mountPath: /logs-job-variable
    - name: repo
      mountPath: /builds
  containers:
  - name: build
    image: ubuntu:24.04
    resources:
      requests:
        cpu: "4"
      limits:
        memory: "32Gi"
        nvidia.com/gpu: 1
    securityContext:
      privileged: false
      capabilities:
        drop:
        - NET_RAW
    stdin: true
    env: []
    volumeMounts:
    - name: shm
      mountPath: /dev/shm
    - name: scripts
      mountPath: /scripts-job-variable
    - name: logs
      mountPath: /logs-job-variable
    - name: repo
      mountPath: /builds
  - name: model-cache
    image: redis:8
    ports:
    - containerPort: 6379
  - name: helper
    securityContext:
      privileged: false
      capabilities:
        drop:
        - NET_RAW
    stdin: true
    image: gitlab-runner-helper
    resources: {}
    volumeMounts:
    - name: scripts
      mountPath: /scripts-job-variable
    - name: logs
      mountPath: /logs-job-variable
    - name: repo
      mountPath: /builds
  tolerations:
  - key: nvidia.com/gpu
    operator: Exists
    effect: NoSchedule
  volumes:
  - name: shm
    emptyDir:
      medium: Memory
      sizeLimit: "8Gi"
  - name: repo
    emptyDir: {}
  - name: scripts
    emptyDir: {}
  - name: logs
    emptyDir: {}
  affinity: {}
  securityContext: {}
  restartPolicy: Never
  enableServiceLinks: false
