resource "helm_release" "ci" {
  chart = "gitlab-runner"
  set {
    name  = "runners.tags"
    value = "linux,large"
  }
}
