//! Each folder of `tests/checks` holds an input on which its check fires, the whole message, and a
//! near miss. Its `command`, if it has one, replaces `check -f {}`.

use std::path::Path;
use std::process::Command;

use crate::support::{BINARY, Output, golden, repo, run};

fn run_case(folder: &Path, stem: &str) -> Output {
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let [file] = &files.filter(|name| name.starts_with(stem)).collect::<Vec<_>>()[..] else {
        panic!("{} needs one `{stem}` file", folder.display())
    };
    let command = std::fs::read_to_string(folder.join("command")).unwrap_or("check -f {}".to_owned());
    run(
        Command::new(BINARY)
            .env_clear()
            .current_dir(folder)
            .args(command.replace("{}", file).split_whitespace()),
        "",
    )
}

/// Each `severity[id]` in a message, but for notes of other checks.
fn findings<'a>(stderr: &'a str, id: &str) -> Vec<&'a str> {
    let heads = stderr
        .lines()
        .filter(|line| line.starts_with(char::is_alphabetic))
        .filter_map(|line| line.split_once("]: "));
    heads.map(|(head, _)| head).filter(|head| !head.starts_with("note") || head.ends_with(id)).collect()
}

#[test]
fn each_check_fires_with_its_message_and_spares_its_near_miss() {
    let mut faults = Vec::new();
    for folder in repo("tests/checks").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let id = folder.file_name().unwrap().to_str().unwrap();
        let (fires, passes) = (run_case(&folder, "fires"), run_case(&folder, "passes"));
        let found = findings(&fires.stderr, id);
        if !matches!(found[..], [only] if only.ends_with(&format!("[{id}")) && fires.code == i32::from(only.starts_with("error")))
        {
            faults.push(format!("{id} should fire alone, and gave {}:\n{}", fires.code, fires.stderr));
            continue;
        }
        if passes.code != 0 || !findings(&passes.stderr, id).is_empty() {
            faults.push(format!("{id} should pass:\n{}", passes.stderr));
        }
        // The scripts' length is part of a ConfigMap's size, and no part of these cases.
        let sized =
            |word: &str| id.starts_with("configmap") && word.parse::<u32>().is_ok_and(|size| size > 256);
        let message: Vec<&str> =
            fires.stderr.split(' ').map(|word| if sized(word) { "N" } else { word }).collect();
        golden(&folder.join("expected.txt"), &message.join(" "));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
