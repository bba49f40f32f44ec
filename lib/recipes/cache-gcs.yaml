# A cache in Google Cloud Storage, with a service account's key
# FILL IN: create the Secret `cache-gcs` in the manager's namespace. Its key `access-id` is the `client_email` of the
# account's JSON key, and `private-key` is its `private_key`, with real line breaks.
# Leave `runners.cache` out of the chart's values.
cache-gcs:
  config:
    cache:
      Type: gcs
      Shared: true # a project keeps its cache from one runner to the next
      gcs:
        BucketName: runner-cache # FILL IN
  secrets:
    cache.gcs.AccessID: {secret: cache-gcs, key: access-id}
    cache.gcs.PrivateKey: {secret: cache-gcs, key: private-key}
