//! What can be known of a suite for free: whether it is sound, what a run would cost, and what it could detect.

mod forecast;
mod leaks;
mod material;
mod proof;
mod readiness;
mod rehearsal;
mod typos;

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde::Serialize;

pub use self::forecast::{Forecast, Stretch};
pub use self::proof::Proof;
use crate::run::{Lab, Plan, Roles};
use crate::suite::Suite;

/// The name of the task that `init --from` leaves for the user to rewrite.
pub const PLACEHOLDER_TASK: &str = "replace-me";
/// At most this many proofs run at once, because they wait on no model and would only compete for the processor.
const MOST_AT_ONCE: u32 = 4;

#[derive(Serialize)]
pub struct Checkup {
    pub suite: String,
    /// No diagnostic is a problem.
    pub sound: bool,
    /// Problems come last.
    #[serde(rename = "findings")]
    pub diagnostics: Vec<Diagnostic>,
    /// Empty when there is no sandbox to try them in.
    pub tasks: Vec<Proof>,
    #[serde(rename = "estimate")]
    pub forecast: Forecast,
}

#[derive(Serialize)]
pub struct Diagnostic {
    pub level: Level,
    /// Such as `task deploy` or `sandbox`.
    pub subject: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    /// Worth knowing, and no fault of the suite's.
    Note,
    /// A run's result would not mean what it says.
    Problem,
}

impl Level {
    fn about(self, subject: impl Into<String>, message: impl Into<String>) -> Diagnostic {
        Diagnostic { level: self, subject: subject.into(), message: message.into() }
    }
}

/// Calls no model and sends no request.
pub async fn check(suite: Suite, plan: &Plan) -> Checkup {
    let (name, forecast) = (suite.name.clone(), Forecast::of(&suite, plan));
    let (keys, mut diagnostics) = (suite.keys(), readiness::models(&suite));
    diagnostics.extend(readiness::workspace_keys(&suite));
    diagnostics.extend(suite.scenarios.iter().flat_map(leaks::find));
    diagnostics.extend(material::diagnostics(&suite));
    diagnostics.extend(typos::in_settings(&suite));
    diagnostics
        .extend(suite.ensure_systems_arrive().err().map(|error| Level::Problem.about("agent", error.to_string())));
    let mut tasks = Vec::new();
    match Lab::open(suite, Roles::None, Arc::new(|_| ())).await {
        Err(error) => diagnostics.push(Level::Problem.about("sandbox", format!("{error:#}"))),
        Ok(lab) => {
            diagnostics.push(readiness::sandbox(&lab));
            let scenarios = lab.suite.scenarios.iter();
            let scored = scenarios.flat_map(|scenario| scenario.scored_tasks().map(move |task| (scenario, task)));
            let proofs = stream::iter(scored.map(|(scenario, task)| proof::prove(&lab, scenario, task)));
            let (proofs, found): (_, Vec<_>) = proofs.buffered(plan.jobs.min(MOST_AT_ONCE) as usize).unzip().await;
            tasks = proofs;
            diagnostics.extend(proof::summary(&tasks).into_iter().chain(found.into_iter().flatten()));
            diagnostics.extend(rehearsal::rehearse(lab).await);
        }
    }
    diagnostics.iter_mut().for_each(|found| found.message = keys.mask(&found.message).into_owned());
    diagnostics.sort_by_key(|diagnostic| diagnostic.level);
    let sound = diagnostics.iter().all(|diagnostic| diagnostic.level != Level::Problem);
    Checkup { suite: name, sound, diagnostics, tasks, forecast }
}
