local runner(team) = { name: team.name };
{
  apiVersion: 'runnermux/v1',
  kind: 'RunnerSet',
  spec: { runners: [runner({ name: 'build' })] },
}
