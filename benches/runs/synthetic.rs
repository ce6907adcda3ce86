//! A finished run of any size, made by copying a real round's records.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::net::SocketAddr;

use anyhow::{Context, Result};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::project::{ANSWER_CHECK, Project, Shape};

/// Each arm, and the share of its trials that pass.
const ARMS: [(&str, f64); 2] = [("old", 0.5), ("reviewed", 0.7)];

/// A record with the attachment that comes before it.
struct Sample {
    attachment: String,
    record: Value,
}

/// A project whose `out` holds a log with every trial of the shape, and no report yet.
pub fn finished_run(model: SocketAddr, shape: Shape) -> Result<Project> {
    let small = Project::new(model, Shape { rounds: 1, repeats: 1, tasks: 1, ..shape }, ANSWER_CHECK)?;
    small.run(1)?;
    let samples = fs::read_to_string(small.path("out/log.jsonl"))?;
    let (mut review, mut trial) = (Sample::last(&samples, "snapshot")?, Sample::last(&samples, "trial")?);

    // With nothing to spend, a run writes its header and the starting notes, and stops.
    let project = Project::new(model, shape, ANSWER_CHECK)?;
    project.dreamcheck("run suite --out out --no-early-stop --budget 0", 3)?;
    let mut log = BufWriter::new(File::options().append(true).open(project.path("out/log.jsonl"))?);
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for round in 1..=shape.rounds {
        if shape.reviewed {
            review.record["snapshot"]["key"]["round"] = round.into();
            review.write(&mut log)?;
        }
        let places = (0..shape.tasks).flat_map(|task| (1..=shape.repeats).map(move |repeat| (task, repeat)));
        for ((task, repeat), (arm, pass_rate)) in places.flat_map(|place| ARMS.map(|arm| (place, arm))) {
            let (record, is_redrawn) = (&mut trial.record["trial"], shape.reviewed && arm == "reviewed");
            let key = &mut record["slot"];
            (key["round"], key["repeat"]) = (round.into(), repeat.into());
            (key["task"], key["arm"]) = (format!("t{task}").into(), arm.into());
            let (notes_round, night) = if is_redrawn { (round, 1) } else { (0, 0) };
            record["notes"] = json!({ "round": notes_round, "scenario": "", "arm": arm, "night": night });
            record["grades"]["outcome"] = if random.random_bool(pass_rate) { "passed" } else { "failed" }.into();
            record["seconds"] = random.random_range(1.0..30.0).into();
            trial.write(&mut log)?;
        }
    }
    log.into_inner()?.sync_all()?;
    Ok(project)
}

impl Sample {
    fn last(log: &str, kind: &str) -> Result<Self> {
        let lines: Vec<_> = log.lines().collect();
        let pair = lines.windows(2).rfind(|pair| pair[1].starts_with(&format!("{{\"{kind}\":")));
        let pair = pair.with_context(|| format!("the log has no {kind}"))?;
        Ok(Self { attachment: pair[0].to_owned(), record: serde_json::from_str(pair[1])? })
    }

    fn write(&self, log: &mut impl Write) -> Result<()> {
        Ok(writeln!(log, "{}\n{}", self.attachment, self.record)?)
    }
}
