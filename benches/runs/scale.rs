//! How time and memory grow with the number of trials, and with the size of their transcripts.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;

use crate::project::{ANSWER_CHECK, Project, Shape};
use crate::{heading, server, synthetic};

const SIZES: [usize; 2] = [10_000, 100_000];
const JOBS: usize = 16;

type Growth = (&'static str, fn(usize) -> Shape);

/// The ways in which a run can be large.
const GROWTHS: [Growth; 3] = [
    ("rounds", Shape::of_rounds),
    ("repeats", |trials| Shape { repeats: trials / 10, ..Shape::of_rounds(10) }),
    ("tasks", |trials| Shape { tasks: trials / 2, ..Shape::of_rounds(2) }),
];
const REVIEWS: Growth = ("reviewed rounds", |trials| Shape { reviewed: true, ..Shape::of_rounds(trials) });

/// A model that passes in one reply, so that the time is all dreamcheck's.
pub fn prompt_model() -> Result<SocketAddr> {
    Ok(server::start(&[], "eu-west-1", Duration::ZERO)?)
}

pub fn saved() -> Result<()> {
    heading(&["many", "report 10,000", "report 100,000", "resume 10,000", "resume 100,000"]);
    let model = prompt_model()?;
    for (name, shape) in GROWTHS.into_iter().chain([REVIEWS]) {
        let [small, large] = SIZES.map(|trials| -> Result<_> {
            let project = synthetic::finished_run(model, shape(trials))?;
            Ok((project.dreamcheck("report out", 0)?, project.run(JOBS)?))
        });
        let (small, large) = (small?, large?);
        println!("| {name} | {} | {} | {} | {} |", small.0, large.0, small.1, large.1);
    }
    Ok(())
}

pub fn running() -> Result<()> {
    heading(&["many", "run 10,000", "run 100,000", "ratio of CPU times"]);
    let model = prompt_model()?;
    for (name, shape) in GROWTHS {
        let [small, large] = SIZES.map(|trials| Project::new(model, shape(trials), ANSWER_CHECK)?.run_afresh(JOBS));
        let (small, large) = (small?, large?);
        println!("| {name} | {small} | {large} | {:.1} |", large.cpu_seconds / small.cpu_seconds);
    }
    Ok(())
}

pub fn transcripts() -> Result<()> {
    heading(&["trials of 1 MB", "log", "run", "resume", "report"]);
    let model = server::start(&[], &"eu-west-1 ".repeat(100_000), Duration::ZERO)?;
    for trials in [100, 1000] {
        let project = Project::new(model, Shape::of_rounds(trials), ANSWER_CHECK)?;
        let (run, resume, report) = (project.run_afresh(4)?, project.run(4)?, project.dreamcheck("report out", 0)?);
        let megabytes = project.path("out/log.jsonl").metadata()?.len() / 1_000_000;
        println!("| {trials} | {megabytes} MB | {run} | {resume} | {report} |");
    }
    Ok(())
}
