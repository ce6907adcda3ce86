//! The report in a terminal: the answer, then the evidence.

use console::Style;

use super::columns::{paragraph, table};
use crate::record::{Mode, qualified};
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
        first_reviews.map(account).collect::<Vec<_>>().join("\n"),
        table(&grids::arms(report)),
        table(&grids::tasks(report)),
        facts(report),
        deciding.map(|deciding| table(&grids::differences(deciding))).unwrap_or_default(),
        paragraphs("  ", words::details(report)),
        paragraphs("  ", report.comparisons.iter().skip(1).map(words::verdict)),
        paragraphs("  ", words::problems(report)),
        paragraphs("", [words::spending(report)].into_iter().chain(words::scope(report).map(String::from))),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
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
        text += &paragraphs("    ", words::nights(fact));
        if report.mode == Mode::ReviewsOnly {
            let lines =
                fact.examples.iter().flat_map(|finding| finding.lines.iter().map(move |line| (finding.state, line)));
            text += &paragraphs(
                "    ",
                lines.map(|(state, line)| {
                    format!("{} at {}:{}: {}", state.as_str(), line.path, line.number, excerpt(&line.text, QUOTE_CHARS))
                }),
            );
        }
    }
    text + &paragraphs("  ", words::facts_held(report).into_iter().chain(words::cures(report)))
        + &paragraphs("  ", report.arms.iter().filter_map(words::passes_by_night))
}

fn account(account: &Account) -> String {
    let key = &account.key;
    let result = match &account.failure {
        Some(cause) => format!("failed, and changed nothing: {cause}"),
        None => format!(
            "{}, from {} to {} bytes",
            count(account.changes.len() as u64, "change"),
            account.bytes_before,
            account.bytes_after
        ),
    };
    let rejected = account.rejected.iter().map(|proposal| {
        format!(
            "Not applied, because {}: {}",
            proposal.rejected.as_deref().unwrap_or_default(),
            excerpt(&proposal.what, QUOTE_CHARS)
        )
    });
    paragraph("", &format!("{}, night {}: {result}", qualified(&key.scenario, &key.arm), key.night))
        + &account.changes.iter().map(change).collect::<String>()
        + &paragraphs("  ", rejected)
        + &paragraphs("  ", account.open_questions.iter().map(|question| format!("Left open: {question}")))
}

/// A change to the notes, above the passages that it cites.
pub fn change(change: &SourcedChange) -> String {
    let lines = |text: &str| text.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect::<Vec<_>>();
    let sources = change
        .sources
        .iter()
        .map(|source| format!("{}:{} \"{}\"", source.session, source.line, excerpt(&source.passage, QUOTE_CHARS)));
    paragraph("  ", &format!("{}:{}", change.path, change.line))
        + &paragraphs("    - ", lines(&change.removed))
        + &paragraphs("    + ", lines(&change.added))
        + &paragraphs("    from ", sources)
}
