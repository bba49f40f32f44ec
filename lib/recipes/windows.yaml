# Jobs on Windows nodes
# The manager stays on Linux. In the chart's values: `nodeSelector: {kubernetes.io/os: linux}`.
windows:
  os: windows
  arch: amd64
  config:
    shell: powershell # `pwsh` for images with PowerShell 7
    feature_flags:
      FF_USE_POWERSHELL_PATH_RESOLVER: true # or the Linux manager writes Linux paths
    kubernetes:
      image: mcr.microsoft.com/windows/servercore:ltsc2022 # FILL IN: an image for the nodes' build
      node_selector:
        node.kubernetes.io/windows-build: "10.0.20348" # FILL IN: the nodes' build, which chooses the helper image
      node_tolerations:
        os=windows: NoSchedule # FILL IN: the taint of your Windows nodes
      poll_timeout: 1200 # Windows images take long to pull
