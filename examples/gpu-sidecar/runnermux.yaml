# A job's pod as plain Kubernetes YAML. See the result with `runnermux explain gpu --pod`.
apiVersion: runnermux/v1
kind: RunnerSet
metadata: {name: ci}
spec:
  enforced:
    config:
      kubernetes: {privileged: false}
  runners:
    - name: gpu
      pod:
        metadata:
          namespace: ci-jobs
          labels: {team: ml, job: "${CI_JOB_ID}"}
        spec:
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: build
              image: "ubuntu:24.04"
              resources:
                requests: {cpu: 4}
                limits: {memory: 32Gi, nvidia.com/gpu: 1}
              volumeMounts:
                - {name: shm, mountPath: /dev/shm}
            - name: model-cache
              image: "redis:8"
              ports:
                - containerPort: 6379
          volumes:
            - name: shm
              emptyDir: {medium: Memory, sizeLimit: 8Gi}
      podPatches:
        - name: no service links
          type: json
          patch:
            - {op: add, path: /enableServiceLinks, value: false}
