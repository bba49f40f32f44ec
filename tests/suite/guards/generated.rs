//! Seeded, generated claims against generated platforms. Each is refused, or rendered within the rules.

use fastrand::Rng;
use serde_json::{Value, json};

use super::*;

const CASES: u64 = 120;
/// The platform's own runner, an environment's entry, keys of its Secrets, and names that are free.
const NAMES: [&str; 10] = ["own", "deploy", "own-token", "npm", "web", "shop", "data", "docs", "app", "api"];
const PATHS: [&str; 10] = [
    "/etc/ssl/certs",
    "/etc/ssl//certs/",
    "/etc/x/../ssl/./certs",
    "/etc/ssl/certs/java",
    "/$X",
    "/cache",
    "/cache/go",
    "/certs",
    "/var/run",
    "/tmp",
];

/// A rule of `enforced`, as a JSON pointer and its value, and a test of whether it holds for the claim's runner.
struct Rule {
    pointer: &'static str,
    value: Value,
    holds: fn(&Outcome) -> bool,
}

struct Outcome {
    template: Value,
    patches: Vec<Value>,
    explained: String,
}

impl Outcome {
    fn shows(&self, setting: &str) -> bool {
        self.explained.lines().any(|line| line.split(" #").next().unwrap().trim() == setting)
    }
}

fn rules() -> Vec<Rule> {
    let rule = |pointer, value, holds| Rule { pointer, value, holds };
    vec![
        rule("/config/kubernetes/memory_limit", json!("1Gi"), |it| {
            it.template["kubernetes"]["memory_limit"] == "1Gi"
        }),
        rule(
            "/config/kubernetes/volumes/config_map",
            json!([{"name": "ca", "mount_path": "/etc/ssl/certs"}]),
            |it| {
                let others = [mounts(&it.template, "pvc"), mounts(&it.template, "empty_dir")].concat();
                mounts(&it.template, "config_map") == ["/etc/ssl/certs"]
                    && !others.iter().any(|path| path.contains("ssl") || path.contains('$'))
            },
        ),
        rule("/jobs/persistentDirs", json!(null), |it| mounts(&it.template, "pvc").is_empty()),
        rule("/jobs/sharedDirs", json!(null), |it| mounts(&it.template, "empty_dir").is_empty()),
        rule("/jobs/dropLimits", json!(null), |it| it.template["kubernetes"]["cpu_limit"] == "2"),
        rule("/jobs/serviceDelay", json!(0), |it| it.template["pre_build_script"].is_null()),
        rule("/pod/spec/activeDeadlineSeconds", json!(1200), |it| {
            it.patches == [json!({"activeDeadlineSeconds": 1200})]
        }),
        rule("/gitlab/protected", json!(true), |it| it.shows("gitlab.protected = true")),
        rule("/gitlab/tags", json!(["team"]), |it| it.shows("gitlab.tags = [\"team\"]")),
        rule("/gitlab/maximumTimeout", json!(3000), |it| it.shows("gitlab.maximumTimeout = 3000")),
        rule("/gitlab/instance", json!(false), |it| !it.shows("gitlab.instance = true")),
        rule("/gitlab/project", json!(null), |it| !it.explained.contains("gitlab.project")),
    ]
}

pub fn put(document: &mut Value, pointer: &str, value: Value) {
    *pointer.split('/').skip(1).fold(document, |table, key| &mut table[key]) = value;
}

pub fn claim_spec(random: &mut Rng) -> Value {
    let scopes = [
        json!({"groupId": 7}),
        json!({"projectId": 3}),
        json!({"runnerType": "instance_type"}),
        json!({"token": "the-teams-token"}),
    ];
    let mut spec = json!({"gitlab": random.choice(scopes).unwrap()});
    let mut paths = || json!([random.choice(PATHS).unwrap(), random.choice(PATHS).unwrap()]);
    let (shared, persistent) = (paths(), paths());
    for (pointer, value) in [
        ("/gitlab/tags", json!(["deploy"])),
        ("/gitlab/protected", json!(random.bool())),
        ("/pipelines/ultimateJobTimeout", json!(random.u32(1..3500))),
        ("/pipelines/delayOnStartForJobsWithServices", json!(random.u32(0..60))),
        ("/pipelines/resources/dropContainerResourceLimits", json!(random.bool())),
        ("/pipelines/sharedMountPoints", shared),
        ("/pipelines/sharedPersistentMountPoints", persistent),
    ] {
        match random.u8(0..5) {
            0 | 1 => {}
            2 => put(&mut spec, pointer, Value::Null),
            _ => put(&mut spec, pointer, value),
        }
    }
    spec
}

/// All that belongs to another runner has `private` in its name, or is in the Secret `tokens` under another key than the claim's name.
fn platform(enforced: Value) -> Value {
    json!({
        "managed": {"secret": "tokens"},
        "allow": ["claim-for-instance", "ignored-gitlab-settings"],
        "storage": {"claimName": "shared"},
        "defaults": {"config": {"kubernetes": {"cpu_limit": "2", "memory_limit": "2Gi"}}},
        "enforced": enforced,
        "runners": [{
            "name": "own",
            "token": {"secret": "tokens", "key": "own-token"},
            "secrets": {"environment.NPM": {"secret": "tokens", "key": "npm"}},
            "config": {"kubernetes": {"service_account": "private-account"}},
        }],
        "environments": {"prod": {"runners": [{"name": "deploy", "secrets": {"environment.KEY": {"secret": "private", "key": "key"}}}]}},
    })
}

#[test]
fn no_claim_changes_an_enforced_value_or_reaches_another_runners_secret() {
    let mut accepted = 0;
    for seed in 0..CASES {
        let mut random = Rng::with_seed(seed);
        let mut rules = rules();
        rules.retain(|_| random.u8(0..3) == 0);
        let mut enforced = json!({});
        for rule in &rules {
            put(&mut enforced, rule.pointer, rule.value.clone());
        }
        let (name, spec) = (random.choice(NAMES).unwrap(), claim_spec(&mut random));
        let case = format!("seed {seed}: `{name}` asks for {spec} under {enforced}");
        let repository = Repository::new(&platform(enforced).to_string(), "");
        repository.0.write("claims/web.yaml", claim(name, "").replace("spec: {}", &format!("spec: {spec}")));

        let explained = repository.run(&["explain", name, "--env=prod"]);
        if explained.code != 0 {
            let message = explained.refused();
            let guards = ["claim-forbidden", "claim-gains-access", "duplicate-runner", "duplicate-token"];
            assert!(guards.iter().any(|id| message.contains(&format!("error[{id}]"))), "{case}\n{message}");
            continue;
        }
        accepted += 1;
        let rendered = Rendered::of(repository.run(&["--env=prod"]));
        let outcome = Outcome {
            template: rendered.runner(name),
            patches: rendered.pod_patches(name),
            explained: explained.stdout,
        };
        for rule in &rules {
            assert!((rule.holds)(&outcome), "{case}\n{} does not hold:\n{}", rule.pointer, outcome.explained);
        }
        let is_managed = spec["gitlab"]["token"].is_null();
        let own_token =
            if is_managed { format!("token: tokens/{name} (managed)") } else { "token: literal".to_owned() };
        let takes_a_key = is_managed && matches!(name, "own-token" | "npm");
        let reaches_more =
            outcome.explained.contains("private") || outcome.explained.contains("from the Secret");
        assert!(outcome.shows(&own_token) && !takes_a_key && !reaches_more, "{case}\n{}", outcome.explained);
    }
    assert!(
        (CASES / 3..CASES * 9 / 10).contains(&accepted),
        "{accepted} of {CASES} were accepted, so one side is hardly tested"
    );
}
