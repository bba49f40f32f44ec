# The runners in GitLab, with ids from 1, and their marks.
- {group: 11, token: glrt-compat-web, description: web, tags: [web], note: "runnermux/v1 owner=platform%20team env=prod runner=web"}
- {group: 11, token: glrt-compat-ops, description: Ops, tags: [ops], note: "Ask the platform team\n\nrunnermux/v1 owner=platform%20team env=prod runner=ops"}
- {group: 11, token: glrt-compat-gone, description: gone, tags: [gone], note: "runnermux/v1 owner=platform%20team env=prod runner=gone"}
- {group: 12, token: glrt-compat-former, description: web, tags: [web], note: "runnermux/v1 owner=platform%20team env=prod runner=web"}
- {group: 11, token: glrt-compat-staging, description: web, tags: [web], note: "runnermux/v1 owner=platform%20team env=staging runner=web"}
