//! Trust follows the path, and nothing that looks like configuration is passed over in silence.

use std::os::unix::fs::symlink;

use super::*;

const ONLY_A_CLAIM: &str = "under `--claims`";

#[test]
fn a_runner_set_among_the_claims_is_refused_by_whichever_path_it_is_reached() {
    let intruder = set("runners: [{name: intruder}]");
    for (file, link, path) in [
        ("claims/team.yaml", None, "."),
        ("claims/team.yaml", None, "claims/../claims/team.yaml"),
        ("claims/.hidden/team.yaml", None, "claims/.hidden"),
        ("claims/.hidden/team.yaml", Some(("claims/.hidden/team.yaml", "link.yaml")), "link.yaml"),
        ("elsewhere/team.yaml", Some(("../elsewhere/team.yaml", "claims/link.yaml")), "elsewhere"),
        ("elsewhere/team.yaml", Some(("../elsewhere", "claims/link")), "elsewhere/team.yaml"),
    ] {
        let repository = Repository::new("{}", IN_A_GROUP);
        repository.0.write(file, &intruder);
        if let Some((target, name)) = link {
            symlink(target, repository.0.path(name)).unwrap();
        }
        let message = repository.run(&["-f", path]).refused();
        assert!(message.contains(ONLY_A_CLAIM), "{file} through {path}:\n{message}");
    }
}

#[test]
fn a_file_among_the_claims_is_no_template_patch_import_or_chart() {
    let (template, patch) = ("limit = 1\n", "function(objects) objects\n");
    for (platform, file, text) in [
        ("defaults: {templateFile: claims/t.tpl}", "claims/t.tpl", template),
        ("patches: [{jsonnet: claims/p.libsonnet}]", "claims/p.libsonnet", patch),
        ("patches: [{jsonnet: outer.libsonnet}]", "claims/p.libsonnet", patch),
    ] {
        let repository = Repository::new(platform, IN_A_GROUP);
        repository.0.write(file, text).write("outer.libsonnet", "import 'claims/p.libsonnet'\n");
        let message = repository.run(&[]).refused();
        assert!(message.contains(ONLY_A_CLAIM), "{platform}:\n{message}");
    }
    let repository = Repository::new("{}", IN_A_GROUP);
    let output = repository
        .0
        .write("claims/chart.txt", chart())
        .runnermux(&["--claims=claims", "--manifests=claims/chart.txt"], "");
    assert!(output.refused().contains(ONLY_A_CLAIM));
}

#[test]
fn claims_that_two_paths_reach_are_read_once() {
    let repository = Repository::new("runners: [{name: own}]", IN_A_GROUP);
    let twice = Rendered::of(repository.run(&["-f", ".", "--claims", "./claims", "--strict"]));
    assert_eq!(twice.text, repository.render().text);
    assert_eq!(twice.slugs(), ["own", "web"]);
}

#[test]
fn a_file_that_is_nearly_configuration_gets_a_warning() {
    let lost = claim("lost", IN_A_GROUP);
    for (file, text) in [
        ("claims/lost.yam", lost.as_str()),
        ("claims/lost", &lost),
        ("claims/.lost.yaml", &lost),
        ("claims/team/lost.yaml.bak", &lost),
        ("claims/lost.yaml", ""),
        ("claims/lost.yaml", "# to do\n---\n"),
        ("claims/lost.json", "{}"),
        ("claims/lost.yaml", "spec: {pipelines: {}}\n"),
        ("claims/lost.yaml", "kind: GitLabRunerClaim\n"),
        ("fleet/lost.yaml", "defaults: {config: {limit: 1}}\n"),
        ("fleet/lost.toml", "[[runner]]\nname = \"gpu\"\n"),
        ("fleet/lost.toml", "concurent = 4\n"),
        ("fleet/lost.tml", "[[runners]]\nname = \"gpu\"\ntoken = \"hunter2hunter2\"\n"),
    ] {
        let repository = Repository::new("{}", IN_A_GROUP);
        repository.0.write("fleet/own.yaml", set("runners: [{name: own}]")).write(file, text);
        let checked = repository.run(&["check", "--format=json", "--strict", "-f", "fleet"]);
        assert_eq!((ids(&checked), checked.code), (vec!["passed-over".to_owned()], 1), "{file}: {text}");
        assert!(checked.stdout.contains(file) && !checked.stdout.contains("hunter2"), "{}", checked.stdout);
    }
}

#[test]
fn the_other_files_of_a_repository_get_none() {
    let repository = Repository::new("{}", IN_A_GROUP);
    let web = claim("web", IN_A_GROUP);
    for (file, text) in [
        ("claims/README.md", web.as_str()),
        ("claims/HOWTO", &format!("Write this:\n\n{web}")),
        ("claims/new.sh", &format!("#!/bin/sh\n{{\ncat <<E\n{web}E\n}}\n")),
        ("claims/web.yaml~", &web),
        ("claims/.web.yaml.swp", &web),
        ("claims/.gitkeep", ""),
        ("claims/owners.yaml", "team: web\n"),
        ("claims/kustomization.yaml", "kind: Kustomization\nresources: [web.yaml]\n"),
        ("fleet/own.yaml", &set("runners: [{name: own, templateFile: own.toml}]")),
        ("fleet/own.toml", "[kubernetes]\nimage = \"alpine\"\n"),
        ("fleet/values.yaml", ""),
        ("fleet/Cargo.toml", "[package]\nname = \"x\"\n"),
    ] {
        repository.0.write(file, text);
    }
    repository.0.write("claims/logo.png", b"\x89PNG\0\xff");
    assert_eq!(repository.ids(&["-f", "fleet"]), [""; 0]);
}

#[test]
fn a_block_at_the_end_of_a_file_needs_no_final_newline() {
    let clean = set("runners:\n- name: a\n  config:\n    pre_build_script: |\n      echo hi");
    let render =
        |text: &str| Sandbox::new().write("set.yaml", text).runnermux(&["-f", "set.yaml"], chart()).ok();
    assert_eq!(render(clean.trim_end()), render(&clean));
}
