//! The folders of `src` depend on each other in one direction only.

use fancy_regex::Regex;
use std::{fs, path::Path};
use walkdir::WalkDir;

/// Each may use only those before it.
const ORDER: [&str; 9] =
    ["util", "eth", "corpus", "client", "sync", "fill", "run", "report", "cli"];

/// The top-level modules that `source` names through `crate::`.
fn modules_used(source: &str) -> Vec<&str> {
    let tokens = Regex::new(r"\w+|[{},]").unwrap();
    let mut used = Vec::new();
    for path in source.split("crate::").skip(1) {
        let (mut depth, mut begins_path) = (0, true);
        for token in tokens.find_iter(path).map(|token| token.unwrap().as_str()) {
            match token {
                "{" => depth += 1,
                "}" => depth -= 1,
                "," => begins_path = depth == 1,
                name if std::mem::take(&mut begins_path) => used.push(name),
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
    }
    used
}

#[test]
fn imports_are_read_at_their_top_level() {
    let source = "use crate::{eth::{block, run}, util::text}; crate::cli::main()";
    assert_eq!(modules_used(source), ["eth", "util", "cli"]);
}

#[test]
fn each_folder_uses_only_those_before_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert_eq!(fs::read_dir(&src).unwrap().count(), ORDER.len() + 2, "and lib.rs and main.rs");
    for (rank, folder) in ORDER.into_iter().enumerate() {
        let files = WalkDir::new(src.join(folder)).into_iter().map(|it| it.unwrap().into_path());
        for file in files.filter(|file| file.extension().is_some_and(|it| it == "rs")) {
            for used in modules_used(&fs::read_to_string(&file).unwrap()) {
                assert!(!ORDER[rank + 1..].contains(&used), "{} uses {used}", file.display());
            }
        }
    }
}
