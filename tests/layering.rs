//! Enforces the import direction between the modules of `src/`. Test code is exempt.

use std::fs;
use std::path::{Path, PathBuf};

/// Each module may use only those before it.
const LAYERS: [&str; 22] = [
    "base",
    "simd",
    "math",
    "data",
    "distribution",
    "outcome",
    "dependence",
    "loss",
    "tree",
    "boosting",
    "learners",
    "location",
    "censoring",
    "density",
    "honest",
    "causal",
    "partition",
    "joint",
    "explain",
    "persist",
    "distributed",
    "python",
];

/// A path such as `data::Table`, as its segments.
type ItemPath = Vec<String>;

fn get_source_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn find_layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|&layer| layer == module)
}

/// Splits `source` into words and punctuation marks, without comments and without its test module.
fn tokenize_source(source: &str) -> Vec<String> {
    let code = source.split("\nmod tests {").next().unwrap();
    let mut tokens = vec![];
    for line in code.lines().map(|line| line.split("//").next().unwrap()) {
        let mut word = String::new();
        for character in line.chars().chain([' ']) {
            if character.is_alphanumeric() || character == '_' {
                word.push(character);
                continue;
            }
            tokens.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
            tokens.extend((!character.is_whitespace()).then(|| character.to_string()));
        }
    }
    tokens
}

/// Consumes the path or `use` tree at the start of `tokens`. Returns its paths, after `prefix`.
fn parse_paths(tokens: &mut &[String], prefix: &[String]) -> Vec<ItemPath> {
    let token = tokens.split_off_first().unwrap();
    if token == "{" {
        let mut paths = vec![];
        while tokens[0] != "}" {
            match tokens[0].as_str() {
                "," => *tokens = &tokens[1..],
                "as" => *tokens = &tokens[2..],
                _ => paths.extend(parse_paths(tokens, prefix)),
            }
        }
        *tokens = &tokens[1..];
        return paths;
    }
    let path = [prefix, std::slice::from_ref(token)].concat();
    if tokens.len() > 2 && tokens[..2] == [":", ":"] {
        *tokens = &tokens[2..];
        return parse_paths(tokens, &path);
    }
    vec![path]
}

/// Returns the paths that `file`, relative to `src/`, exports with `pub use`.
fn read_public_exports(file: &str) -> Vec<ItemPath> {
    let tokens = tokenize_source(&fs::read_to_string(get_source_directory().join(file)).unwrap());
    let starts = (2..tokens.len()).filter(|&index| tokens[index - 2..index] == ["pub", "use"]);
    starts.flat_map(|start| parse_paths(&mut &tokens[start..], &[])).collect()
}

/// Returns the paths from the crate's root that `source`, the code of `module`, refers to.
fn find_crate_paths(module: &[&str], source: &str) -> Vec<ItemPath> {
    let (tokens, root_exports) = (tokenize_source(source), read_public_exports("lib.rs"));
    let (mut rest, mut paths) = (&tokens[..], vec![]);
    while let [first, second, ..] = rest {
        if !(["crate", "super"].contains(&first.as_str()) && second == ":") {
            rest = &rest[1..];
            continue;
        }
        for relative_path in parse_paths(&mut rest, &[]) {
            let mut path: ItemPath = module.iter().map(|name| name.to_string()).collect();
            for segment in relative_path {
                match segment.as_str() {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    _ => path.push(segment),
                }
            }
            let export = root_exports.iter().find(|export| export.last() == path.first());
            paths.push(export.cloned().unwrap_or(path));
        }
    }
    paths
}

fn is_allowed(module: &[&str], path: &[String]) -> bool {
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    match (module, &path[..]) {
        // Format 1 is frozen, so it must not follow changes to any other type.
        (["persist", "v1", ..], _) => matches!(path[..], ["base", ..] | ["persist", "v1", ..]),
        (["joint", ..], ["partition", "marginal", ..]) => true,
        (["joint", ..], ["partition", item, ..]) => {
            let exports = read_public_exports("partition/mod.rs");
            exports.iter().any(|export| export.last().is_some_and(|name| name == item))
        }
        (["joint", ..], ["partition"]) => false,
        _ => find_layer(path[0]).is_some_and(|layer| Some(layer) <= find_layer(module[0])),
    }
}

/// Returns the paths in `source` that `module` must not use.
fn find_violations(module: &[&str], source: &str) -> Vec<String> {
    let paths = find_crate_paths(module, source).into_iter();
    paths.filter(|path| !is_allowed(module, path)).map(|path| path.join("::")).collect()
}

/// Returns the violations in the files under `directory`, which holds `module`.
fn check_directory(directory: &Path, module: &[&str]) -> Vec<String> {
    let mut violations = vec![];
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let child = match path.file_stem().unwrap().to_str().unwrap() {
            "lib" | "tests" | "testing" => continue,
            "mod" => module.to_vec(),
            name => [module, &[name]].concat(),
        };
        assert!(find_layer(child[0]).is_some(), "add the module {} to LAYERS", child[0]);
        if path.is_dir() {
            violations.extend(check_directory(&path, &child));
        } else {
            let items = find_violations(&child, &fs::read_to_string(&path).unwrap());
            violations.extend(items.iter().map(|item| format!("{} uses {item}", path.display())));
        }
    }
    violations
}

#[test]
fn modules_use_only_lower_layers() {
    let violations = check_directory(&get_source_directory(), &[]);
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

#[test]
fn upward_reference_is_detected_in_every_form() {
    for (source, expected) in [
        ("use crate::joint::Event;", "joint::Event"),
        ("use crate::{\n Result as R,\n loss::{Link},\n};", "loss::Link"),
        ("fn f() { $crate::tree::grow() }", "tree::grow"),
        ("use super::super::honest::*;", "honest::*"),
        ("use crate::Table;", "data::Table"),
        ("use crate::*;", "*"),
    ] {
        assert_eq!(find_violations(&["math", "root"], source), [expected]);
    }
}

#[test]
fn comments_tests_and_lower_layers_are_allowed() {
    let source = "/// [`crate::joint`]\npub(crate) use crate::{Result, simd::Isa};\n\
                  use super::exp;\n#[cfg(test)]\nmod tests {\n    use crate::joint;\n}";
    assert_eq!(find_violations(&["math", "root"], source), [""; 0]);
}

#[test]
fn joint_may_use_only_the_facade_and_public_types_of_partition() {
    let source = "use crate::partition::{PartitionParams, TuningSet, marginal::Model, tuning::f};";
    let expected = ["partition::TuningSet", "partition::tuning::f"];
    assert_eq!(find_violations(&["joint", "fit"], source), expected);
}

#[test]
fn format_1_may_not_use_model_types() {
    let source = "use super::BinningV1;\nuse crate::{Result, loss::Link};";
    assert_eq!(find_violations(&["persist", "v1", "boosting"], source), ["loss::Link"]);
}
