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

pub fn render(report: &Report, colour: bool) -> String {
    let deciding = report.comparisons.first();
    let first_reviews = report.reviews.iter().filter(|account| account.key.round <= 1);
    let sections = [
        paragraph("", &words::title(report)),
        paragraphs("", words::caveats(report)),
        paragraphs("", words::gates(report)),
        table(&grids::baseline(report)),
        verdict(report, colour) + &paragraphs("", words::upshot(report)),
        first_reviews.map(account).join("\n"),
        table(&grids::arms(report)),
        table(&grids::tasks(report)),
        facts(report),
        deciding.map(|deciding| table(&grids::differences(deciding))).unwrap_or_default(),
        paragraphs("  ", words::details(report)),
        paragraphs("  ", report.comparisons.iter().skip(1).map(words::verdict)),
        paragraphs("  ", words::problems(report)),
        paragraphs("", [words::spending(report)].into_iter().chain(words::scope(report).map(String::from))),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).join("\n")
}

fn paragraphs(prefix: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    texts.into_iter().map(|text| paragraph(prefix, text.as_ref())).collect()
}

fn verdict(report: &Report, colour: bool) -> String {
    let Some(deciding) = report.comparisons.first() else { return String::new() };
    let style = match deciding.conclusion.verdict {
        Verdict::Helps => Style::new().green(),
        Verdict::Hurts => Style::new().red(),
        Verdict::NoEffect | Verdict::Inconclusive => Style::new(),
    };
    format!("{}\n", style.bold().force_styling(colour).apply_to(paragraph("", &words::verdict(deciding)).trim_end()))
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
