//! The report in a terminal: the answer, then the evidence.

use console::Alignment::{Left, Right};
use console::Style;

use super::columns::{Column, label, paragraph, room_after, table};
use crate::record::Outcome;
use crate::report::figures::{dollars, number, seconds};
use crate::report::{ArmTotals, Report, TaskCell, TaskRow, words};
use crate::stats::Verdict;

const ARM_WIDTH: usize = 20;
const TASK_WIDTH: usize = 34;
/// With more trials than this, a task's cell is a count and not a row of dots.
const MOST_DOTS: usize = 14;
const MISTAKE_WIDTH: usize = 32;

pub fn render(report: &Report, colour: bool) -> String {
    let has_tasks = !report.tasks.is_empty();
    let footer = [words::spending(report)].into_iter().chain(has_tasks.then(|| words::SCOPE.to_owned()));
    let sections = [
        paragraph(&words::title(report), false),
        paragraphs(words::caveats(report), false),
        answer(report, colour),
        if has_tasks { arms(report) } else { String::new() },
        paragraphs(report.comparisons.iter().skip(1).map(words::verdict), true),
        if has_tasks { tasks(report) } else { String::new() },
        facts(report),
        paragraphs(words::problems(report), true),
        paragraphs(footer, false),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn paragraphs(texts: impl IntoIterator<Item = String>, indented: bool) -> String {
    texts.into_iter().map(|text| paragraph(&text, indented)).collect()
}

fn answer(report: &Report, colour: bool) -> String {
    let verdict = report.comparisons.first().map(|deciding| {
        let style = match deciding.conclusion.verdict {
            Verdict::Helps => Style::new().green(),
            Verdict::Hurts => Style::new().red(),
            Verdict::NoEffect | Verdict::Inconclusive => Style::new(),
        };
        let text = paragraph(&words::verdict(deciding), false);
        format!("{}\n", style.bold().force_styling(colour).apply_to(text.trim_end()))
    });
    verdict.unwrap_or_default() + &paragraphs(report.arms.iter().filter_map(words::review_cost), false)
}

fn arms(report: &Report) -> String {
    let arms = &report.arms;
    let any = |has: fn(&ArmTotals) -> bool| arms.iter().any(has);
    let column = |heading, cell: fn(&ArmTotals) -> String| Column::new(Right, heading, arms.iter().map(cell));
    let shows_tokens = any(|arm| arm.cost_usd.is_none() && arm.tokens.is_some());
    let columns = [
        (true, Column::new(Left, "", arms.iter().map(|arm| label(&arm.name, ARM_WIDTH)))),
        (true, column("passed", |arm| format!("{}/{}", arm.passed, arm.scored()))),
        (any(|arm| arm.errors > 0), column("errors", |arm| arm.errors.to_string())),
        (any(|arm| arm.planned > arm.scored()), column("planned", |arm| arm.planned.to_string())),
        (any(|arm| !arm.mistakes.is_empty()), column("mistakes", mistakes)),
        (
            any(|arm| arm.source_checks_of > 0),
            column("source checks", |arm| format!("{}/{}", arm.source_checks, arm.source_checks_of)),
        ),
        (true, column("time/task", |arm| seconds(arm.per_trial(Some(arm.seconds))))),
        (
            shows_tokens,
            column("tokens/task", |arm| number(arm.per_trial(arm.tokens.map(|tokens| tokens.total() as f64)))),
        ),
        (
            !shows_tokens || any(|arm| arm.cost_usd.is_some()),
            column("cost/task", |arm| dollars(arm.per_trial(arm.cost_usd))),
        ),
    ];
    table(&columns.into_iter().filter_map(|(is_shown, column)| is_shown.then_some(column)).collect::<Vec<_>>())
}

fn mistakes(arm: &ArmTotals) -> String {
    let made: usize = arm.mistakes.values().sum();
    if arm.mistakes_unknown > 0 { format!("{made}+?") } else { made.to_string() }
}

fn tasks(report: &Report) -> String {
    let rows = &report.tasks;
    let as_dots = report.arms.len() <= 3
        && rows.iter().flat_map(|row| row.arms.values()).all(|cell| cell.outcomes.len() <= MOST_DOTS);
    let mut columns = vec![Column::new(Left, "task", rows.iter().map(|row| label(&row.name, TASK_WIDTH)))];
    columns.extend(report.arms.iter().map(|arm| {
        let cells =
            rows.iter().map(|row| if as_dots { dots(&row.arms[&arm.name]) } else { fraction(&row.arms[&arm.name]) });
        Column::new(if as_dots { Left } else { Right }, label(&arm.name, ARM_WIDTH), cells)
    }));
    let width = room_after(&columns).max(MISTAKE_WIDTH);
    let mistakes: Vec<_> = rows.iter().map(|row| commonest_mistake(report, row, width).unwrap_or_default()).collect();
    if mistakes.iter().any(|mistake| !mistake.is_empty()) {
        columns.push(Column::new(Left, "repeated mistake", mistakes));
    }
    table(&columns)
}

fn dots(cell: &TaskCell) -> String {
    let dot = |outcome: &Outcome| match outcome {
        Outcome::Passed => '●',
        Outcome::Failed => '·',
        Outcome::Error => '!',
    };
    cell.outcomes.iter().map(dot).collect()
}

fn fraction(cell: &TaskCell) -> String {
    format!("{}/{}", cell.passed, cell.passed + cell.failed)
}

/// "old-region 10 → 1", from `against` to `arm` in the deciding comparison.
fn commonest_mistake(report: &Report, row: &TaskRow, width: usize) -> Option<String> {
    let cells = match report.comparisons.first() {
        Some(deciding) => vec![&row.arms[&deciding.against], &row.arms[&deciding.arm]],
        None => row.arms.values().collect(),
    };
    let times = |name| cells.iter().map(move |cell| cell.mistakes.get(name).copied().unwrap_or_default());
    let name = cells[0]
        .mistakes
        .keys()
        .rev()
        .max_by_key(|name| times(*name).sum::<usize>())
        .filter(|name| times(*name).any(|times| times > 0))?;
    let counts = times(name).map(|times| times.to_string()).collect::<Vec<_>>().join(" → ");
    Some(format!("{} {counts}", label(name, width.saturating_sub(counts.chars().count() + 1))))
}

fn facts(report: &Report) -> String {
    let has_several_arms = report.facts.iter().any(|fact| fact.arm != report.facts[0].arm);
    let lines = report.facts.iter().map(|fact| {
        let arm = if has_several_arms { format!(" ({})", fact.arm) } else { String::new() };
        format!("fact {}{arm}: {}", fact.name, words::fact(fact))
    });
    paragraphs(lines, true)
}
