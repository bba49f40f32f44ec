# A cache in Google Cloud Storage, with the manager's workload identity
# The manager signs each URL, so jobs need no identity. In the chart's values:
#   serviceAccount: {annotations: {iam.gke.io/gcp-service-account: NAME@PROJECT.iam.gserviceaccount.com}}
# That account needs access to the bucket's objects, and the permission `iam.serviceAccounts.signBlob` on itself.
cache-gcs-identity:
  config:
    cache:
      Type: gcs
      Shared: true # a project keeps its cache from one runner to the next
      gcs:
        BucketName: runner-cache # FILL IN
