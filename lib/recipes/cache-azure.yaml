# A cache in Azure Blob Storage, with the account's key
# FILL IN: create the Secret `cache-azure` in the manager's namespace, with the key `account-key`.
# Leave `runners.cache` out of the chart's values.
cache-azure:
  config:
    cache:
      Type: azure
      Shared: true # a project keeps its cache from one runner to the next
      azure:
        AccountName: runnercache # FILL IN
        ContainerName: runner-cache # FILL IN
  secrets:
    cache.azure.AccountKey: {secret: cache-azure, key: account-key}
