local runnermux = import 'runnermux.libsonnet';

function(size) {
  apiVersion: 'runnermux/v1',
  kind: 'RunnerSet',
  spec: {
    ignore: ['chart-token-unused'],
    runners: runnermux.matrix({ arch: ['amd64', 'arm64'] }, function(each) {
      name: each.arch,
      arch: each.arch,
      config: { kubernetes: { memory_limit: size } },
    }),
    patches: [{ jsonnet: 'patch.libsonnet' }],
  },
}
