//! The library, as a program that depends on it would use it, and the order of its modules.

use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

use crate::support::project::Project;

#[tokio::test]
async fn forgetting_init_is_a_clear_error() {
    let project = Project::with_regions("[tasks.t]\nprompt = 'x'\nchecks = [{ answer = 'x' }]");
    let error = dreamcheck::run(project.path("suite"), project.path("out"), &Default::default()).await.err().unwrap();
    assert!(error.to_string().contains("`dreamcheck::init()` was not called"), "{error}");
    assert!(!project.path("out").exists());
}

#[test]
fn a_module_uses_only_those_that_the_architecture_lists_before_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let table = docs.split("## Modules").nth(1).unwrap().split("\n## ").next().unwrap();
    let first_cells = String::from_iter(table.lines().filter_map(|row| row.split('|').nth(1)));
    let order: Vec<_> = first_cells.split('`').skip(1).step_by(2).collect();
    let rank = |module: &str| order.iter().position(|listed| *listed == module);

    let import = Regex::new(r"crate::(?:\{([^}]*)\}|(\w+))").unwrap();
    let files = WalkDir::new(root.join("src")).into_iter().map(|entry| entry.unwrap().into_path());
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "rs")) {
        let path = file.strip_prefix(root.join("src")).unwrap().with_extension("");
        let module = path.iter().next().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) || path.iter().any(|part| part == "tests") {
            continue;
        }
        let own = rank(module).unwrap_or_else(|| panic!("docs/architecture.md does not list {module}"));
        for found in import.captures_iter(&fs::read_to_string(&file).unwrap()) {
            for used in found.get(1).or(found.get(2)).unwrap().as_str().split(',').map(str::trim) {
                assert!(rank(used).is_none_or(|rank| rank <= own), "{} uses {used}", path.display());
            }
        }
    }
}
