//! Names that match nothing. Each gets a note, because it may be meant but is likelier a typo that skews the figures.

use std::env;
use std::time::Duration;

use dreamcheck_sandbox::{Cell, Command, Exit};
use indexmap::IndexSet;

use super::{Diagnostic, Level};
use crate::predicate::Predicate;
use crate::suite::{Suite, Task};

const HAS_PATH: &str = r#"test -e "./$NAME" || test -L "./$NAME""#;
/// The whole workspace is searched too, because `ran` matches a program by its file name alone.
const HAS_PROGRAM: &str = r#"type -- "${NAME##*/}" || test -n "$(find . -name "${NAME##*/}" -print -quit)""#;

pub fn in_settings(suite: &Suite) -> Vec<Diagnostic> {
    let models: Vec<_> = suite.models().into_iter().map(|spec| &spec.name).collect();
    let prices = suite.prices.unused_by(&models).into_iter().map(|name| {
        Level::Note.about("prices", format!("`{name}` matches no model that the suite names; is it misspelt?"))
    });
    let systems: IndexSet<_> = suite.scenarios[0].arms.iter().map(|arm| arm.system.trim()).collect();
    let systems = systems.into_iter().filter(|system| suite.folder.join(system).is_file()).map(|name| {
        let message = format!("the prompt is the text `{name}`; for that file, write system = {{ file = {name:?} }}");
        Level::Note.about("system", message)
    });
    let unset = suite.sandbox.env.iter().filter(|name| env::var_os(name).is_none());
    let unset = unset.map(|name| Level::Note.about("sandbox", format!("`env` names {name}, which is not set")));
    prices.chain(systems).chain(unset).collect()
}

/// A message for each path or program that the task's predicates name and that the untouched `cell` lacks.
pub async fn in_predicates(task: &Task, cell: &Cell, timeout: Duration) -> std::io::Result<Vec<String>> {
    const ABSENT: &str = "is not in the workspace after setup";
    let leaves = task.predicates().flat_map(Predicate::leaves);
    let named = leaves.filter_map(|leaf| match leaf {
        Predicate::Read { read } => Some(("read", read, HAS_PATH, ABSENT)),
        Predicate::Unchanged { unchanged } => Some(("unchanged", unchanged, HAS_PATH, ABSENT)),
        Predicate::Ran { program: Some(program), .. } => {
            Some(("program", program, HAS_PROGRAM, "is neither in the workspace nor on PATH"))
        }
        _ => None,
    });
    let mut doubts = Vec::new();
    for (key, name, test, lack) in named.collect::<IndexSet<_>>() {
        let output = cell.run(Command::shell(test).env("NAME", name), tokio::time::sleep(timeout)).await?;
        if output.exit == Exit::Code(1) {
            doubts.push(format!("`{key}` names `{name}`, which {lack}; is it misspelt?"));
        }
    }
    Ok(doubts)
}
