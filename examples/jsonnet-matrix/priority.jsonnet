// Keeps the manager running when a node is short of memory.
function(objects) objects {
  Deployment: {
    [name]: objects.Deployment[name] { spec+: { template+: { spec+: { priorityClassName: 'ci-manager' } } } }
    for name in std.objectFields(objects.Deployment)
  },
}
