# One NVIDIA GPU for each job
# The nodes need NVIDIA's device plugin.
gpu:
  config:
    kubernetes:
      node_tolerations:
        nvidia.com/gpu: NoSchedule # FILL IN: the taint of your GPU nodes
  pod:
    spec:
      containers:
        - name: build
          resources:
            limits: {nvidia.com/gpu: 1} # FILL IN: how many a job gets
