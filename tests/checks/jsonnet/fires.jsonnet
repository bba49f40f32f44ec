local runner(team) = { name: team.nmae };
{
  apiVersion: 'runnermux/v1',
  kind: 'RunnerSet',
  spec: { runners: [runner({ name: 'build' })] },
}
