//! Two stand-ins for the agent, graded as it would be: the task's solution must pass, and doing nothing must fail.

use std::sync::Arc;

use dreamcheck_sandbox::with_last_words;
use serde::Serialize;
use serde_json::json;

use super::{Diagnostic, Level, PLACEHOLDER_TASK, typos};
use crate::agent::Attempt;
use crate::halt::Halt;
use crate::predicate::{Caller, Input, Predicate};
use crate::record::{Ending, Evidence, Graded, Truth, qualified};
use crate::run::{Lab, TrialCell};
use crate::suite::{Scenario, Task};
use crate::text::{self, count};
use crate::transcript::{Event, ToolUse, Transcript};

/// What was proved of one task. `None` means that it could not be told.
#[derive(Serialize)]
pub struct Proof {
    pub name: String,
    pub solution_passes: Option<bool>,
    pub doing_nothing_fails: Option<bool>,
}

pub async fn prove(lab: &Lab, scenario: &Scenario, task: &Arc<Task>) -> (Proof, Vec<Diagnostic>) {
    let name = qualified(&scenario.name, &task.name);
    let mut prover = Prover { lab, scenario, task, subject: format!("task {name}"), diagnostics: Vec::new() };
    if task.name == PLACEHOLDER_TASK {
        prover.found(Level::Note, "this placeholder tests no memory; replace it with a task of your own");
    }
    let mut proof = Proof { name, solution_passes: None, doing_nothing_fails: None };
    if let Err(halt) = prover.try_both(&mut proof).await {
        prover.found(Level::Problem, format!("no trial of it could run: {halt}"));
    }
    (proof, prover.diagnostics)
}

/// An `ok` line for each of the two proofs, with the tasks for which it held.
pub fn summary(proofs: &[Proof]) -> Vec<Diagnostic> {
    let line = |what: &str, holds: fn(&Proof) -> Option<bool>| {
        let shown = proofs.iter().filter(|proof| holds(proof) == Some(true)).count();
        let message = format!("{what} {shown} of {}", count(proofs.len() as u64, "task"));
        (shown > 0).then(|| Level::Ok.about("tasks", message))
    };
    let solved = line("the solution passes", |proof| proof.solution_passes);
    solved.into_iter().chain(line("doing nothing fails", |proof| proof.doing_nothing_fails)).collect()
}

struct Prover<'a> {
    lab: &'a Lab,
    scenario: &'a Scenario,
    task: &'a Arc<Task>,
    subject: String,
    diagnostics: Vec<Diagnostic>,
}

impl Prover<'_> {
    fn found(&mut self, level: Level, message: impl Into<String>) {
        let message = message.into();
        if self.diagnostics.iter().all(|earlier| earlier.message != message) {
            self.diagnostics.push(level.about(&self.subject, message));
        }
    }

    async fn try_both(&mut self, proof: &mut Proof) -> Result<(), Halt> {
        let idle = self.try_out(None).await?;
        proof.doing_nothing_fails = self.weigh_idleness(&idle);
        match &self.task.solution {
            Some(solution) => {
                let solved = self.try_out(Some(solution)).await?;
                proof.solution_passes = self.weigh_solution(&solved);
            }
            None => self.found(Level::Note, "nothing shows that its checks can pass; add a `solution`"),
        }
        Ok(())
    }

    fn weigh_idleness(&mut self, evidence: &Evidence) -> Option<bool> {
        if let Some(check) = self.check_that_is(Truth::Unknown, evidence, |check| !check.asks_a_judge()) {
            let why = could_not_tell(check);
            self.found(Level::Problem, format!("doing nothing would be an error, not a failure: {why}"));
            Some(false)
        } else if self.check_that_is(Truth::False, evidence, |_| true).is_some() {
            Some(true)
        } else if self.check_that_is(Truth::Unknown, evidence, Predicate::asks_a_judge).is_some() {
            self.found(Level::Note, "only the judge, who was not asked, could fail an agent that does nothing");
            None
        } else {
            self.found(Level::Problem, "doing nothing passes; add a check on what the agent must do");
            Some(false)
        }
    }

    fn weigh_solution(&mut self, evidence: &Evidence) -> Option<bool> {
        for (name, _) in evidence.mistakes.iter().filter(|(_, made)| made.ruling.truth == Truth::True) {
            self.found(Level::Note, format!("the solution makes the mistake `{name}`; narrow that mistake"));
        }
        let fault = if evidence.ending != Ending::Finished {
            Some(evidence.ending.to_string())
        } else if let Some(check) = self.check_that_is(Truth::False, evidence, |check| !needs_a_tool(check)) {
            Some(format!("expected {}, but {}", check.predicate, check.ruling.because))
        } else {
            self.check_that_is(Truth::Unknown, evidence, |check| !check.asks_a_judge()).map(could_not_tell)
        };
        if let Some(fault) = fault {
            self.found(Level::Problem, format!("the solution fails: {fault}"));
            return Some(false);
        }
        let Some(open) = evidence.checks.iter().find(|check| check.ruling.truth != Truth::True) else {
            return Some(true);
        };
        let needs = if open.ruling.truth == Truth::Unknown { "a judge" } else { "a real agent's tools" };
        self.found(Level::Note, format!("the solution is not proved, since this needs {needs}: {}", open.predicate));
        None
    }

    fn check_that_is<'e>(
        &self,
        truth: Truth,
        evidence: &'e Evidence,
        among: fn(&Predicate) -> bool,
    ) -> Option<&'e Graded> {
        let mut checks = evidence.checks.iter().zip(&self.task.checks);
        checks.find(|(graded, check)| graded.ruling.as_check() == truth && among(check)).map(|(graded, _)| graded)
    }

    /// One trial in which the agent runs `script`, or does nothing.
    async fn try_out(&mut self, script: Option<&str>) -> Result<Evidence, Halt> {
        let Self { lab, scenario, task, .. } = *self;
        let arm = scenario.arms.iter().find(|arm| arm.name == lab.suite.compare.arm).unwrap_or(&scenario.arms[0]);
        let cell = TrialCell::open(lab, task, arm.notes.clone(), Arc::default()).await?;
        let evidence = self.try_in(&cell, script).await;
        if let Err(halt) = cell.close().await {
            self.found(Level::Note, halt.to_string());
        }
        evidence
    }

    async fn try_in(&mut self, cell: &TrialCell<'_>, script: Option<&str>) -> Result<Evidence, Halt> {
        if script.is_none() {
            for doubt in typos::in_predicates(self.task, &cell.cell, self.lab.suite.script_timeout).await? {
                self.found(Level::Note, doubt);
            }
        }
        Ok(cell.grade(self.act(cell, script).await?, Caller::Model, None).await?.1)
    }

    /// A script counts as one shell call, and what it prints is its answer.
    async fn act(&self, cell: &TrialCell<'_>, script: Option<&str>) -> Result<Attempt, Halt> {
        let mut events: Vec<_> = self.task.prompts.iter().cloned().map(Event::User).collect();
        let (mut ending, mut answer) = (Ending::Finished, String::new());
        if let Some(script) = script {
            let output = cell.run_solution(script).await?;
            let failed = !output.exit.success();
            if failed {
                ending = Ending::Failed(with_last_words(&format!("it {}", output.exit), &output.stderr));
            }
            answer = text::decode_lossy(&output.stdout).trim().to_owned();
            let input = json!({ "command": script });
            events.push(Event::Tool(ToolUse { name: "bash".into(), input, output: Some(answer.clone()), failed }));
        }
        let transcript = Some(Transcript { events, ..Transcript::default() });
        Ok(Attempt { ending, answer: Some(answer), transcript, ..Attempt::default() })
    }
}

fn could_not_tell(check: &Graded) -> String {
    format!("could not tell whether {}: {}", check.predicate, check.ruling.because)
}

/// Whether the check looks for a tool other than the shell, which a solution's script cannot call.
fn needs_a_tool(check: &Predicate) -> bool {
    let is_other_tool =
        |input: &Input| matches!(input, Input::ToolCalls(Some(tool)) if !tool.eq_ignore_ascii_case("bash"));
    check.inputs().iter().any(is_other_tool)
}
