//! What the run held fixed, and what each arm was.

use serde::Serialize;

use crate::record::{Control, Header, Mode};
use crate::report::figures::seconds;
use crate::report::{ArmTotals, Report, words};
use crate::text::count;

const MOST_PARTS: usize = 500;

#[derive(Serialize)]
pub struct Fixed<'a> {
    settings: Vec<(&'static str, String)>,
    arms: Vec<(&'a str, String)>,
    /// The experiment, part by part, with each one's value or fingerprint.
    parts: Vec<(String, &'a str)>,
    part_count: usize,
    version: &'a str,
}

impl<'a> Fixed<'a> {
    pub fn of(report: &'a Report) -> Self {
        let header = report.appendix.header();
        let versions = report.model_versions.iter().map(|(name, version)| format!("{name} answered as {version}"));
        let started = report.started.strftime("%-d %B %Y, %H:%M UTC");
        let settings = [
            ("Agent", report.agent.clone()),
            ("Models", versions.collect::<Vec<_>>().join("; ")),
            ("Each round", round(header)),
            ("Stopping", stopping(header)),
            ("Sandbox", report.sandbox.to_string()),
            ("Seed", report.seed.to_string()),
            ("Started", started.to_string()),
            ("Took", seconds(Some(report.elapsed_seconds).filter(|&elapsed| elapsed > 0.0))),
        ];
        Self {
            settings: settings.into_iter().filter(|(_, value)| !value.is_empty()).collect(),
            arms: report.arms.iter().map(|arm| (arm.name.as_str(), describe(arm))).collect(),
            parts: header.identity.parts().take(MOST_PARTS).map(|(part, value)| (part.to_string(), value)).collect(),
            part_count: header.identity.parts().len(),
            version: &header.version,
        }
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
        looks => {
            let looks = words::list(looks.iter().map(u32::to_string).collect()).unwrap_or_default();
            format!("allowed only after rounds {looks}")
        }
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
