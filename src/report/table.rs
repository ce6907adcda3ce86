//! The trials as a data frame, for CSV and Parquet.

use std::collections::HashMap;

use anyhow::Result;
use polars::prelude::*;

use crate::record::{ReviewRun, RunState, SnapshotKey, Trial};
use crate::transcript::Usage;

/// The `review_` columns give each trial an equal share of the review that made its notes.
pub fn of_trials(state: &RunState, trials: &[&Trial]) -> Result<DataFrame> {
    let shares = review_shares(state, trials);
    let tokens = |name, count: fn(Usage) -> u64| column(name, trials, |trial| trial.spend.tokens.map(count));
    let columns = vec![
        column("scenario", trials, |trial| trial.key.scenario.as_str()),
        column("task", trials, |trial| trial.key.task.as_str()),
        column("arm", trials, |trial| trial.key.arm.as_str()),
        column("round", trials, |trial| trial.key.round),
        column("repeat", trials, |trial| trial.key.repeat),
        column("attempt", trials, |trial| trial.attempt),
        column("outcome", trials, |trial| trial.grades.outcome.as_str()),
        column("cause", trials, |trial| trial.grades.cause.as_deref()),
        column("mistakes", trials, |trial| trial.grades.mistakes_made().collect::<Vec<_>>().join(" ")),
        column("source_checks", trials, |trial| trial.grades.source_checks),
        column("seconds", trials, |trial| trial.seconds),
        tokens("input_tokens", |usage| usage.input),
        tokens("cache_read_tokens", |usage| usage.cache_read),
        tokens("cache_write_tokens", |usage| usage.cache_write),
        tokens("output_tokens", |usage| usage.output),
        column("cost_usd", trials, |trial| trial.spend.cost_usd),
        column("uncached_cost_usd", trials, |trial| trial.spend.uncached_cost_usd),
        column("judge_cost_usd", trials, |trial| trial.judge_spend.unwrap_or_default().cost_usd),
        column("review_seconds", trials, |trial| shares[&trial.notes].seconds),
        column("review_tokens", trials, |trial| shares[&trial.notes].tokens),
        column("review_cost_usd", trials, |trial| shares[&trial.notes].cost_usd),
    ];
    Ok(DataFrame::new(trials.len(), columns)?)
}

fn column<'a, Row, Value, Kind: ?Sized>(name: &str, rows: &'a [Row], value: impl Fn(&'a Row) -> Value) -> Column
where
    Series: NamedFrom<Vec<Value>, Kind>,
{
    Series::new(name.into(), rows.iter().map(value).collect()).into()
}

struct ReviewShare {
    seconds: Option<f64>,
    tokens: Option<f64>,
    cost_usd: Option<f64>,
}

fn review_shares<'a>(state: &RunState, trials: &[&'a Trial]) -> HashMap<&'a SnapshotKey, ReviewShare> {
    let mut served = HashMap::<_, f64>::new();
    trials.iter().for_each(|trial| *served.entry(&trial.notes).or_default() += 1.0);
    let share = |key: &SnapshotKey, trials: f64| {
        let reviews: Vec<_> = key.lineage().filter_map(|key| state.snapshots.get(&key)?.review.as_ref()).collect();
        let of = |part: fn(&ReviewRun) -> Option<f64>| {
            reviews.iter().try_fold(0.0, |sum, review| Some(sum + part(review)? / trials))
        };
        ReviewShare {
            seconds: of(|review| review.seconds),
            tokens: of(|review| review.spend.token_count()),
            cost_usd: of(|review| review.spend.cost_usd),
        }
    };
    served.into_iter().map(|(key, trials)| (key, share(key, trials))).collect()
}
