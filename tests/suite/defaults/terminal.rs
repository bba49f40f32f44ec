//! No text of a user's is a command to the terminal.

use super::*;

const ESCAPES: &str = "\u{1b}[2J\u{9b}1m\u{7}\r";

#[test]
fn no_command_prints_a_control_character_of_a_name() {
    let quoted = "\\e[2J\\x9b1m\\a\\r";
    let spec = |owner: &str| {
        set(&format!(
            "managed: {{owner: \"{owner}{quoted}\"}}\nfaultyClaims: leaveOut\ntenants: {{web: {{}}}}\n\
             runners: [{{name: \"a{quoted}\", config: {{\"x{quoted}\": \"{owner}{quoted}\"}}}}]"
        ))
    };
    let sandbox = Sandbox::new();
    sandbox.write(&format!("new/{ESCAPES}.yaml"), spec("new")).write("old.yaml", spec("old"));
    sandbox.write(&format!("claims/web/{ESCAPES}\nerror[forged].yaml"), "{");
    for command in [
        "check",
        "check --format=json",
        "check --format=gitlab",
        "explain",
        "explain --pod",
        "diff",
        "plan --base=old.yaml",
        "plan --base=old.yaml --format=markdown",
        "render",
    ] {
        let words: Vec<&str> =
            command.split(' ').chain(["-f=new", "--claims=claims", "--manifests=-"]).collect();
        let output = sandbox.runnermux(&words, chart());
        let shown = output.stdout + &output.stderr;
        assert!(shown.contains("[2J"), "{command}: {shown}");
        assert!(
            !shown.contains(|letter: char| letter.is_control() && !"\n\t".contains(letter)),
            "{command}: {shown:?}"
        );
        assert!(!shown.contains("\nerror[forged]"), "{command}: {shown}");
    }
    assert!(!sandbox.runnermux(&[&format!("--{ESCAPES}")], "").stderr.contains('\u{1b}'));
}
