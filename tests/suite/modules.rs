//! Who may use whom in `src/`. `docs/architecture.md` has the same table in words.

use std::collections::{BTreeMap, BTreeSet};

use regex_lite::Regex;

use crate::support::repo;

const UP_TO_INPUT: [&str; 5] = ["base", "catalog", "syntax", "model", "input"];

/// The other modules that a module may name.
fn may_use(module: &str) -> Vec<&'static str> {
    let and = |more: &[&'static str]| [&UP_TO_INPUT, more].concat();
    match module {
        "base" | "process" => vec![],
        "catalog" => vec!["base"],
        "syntax" | "model" => vec!["base", "catalog"],
        "pod" => vec!["base", "catalog", "syntax", "model"],
        "discover" | "check" | "explain" => and(&[]),
        "input" | "resolve" | "render" => and(&["pod"]),
        // An export holds the same Roles and volumes as a render, and a plan says what a render would change.
        "export" | "plan" => and(&["pod", "render"]),
        // An import proves itself with a plan.
        "import" => and(&["resolve", "plan"]),
        "gitlab" => vec!["base", "catalog", "model"],
        // Deployed objects are resolved into a fleet, as files are.
        "cluster" => and(&["pod", "resolve", "process"]),
        "broker" => vec!["base", "model", "pod"],
        "pipeline" => and(&["discover", "resolve", "check", "render"]),
        "cli" | "fuzzing" => and(&[
            "pod", "resolve", "check", "render", "explain", "plan", "export", "import", "gitlab", "cluster",
            "process", "pipeline", "broker",
        ]),
        "lib" | "main" => vec!["cli"],
        _ => panic!("say here and in docs/architecture.md what `{module}` may use"),
    }
}

/// A module or an item, by its path from the crate's root.
type Path = Vec<String>;

/// What a file names, and what it hands on with `pub use`.
#[derive(Default)]
struct Names {
    used: BTreeSet<Path>,
    handed_on: Vec<Path>,
}

/// The paths of one `use` tree, such as `a::{b, c::d}`.
fn paths_of(tree: &str) -> Vec<String> {
    let Some((start, group)) = tree.split_once('{') else {
        return Vec::from_iter(
            tree.split_whitespace().next().map(|path| path.trim_end_matches("::self").to_owned()),
        );
    };
    let mut open = 0;
    let items = group.trim_end().strip_suffix('}').unwrap().split(|letter| {
        open += i32::from(letter == '{') - i32::from(letter == '}');
        letter == ',' && open == 0
    });
    let inner = items.flat_map(paths_of);
    inner.map(|path| format!("{}{path}", start.trim()).trim_end_matches("::self").to_owned()).collect()
}

/// `own` is the module whose code it is, and `modules` are all that there are.
fn names_in(code: &str, own: &Path, modules: &BTreeSet<Path>) -> Names {
    let regex = |pattern: &str| Regex::new(pattern).unwrap();
    let code = regex(r#"//.*|'"'|"(?:[^"\\]|\\[\s\S])*""#).replace_all(code, "");
    let mut in_scope: BTreeMap<String, Path> = BTreeMap::new();
    let absolute = |written: &str, in_scope: &BTreeMap<String, Path>| -> Option<Path> {
        let steps: Path = written.split("::").map(str::to_owned).collect();
        let ups = steps.iter().take_while(|step| *step == "super").count();
        let child = [&own[..], &steps[..1]].concat();
        match steps[0].as_str() {
            "crate" => Some(steps[1..].to_vec()),
            "super" => Some([&own[..own.len() - ups], &steps[ups..]].concat()),
            _ if modules.contains(&child) => Some([&own[..], &steps].concat()),
            first => Some([&in_scope.get(first)?[..], &steps[1..]].concat()),
        }
    };
    let mut names = Names::default();
    let uses = regex(r"(pub(?:\([^)]*\))? )?\buse ([^;<]+);");
    for found in uses.captures_iter(&code) {
        for written in paths_of(&found[2]) {
            let Some(path) = absolute(&written, &in_scope) else { continue };
            if found.get(1).is_some() {
                names.handed_on.push(path.clone());
            }
            // A module counts through the items that are named in it.
            if modules.contains(&path) {
                in_scope.insert(path.last().unwrap().clone(), path);
            } else {
                names.used.insert(path);
            }
        }
    }
    let rest = uses.replace_all(&code, "");
    names.used.extend(
        regex(r"\w+(?:::\w+)+").find_iter(&rest).filter_map(|path| absolute(path.as_str(), &in_scope)),
    );
    names
}

/// For each file, as its module, the files that define what it names.
fn imports(sources: &[(String, String, String)]) -> BTreeMap<Path, BTreeSet<Path>> {
    let module_of = |file: &str| -> Path {
        file.trim_end_matches(".rs")
            .split('/')
            .filter(|step| !matches!(*step, "mod" | "lib"))
            .map(str::to_owned)
            .collect()
    };
    let modules: BTreeSet<Path> = sources.iter().map(|(file, ..)| module_of(file)).collect();
    let names: BTreeMap<Path, Names> = sources
        .iter()
        .map(|(file, _, code)| (module_of(file), names_in(code, &module_of(file), &modules)))
        .collect();
    let definer = |item: &Path| {
        let mut item = item.clone();
        loop {
            let length = (0..=item.len()).rfind(|length| modules.contains(&item[..*length])).unwrap();
            match names[&item[..length]].handed_on.iter().find(|source| source.last() == item.get(length)) {
                Some(source) => item = source.clone(),
                None => return item[..length].to_vec(),
            }
        }
    };
    let others =
        |own: &Path, names: &Names| names.used.iter().map(definer).filter(|other| other != own).collect();
    names.iter().map(|(own, names)| (own.clone(), others(own, names))).collect()
}

/// The files that are part of a circle, or lie between two.
fn in_circles(mut imports: BTreeMap<Path, BTreeSet<Path>>) -> Vec<String> {
    loop {
        let before = imports.clone();
        imports.retain(|own, used| {
            used.iter().any(|other| before.contains_key(other))
                && before.values().any(|used| used.contains(own))
        });
        if imports.len() == before.len() {
            return imports.keys().map(|path| path.join("::")).collect();
        }
    }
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
    for (own, used) in imports(&sources()) {
        let module = own.first().map_or("lib", String::as_str);
        for other in used.iter().filter_map(|path| path.first()) {
            if other != module && !may_use(module).contains(&other.as_str()) {
                faults.push(format!("`{}` uses `{other}`", own.join("::")));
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
        if !matches!(module.as_str(), "cli" | "gitlab" | "cluster" | "process" | "broker" | "main")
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
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(in_circles(imports(&sources())), [""; 0]);
}

#[test]
fn each_central_name_means_one_type() {
    for name in ["Fleet", "Finding", "Report", "Manager", "Release", "Origin"] {
        let definition = Regex::new(&format!(r"\b(struct|enum|type|trait) {name}\b")).unwrap();
        let files = sources().into_iter().filter(|(.., code)| definition.is_match(code));
        let files: Vec<String> = files.map(|(file, ..)| file).collect();
        assert_eq!(files.len(), 1, "{name}: {files:?}");
    }
}

#[test]
fn only_resolve_and_import_merge_layers_and_one_file_starts_programs() {
    for (file, module, code) in sources() {
        assert!(!code.contains("merge::") || matches!(module.as_str(), "resolve" | "import"), "{file}");
        assert!(!code.contains("Stdio::") || module == "process", "{file}");
    }
}

#[test]
fn a_use_and_a_circle_are_seen_however_they_are_written() {
    let circles = |b: &str| {
        let files = [
            ("lib.rs", ""),
            ("a/mod.rs", "pub use one::One;"),
            ("a/one.rs", "use crate::{b::{self, Other}};\nfn f() { b::g() }"),
            ("b.rs", b),
        ];
        in_circles(imports(&files.map(|(file, code)| (file.to_owned(), String::new(), code.to_owned()))))
    };
    for code in
        ["use crate::a::One;", "use super::a;\nfn g() { a::one::f() }", "fn g() { crate::a::One::new() }"]
    {
        assert_eq!(circles(code), ["a::one", "b"], "{code}");
    }
    assert_eq!(circles("// crate::a::One\nconst TEXT: &str = \"crate::a::One\";"), [""; 0]);
}
