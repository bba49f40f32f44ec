local runnermux = import 'runnermux.libsonnet';

function(objects)
  local tree = runnermux.arrayByKindAndName(runnermux.arrayFromKindAndName(objects));
  local class = runnermux.getByPath(tree, 'Deployment.runner-gitlab-runner.metadata.namespace') + runnermux.gbp(tree, ['None'], '-high');
  tree { Deployment+: { 'runner-gitlab-runner'+: { spec+: { template+: { spec+: { priorityClassName: class } } } } } }
