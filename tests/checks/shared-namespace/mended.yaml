apiVersion: runnermux/v1
kind: RunnerSet
spec:
  target: {name: one}
  runners: [{name: a}]
  tenants:
    web: {namespace: {name: ci-web, create: true}}
---
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  target: {name: two}
  runners: [{name: b}]
  tenants:
    shop: {namespace: {name: ci-shop, create: true}}
