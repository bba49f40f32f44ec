//! What a link in a tenant's directory can do to the other tenants, and to the platform.

use super::tenants::{OF_WEB, PLATFORM, repository};
use super::*;

fn link(repository: &Repository, target: &str, name: &str) {
    std::os::unix::fs::symlink(target, repository.0.path(name)).unwrap();
}

#[test]
fn it_takes_no_claim_from_its_tenant() {
    let repository = repository(&PLATFORM.replace("tenants:\n", "tenants:\n  aaa: {groups: [11]}\n"));
    link(&repository, "web", "claims/aaa");
    link(&repository, "../web/build.yaml", "claims/data/a.yaml");
    assert_eq!(repository.render().slugs(), ["data-etl", "web-build"]);
}

#[test]
fn a_broken_one_fails_check_and_stops_no_other_claim() {
    for (target, name) in [
        ("missing.yaml", "claims/data/b.yaml"),
        ("missing", "claims/data/more"),
        ("itself", "claims/data/itself"),
        (".", "claims/data/here"),
        ("..", "claims/data/up"),
    ] {
        for more in [&[][..], &["-f", "./claims"]] {
            let repository = repository(PLATFORM);
            link(&repository, target, name);
            assert_eq!(repository.ids(more), ["io"], "{name}");
            let rendered = Rendered::of(repository.run(more));
            assert_eq!(rendered.slugs(), ["data-etl", "web-build"], "{name}");
            assert_eq!(rendered.stderr.matches("warning[claim-left-out]").count(), 1, "{}", rendered.stderr);
            assert!(rendered.stderr.contains(name), "{}", rendered.stderr);
        }
    }
}

#[test]
fn it_never_takes_a_file_of_the_platform_out_of_the_run() {
    let own = set("runners: [{name: own}]\nenforced: {config: {kubernetes: {privileged: false}}}");
    for text in [own.as_str(), "kind: ["] {
        for (target, name) in [
            ("../../more/own.yaml", "claims/web/own.yaml"),
            ("../../more/own.yaml", "claims/web/notes.md"),
            ("../../more", "claims/web/more"),
        ] {
            for path in ["more/own.yaml", "more", "."] {
                let repository = repository(PLATFORM);
                repository.0.write("more/own.yaml", text);
                link(&repository, target, name);
                let message = repository.run(&["-f", path]).refused();
                assert!(message.contains(&format!("because {name}")), "{name} and {path}:\n{message}");
            }
        }
    }
}

#[test]
fn a_claim_may_be_kept_elsewhere() {
    let repository = repository(PLATFORM);
    repository.0.write("teams/far.yaml", claim("far", OF_WEB));
    link(&repository, "../../teams/far.yaml", "claims/web/far.yaml");
    assert_eq!(Rendered::of(repository.run(&["-f", "."])).slugs(), ["data-etl", "web-build", "web-far"]);

    repository.0.write("teams/far.yaml", "kind: [");
    assert_eq!(repository.render().slugs(), ["data-etl", "web-build"]);
}
