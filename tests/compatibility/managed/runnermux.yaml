apiVersion: runnermux/v1
kind: RunnerSet
spec:
  target: {namespace: ci}
  managed: {owner: platform team}
  storage: {claimName: shared}
  ignore: [chart-token-unused]
  defaults: {config: {kubernetes: {cpu_limit: "2", memory_limit: 2Gi}}}
  enforced: {config: {kubernetes: {memory_limit: 2Gi}}}
  runners:
    - name: Ops
      gitlab: {group: acme/web, tags: [ops], locked: true, note: Ask the platform team}
  environments: {prod: {}}
