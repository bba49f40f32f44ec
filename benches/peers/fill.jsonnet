// What a Jsonnet user does without runnermux: index the objects, and fill one template per runner.
local lib = import 'runnermux.libsonnet';
local objects = lib.arrayByKindAndName(std.filter(function(object) object != null, std.parseYaml(importstr 'stream.yaml')));
local template = importstr 'template.toml';

lib.arrayFromKindAndName(objects {
  ConfigMap+: {
    'runner-gitlab-runner'+: {
      data+: { ['config.template.%s.toml' % runner.name]: template % runner for runner in import 'params.json' },
    },
  },
})
