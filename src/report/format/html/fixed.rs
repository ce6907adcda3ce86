//! What the run held fixed, and what each arm was.

use itertools::Itertools;
use minijinja::{Value, context};

use crate::record::{Control, Header, Mode};
use crate::report::figures::seconds;
use crate::report::{ArmTotals, Report, words};
use crate::text::count;

const MOST_PARTS: usize = 500;

pub fn section(report: &Report) -> Value {
    let header = report.appendix.header();
    let mut versions = report.model_versions.iter().map(|(name, version)| format!("{name} answered as {version}"));
    let settings = [
        ["Agent", &report.agent],
        ["Models", &versions.join("; ")],
        ["Each round", &round(header)],
        ["Stopping", &stopping(header)],
        ["Sandbox", &report.sandbox.to_string()],
        ["Seed", &report.seed.to_string()],
        ["Started", &report.started.strftime("%-d %B %Y, %H:%M UTC").to_string()],
        ["Took", &seconds(Some(report.elapsed_seconds).filter(|&elapsed| elapsed > 0.0))],
    ];
    let parts = header.identity.parts().take(MOST_PARTS).map(|(part, value)| [part.to_string(), value.to_owned()]);
    context! {
        settings => Value::from_iter(settings.into_iter().filter(|[_, value]| !value.is_empty()).map(Value::from_iter)),
        arms => Value::from_iter(report.arms.iter().map(|arm| [arm.name.clone(), describe(arm)])),
        parts => Value::from_iter(parts),
        part_count => header.identity.parts().len(),
        version => &header.version,
    }
}

fn round(header: &Header) -> String {
    if header.mode() == Mode::ReviewsOnly {
        return "reviews alone".into();
    }
    let (tasks, arms) = (count(header.tasks.len() as u64, "task"), count(header.arms.len() as u64, "arm"));
    let repeats = if header.repeats > 1 { format!(", {} times over", header.repeats) } else { String::new() };
    format!("{tasks} under {arms}{repeats}, in shuffled order")
}

fn stopping(header: &Header) -> String {
    match &header.schedule.looks()[..] {
        [] | [_] => format!("after {}", count(header.schedule.limit(), "round")),
        looks => format!("allowed only after rounds {}", words::list(looks).unwrap_or_default()),
    }
}

fn describe(arm: &ArmTotals) -> String {
    let nights = if arm.nights > 1 { format!(" of {} nights", arm.nights) } else { String::new() };
    let notes = match arm.control {
        Some(Control::NoNotes) => "no notes".into(),
        Some(Control::Transcripts) => "raw sessions to search, with no review".into(),
        Some(Control::Placebo) => "irrelevant notes of another arm's size".into(),
        None if arm.nights == 0 && arm.reviews > 0 => "notes that were reviewed elsewhere".into(),
        None if arm.nights == 0 => "its notes as they were given".into(),
        None if arm.redrawn => format!("notes from a fresh review{nights} in each round"),
        None => format!("notes from one review{nights}, for all rounds"),
    };
    if arm.own_system { notes + ", and its own system prompt" } else { notes }
}
