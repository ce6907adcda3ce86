//! Starts the agent and each review command once, as a run would, but against a stand-in and with no network.

mod finding;

use std::sync::Arc;
use std::time::Duration;

use dreamcheck_sandbox::{Area, Network, Program, SandboxKind};
use itertools::Itertools;

use self::finding::{Withheld, diagnose};
use super::{Diagnostic, Level, readiness};
use crate::agent::{AgentKind, Assignment, WorkContext};
use crate::model::{Budget, BudgetUse, Clock, Ledger, Meter, Model, ModelName, StandIn};
use crate::notes::{DeliveredFile, Notes};
use crate::record::Ending;
use crate::review::{self, Method, ReviewRequest};
use crate::run::{Lab, Roles, TrialCell};
use crate::suite::{Arm, Night, Review, Scenario, Suite, Task};
use crate::transcript::{Event, Session, Transcript};

/// How long each program, `setup` and `teardown` may take. What is broken shows sooner.
const LONGEST: Duration = Duration::from_secs(20);
const MOST_NAMED: usize = 3;

pub async fn rehearse(lab: Lab) -> Vec<Diagnostic> {
    let (mut diagnostics, mut ready) = (Vec::new(), Vec::new());
    for part in parts(&lab.suite) {
        match readiness::program(&lab, &part.subject, &part.program).await {
            Some(problem) => diagnostics.push(problem),
            None => ready.push(part),
        }
    }
    if ready.is_empty() {
        return diagnostics;
    }
    match Stage::set(lab).await {
        Ok(stage) => diagnostics.extend(stage.play(&ready).await),
        Err(why) => {
            diagnostics
                .extend(ready.iter().map(|part| Level::Note.about(&part.subject, format!("not started: {why}"))));
        }
    }
    diagnostics
}

/// A program to start.
struct Part {
    subject: String,
    program: Program,
    /// The arm whose review it is. The agent has none.
    reviews: Option<Arc<Arm>>,
}

/// Each distinct review command, the compared arm's first, and then the agent, which is given that one's notes.
fn parts(suite: &Suite) -> Vec<Part> {
    let arms = first_task(suite).0.arms.iter().sorted_by_key(|arm| arm.name != suite.compare.arm);
    let reviews = arms.filter_map(|arm| {
        let Method::Command(program) = &arm.review.as_ref()?.method else { return None };
        Some(Part { subject: format!("review of {}", arm.name), program: program.clone(), reviews: Some(arm.clone()) })
    });
    let agent = suite.agent.program().cloned().map(|program| Part { subject: "agent".into(), program, reviews: None });
    reviews.unique_by(|part| part.program.digest()).chain(agent).collect()
}

fn first_task(suite: &Suite) -> (&Scenario, &Arc<Task>) {
    let first = suite.scenarios.iter().find_map(|scenario| Some((scenario, scenario.scored_tasks().next()?)));
    first.expect("a suite that is loaded for trials has a task to score")
}

/// A lab in which nothing can be spent or changed.
struct Stage {
    lab: Lab,
    withheld: Withheld,
}

impl Stage {
    async fn set(lab: Lab) -> Result<Self, String> {
        match lab.sandbox.kind() {
            SandboxKind::None => return Err("with no sandbox its network cannot be closed".into()),
            SandboxKind::Wrapper => return Err("under a `wrapper` its network cannot be closed".into()),
            _ => {}
        }
        let mut suite = lab.suite;
        let (withheld, policy) = (Withheld::of(&suite.sandbox), &mut suite.sandbox);
        if policy.network == Network::All {
            policy.network = Network::Gateway;
        }
        policy.read.append(&mut policy.write);
        suite.script_timeout = suite.script_timeout.min(LONGEST);
        let lab = Lab::open(suite, Roles::None, Arc::new(|_| ())).await.map_err(|error| format!("{error:#}"))?;
        Ok(Self { lab, withheld })
    }

    async fn play(&self, parts: &[Part]) -> Vec<Diagnostic> {
        let (scenario, task) = first_task(&self.lab.suite);
        let compared = scenario.arms.iter().find(|arm| arm.name == self.lab.suite.compare.arm);
        let compared = compared.unwrap_or(&scenario.arms[0]);
        let (mut diagnostics, mut notes) = (Vec::new(), compared.notes.clone());
        for Part { subject, reviews, .. } in parts {
            let (level, message) = match reviews.as_ref().and_then(|arm| Some((arm, arm.review.as_ref()?))) {
                Some((arm, review)) => {
                    let (finding, reviewed) = self.night(scenario, arm, review).await;
                    notes = reviewed.filter(|_| arm.name == compared.name).unwrap_or(notes);
                    finding
                }
                None => self.trial(task, compared, notes.clone()).await,
            };
            diagnostics.push(level.about(subject, message));
        }
        diagnostics
    }

    /// The review's first night. Also gives the notes that it made, unless the stand-in had a say in them.
    async fn night(&self, scenario: &Scenario, arm: &Arm, review: &Review) -> ((Level, String), Option<Notes>) {
        let take = Take::new(review.model.as_ref().map(|spec| &spec.name), review.timeout);
        let sessions = match review.nights.first() {
            Some(Night::Sessions(sessions)) => Arc::clone(sessions),
            _ => scenario.tasks.iter().filter(|task| task.practice).map(|task| practice_session(task)).collect(),
        };
        let request = ReviewRequest {
            method: &review.method,
            model: take.model.as_ref(),
            sandbox: &self.lab.sandbox,
            meter: &take.meter,
            seed: 0,
            notes: &arm.notes,
            sessions: &sessions,
        };
        let (ending, notes) = match review::review(request).await {
            Ok((content, None)) => (Ok(Ending::Finished), (!take.was_answered()).then_some(content.notes)),
            Ok((_, Some(cause))) => (Ok(Ending::Failed(cause)), None),
            Err(halt) => (Err(halt), None),
        };
        (diagnose(ending, &take, &self.withheld), notes)
    }

    /// One trial, which is not graded.
    async fn trial(&self, task: &Arc<Task>, arm: &Arm, notes: Notes) -> (Level, String) {
        let suite = &self.lab.suite;
        let cell = match TrialCell::open(&self.lab, task, notes, Arc::clone(&arm.transcripts)).await {
            Ok(cell) => cell,
            Err(halt) => return (Level::Note, format!("not started: {}", self.withheld.beside(&halt.to_string()))),
        };
        // A coding agent with a subscription login gets the stand-in too, since it cannot reach its service.
        let unnamed = matches!(suite.agent.kind, AgentKind::Cli(_)).then(|| format!("openai/{}", StandIn::WORD));
        let unnamed = unnamed.and_then(|name| name.parse().ok());
        let take = Take::new(suite.model.as_ref().map(|spec| &spec.name).or(unnamed.as_ref()), suite.timeout);
        let context = WorkContext { cell: &cell.cell, model: take.model.as_ref(), meter: &take.meter, seed: 0 };
        let assignment = Assignment {
            id: "rehearsal",
            system: &arm.system,
            prompts: &task.prompts,
            notes: &cell.notes,
            has_sessions: !arm.transcripts.is_empty(),
        };
        let attempt = suite.agent.attempt(context, assignment).await;

        let is_ignored = match &attempt {
            Ok(attempt) if attempt.ending == Ending::Finished => {
                let reception = cell.reception(attempt, suite.agent.caller()).await;
                reception.shown.is_none() && reception.hinted.is_some()
            }
            _ => false,
        };
        let is_unreviewed = arm.review.is_some() || arm.placebo.is_some();
        let unwritten_notes = is_unreviewed.then(|| cell.cell.path(Area::Notes));
        let withheld = Withheld { unwritten_notes, ..self.withheld.clone() };
        let finding = if is_ignored {
            (Level::Note, unread(&cell))
        } else {
            diagnose(attempt.map(|attempt| attempt.ending), &take, &withheld)
        };
        // A teardown that fails is left to the proofs, which run it with all that the suite grants.
        cell.close().await.ok();
        finding
    }
}

/// This is only a note, since a real model may ask for what the stand-in did not.
fn unread(cell: &TrialCell<'_>) -> String {
    let name = |file: &DeliveredFile| match file.area {
        Area::Notes => format!("$DREAMCHECK_NOTES/{}", file.path),
        _ => format!("./{}", file.path),
    };
    let files = cell.notes.all_files().take(MOST_NAMED).map(name).join(", ");
    format!(
        "it ran, but used none of its notes, and a run in which it never does has no verdict; they arrive as {files}"
    )
}

/// One start of a program: its own stand-in, and its time.
struct Take {
    model: Option<Arc<Model>>,
    meter: Meter,
    /// Whether it has less time than in a run.
    is_hurried: bool,
}

impl Take {
    fn new(model: Option<&ModelName>, timeout: Duration) -> Self {
        let unlimited = Budget { usd: f64::INFINITY, unpriced_tokens: u64::MAX, is_users_cap: false };
        let meter =
            Meter::new(Ledger::new(unlimited, BudgetUse::default()), Clock::start(timeout.min(LONGEST)), |_| ());
        Self { model: model.map(Model::stand_in_for), meter, is_hurried: timeout > LONGEST }
    }

    fn was_answered(&self) -> bool {
        self.model.as_ref().and_then(|model| model.stand_in()).is_some_and(StandIn::was_asked)
    }
}

/// What a night of `@practice` would be given, had the agent answered as the stand-in does.
fn practice_session(task: &Task) -> Session {
    let events = task.prompts.iter().cloned().map(Event::User).chain([Event::Assistant(StandIn::WORD.into())]);
    let transcript = Transcript { events: events.collect(), ..Transcript::default() };
    Session::from_text(&format!("practice-1-{}", task.name), &transcript.to_string(), &[])
}
