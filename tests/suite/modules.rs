//! Who may use whom in `src/`. `docs/architecture.md` has the same table in words.

use std::collections::BTreeSet;

use crate::support::repo;

const UP_TO_INPUT: [&str; 6] = ["base", "catalog", "syntax", "model", "pod", "input"];

/// The other modules that a module may name.
fn may_use(module: &str) -> Vec<&'static str> {
    let and = |more: &[&'static str]| [&UP_TO_INPUT, more].concat();
    let all_below_the_pipeline =
        and(&["resolve", "check", "render", "explain", "plan", "export", "import", "gitlab", "cluster"]);
    match module {
        "base" => vec![],
        "catalog" => vec!["base"],
        "syntax" | "model" => vec!["base", "catalog"],
        "pod" => vec!["base", "catalog", "syntax", "model"],
        "input" => vec!["base", "catalog", "syntax", "pod"],
        "resolve" | "check" | "render" | "explain" => and(&[]),
        // An export holds the same Roles and volumes as a render, and a plan says what a render would change.
        "export" | "plan" => and(&["render"]),
        "import" | "cluster" => and(&["resolve"]),
        "gitlab" => vec!["base", "catalog", "model"],
        "pipeline" => all_below_the_pipeline,
        "cli" | "fuzzing" => [all_below_the_pipeline, vec!["pipeline"]].concat(),
        "lib" | "main" => vec!["cli"],
        _ => panic!("say here and in docs/architecture.md what `{module}` may use"),
    }
}

/// The top-level modules that code names. `depth` is the number of `super::` that lead from it to the crate's root.
fn modules_named(code: &str, depth: usize) -> BTreeSet<String> {
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code: String = lines.collect::<Vec<_>>().join(" ");
    let first_word = |text: &str| {
        text.trim_start()
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .next()
            .unwrap()
            .to_owned()
    };
    let mut named = BTreeSet::new();
    for root in ["crate::".to_owned(), "super::".repeat(depth)] {
        for path in code.split(&root).skip(1) {
            let Some(group) = path.strip_prefix('{') else {
                named.insert(first_word(path));
                continue;
            };
            named.insert(first_word(group));
            let mut open = 1;
            for (at, letter) in group.char_indices() {
                match letter {
                    '{' => open += 1,
                    '}' if open == 1 => break,
                    '}' => open -= 1,
                    ',' if open == 1 => _ = named.insert(first_word(&group[at + 1..])),
                    _ => {}
                }
            }
        }
    }
    named.remove("");
    named
}

/// Each file's path below `src/`, its top-level module, and its code without its unit tests.
fn sources() -> Vec<(String, String, String)> {
    let mut sources = Vec::new();
    for entry in walkdir::WalkDir::new(repo("src")) {
        let path = entry.unwrap().into_path();
        let name = path.strip_prefix(repo("src")).unwrap().to_str().unwrap().to_owned();
        if name.ends_with(".rs") && !name.split(['/', '.']).any(|step| step == "tests") {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
            sources.push((name.clone(), name.split(['/', '.']).next().unwrap().to_owned(), code));
        }
    }
    assert!(sources.len() > 100);
    sources
}

#[test]
fn each_module_uses_only_those_that_it_may() {
    let mut faults = Vec::new();
    for (file, module, code) in sources() {
        let depth = file.trim_end_matches("/mod.rs").split('/').count();
        let allowed = may_use(&module);
        for used in modules_named(&code, depth) {
            if used != module && !allowed.contains(&used.as_str()) {
                faults.push(format!("src/{file} uses `{used}`"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn only_the_rim_reaches_files_variables_processes_and_clocks() {
    let outside = [
        "std::fs",
        "std::env",
        "std::process",
        "std::io::std",
        ".canonicalize()",
        ".exists()",
        ".is_dir()",
        "::now()",
    ];
    let mut faults = Vec::new();
    for (file, module, code) in sources() {
        // Jsonnet's engine runs in a child process of its own, and resolves imports there.
        if !matches!(module.as_str(), "cli" | "gitlab" | "cluster" | "main")
            && file != "syntax/jsonnet/engine.rs"
        {
            faults.extend(
                outside
                    .iter()
                    .filter(|call| code.contains(*call))
                    .map(|call| format!("src/{file} has `{call}`")),
            );
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_use_is_seen_however_it_is_written() {
    let code = "use crate::{a, b::{x, y},\n c::z};\n// crate::no\nuse super::sibling;\nfn f() { crate::d::g(); super::super::e::h() }";
    assert_eq!(Vec::from_iter(modules_named(code, 2)), ["a", "b", "c", "d", "e"]);
}
