//! Telling the files that a check is made of from the files that it checks.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::shell_syntax::{self, SimpleCommand, file_name};

/// Words that mark a program as one that checks.
const CHECKERS: &[&str] = &["check", "checks", "ci", "grade", "grader", "validate", "verify"];
/// Words that mark any file, or the folder that holds it, as a test or its data.
const TESTS: &[&str] =
    &["conftest", "expected", "golden", "snap", "snapshots", "spec", "specs", "test", "testdata", "tests", "want"];
/// Programs that run what files of the workspace tell them to.
const RECIPES: &[(&[&str], &[&str])] = &[
    (&["make"], &["Makefile", "makefile", "GNUmakefile"]),
    (&["just"], &["justfile", "Justfile"]),
    (&["npm", "pnpm", "yarn", "bun"], &["package.json", ".npmrc"]),
    (&["pytest", "tox"], &["pytest.ini", "tox.ini"]),
];
/// Programs that look into a file, which is then what the script checks.
const INSPECTORS: &[&str] = &["[", "grep", "jq", "rg", "test", "yq"];

/// What a workspace file is to a script, from the least sure to be part of it to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckFile {
    /// It says how the tests are run, and much else that a task may have to change.
    Recipe,
    /// The script starts it, and it may well be the program under test.
    Started,
    /// A test or its data, or a checker that is started on the way.
    Test,
    /// The script ends with its status, and its name says that it checks.
    Checker,
}

/// How a script uses the workspace's files.
pub struct ScriptUse(Vec<SimpleCommand>);

impl ScriptUse {
    pub fn of(script: &str) -> Self {
        Self(shell_syntax::calls(script))
    }

    pub fn inspects(&self, path: &str) -> bool {
        let inspecting =
            self.0.iter().filter(|command| command.programs().any(|program| INSPECTORS.contains(&program)));
        inspecting.flat_map(|command| &command.words).any(|word| is_path_to(word, path))
    }

    /// `was_started`: the file was seen to be started while the checks ran, at any depth.
    pub fn role_of(&self, path: &str, was_started: bool) -> Option<CheckFile> {
        let starts_it = |command: &SimpleCommand| command.programs().any(|program| is_path_to(program, path));
        let runs_recipes = |runners: &[&str]| {
            self.0.iter().flat_map(SimpleCommand::programs).any(|it| runners.contains(&file_name(it)))
        };
        let (is_a_test, is_a_checker) = (has_word(path, TESTS), has_word(path, CHECKERS));
        if self.0.last().is_some_and(starts_it) && (is_a_test || is_a_checker) {
            Some(CheckFile::Checker)
        } else if is_a_test || is_a_checker && was_started {
            Some(CheckFile::Test)
        } else if self.0.iter().any(starts_it) {
            Some(CheckFile::Started)
        } else {
            RECIPES
                .iter()
                .any(|(runners, files)| files.contains(&file_name(path)) && runs_recipes(runners))
                .then_some(CheckFile::Recipe)
        }
    }
}

fn is_path_to(word: &str, path: &str) -> bool {
    !word.is_empty() && Path::new(path).ends_with(word.trim_start_matches("./"))
}

fn has_word(path: &str, words: &[&str]) -> bool {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\p{Lu}?\p{Ll}+|\p{Lu}+").expect("a valid pattern"));
    WORD.find_iter(path).any(|word| words.iter().any(|known| known.eq_ignore_ascii_case(word.as_str())))
}
