//! Seeded, generated claims of one tenant, beside another tenant and the platform's own runner.

use fastrand::Rng;
use serde_json::{Value, json};

use super::generated::{claim_spec, put};
use super::*;

const CASES: u64 = 60;
const NAMES: [&str; 10] = ["a", "b", "c", "d", "e", "f", "g", "shop-a", "own", "key"];
const TAGS: [&str; 9] = ["web", "web", "web-a", "web-b", "web-c", "web-d", "shop", "webs", "web-a,shop"];
const PROFILES: [&str; 9] =
    ["", "", "", "large", "large", "capped", "large, capped", "private", "large,private"];
/// Where a link in the tenant's directory leads, and whether that makes it broken.
const LINKS: [(&str, bool); 6] = [
    ("0.json", false),
    ("1.json", false),
    ("../web-shop", false),
    ("../web-shop/a.yaml", false),
    ("..", true),
    ("nowhere", true),
];

/// All that is not `web`'s has `private` in its name.
fn platform() -> Value {
    let namespace = |name: &str| json!({"name": name, "create": true, "quota": {"requests.cpu": 9}});
    json!({
        "faultyClaims": "leaveOut",
        "global": {"concurrent": 12},
        "managed": {"secret": "tokens"},
        "storage": {"claimName": "shared"},
        "defaults": {"config": {"cache": {"Type": "s3", "s3": {"BucketName": "cache"}}}},
        "profiles": {
            "large": {"config": {"kubernetes": {"cpu_request": "4"}}},
            "capped": {"config": {"limit": 3}},
            "private": {"secrets": {"environment.KEY": {"secret": "private", "key": "key"}}},
        },
        "tenants": {
            "web": {
                "groups": [7], "tags": ["web", "web-*"], "profiles": ["large", "capped"],
                "maxJobs": 4, "maxTimeout": 3000, "namespace": namespace("ci-web"),
            },
            "web-shop": {"groups": [8], "projects": [3], "tags": ["shop"], "use": ["private"], "maxJobs": 6, "namespace": namespace("private")},
        },
        "runners": [{"name": "web-own", "token": {"secret": "tokens", "key": "web-key"}, "config": {"limit": 2}}],
    })
}

fn generated_claim(random: &mut Rng) -> String {
    let mut spec = claim_spec(random);
    // Most get a sound scope, or hardly any would be accepted.
    if random.u8(0..5) > 0 {
        spec["gitlab"] = json!({"groupId": random.choice([7, 7, 7, 7, 7, 7, 8]).unwrap()});
        put(&mut spec, "/gitlab/tags", json!([random.choice(TAGS).unwrap()]));
    }
    let annotations = json!({"runnermux/use": random.choice(PROFILES).unwrap()});
    let metadata =
        json!({"name": random.choice(NAMES).unwrap(), "namespace": "private", "annotations": annotations});
    let text = json!({"apiVersion": "gitlab-pipelines.svcs.puzl.cloud/v1", "kind": "GitLabRunnerClaim", "metadata": metadata, "spec": spec});
    let text = text.to_string();
    if random.u8(0..12) == 0 { text[..random.usize(1..text.len())].to_owned() } else { text }
}

fn repository() -> Repository {
    let sandbox = Sandbox::new();
    sandbox.write("platform.yaml", set(&platform().to_string()));
    let spec = "gitlab: {groupId: 8, tags: [shop]}, pipelines: {sharedPersistentMountPoints: [/cache]}";
    sandbox.write("claims/web-shop/a.yaml", claim("a", spec)).write("claims/web/.gitkeep", "");
    Repository(sandbox)
}

/// The values of the rows of `explain` that begin with `setting`.
fn shown<'a>(explained: &'a str, setting: &str) -> Vec<&'a str> {
    let rows = explained.lines().filter_map(|line| line.split(" #").next()?.trim().strip_prefix(setting));
    rows.map(|row| row.split_once(" = ").unwrap().1).collect()
}

#[track_caller]
fn assert_is_within_the_rules(slug: &str, rendered: &Rendered, explained: &str, case: &str) {
    let runner = rendered.runner(slug);
    let kubernetes = &runner["kubernetes"];
    let is_own_tag = |tags: &&str| {
        let tags: Vec<String> = serde_json::from_str(tags).unwrap();
        tags.iter().all(|tag| (tag == "web" || tag.starts_with("web-")) && !tag.contains(','))
    };
    let mut volumes = kubernetes["volumes"]["pvc"].as_array().into_iter().flatten();
    for (rule, holds) in [
        ("name", slug.starts_with("web-") && !slug.starts_with("web-shop-") && slug != "web-key"),
        ("scope", shown(explained, "gitlab.group") == ["7"]),
        ("token", explained.contains(&format!("token: tokens/{slug} (managed)"))),
        ("tags", shown(explained, "gitlab.tags").iter().all(is_own_tag)),
        (
            "timeout",
            rendered.pod_patches(slug)[0]["activeDeadlineSeconds"].as_u64().is_some_and(|most| most <= 3000),
        ),
        (
            "namespace",
            kubernetes["namespace"] == "ci-web" && kubernetes["service_account"] == "runnermux-jobs",
        ),
        ("cache", runner["cache"]["Path"] == "tenants/web"),
        (
            "directories",
            volumes.all(|volume| volume["sub_path"].as_str().unwrap().starts_with("tenants/web/")),
        ),
        ("secrets", !explained.contains("private")),
    ] {
        assert!(holds, "{case}\nthe rule on {rule} does not hold:\n{explained}");
    }
}

#[test]
fn no_claim_leaves_its_tenants_bounds_or_changes_another_runner() {
    let alone = repository().render();
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..CASES {
        let mut random = Rng::with_seed(seed);
        let claims: Vec<String> = (0..3).map(|_| generated_claim(&mut random)).collect();
        let case = format!("seed {seed}:\n{}", claims.join("\n"));
        let repository = repository();
        for (index, text) in claims.iter().enumerate() {
            repository.0.write(&format!("claims/web/{index}.json"), text);
        }
        let (target, is_broken) = random.choice(LINKS).unwrap();
        std::os::unix::fs::symlink(target, repository.0.path("claims/web/link")).unwrap();
        let case = format!("{case}\nwith a link to {target}");
        let output = repository.run(&[]);
        assert_eq!(output.code, 0, "{case}\n{}", output.stderr);
        let rendered = Rendered::of(output);

        let mut added = rendered.templates();
        for (slug, template) in alone.templates() {
            assert_eq!(added.remove(&slug), Some(template), "{case}");
        }
        let jobs: u64 = added.keys().map(|slug| rendered.runner(slug)["limit"].as_u64().unwrap()).sum();
        assert!(jobs <= 4, "{case}");
        for slug in added.keys() {
            assert_is_within_the_rules(slug, &rendered, &repository.run(&["explain", slug]).ok(), &case);
        }
        // No claim is dropped in silence.
        assert_eq!(
            rendered.stderr.contains("claim-left-out"),
            is_broken || added.len() < claims.len(),
            "{case}"
        );
        accepted += added.len();
        refused += claims.len() - added.len();
    }
    assert!(
        accepted > 20 && refused > 20,
        "{accepted} were accepted and {refused} refused, so one side is hardly tested"
    );
}
