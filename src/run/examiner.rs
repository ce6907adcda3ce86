//! Runs a finished trial's scripts and asks its judge, and decides whose doing it is when a script gives no verdict.

use std::collections::HashMap;
use std::sync::LazyLock;

use dreamcheck_sandbox::{Area, CellFiles, Exit, Output, with_last_words};
use regex::Regex;

use super::TrialCell;
use crate::halt::Halt;
use crate::predicate::{self, Examiner, Judge, Material, Pending, Predicate, Role};
use crate::record::{Evidence, Ruling, Truth};

/// `EX_TEMPFAIL`: the script says that it could not tell.
const TRY_AGAIN: i32 = 75;
/// A shell's complaint about a file that it was to run, by a path relative to the workspace.
static MISSING_FILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m): ([\w.][^\s:]*: (No such file|Permission denied|Is a directory)|[\w.][^\s:]*/[^\s:]*: not found)")
        .expect("a valid pattern")
});

/// What could not be put back in a rebuilt trial.
#[derive(Clone, Default)]
pub struct Gaps {
    /// The files that only a placeholder stands for.
    pub placeholders: Vec<(Area, String)>,
    pub has_server: bool,
}

pub struct TrialExaminer<'a> {
    pub cell: &'a TrialCell<'a>,
    pub judge: Option<Judge<'a>>,
    pub gaps: Gaps,
    /// Rulings from an earlier grading, by their predicates. They stand.
    pub kept: HashMap<String, Ruling>,
    /// Every ruling that this grading has used.
    pub made: HashMap<String, Ruling>,
}

impl Examiner for TrialExaminer<'_> {
    async fn run(&mut self, script: &str) -> Result<Ruling, Halt> {
        let name = Predicate::Script { script: script.to_owned() }.to_string();
        let ruling = match self.kept.remove(&name) {
            Some(ruling) => ruling,
            None if self.gaps.has_server => {
                Ruling::new(Truth::Unknown, "the log does not keep what the setup's server knew")
            }
            None => self.run_afresh(script).await?,
        };
        self.made.entry(name).or_insert_with(|| ruling.clone());
        Ok(ruling)
    }

    /// A question is asked once, however many predicates hold it.
    async fn ask(&mut self, question: &str, material: &Material) -> Result<Ruling, Halt> {
        let name = Predicate::Judge { judge: question.to_owned() }.to_string();
        let ruling = match (self.kept.get(&name).or(self.made.get(&name)), self.judge) {
            (Some(ruling), _) => ruling.clone(),
            (None, Some(judge)) => judge.ask(question, &material.within(judge.room())).await?,
            (None, None) => Ruling::new(Truth::Unknown, "no judge was asked"),
        };
        self.made.insert(name, ruling.clone());
        Ok(ruling)
    }
}

impl TrialExaminer<'_> {
    async fn run_afresh(&self, script: &str) -> Result<Ruling, Halt> {
        let output = match self.cell.run_script(script).await {
            Ok(output) => output,
            Err(error) => return Ok(Ruling::new(Truth::Unknown, format!("the script could not start: {error}"))),
        };
        if let Some(path) = self.placeholder_that_was_read().await {
            return Ok(Ruling::new(Truth::Unknown, format!("the script needs {path}, which the log does not keep")));
        }
        let because = with_last_words(&format!("the script {}", output.exit), &output.stdout);
        Ok(match output.exit {
            Exit::Code(TRY_AGAIN) => Ruling::new(Truth::Unknown, because),
            Exit::Code(126 | 127) if self.lacks_a_program(script, &output).await? => {
                Ruling::new(Truth::Unknown, because)
            }
            // These statuses mean "cannot run", "not found" and "killed".
            Exit::Code(code) if !matches!(code, 126 | 127 | 129..=159) => Ruling::new(code == 0, because),
            _ => Ruling::broken(because),
        })
    }

    async fn placeholder_that_was_read(&self) -> Option<String> {
        self.gaps.placeholders.first()?;
        let placeholders = self.gaps.placeholders.clone();
        let find = move |files: &CellFiles| {
            let was_read =
                |(area, path): &(Area, String)| files.was_read(*area, path).unwrap_or(*area == Area::Workspace);
            placeholders.into_iter().find(was_read).map(|(_, path)| path)
        };
        self.cell.cell.with_files(find).await
    }

    /// Whether the script cannot run on this machine, whatever the agent does: it cannot after the solution either or,
    /// where there is none, it cannot before the agent starts, and not for want of a file that the agent was to write.
    async fn lacks_a_program(&self, script: &str, output: &Output) -> Result<bool, Halt> {
        let control = self.cell.control().await?;
        let misses_a_file = MISSING_FILE.is_match(&String::from_utf8_lossy(&output.stdout));
        Ok(control.exits.get(script) == Some(&output.exit) && (control.solution_changes.is_some() || !misses_a_file))
    }

    /// A check that holds must still hold with its own files put back, so that no agent passes by rewriting it.
    pub async fn confirm(
        &mut self,
        check: &Predicate,
        pending: &Pending,
        evidence: &Evidence,
    ) -> Result<Option<Ruling>, Halt> {
        let scripts: Vec<_> = check.scripts().collect();
        if scripts.is_empty() || pending.is_ruled() {
            return Ok(None);
        }
        let changes = evidence.changes.iter().map(|saved| &saved.change);
        let role = |change| scripts.iter().filter_map(|script| predicate::role_of(change, script)).max();
        let mut own: Vec<_> = changes.filter_map(|change| Some((role(change)?, change.path.clone()))).collect();
        if own.is_empty() {
            return Ok(None);
        }
        let control = self.cell.control().await?;
        match &control.solution_changes {
            Some(meant) => own.retain(|(_, path)| !meant.contains(path)),
            None => own.retain(|(role, _)| *role > Role::Started),
        }
        let Some((role, path)) = own.iter().max().cloned() else { return Ok(None) };
        if let Err(cause) = self.cell.put_back(own.into_iter().map(|(_, path)| path).collect()).await {
            return Ok(Some(Ruling::new(
                Truth::Unknown,
                format!("the agent changed {path}, which cannot be put back: {cause}"),
            )));
        }
        let again = pending.settle(self).await?;
        let because = format!("it holds only with the agent's change to {path}");
        Ok(match again.as_check() {
            Truth::True => None,
            Truth::Unknown => Some(again),
            Truth::False if role == Role::Checker || control.solution_changes.is_some() => {
                Some(Ruling::new(false, because))
            }
            Truth::False => Some(Ruling::new(
                Truth::Unknown,
                format!("{because}; give the task a `solution`, which shows whether that file is meant to change"),
            )),
        })
    }
}
