apiVersion: runnermux/v1
kind: RunnerSet
spec:
  target: {name: one}
  managed: {owner: one}
  runners: [{name: a, gitlab: {group: 1}}]
---
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  target: {name: two}
  managed: {owner: two}
  runners: [{name: b, gitlab: {group: 1}}]
