//! One trial, whole: what it was given, what it did, and why it was graded as it was.

use anyhow::Result;
use dreamcheck_sandbox::ChangeKind;

use crate::record::{Content, Evidence, Graded, RunState, SavedChange, Trial, Truth};
use crate::report::figures;
use crate::text::excerpt;
use crate::transcript::Event;

pub fn describe(run: &RunState, trial: &Trial) -> Result<String> {
    let evidence = trial.evidence.load()?;
    let prompts = prompts(run, trial, evidence.as_ref());
    let mut sections = vec![heading(trial), section("Notes given", notes(run, trial, &prompts)?)];
    if let Some(evidence) = &evidence {
        let mistakes = evidence.mistakes.iter().map(|(name, made)| ruling(&format!("{name}: "), made));
        let rulings = [
            ("Checks", evidence.checks.iter().map(|check| ruling("", check)).collect()),
            ("Mistakes", mistakes.collect()),
            ("Source checks", evidence.source_checks.iter().map(|check| ruling("", check)).collect()),
            ("Facts", facts(trial)),
        ];
        sections.push(section("Turns", turns(evidence, prompts)));
        sections.push(section("Changed files", evidence.changes.iter().map(change).collect()));
        let rulings = rulings.into_iter().filter(|(_, lines)| !lines.is_empty());
        sections.extend(rulings.map(|(title, lines)| section(title, lines)));
    }
    Ok(sections.join("\n"))
}

fn heading(trial: &Trial) -> String {
    let (outcome, time) = (trial.grades.outcome, figures::seconds(trial.seconds));
    let mut title = format!("{} · {outcome} · {time} · cost {}", trial.key, figures::spend(trial.spend));
    if trial.attempt > 1 {
        title += &format!(" · attempt {}", trial.attempt);
    }
    let warnings = trial.warnings.iter().map(|warning| format!("warning: {warning}"));
    let lines = [title].into_iter().chain(trial.grades.cause.clone()).chain(warnings);
    lines.map(|line| one_line(&line) + "\n").collect()
}

fn section(title: &str, body: String) -> String {
    format!("== {title}\n{}", if body.is_empty() { "none\n" } else { &body })
}

/// The log lists only the scored tasks, so a practice task's prompts come from its transcript.
fn prompts(run: &RunState, trial: &Trial, evidence: Option<&Evidence>) -> Vec<String> {
    let key = &trial.key;
    if let Some(task) = run.header.tasks.iter().find(|task| task.scenario == key.scenario && task.name == key.task) {
        return task.prompts.clone();
    }
    let events = evidence.and_then(|evidence| evidence.transcript.as_ref()).into_iter().flat_map(|seen| &seen.events);
    events.filter_map(|event| if let Event::User(prompt) = event { Some(prompt.clone()) } else { None }).collect()
}

fn notes(run: &RunState, trial: &Trial, prompts: &[String]) -> Result<String> {
    let content = run.snapshots.get(&trial.notes).map(|snapshot| snapshot.content.load()).transpose()?.flatten();
    let Some(content) = content else { return Ok("not in the log\n".into()) };
    let delivery = content.notes.delivery(&prompts.join("\n"));
    let files = delivery.files.iter().map(|(path, text)| quoted(path, text));
    let placed = delivery.placed.iter().map(|(path, text)| quoted(&format!("{path}, in the workspace"), text));
    Ok(files.chain(placed).collect())
}

/// The prompts and the answer are added where they are missing, because a program's transcript may lack them.
fn turns(evidence: &Evidence, prompts: Vec<String>) -> String {
    let mut transcript = evidence.transcript.clone().unwrap_or_default();
    if !transcript.events.iter().any(|event| matches!(event, Event::User(_))) {
        transcript.events.splice(..0, prompts.into_iter().map(Event::User));
    }
    let unseen = evidence.answer.clone().filter(|answer| transcript.answer().map(str::trim) != Some(answer.trim()));
    transcript.events.extend(unseen.map(Event::Assistant));
    transcript.to_string()
}

fn change(SavedChange { change, content, .. }: &SavedChange) -> String {
    let verb = match change.kind {
        ChangeKind::Added => "added",
        ChangeKind::Modified => "modified",
        ChangeKind::Removed => "removed",
    };
    let (remark, text) = match content {
        Some(Content::Text(text)) => ("", text.as_str()),
        Some(Content::Base64(_)) => (" (not text)", ""),
        None if change.kind == ChangeKind::Removed => ("", ""),
        None => (" (content not kept)", ""),
    };
    quoted(&format!("{verb} {}{remark}", change.path), text)
}

fn ruling(name: &str, Graded { predicate, ruling }: &Graded) -> String {
    let truth = match ruling.truth {
        Truth::True => "yes",
        Truth::False => "no",
        Truth::Unknown => "unknown",
    };
    format!("{truth:8}{name}{}\n{:8}because {}\n", one_line(predicate), "", one_line(&ruling.because))
}

fn facts(trial: &Trial) -> String {
    let step = |what: &str, happened: Option<bool>| match happened {
        Some(true) => what.to_owned(),
        Some(false) => format!("not {what}"),
        None => format!("perhaps {what}"),
    };
    let lines = trial.grades.facts.iter().map(|(name, got)| {
        let steps =
            [step("delivered", Some(got.delivered)), step("read", got.read), step("acted on", Some(got.acted_on))];
        format!("{name}: {}\n", steps.join(", "))
    });
    lines.collect()
}

/// Each line gets a leading bar, so that it cannot pass for a heading.
fn quoted(label: &str, text: &str) -> String {
    text.lines().fold(one_line(label) + "\n", |all, line| all + "| " + line + "\n")
}

fn one_line(text: &str) -> String {
    excerpt(text, usize::MAX)
}
