use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::*;

fn patched(spec: Json, patch: Json, kind: PatchKind) -> Result<Json, String> {
    apply(&spec.into(), &patch.into(), kind, Type::POD_SPEC)
        .map(|node| node.to_json())
        .map_err(|(_, message)| message)
}

fn two_containers() -> Json {
    json!({"containers": [{"name": "build", "image": "a"}, {"name": "helper"}], "hostPID": true})
}

#[test]
fn a_strategic_patch_merges_containers_by_name_and_puts_new_ones_first() {
    let patch = json!({"containers": [{"name": "side"}, {"name": "build", "tty": true}], "hostPID": null});
    let expected = json!({"containers": [{"name": "side"}, {"name": "build", "image": "a", "tty": true}, {"name": "helper"}]});
    assert_eq!(patched(two_containers(), patch, PatchKind::Strategic), Ok(expected));
}

#[test]
fn directives_delete_an_item_or_replace_the_list() {
    let names = |containers: Json| {
        patched(two_containers(), json!({"containers": containers}), PatchKind::Strategic).unwrap()["containers"].clone()
    };
    assert_eq!(names(json!([{"name": "build", "$patch": "delete"}])), json!([{"name": "helper"}]));
    assert_eq!(names(json!([{"$patch": "replace"}, {"name": "only"}])), json!([{"name": "only"}]));
}

#[test]
fn a_merge_patch_replaces_a_list_whole() {
    let patch = json!({"containers": [{"name": "side"}], "hostPID": null});
    assert_eq!(
        patched(two_containers(), patch, PatchKind::Merge),
        Ok(json!({"containers": [{"name": "side"}]}))
    );
}

#[test]
fn a_json_patch_counts_items() {
    let patch = json!([{"op": "remove", "path": "/containers/0"}, {"op": "replace", "path": "/hostPID", "value": false}]);
    assert_eq!(
        patched(two_containers(), patch, PatchKind::Json),
        Ok(json!({"containers": [{"name": "helper"}], "hostPID": false}))
    );
}

#[test]
fn a_patch_that_cannot_apply_says_why() {
    for (patch, kind, words) in [
        (json!({"containers": [{"image": "a"}]}), PatchKind::Strategic, "needs `name`"),
        (json!({"$patch": "merge"}), PatchKind::Strategic, "`replace` or `delete`"),
        (json!([]), PatchKind::Merge, "is a table"),
        (json!([{"op": "remove", "path": "/volumes"}]), PatchKind::Json, "on `/volumes` fails"),
    ] {
        let message = patched(two_containers(), patch, kind).unwrap_err();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn composing_keeps_a_removal_for_the_pod_that_both_will_patch() {
    let (first, second) = (json!({"hostIPC": true}), json!({"hostIPC": null, "hostPID": null}));
    let both = strategic::compose(&first.into(), &second.into(), Type::POD_SPEC).unwrap();
    assert_eq!(both.to_json(), json!({"hostPID": null}));
}

fn random_patch(random: &mut Rng) -> (PatchKind, Node) {
    let name = random.choice(["build", "helper", "side"]).unwrap();
    let variable = json!({"name": format!("V{}", random.u8(0..4)), "value": random.u8(..).to_string()});
    let privileged = |flag: bool| json!({"name": name, "securityContext": {"privileged": flag}});
    let (kind, body) = match random.u8(0..40) {
        0 => (PatchKind::Json, json!([{"op": "add", "path": "/containers/0/tty", "value": random.bool()}])),
        1 => (PatchKind::Strategic, json!({"containers": [{"name": "side", "$patch": "delete"}]})),
        2 => (
            PatchKind::Strategic,
            json!({"nodeSelector": random.choice([json!(null), json!("text")]).unwrap()}),
        ),
        3..=5 => (
            PatchKind::Strategic,
            json!({"containers": [privileged(random.bool()), privileged(random.bool())]}),
        ),
        6..=9 => (PatchKind::Merge, json!({"nodeSelector": {name: random.u8(..).to_string()}})),
        10..=15 => (PatchKind::Strategic, json!({"NodeSelector": {name: random.u8(..).to_string()}})),
        16..=25 => (PatchKind::Strategic, json!({"containers": [privileged(random.bool())]})),
        _ => (PatchKind::Strategic, json!({"containers": [{"name": name, "env": [variable]}]})),
    };
    (kind, body.into())
}

fn with_sorted_lists(json: Json) -> Json {
    match json {
        Json::Array(items) => {
            let mut items: Vec<Json> = items.into_iter().map(with_sorted_lists).collect();
            items.sort_by_key(|item| item["name"].to_string());
            items.into()
        }
        Json::Object(map) => map.into_iter().map(|(key, value)| (key, with_sorted_lists(value))).collect(),
        scalar => scalar,
    }
}

#[test]
fn joining_patches_changes_nothing_but_the_order_of_items() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let patches: Vec<(PatchKind, Node)> = (0..24).map(|_| random_patch(&mut random)).collect();
        let each = || patches.iter().map(|(kind, body)| (*kind, body));
        let start = Node::from(json!({"spec": two_containers()}));
        let results = [pod::apply_in_turn(start.clone(), each()), pod::apply_in_any_order(start, each())];
        let [in_turn, joined] = results.map(|pod| with_sorted_lists(pod.unwrap().to_json()));
        assert_eq!(joined, in_turn, "seed {seed}");
    }
}
