//! A run's trials, a row for each, and the ways to name one.

use std::path::Path;

use anyhow::{Result, bail};
use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};

use crate::cli::output;
use crate::record::{Outcome, Purpose, RunState, Trial};
use crate::report::figures;
use crate::text::{count, excerpt, printable};

const MOST_MATCHES_LISTED: usize = 20;

/// A trial with its number in the list, from 1.
type NumberedTrial<'a> = (&'a Trial, usize);

fn rows(run: &RunState) -> impl Iterator<Item = NumberedTrial<'_>> {
    run.trials.values().zip(1..)
}

pub fn show(run: &RunState, folder: &Path) -> Result<()> {
    let (folder, rows) = (output::quoted(folder), Vec::from_iter(rows(run)));
    let failed = rows.iter().find(|(trial, _)| trial.grades.outcome != Outcome::Passed);
    let Some((example, _)) = failed.or(rows.first()) else {
        return output::print(&format!("This run has no trials. See what it holds: dreamcheck report {folder}"));
    };
    let width = Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
    for line in lines(&rows) {
        output::print(&width.map_or((&line).into(), |width| truncate_str(&line, width, "…")))?;
    }
    output::note(&format!("\nRead one: dreamcheck show {folder} {}", output::quoted(example.key.to_string())));
    Ok(())
}

fn lines<'a>(rows: &'a [NumberedTrial<'_>]) -> impl Iterator<Item = String> + 'a {
    let id = |trial: &Trial| printable(&trial.key.to_string()).into_owned();
    let id_width = rows.iter().map(|(trial, _)| measure_text_width(&id(trial))).max().unwrap_or_default();
    let number_width = rows.last().map_or(0, |(_, number)| number.to_string().len());
    rows.iter().map(move |&(trial, number)| {
        let id = pad_str(&id(trial), id_width, Alignment::Left, None).into_owned();
        let (outcome, time) = (trial.grades.outcome.to_string(), figures::seconds(trial.seconds));
        let line = format!("{number:>number_width$}  {id}  {outcome:6} {time:>7}  {}", printable(&remarks(trial)));
        line.trim_end().to_owned()
    })
}

fn remarks(trial: &Trial) -> String {
    let mut remarks = Vec::new();
    if trial.key.purpose == Purpose::Practice {
        remarks.push("practice".to_owned());
    }
    remarks.extend(trial.grades.mistakes_made().map(|name| format!("mistake {name}")));
    remarks.extend(trial.grades.cause.iter().map(|cause| excerpt(cause, usize::MAX)));
    remarks.join("; ")
}

pub fn find<'a>(run: &'a RunState, wanted: &str) -> Result<&'a Trial> {
    let is_named =
        |(trial, number): &NumberedTrial<'_>| wanted.parse() == Ok(*number) || trial.key.to_string() == wanted;
    if let Some((trial, _)) = rows(run).find(is_named) {
        return Ok(trial);
    }
    let part = wanted.to_lowercase();
    let matches: Vec<_> = rows(run).filter(|(trial, _)| trial.key.to_string().to_lowercase().contains(&part)).collect();
    match matches[..] {
        [(trial, _)] => Ok(trial),
        [] => {
            let trials = count(run.trials.len() as u64, "trial");
            bail!("`{wanted}` names none of the run's {trials}; leave it out to list them")
        }
        _ => {
            let mut listed: Vec<_> = lines(&matches).take(MOST_MATCHES_LISTED).collect();
            if matches.len() > MOST_MATCHES_LISTED {
                listed.push(format!("and {} more", matches.len() - MOST_MATCHES_LISTED));
            }
            bail!("`{wanted}` matches {} trials; give one's id or row:\n{}", matches.len(), listed.join("\n"))
        }
    }
}
