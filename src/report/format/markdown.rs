//! The report as a comment on a pull request.

use itertools::{Itertools, chain};

use crate::report::grids::{self, Column, Holds};
use crate::report::{Report, words};
use crate::text::printable;

pub fn render(report: &Report) -> String {
    let deciding = report.comparisons.first();
    let facts = report.facts.iter().map(|fact| {
        let sentence = format!("Fact {}: {}", words::fact_name(report, fact), words::fact(fact));
        chain!([sentence], words::readings(fact)).join("; ")
    });
    let sections = [
        format!("## {}\n", escaped(&words::title(report))),
        report.leading_gates().map(|gate| bold(&words::gate(gate))).join("\n"),
        list(words::caveats(report)),
        deciding.map(|deciding| bold(&words::verdict(deciding))).unwrap_or_default(),
        list(chain!(
            words::upshot(report),
            words::other_gates(report).map(words::gate),
            [words::next_step(report, "RUN")]
        )),
        table(&grids::baseline(report, usize::MAX)),
        list(report.baseline.iter().flat_map(words::baseline_details)),
        table(&grids::arms(report)),
        table(&grids::tasks(report, usize::MAX)),
        list(chain!(facts, words::facts_held(report), words::cures(report))),
        deciding.map(|deciding| table(&grids::differences(deciding))).unwrap_or_default(),
        list(chain!(
            words::alternatives(report),
            words::scenarios(report),
            words::details(report),
            report.comparisons.iter().skip(1).map(words::verdict),
            words::problems(report)
        )),
        format!("{} {}\n", escaped(&words::spending(report)), words::scope(report).unwrap_or_default()),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).join("\n")
}

fn bold(text: &str) -> String {
    format!("**{}**\n", escaped(text))
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {}\n", escaped(&item))).collect()
}

fn table(columns: &[Column]) -> String {
    let [headings, body @ ..] = &grids::rows(columns)[..] else { return String::new() };
    let line = |cells: &Vec<String>| format!("| {} |\n", cells.iter().map(|cell| escaped(cell)).join(" | "));
    let rule = columns.iter().map(|column| if column.holds == Holds::Figures { "--:" } else { ":--" }).join(" | ");
    format!("{}| {rule} |\n{}", line(headings), body.iter().map(line).join(""))
}

/// On one line, with no markup. A zero-width space keeps a forge from making links and mentions of it.
fn escaped(text: &str) -> String {
    let escape = |c| match c {
        '\n' | '\t' => " ".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '@' | '#' => format!("{c}&#8203;"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => format!("\\{c}"),
        c => c.to_string(),
    };
    printable(text).chars().map(escape).collect::<String>().replace("://", ":&#8203;//").replace("www.", "www&#8203;.")
}
