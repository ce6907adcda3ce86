//! Which outcomes share their luck.
//!
//! Every task weighs the same. The tasks are the user's own and no sample, so only what varies *within* a task is
//! noise. A **unit** is one independent draw, and a **stratum** is a set of units that are alike. With fixed notes
//! those are a trial and its task; with fresh reviews, a scenario's round and the scenario.

use indexmap::IndexSet;

use super::sample::Position;
use super::spread::Spread;

/// The shape of a set of outcomes. Its methods take one value for each place that it was made from.
pub(super) struct Strata {
    rows: Vec<Membership>,
    task_sizes: Vec<f64>,
    unit_strata: Vec<usize>,
    strata: Vec<Stratum>,
}

struct Membership {
    task: usize,
    unit: usize,
}

#[derive(Clone, Default)]
struct Stratum {
    units: f64,
    weight: f64,
}

impl Strata {
    /// `None` without places.
    pub fn new(places: impl Iterator<Item = Position>, redrawn: bool) -> Option<Self> {
        let (mut tasks, mut scenarios, mut reviews) = (IndexSet::new(), IndexSet::new(), IndexSet::new());
        let mut layout = Self { rows: vec![], task_sizes: vec![], unit_strata: vec![], strata: vec![] };
        for (index, place) in places.enumerate() {
            let task = number(&mut tasks, place.scenario, place.task);
            let unit = if redrawn { number(&mut reviews, place.scenario, place.round) } else { index };
            if unit == layout.unit_strata.len() {
                let stratum = if redrawn { scenarios.insert_full(place.scenario).0 } else { task };
                layout.unit_strata.push(stratum);
                entry_at(&mut layout.strata, stratum).units += 1.0;
            }
            *entry_at(&mut layout.task_sizes, task) += 1.0;
            layout.rows.push(Membership { task, unit });
        }
        let weights = layout.stratum_totals(|_| 1.0);
        for (stratum, weight) in layout.strata.iter_mut().zip(weights) {
            stratum.weight = weight;
        }
        (!layout.rows.is_empty()).then_some(layout)
    }

    /// The mean of the tasks' means.
    pub fn mean(&self, values: &[f64]) -> f64 {
        self.task_means(values).iter().sum::<f64>() / self.task_sizes.len() as f64
    }

    /// How uncertain that mean is, going only by what was seen.
    pub fn spread(&self, values: &[f64]) -> Spread {
        let (mean, task_means) = (self.mean(values), self.task_means(values));
        let mut pulls = vec![0.0; self.unit_strata.len()];
        for (row, value) in self.rows.iter().zip(values) {
            // A lone unit shows no noise of its own. Its distance from the overall mean can only overstate it.
            let centre = if self.stratum_of(row.unit).units > 1.0 { task_means[row.task] } else { mean };
            pulls[row.unit] += self.weight(row) * (value - centre);
        }
        let mut spread = Spread { units: pulls.len() as f64, ..Spread::default() };
        if pulls.len() > 1 {
            let mut variances = vec![0.0; self.strata.len()];
            for (unit, pull) in pulls.iter().enumerate() {
                let correction = 1.0 / self.freedom_per_unit(self.stratum_of(unit));
                variances[self.unit_strata[unit]] += correction * pull.powi(2);
                spread.third_moment += correction.powi(2) * pull.powi(3);
            }
            spread.variance = variances.iter().sum();
            spread.freedom = self.freedom_by_design().min(self.freedom_as_seen(&variances));
        }
        spread
    }

    /// How far chance in the trials of one unit can move a pass rate: with fixed notes, one trial's weight.
    pub fn trial_swing(&self) -> f64 {
        let mut squares = vec![0.0; self.unit_strata.len()];
        for row in &self.rows {
            squares[row.unit] += self.weight(row).powi(2);
        }
        squares.into_iter().fold(0.0, f64::max).sqrt()
    }

    /// How far a pass rate would move down if one review had failed every task, and up if it had passed them all.
    pub fn review_swing(&self, passes: &[f64]) -> [f64; 2] {
        let totals = self.stratum_totals(|index| passes[index]);
        self.strata.iter().zip(totals).fold([0.0; 2], |[down, up]: [f64; 2], (stratum, total)| {
            [down.max(total / stratum.units), up.max((stratum.weight - total) / stratum.units)]
        })
    }

    fn task_means(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.task_sizes.len()];
        for (row, value) in self.rows.iter().zip(values) {
            sums[row.task] += value;
        }
        sums.iter().zip(&self.task_sizes).map(|(sum, size)| sum / size).collect()
    }

    fn stratum_totals(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut totals = vec![0.0; self.strata.len()];
        for (index, row) in self.rows.iter().enumerate() {
            totals[self.unit_strata[row.unit]] += self.weight(row) * value(index);
        }
        totals
    }

    /// Satterthwaite's degrees of freedom, so that one large scenario cannot borrow them from many small ones.
    fn freedom_by_design(&self) -> f64 {
        let share = |stratum: &Stratum| stratum.weight.powi(2) / stratum.units;
        let doubt = |stratum: &Stratum| share(stratum).powi(2) / (stratum.units * self.freedom_per_unit(stratum));
        self.strata.iter().map(share).sum::<f64>().powi(2) / self.strata.iter().map(doubt).sum::<f64>()
    }

    /// Welch's degrees of freedom, so that one flaky task cannot borrow them from many steady ones.
    fn freedom_as_seen(&self, variances: &[f64]) -> f64 {
        let doubt = |(stratum, variance): (&Stratum, &f64)| variance.powi(2) / (stratum.units + 1.0);
        let doubt: f64 = self.strata.iter().zip(variances).map(doubt).sum();
        if doubt > 0.0 { (variances.iter().sum::<f64>().powi(2) / doubt - 2.0).max(1.0) } else { f64::INFINITY }
    }

    /// The part of a unit's information that is left once its centre has been estimated.
    fn freedom_per_unit(&self, stratum: &Stratum) -> f64 {
        let peers = if stratum.units > 1.0 { stratum.units } else { self.strata.len() as f64 };
        1.0 - 1.0 / peers
    }

    fn stratum_of(&self, unit: usize) -> &Stratum {
        &self.strata[self.unit_strata[unit]]
    }

    fn weight(&self, row: &Membership) -> f64 {
        1.0 / (self.task_sizes.len() as f64 * self.task_sizes[row.task])
    }
}

/// Numbers labels from 0, in order of first appearance.
fn number(seen: &mut IndexSet<(u32, u32)>, scenario: u32, label: u32) -> usize {
    seen.insert_full((scenario, label)).0
}

fn entry_at<T: Clone + Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if index >= items.len() {
        items.resize(index + 1, T::default());
    }
    &mut items[index]
}
