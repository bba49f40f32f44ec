apiVersion: runnermux/v1
kind: RunnerClaim
metadata: {name: build}
spec: {group: 11}
