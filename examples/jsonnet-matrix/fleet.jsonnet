// One runner for each architecture and size. Try `--tla-code concurrent=60`.
local runnermux = import 'runnermux.libsonnet';

local memory = { small: '2Gi', large: '16Gi' };

function(concurrent=30) {
  apiVersion: 'runnermux/v1',
  kind: 'RunnerSet',
  metadata: { name: 'ci' },
  spec: {
    global: { concurrent: concurrent },
    runners: runnermux.matrix(
      { arch: ['amd64', 'arm64'], size: std.objectFields(memory) },
      function(runner) {
        name: '%(arch)s-%(size)s' % runner,
        arch: runner.arch,
        config: { kubernetes: { namespace: 'ci-jobs', image: 'alpine:3.22', memory_limit: memory[runner.size] } },
      }
    ),
    patches: [{ jsonnet: 'priority.jsonnet' }],
  },
}
