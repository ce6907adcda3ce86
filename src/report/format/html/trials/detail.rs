//! One trial's evidence, cut down to an allowance.

use dreamcheck_sandbox::ChangeKind;
use itertools::chain;
use serde::Serialize;

use super::super::fit::{keep, share_out};
use crate::record::{Content, Evidence, Graded, SavedChange, SavedChangeKind, Trial, Truth};
use crate::report::figures::{self, seconds};
use crate::transcript::{Aside, Event};

const MOST_RULINGS: usize = 30;
const MOST_FILES: usize = 10;
/// A transcript keeps one step, from its start or its end, for each so many bytes of the allowance.
const BYTES_PER_STEP: usize = 400;
const FEWEST_STEPS: usize = 4;

#[derive(Default, Serialize)]
pub struct Detail {
    /// Its time and cost.
    figures: Vec<String>,
    /// Why it did not pass, if no ruling says so, and any warnings.
    remarks: Vec<String>,
    rulings: Vec<RulingView>,
    steps: Vec<StepView>,
    files: Vec<File>,
    /// How many rulings and files there was no room for.
    omitted: usize,
}

#[derive(Serialize)]
struct RulingView {
    role: RulingRole,
    title: String,
    truth: Truth,
    because: String,
    matched: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum RulingRole {
    Check,
    Mistake,
    Source,
}

#[derive(Serialize)]
struct StepView {
    kind: StepKind,
    label: String,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum StepKind {
    Context,
    User,
    Agent,
    Tool,
    Gap,
}

#[derive(Serialize)]
struct File {
    path: String,
    #[serde(with = "SavedChangeKind")]
    change: ChangeKind,
    text: Option<String>,
}

impl Detail {
    pub fn of(trial: &Trial, allowance: usize) -> Self {
        let mut detail = Self::default();
        match trial.evidence.load() {
            Ok(Some(evidence)) => detail = Self::showing(evidence, allowance),
            Ok(None) => {}
            Err(_) => detail.remarks.push("The log no longer holds this trial's evidence.".into()),
        }
        let cause = trial.grades.cause.as_ref().filter(|cause| !detail.shows_as_a_failed_check(cause));
        detail.remarks.extend(cause.into_iter().chain(&trial.warnings).cloned());
        detail.figures = vec![seconds(trial.seconds), figures::spend(trial.spend)];
        detail.figures.retain(|figure| figure != figures::UNKNOWN);
        share_out(allowance, detail.texts());
        detail
    }

    fn showing(evidence: Evidence, allowance: usize) -> Self {
        let Evidence { answer, transcript, mut changes, checks, mistakes, source_checks, .. } = evidence;
        let checks = checks.into_iter().map(|graded| RulingView::of(RulingRole::Check, graded));
        let mistakes = mistakes.into_iter().map(|(name, graded)| {
            RulingView::of(RulingRole::Mistake, Graded { predicate: format!("{name}: {}", graded.predicate), ..graded })
        });
        let source_checks = source_checks.into_iter().map(|graded| RulingView::of(RulingRole::Source, graded));
        let mut rulings: Vec<_> = chain!(checks, mistakes, source_checks).collect();
        let omitted = keep(&mut rulings, MOST_RULINGS) + keep(&mut changes, MOST_FILES);

        let transcript = transcript.unwrap_or_default();
        let answer = answer.filter(|answer| Some(answer.trim()) != transcript.answer().map(str::trim));
        let mut steps: Vec<_> = transcript.events.into_iter().map(StepView::of).collect();
        steps.extend(answer.map(|answer| StepView::new(StepKind::Agent, "Answer", &answer)));
        let end = (allowance / BYTES_PER_STEP).max(FEWEST_STEPS) / 2;
        if steps.len() > 2 * end + 1 {
            let gap = StepView::new(StepKind::Gap, &format!("{} steps left out", steps.len() - 2 * end), "");
            steps.splice(end..steps.len() - end, [gap]);
        }
        Self { rulings, steps, files: changes.into_iter().map(File::of).collect(), omitted, ..Self::default() }
    }

    fn shows_as_a_failed_check(&self, cause: &str) -> bool {
        let mut failed =
            self.rulings.iter().filter(|ruling| (ruling.role, ruling.truth) == (RulingRole::Check, Truth::False));
        failed.any(|ruling| cause.contains(&ruling.title) && cause.ends_with(&ruling.because))
    }

    fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        chain!(
            &mut self.remarks,
            self.rulings.iter_mut().flat_map(|one| chain!([&mut one.title, &mut one.because], &mut one.matched)),
            self.steps.iter_mut().flat_map(|step| chain!([&mut step.label, &mut step.text], &mut step.output)),
            self.files.iter_mut().flat_map(|file| chain!([&mut file.path], &mut file.text)),
        )
    }
}

impl RulingView {
    fn of(role: RulingRole, Graded { predicate, ruling }: Graded) -> Self {
        Self { role, title: predicate, truth: ruling.truth, because: ruling.because, matched: ruling.matched }
    }
}

impl StepView {
    fn new(kind: StepKind, label: &str, text: &str) -> Self {
        Self { kind, label: label.to_owned(), text: text.trim_end().to_owned(), output: None }
    }

    fn of(event: Event) -> Self {
        match event {
            Event::Context(text) => Self::new(StepKind::Context, "Context", &text),
            Event::User(text) => Self::new(StepKind::User, "User", &text),
            Event::Assistant(text) => Self::new(StepKind::Agent, "Agent", &text),
            Event::Text(text) => Self::new(StepKind::Agent, "Transcript", &text),
            Event::Tool(tool) => {
                let commands = tool.shell_commands();
                let input = if commands.is_empty() { tool.arguments() } else { commands.join("\n") };
                let label = if tool.failed { format!("{} (failed)", tool.name) } else { tool.name };
                let output = tool.output.map(|output| output.trim_end().to_owned());
                Self { output, ..Self::new(StepKind::Tool, &label, &input) }
            }
            Event::Aside(aside, event) => {
                let (step, aside) = (Self::of(*event), if aside == Aside::Subagent { "subagent" } else { "rewound" });
                Self { label: format!("{} ({aside})", step.label), ..step }
            }
        }
    }
}

impl File {
    fn of(SavedChange { change, content, .. }: SavedChange) -> Self {
        let text = match content {
            Some(Content::Text(text)) => Some(text.trim_end().to_owned()),
            Some(Content::Base64(_)) | None => None,
        };
        Self { path: change.path, change: change.kind, text }
    }
}
