# The plugin's definition. It is no object of the cluster: the sidecar reads it as the file
# /home/argocd/cmp-server/config/plugin.yaml.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: runnermux
spec:
  discover:
    fileName: runnermux.yaml
  generate:
    command: [runnermux, argocd]
  parameters:
    static:
      - name: chart
        title: The chart's directory, or its name in `repo`. By default the app's directory.
      - name: repo
        title: The URL of a chart repository or OCI registry.
      - name: version
        title: The chart's version in `repo`.
      - name: release-name
        title: By default the app's name.
      - name: values-files
        title: Helm values files, relative to the app.
        collectionType: array
      - name: values
        title: Helm values as YAML text. They beat the files.
      - name: files
        title: runnermux configuration. By default runnermux.yaml.
        collectionType: array
      - name: claims
        title: Files or directories that may hold only runner claims.
        collectionType: array
      - name: env
        title: The RunnerSet's environment.
