// Helpers for runnermux configuration and patches. `import 'runnermux.libsonnet'` finds this file
// inside runnermux; for another Jsonnet tool, copy it into the library path.

local position = 'runnermux.position';

{
  // A list of Kubernetes objects as a tree: `tree.<Kind>.<name>`. Objects of one kind and name in
  // different namespaces are keyed `<namespace>/<name>`. Each remembers its place in a hidden field.
  arrayByKindAndName(objects)::
    local placed = std.mapWithIndex(
      function(index, object)
        assert std.isObject(object) && std.objectHas(object, 'kind') : 'item %d is not an object with a kind' % index;
        object { [position]:: index },
      objects
    );
    local byName(ofKind) =
      local names = [object.metadata.name for object in ofKind];
      local key(object) =
        if std.count(names, object.metadata.name) == 1 then object.metadata.name
        else std.get(object.metadata, 'namespace', '') + '/' + object.metadata.name;
      { [key(object)]: object for object in ofKind };
    {
      [kind]: byName([object for object in placed if object.kind == kind])
      for kind in std.set([object.kind for object in placed])
    },

  // The tree as a list again, in the original order. Objects that were added, or replaced whole,
  // come last, by kind and name. A hidden or null entry is left out.
  arrayFromKindAndName(tree)::
    local all = [
      tree[kind][name]
      for kind in std.objectFields(tree)
      for name in std.objectFields(tree[kind])
      if tree[kind][name] != null
    ];
    local isPlaced(object) = std.objectHasAll(object, position);
    std.sort(std.filter(isPlaced, all), function(object) object[position])
    + [object for object in all if !isPlaced(object)],

  // The value at `path`, or `default` if a field on the way is missing or hidden. The path is a
  // string with dots, or a list of keys, which a key such as `config.toml` needs.
  getByPath(object, path, default=null)::
    assert std.isString(path) || std.isArray(path) : 'a path is a string or a list of keys, not ' + std.type(path);
    local keys = if std.isString(path) then std.split(path, '.') else path;
    local descend(value, depth) =
      if depth == std.length(keys) then value
      else if !std.isObject(value) then error 'cannot look up %s in %s' % [keys[depth], std.type(value)]
      else if std.objectHas(value, keys[depth]) then descend(value[keys[depth]], depth + 1)
      else default;
    descend(object, 0),

  gbp:: self.getByPath,

  // Every combination of the values in `axes`, an object of lists, each passed through `make`.
  // The axis that sorts last changes fastest.
  matrix(axes, make=function(combination) combination)::
    local widen(combinations, axis) = [
      combination { [axis]: value }
      for combination in combinations
      for value in axes[axis]
    ];
    std.map(make, std.foldl(widen, std.objectFields(axes), [{}])),
}
