apiVersion: runnermux/v1
kind: RunnerSet
spec:
  target: {name: one}
  managed: {owner: ci}
  runners: [{name: a, gitlab: {group: 1}}]
---
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  target: {name: two}
  managed: {owner: ci, secret: two-tokens}
  runners: [{name: b, gitlab: {group: 1}}]
