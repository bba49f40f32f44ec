{
  apiVersion: 'runnermux/v1',
  kind: 'RunnerSet',
  spec: { runners: [{ name: 'build', config: { pre_build_script: std.repeat('true; true; true', 100 * 64) } }] },
}
