//! `init` and its recipes. `cluster::real_runner::recipes` has the real runner make a pod of each.

use crate::support::fleet::*;
use crate::support::{Sandbox, objects, repo};

pub fn recipes() -> Vec<String> {
    let list = Sandbox::new().runnermux(&["init", "--list"], "").ok();
    list.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn the_bare_file_passes_strict_and_keeps_jobs_from_the_managers_namespace() {
    let sandbox = Sandbox::new();
    let file = sandbox.runnermux(&["init"], "").ok();
    assert_eq!(objects(&file)[0]["spec"]["defaults"]["config"]["kubernetes"]["namespace"], "runner-jobs");
    sandbox.write("runnermux.yaml", file);
    assert!(
        sandbox
            .runnermux(&["check", "--strict", "-f", "."], "")
            .ok()
            .contains("0 errors, 0 warnings, 0 notes")
    );
    assert_eq!(Rendered::of(sandbox.runnermux(&["--strict", "-f", "."], chart())).slugs(), ["build"]);
}

#[test]
fn each_recipe_is_listed_and_in_the_manual() {
    let files = repo("lib/recipes").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<String> =
        files.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned()).collect();
    let mut listed = recipes();
    files.sort();
    listed.sort();
    assert_eq!(files, listed);
    let manual = std::fs::read_to_string(repo("docs/recipes.md")).unwrap();
    listed.iter().for_each(|name| assert!(manual.contains(&format!("`{name}`")), "{name}"));
}

#[test]
fn each_recipe_passes_strict_alone_and_with_any_that_it_does_not_contradict() {
    let (recipes, sandbox, chart) = (recipes(), Sandbox::new(), chart());
    let mut refused = 0;
    for (index, first) in recipes.iter().enumerate() {
        for second in &recipes[index..] {
            let made = sandbox.runnermux(&["init", "--with", first, "--with", second], "");
            if made.code != 0 {
                assert!(made.refused().contains(&format!("cannot have both `{first}` and `{second}`")));
                refused += 1;
                continue;
            }
            sandbox.write("set.yaml", made.stdout);
            let explained = sandbox.runnermux(&["explain", "-f", "set.yaml"], "").ok();
            let undoes_another =
                |line: &&str| line.split_once("overrides").is_some_and(|(_, old)| old.contains("(profile"));
            assert_eq!(explained.lines().find(undoes_another), None, "{first} and {second}");
            let checked =
                sandbox.runnermux(&["check", "--strict", "-f", "set.yaml", "--manifests=-"], &chart);
            assert_eq!(checked.code, 0, "{first} and {second}:\n{}", checked.stderr);
        }
    }
    // Fifteen pairs of caches, and eight others.
    assert_eq!(refused, 23);
}

#[test]
fn an_unknown_recipe_is_bad_usage_and_the_nearest_is_named() {
    let output = Sandbox::new().runnermux(&["init", "--with=dnid"], "");
    assert_eq!((output.code, output.stdout.as_str()), (2, ""));
    assert!(output.stderr.contains("dind"), "{}", output.stderr);
}
