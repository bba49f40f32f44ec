# The keys of the Secret `runnermux-managed-tokens`. `shop` was reserved by a run that was killed.
web: glrt-compat-web
web.runnermux: '{"version":1,"gitlab":"GITLAB_URL","owner":"platform team","environment":"prod","id":1,"lifetime":7776000,"former":[4]}'
ops: glrt-compat-ops
ops.runnermux: '{"version":1,"gitlab":"GITLAB_URL","owner":"platform team","environment":"prod","id":2}'
gone: glrt-compat-gone
gone.runnermux: '{"version":1,"gitlab":"GITLAB_URL","owner":"platform team","environment":"prod","id":3}'
shop.runnermux: '{"version":1,"gitlab":"GITLAB_URL","owner":"platform team","environment":"prod"}'
unrelated: value
