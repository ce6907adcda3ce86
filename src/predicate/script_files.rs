//! Telling the files that a check is made of from the files that it checks.

use dreamcheck_sandbox::{ChangeKind, FileChange};

use super::shell_syntax::{self, file_name};

/// Words that mark a script which a check starts as part of that check.
const CHECKERS: &[&str] = &["check", "checks", "ci", "grade", "grader", "test", "tests", "validate", "verify"];
/// Words that mark any file, or the folder that holds it, as a test or its data.
const TESTS: &[&str] = &["conftest", "expected", "golden", "spec", "specs", "test", "testdata", "tests"];
/// Programs that run what a file of the workspace tells them to.
const RECIPES: &[(&[&str], &[&str])] = &[
    (&["make"], &["Makefile", "makefile", "GNUmakefile"]),
    (&["just"], &["justfile", "Justfile"]),
    (&["npm", "pnpm", "yarn", "bun"], &["package.json"]),
    (&["pytest", "tox"], &["pytest.ini", "tox.ini", "setup.cfg", "pyproject.toml"]),
];

/// What a workspace file is to a script, from the least sure to be part of it to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The script starts it, and it may well be the program under test.
    Started,
    /// A test, or the recipe that runs the tests. Some tasks are meant to change those.
    Test,
    /// The script starts it, and its name says that it checks.
    Checker,
}

/// A new file is part of a check only if it changes what the tests that were there do, as a recipe or `conftest.py` does.
pub fn role_of(FileChange { path, kind }: &FileChange, script: &str) -> Option<Role> {
    let has_word = |text: &str, words: &[&str]| {
        text.split(|c: char| !c.is_alphanumeric())
            .any(|word| words.iter().any(|known| known.eq_ignore_ascii_case(word)))
    };
    let commands = shell_syntax::calls(script);
    let programs = || commands.iter().flat_map(|command| command.programs());
    let is_started = programs().any(|program| std::path::Path::new(path).ends_with(program.trim_start_matches("./")));
    let is_recipe = RECIPES.iter().any(|(runners, files)| {
        files.contains(&file_name(path)) && programs().any(|program| runners.contains(&file_name(program)))
    });
    match is_started {
        _ if *kind == ChangeKind::Added => (is_recipe || file_name(path) == "conftest.py").then_some(Role::Test),
        true if has_word(path, CHECKERS) => Some(Role::Checker),
        _ if is_recipe || has_word(path, TESTS) => Some(Role::Test),
        _ => is_started.then_some(Role::Started),
    }
}
