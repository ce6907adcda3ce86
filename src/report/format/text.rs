//! The report in a terminal: the answer, then the evidence.

use console::Style;
use itertools::Itertools;

use super::columns::{paragraph, table};
use crate::record::{Citation, Mode, qualified};
use crate::report::{Account, Report, grids, words};
use crate::review::SourcedChange;
use crate::stats::Verdict;
use crate::text::{count, excerpt};

const QUOTE_CHARS: usize = 400;

/// The lines of one screen, and those that a command prints after the report.
const SCREEN: usize = 24;
const CLOSING: usize = 3;
/// A suite with more tasks than this gets two screens.
const SMALL_SUITE: usize = 10;
const MORE: &str = "--verbose shows more.";

/// How much a section is needed. Where not all fit, those that are needed most are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Always,
    First,
    Second,
    Last,
}

pub fn whole(report: &Report, colour: bool) -> String {
    joined(sections(report, colour, usize::MAX).into_iter().map(|(_, text)| text), &words::spending(report))
}

/// What `review` prints is its changes, so that is never cut.
pub fn brief(report: &Report, colour: bool) -> String {
    let room = if report.tasks.len() > SMALL_SUITE { 2 * SCREEN } else { SCREEN } - CLOSING;
    let all = whole(report, colour);
    if report.mode == Mode::ReviewsOnly || all.lines().count() <= room {
        return all;
    }
    let spending = format!("{} {MORE}", words::spending(report));
    let size = |text: &str| if text.is_empty() { 0 } else { text.lines().count() + 1 };
    let always = sections(report, colour, 0).into_iter().filter(|(need, _)| *need == Need::Always);
    let taken = always.map(|(_, text)| size(&text)).sum::<usize>() + paragraph("", &spending).lines().count();
    let mut left = room.saturating_sub(taken);
    // The table of tasks has a heading and a blank line, and leaves half of two screens to the rest.
    let mut sections = sections(report, colour, left.saturating_sub(2).min(SCREEN / 2));
    for (_, text) in sections.iter_mut().filter(|(need, _)| *need != Need::Always).sorted_by_key(|(need, _)| *need) {
        match left.checked_sub(size(text)) {
            Some(rest) => left = rest,
            None => text.clear(),
        }
    }
    joined(sections.into_iter().map(|(_, text)| text), &spending)
}

fn joined(sections: impl Iterator<Item = String>, spending: &str) -> String {
    sections.filter(|section| !section.is_empty()).chain([paragraph("", spending)]).join("\n")
}

fn sections(report: &Report, colour: bool, most_tasks: usize) -> Vec<(Need, String)> {
    let deciding = report.comparisons.first();
    let first_reviews = report.reviews.iter().filter(|account| account.key.round <= 1);
    let style = |passed| if passed { Style::new() } else { Style::new().red() };
    let gates = report.leading_gates().map(|gate| styled(&words::gate(gate), style(gate.passed), colour));
    let lead = [
        paragraph("", &words::title(report)) + "\n",
        gates.collect(),
        paragraphs("", words::caveats(report)),
        verdict(report, colour),
        paragraphs("", words::upshot(report)),
        paragraphs("", words::other_gates(report).map(words::gate)),
    ];
    let problems = words::problems(report);
    let (first_problem, other_problems) = problems.split_at(problems.len().min(1));
    vec![
        (Need::Always, lead.concat().trim_end().to_owned() + "\n"),
        (Need::First, table(&grids::baseline(report, most_tasks))),
        (Need::Second, paragraphs("", report.baseline.iter().flat_map(words::baseline_details))),
        (Need::Always, first_reviews.map(account).join("\n")),
        (if deciding.is_some() { Need::Second } else { Need::Always }, table(&grids::arms(report))),
        (Need::First, table(&grids::tasks(report, most_tasks))),
        (Need::First, paragraphs("  ", words::alternatives(report))),
        (Need::Last, paragraphs("  ", words::scenarios(report))),
        (Need::First, facts(report)),
        (Need::Last, deciding.map(|deciding| table(&grids::differences(deciding))).unwrap_or_default()),
        (Need::Last, paragraphs("  ", words::details(report))),
        (Need::Last, paragraphs("  ", report.comparisons.iter().skip(1).map(words::verdict))),
        (Need::Always, paragraphs("  ", first_problem)),
        (Need::Second, paragraphs("  ", other_problems)),
        (Need::Last, paragraphs("", words::scope(report))),
    ]
}

fn paragraphs(prefix: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    texts.into_iter().map(|text| paragraph(prefix, text.as_ref())).collect()
}

fn verdict(report: &Report, colour: bool) -> String {
    let Some(deciding) = report.comparisons.first() else { return String::new() };
    let style = match deciding.conclusion.verdict {
        // Nothing is green beside a gate that failed or a task that broke.
        Verdict::Helps if report.gates.iter().all(|gate| gate.passed) && !deciding.breaks_a_task() => {
            Style::new().green()
        }
        Verdict::Hurts => Style::new().red(),
        _ => Style::new(),
    };
    styled(&words::verdict(deciding), style, colour)
}

fn styled(text: &str, style: Style, colour: bool) -> String {
    format!("{}\n", style.bold().force_styling(colour).apply_to(paragraph("", text).trim_end()))
}

fn facts(report: &Report) -> String {
    let mut text = String::new();
    for fact in &report.facts {
        text += &paragraph("  ", &format!("fact {}: {}", words::fact_name(report, fact), words::fact(fact)));
        text += &paragraphs("    ", words::nights(fact).into_iter().chain(words::readings(fact)));
        if report.mode == Mode::ReviewsOnly {
            for finding in &fact.examples {
                for line in &finding.lines {
                    let (state, quote) = (finding.state, excerpt(&line.text, QUOTE_CHARS));
                    text += &paragraph("    ", &format!("{state} at {}:{}: {quote}", line.path, line.number));
                }
            }
        }
    }
    text + &paragraphs("  ", words::facts_held(report).into_iter().chain(words::cures(report)))
        + &paragraphs("  ", report.arms.iter().filter_map(words::passes_by_night))
}

fn account(account: &Account) -> String {
    let Account { key, bytes_before, bytes_after, changes, .. } = account;
    let result = match &account.failure {
        Some(cause) => format!("failed, and changed nothing: {cause}"),
        None => format!("{}, from {bytes_before} to {bytes_after} bytes", count(changes.len() as u64, "change")),
    };
    let rejected = account.rejected.iter().map(|proposal| {
        let why = proposal.rejected.as_deref().unwrap_or_default();
        format!("Not applied, because {why}: {}", excerpt(&proposal.what, QUOTE_CHARS))
    });
    paragraph("", &format!("{}, night {}: {result}", qualified(&key.scenario, &key.arm), key.night))
        + &changes.iter().map(change).collect::<String>()
        + &paragraphs("  ", rejected)
        + &paragraphs("  ", account.open_questions.iter().map(|question| format!("Left open: {question}")))
}

/// A change to the notes, above the passages that it cites.
pub fn change(change: &SourcedChange) -> String {
    let lines = |text: &str| text.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect::<Vec<_>>();
    let cite =
        |source: &Citation| format!("{}:{} \"{}\"", source.session, source.line, excerpt(&source.passage, QUOTE_CHARS));
    paragraph("  ", &format!("{}:{}", change.path, change.line))
        + &paragraphs("    - ", lines(&change.removed))
        + &paragraphs("    + ", lines(&change.added))
        + &paragraphs("    from ", change.sources.iter().map(cite))
}
