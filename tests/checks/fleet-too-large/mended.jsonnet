local runner(n) = { name: 'build-%d' % n, config: { pre_build_script: std.repeat('echo %d; ' % n, 12000) } };
{
  apiVersion: 'runnermux/v1',
  kind: 'RunnerSet',
  spec: { runners: [runner(n) for n in std.range(1, 1)] },
}
