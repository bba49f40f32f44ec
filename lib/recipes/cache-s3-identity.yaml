# A cache in S3, with the manager's IAM role
# The manager signs each URL, so jobs need no role. In the chart's values:
#   serviceAccount: {annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::ACCOUNT:role/ROLE"}}
# The role must be allowed to get and put the bucket's objects.
cache-s3-identity:
  config:
    cache:
      Type: s3
      Shared: true # a project keeps its cache from one runner to the next
      s3:
        BucketName: runner-cache # FILL IN
        BucketLocation: eu-west-1 # FILL IN
        AuthenticationType: iam
