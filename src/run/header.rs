//! A suite and its plan, described for the first line of the log.

use std::env;

use super::{Lab, Plan};
use crate::record::{ArmInfo, Control, FactInfo, Header, TaskInfo};
use crate::suite::{Arm, Suite};

pub fn describe(lab: &Lab, plan: &Plan) -> Header {
    let suite = &lab.suite;
    let scenarios = || suite.scenarios.iter();
    let tasks = scenarios().flat_map(|scenario| {
        scenario.scored_tasks().map(|task| TaskInfo {
            scenario: scenario.name.clone(),
            name: task.name.clone(),
            prompts: task.prompts.clone(),
            mistakes: task.mistakes.keys().cloned().collect(),
        })
    });
    let facts = scenarios().flat_map(|scenario| {
        let facts = scenario.facts.iter();
        facts.map(|(name, fact)| FactInfo { scenario: scenario.name.clone(), name: name.clone(), fact: fact.clone() })
    });
    // A path from the root would spell out this machine's folders, so none is saved.
    let here = env::current_dir().ok().filter(|here| here.parent().is_some());
    Header {
        suite_typed: here.and_then(|here| Some(suite.file.strip_prefix(here).ok()?.to_owned())),
        warnings: suite.session_warnings(),
        agent: describe_agent(suite),
        sandbox: lab.sandbox.kind(),
        schedule: plan.schedule.clone(),
        stops_without_experiment: plan.stops_without_experiment,
        repeats: suite.repeats(),
        shard: plan.shard,
        compare: suite.compare.clone(),
        revision: suite.revision.clone(),
        arms: (0..suite.scenarios[0].arms.len()).map(|index| describe_arm(suite, index)).collect(),
        scenarios: scenarios().map(|scenario| scenario.name.clone()).collect(),
        tasks: tasks.collect(),
        left_out: suite.left_out.clone(),
        facts: facts.collect(),
        identity: suite.identity(),
        prices: Some(suite.prices.clone()),
        ..Header::new(&suite.name, suite.run.seed)
    }
}

fn describe_agent(suite: &Suite) -> String {
    match (suite.agent.name(), &suite.model) {
        (Some(agent), Some(_)) if let Some(model) = suite.models().first() => format!("{agent} on {}", model.name),
        (Some(agent), _) => agent.into(),
        (None, _) => suite.models().first().map(|model| model.name.to_string()).unwrap_or_default(),
    }
}

fn describe_arm(suite: &Suite, index: usize) -> ArmInfo {
    let scenario = &suite.scenarios[0];
    let arm = &scenario.arms[index];
    let against = scenario.arms.iter().find(|other| Some(&other.name) == suite.compare.against.as_ref());
    let control = match &**arm {
        Arm { review: Some(_), .. } | Arm { declared: Some(_), .. } => None,
        Arm { placebo: Some(_), .. } => Some(Control::Placebo),
        _ if !arm.transcripts.is_empty() => Some(Control::Transcripts),
        _ => suite.scenarios.iter().all(|scenario| scenario.arms[index].notes.is_empty()).then_some(Control::NoNotes),
    };
    ArmInfo {
        name: arm.name.clone(),
        redrawn: scenario.is_redrawn(arm),
        nights: arm.review.as_ref().map_or(0, |review| review.nights.len() as u32),
        own_system: against.is_some_and(|against| against.system != arm.system),
        has_sessions: !arm.transcripts.is_empty(),
        control,
    }
}
