# A cache in S3, or in a store like it, with keys
# FILL IN: create the Secret `cache-s3` in the manager's namespace, with the keys `access-key` and `secret-key`.
# Leave `runners.cache` out of the chart's values.
cache-s3:
  config:
    cache:
      Type: s3
      Shared: true # a project keeps its cache from one runner to the next
      s3:
        ServerAddress: s3.amazonaws.com # FILL IN, for another store
        BucketName: runner-cache # FILL IN
        BucketLocation: eu-west-1 # FILL IN
        AuthenticationType: access-key
  secrets:
    cache.s3.AccessKey: {secret: cache-s3, key: access-key}
    cache.s3.SecretKey: {secret: cache-s3, key: secret-key}
