//! The trials as a data frame, for CSV and Parquet.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use polars::prelude::*;

use crate::record::{ReviewRun, RunState, SnapshotKey, Trial};
use crate::transcript::Usage;

/// The `review_` columns give each trial an equal share of the review that made its notes.
pub fn of_trials(state: &RunState, trials: &[&Trial]) -> Result<DataFrame> {
    let served = trials.iter().counts_by(|trial| &trial.notes);
    let review_share = |name, amount: fn(&ReviewRun) -> Option<f64>| {
        let share = |key: &SnapshotKey, served: usize| {
            let mut nights = key.lineage().filter_map(|key| state.snapshots.get(&key)?.review.as_ref());
            nights.try_fold(0.0, |sum, night| Some(sum + amount(night)? / served as f64))
        };
        let shares: HashMap<_, _> = served.iter().map(|(&key, &served)| (key, share(key, served))).collect();
        column(name, trials, |trial| shares[&trial.notes])
    };
    let tokens = |name, count: fn(Usage) -> u64| column(name, trials, |trial| trial.spend.tokens.map(count));
    let columns = vec![
        column("scenario", trials, |trial| trial.key.scenario.as_str()),
        column("task", trials, |trial| trial.key.task.as_str()),
        column("arm", trials, |trial| trial.key.arm.as_str()),
        column("round", trials, |trial| trial.key.round),
        column("repeat", trials, |trial| trial.key.repeat),
        column("attempt", trials, |trial| trial.attempt),
        column("outcome", trials, |trial| trial.grades.outcome.to_string()),
        column("cause", trials, |trial| trial.grades.cause.as_deref()),
        column("mistakes", trials, |trial| trial.grades.mistakes_made().join(" ")),
        column("source_checks", trials, |trial| trial.grades.source_checks),
        column("seconds", trials, |trial| trial.seconds),
        tokens("input_tokens", |usage| usage.input),
        tokens("cache_read_tokens", |usage| usage.cache_read),
        tokens("cache_write_tokens", |usage| usage.cache_write),
        tokens("output_tokens", |usage| usage.output),
        column("cost_usd", trials, |trial| trial.spend.cost_usd),
        column("uncached_cost_usd", trials, |trial| trial.spend.uncached_cost_usd),
        column("judge_cost_usd", trials, |trial| trial.judge_spend.unwrap_or_default().cost_usd),
        review_share("review_seconds", |review| review.seconds),
        review_share("review_tokens", |review| review.spend.token_count()),
        review_share("review_cost_usd", |review| review.at_night().cost_usd),
    ];
    Ok(DataFrame::new(trials.len(), columns)?)
}

fn column<'a, Row, Value, Kind: ?Sized>(name: &str, rows: &'a [Row], value: impl Fn(&'a Row) -> Value) -> Column
where
    Series: NamedFrom<Vec<Value>, Kind>,
{
    Series::new(name.into(), rows.iter().map(value).collect()).into()
}
