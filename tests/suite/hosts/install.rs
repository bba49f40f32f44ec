//! Each way to install gives a program that needs nothing from the checkout.

use std::process::Command;

use super::{Host, assert_is_the_example};
use crate::support::{repo, run};

/// Runs a shell line in the checkout with the caller's environment, which Cargo needs.
fn build(line: &str, host: &Host) {
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", line])
        .current_dir(repo(""))
        .env("OUT", host.0.path(""))
        .env("CARGO_TARGET_DIR", repo("target/install"));
    run(&mut shell, "").ok();
}

/// The starting file, the recipes and the reference of checks are all inside the program.
fn assert_stands_alone(host: &Host, program: &str) {
    let rendered = host.sh(&format!(
        "{program} init --with dind > new.yaml && {program} --strict -f new.yaml < examples/manifests.yaml"
    ));
    assert!(
        rendered.contains("config.template.build.toml") && rendered.contains("privileged = true"),
        "{rendered}"
    );
    assert!(host.sh(&format!("{program} help bad-url")).contains("error[bad-url]"));
}

#[test]
#[ignore = "builds the crate twice"]
fn cargo_installs_from_a_git_url_and_from_the_package() {
    let host = Host::new("helm3");
    build(
        r#"cargo install --quiet --debug --locked --root "$OUT/git" --git "file://$PWD" --rev "$(git rev-parse HEAD)" runnermux"#,
        &host,
    );
    build(
        r#"cargo package --quiet --locked --no-verify --allow-dirty
        tar xzf "$CARGO_TARGET_DIR"/package/runnermux-*.crate -C "$OUT"
        # The archive's files are all dated 2006, which Cargo would take for unchanged.
        find "$OUT"/runnermux-* -type f -exec touch {} +
        cargo install --quiet --debug --locked --root "$OUT/package" --path "$OUT"/runnermux-*
        rm -r "$OUT"/runnermux-*"#,
        &host,
    );
    for root in ["git", "package"] {
        assert_is_the_example(host.sh(&format!(
            "{root}/bin/runnermux -f examples/three-runners/runnermux.yaml < examples/manifests.yaml"
        )));
        assert_stands_alone(&host, &format!("{root}/bin/runnermux"));
    }
}

#[test]
#[ignore = "builds the release, and needs Helm"]
fn the_release_has_a_static_binary_and_an_archive_that_helm_4_installs() {
    let host = Host::new("helm4");
    // What is tested here does not depend on optimisation, which would take most of CI's time.
    build(
        r#"CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off .ci/release "$OUT/dist""#,
        &host,
    );
    host.sh("rm -r .home && cd dist && sha256sum --check SHA256SUMS");
    // `ldd` says the first of a position-independent static program, and the second of any other.
    let libraries = host.sh("ldd dist/runnermux-*-linux-*[0-9] 2>&1 || true");
    assert!(
        libraries.contains("statically linked") || libraries.contains("not a dynamic executable"),
        "{libraries}"
    );
    let template = "helm template runner examples/chart -n ci --post-renderer runnermux --post-renderer-args=--file=examples/three-runners";
    assert_is_the_example(
        host.sh(&format!("helm plugin install --verify=false dist/runnermux-*.tgz >&2 && {template}")),
    );
    assert_stands_alone(&host, "dist/runnermux-*-linux-*[0-9]");
    assert_stands_alone(&host, r#"$(find "$(helm env HELM_PLUGINS)" -type f -name runnermux)"#);
}
