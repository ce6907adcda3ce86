//! Runs a finished trial's scripts and asks its judge, and decides whose doing it is when a script gives no verdict.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use dreamcheck_sandbox::{Area, CellFiles, Exit, with_last_words};

use super::restore::Gaps;
use super::{TrialCell, missing};
use crate::halt::Halt;
use crate::model::Clock;
use crate::predicate::{Examiner, Judge, Material, Predicate};
use crate::record::{Ruling, Truth};

/// `EX_TEMPFAIL`: the script says that it could not tell.
const TRY_AGAIN: i32 = 75;
/// The statuses for "timed out", "cannot run", "not found" and "killed".
const NO_VERDICT: [RangeInclusive<i32>; 3] = [124..=124, 126..=127, 129..=159];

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
            None if self.gaps.has_server => Ruling::unsaved("the state of the setup's server"),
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
        let clock = Clock::start(Duration::MAX);
        let output = match self.cell.run_script(script).await {
            Ok(output) => output,
            Err(error) => return Ok(Ruling::new(Truth::Unknown, format!("the script could not start: {error}"))),
        };
        let lacking = match self.placeholder_that_was_read().await {
            None if !output.exit.success() => self.missing_output().await,
            placeholder => placeholder,
        };
        if let Some(path) = lacking {
            return Ok(Ruling::unsaved(&path));
        }
        let because = with_last_words(&format!("the script {}", output.exit), &output.stdout);
        Ok(match output.exit {
            Exit::Code(TRY_AGAIN) => Ruling::new(Truth::Unknown, because),
            // A script's own timeouts go on while the machine is suspended.
            Exit::Code(1..) if clock.was_suspended() => {
                Ruling::new(Truth::Unknown, format!("after a suspension, {because}"))
            }
            _ if missing::is_the_machines(self.cell, script, &output).await? => Ruling::new(Truth::Unknown, because),
            Exit::Code(code) if !NO_VERDICT.iter().any(|codes| codes.contains(&code)) => {
                Ruling::new(code == 0, because)
            }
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

    /// A build's output that the log lacks is no loss to a script that has built it again.
    async fn missing_output(&self) -> Option<String> {
        self.gaps.outputs.first()?;
        let changes = self.cell.cell.with_files(CellFiles::changes).await.files;
        let is_rebuilt = |folder: &String| changes.iter().any(|change| Path::new(&change.path).starts_with(folder));
        (!self.gaps.outputs.iter().any(is_rebuilt)).then(|| self.gaps.outputs[0].clone())
    }
}
