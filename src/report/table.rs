//! Trials and reviews as data frames, and totals of them in which unknown stays unknown.
//!
//! Rows are chosen before a frame is made. Filtering one with an all-unknown column makes Polars fill 8 MiB with zeros.

use std::collections::HashMap;

use anyhow::Result;
use polars::prelude::*;

use crate::model::Spend;
use crate::record::{Outcome, Outcomes, ReviewRun, SnapshotKey, Standing, Trial};
use crate::transcript::Usage;

const TOKEN_COLUMNS: [&str; 4] = ["input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"];

#[derive(Clone)]
pub struct Table(pub DataFrame);

impl Table {
    /// The `review_` columns give each trial an equal share of the review that made its notes.
    pub fn of_trials(outcomes: &Outcomes, standing: Standing) -> Result<Self> {
        let trials: Vec<&Trial> = outcomes.scored(standing.last_round).collect();
        let shares = review_shares(outcomes, &trials);
        let mut columns = vec![
            column("scenario", &trials, |trial| trial.slot.scenario.as_str()),
            column("task", &trials, |trial| trial.slot.task.as_str()),
            column("arm", &trials, |trial| trial.slot.arm.as_str()),
            column("round", &trials, |trial| trial.slot.round),
            column("repeat", &trials, |trial| trial.slot.repeat),
            column("attempt", &trials, |trial| trial.attempt),
            column("outcome", &trials, |trial| trial.grades.outcome.as_str()),
            column("cause", &trials, |trial| trial.grades.cause.as_deref()),
            column("mistakes", &trials, |trial| trial.grades.mistakes_made().collect::<Vec<_>>().join(" ")),
            column("source_checks", &trials, |trial| trial.grades.source_checks),
            column("seconds", &trials, |trial| trial.seconds),
        ];
        columns.extend(spend_columns(&trials, |trial| trial.spend));
        columns.extend([
            column("judge_cost_usd", &trials, |trial| trial.judge_spend.unwrap_or_default().cost_usd),
            column("review_seconds", &trials, |trial| shares[&trial.notes].seconds),
            column("review_tokens", &trials, |trial| shares[&trial.notes].tokens),
            column("review_cost_usd", &trials, |trial| shares[&trial.notes].cost_usd),
        ]);
        Ok(Self(DataFrame::new(trials.len(), columns)?))
    }

    /// What is totalled of an arm's trials that passed or failed.
    pub fn of_results(trials: &[&Trial]) -> Result<Self> {
        let mut columns = vec![
            column("passed", trials, |trial| trial.grades.outcome == Outcome::Passed),
            column("source_checks", trials, |trial| trial.grades.source_checks),
            column("seconds", trials, |trial| trial.seconds),
        ];
        columns.extend(spend_columns(trials, |trial| trial.spend));
        Ok(Self(DataFrame::new(trials.len(), columns)?))
    }

    /// One row for each night of each of an arm's reviews.
    pub fn of_reviews(outcomes: &Outcomes, standing: Standing, arm: &str) -> Result<Self> {
        let counts = |key: &SnapshotKey| key.arm == arm && key.round <= standing.last_round;
        let snapshots = outcomes.snapshots.values().filter(|snapshot| counts(&snapshot.key));
        let reviews: Vec<_> = snapshots.filter_map(|snapshot| snapshot.review.as_ref()).collect();
        let mut columns = vec![
            column("failed", &reviews, |review| review.failure.is_some()),
            column("seconds", &reviews, |review| review.seconds),
        ];
        columns.extend(spend_columns(&reviews, |review| review.spend));
        Ok(Self(DataFrame::new(reviews.len(), columns)?))
    }

    pub fn rows(&self) -> usize {
        self.0.height()
    }

    /// How many rows are true, and how many are known.
    pub fn count(&self, column: &str) -> Result<(usize, usize)> {
        let flags = self.0.column(column)?.bool()?;
        Ok((flags.num_trues(), flags.len() - flags.null_count()))
    }

    pub fn sum(&self, column: &str) -> Result<Option<f64>> {
        let numbers = self.0.column(column)?.f64()?;
        Ok(numbers.sum().filter(|_| !numbers.has_nulls()))
    }

    pub fn spend(&self) -> Result<Spend> {
        let [input, cache_read, cache_write, output] = TOKEN_COLUMNS.map(|name| {
            let counts = self.0.column(name).and_then(Column::u64).ok()?;
            counts.sum().filter(|_| !counts.has_nulls())
        });
        let tokens =
            || Some(Usage { input: input?, cache_read: cache_read?, cache_write: cache_write?, output: output? });
        Ok(Spend {
            tokens: tokens(),
            cost_usd: self.sum("cost_usd")?,
            uncached_cost_usd: self.sum("uncached_cost_usd")?,
        })
    }
}

fn column<'a, Row, Value, Kind: ?Sized>(name: &str, rows: &'a [Row], value: impl Fn(&'a Row) -> Value) -> Column
where
    Series: NamedFrom<Vec<Value>, Kind>,
{
    Series::new(name.into(), rows.iter().map(value).collect()).into()
}

fn spend_columns<Row>(rows: &[Row], spend: impl Fn(&Row) -> Spend) -> Vec<Column> {
    let counts = |row| spend(row).tokens.map(|usage| [usage.input, usage.cache_read, usage.cache_write, usage.output]);
    let tokens =
        TOKEN_COLUMNS.iter().enumerate().map(|(index, name)| column(name, rows, |row| Some(counts(row)?[index])));
    let costs = [
        column("cost_usd", rows, |row| spend(row).cost_usd),
        column("uncached_cost_usd", rows, |row| spend(row).uncached_cost_usd),
    ];
    tokens.chain(costs).collect()
}

struct Share {
    seconds: Option<f64>,
    tokens: Option<f64>,
    cost_usd: Option<f64>,
}

fn review_shares<'a>(outcomes: &Outcomes, trials: &[&'a Trial]) -> HashMap<&'a SnapshotKey, Share> {
    let mut served = HashMap::<_, f64>::new();
    trials.iter().for_each(|trial| *served.entry(&trial.notes).or_default() += 1.0);
    let share = |key: &SnapshotKey, trials: f64| {
        let reviews: Vec<_> = key.lineage().filter_map(|key| outcomes.snapshots.get(&key)?.review.as_ref()).collect();
        let of = |part: fn(&ReviewRun) -> Option<f64>| {
            reviews.iter().try_fold(0.0, |sum, review| Some(sum + part(review)? / trials))
        };
        Share {
            seconds: of(|review| review.seconds),
            tokens: of(|review| review.spend.token_count()),
            cost_usd: of(|review| review.spend.cost_usd),
        }
    };
    served.into_iter().map(|(key, trials)| (key, share(key, trials))).collect()
}
