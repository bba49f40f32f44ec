# A cache in Azure Blob Storage, with the jobs' workload identity
# The identity is the job pod's, so every job can reach the whole container. It needs the role
# `Storage Blob Data Contributor`, and gitlab-runner 17.7. The chart's values need nothing.
cache-azure-identity:
  config:
    cache:
      Type: azure
      Shared: true # a project keeps its cache from one runner to the next
      azure:
        AccountName: runnercache # FILL IN
        ContainerName: runner-cache # FILL IN
    kubernetes:
      # FILL IN: an account in the jobs' namespace, with the annotation `azure.workload.identity/client-id`
      service_account: cache-azure
      pod_labels:
        azure.workload.identity/use: "true"
