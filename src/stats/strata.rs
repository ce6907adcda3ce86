//! The stratified mean of a set of outcomes, and its variance.
//!
//! Every task weighs the same. The tasks are the user's own and not a sample, so only what varies *within* a task is
//! noise. A **unit** is one independent draw, and a **stratum** is a set of units with one distribution. With fixed
//! notes those are a trial and its task. With fresh reviews they are a scenario's round and the scenario, because the
//! trials under one review are correlated.

use indexmap::IndexSet;

use super::sample::Position;
use super::spread::Spread;

/// Each outcome's task, unit and stratum. The methods take one value for each position that [`Self::new`] was given.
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
    /// `None` without positions.
    pub fn new(positions: impl Iterator<Item = Position>, redrawn: bool) -> Option<Self> {
        // The sets number their labels from 0, in order of first appearance.
        let (mut tasks, mut scenarios, mut reviews) = (IndexSet::new(), IndexSet::new(), IndexSet::new());
        let mut design = Self { rows: vec![], task_sizes: vec![], unit_strata: vec![], strata: vec![] };
        for (index, Position { scenario, task, round }) in positions.enumerate() {
            let task = tasks.insert_full((scenario, task)).0;
            let unit = if redrawn { reviews.insert_full((scenario, round)).0 } else { index };
            if unit == design.unit_strata.len() {
                let stratum = if redrawn { scenarios.insert_full(scenario).0 } else { task };
                design.unit_strata.push(stratum);
                entry_at(&mut design.strata, stratum).units += 1.0;
            }
            *entry_at(&mut design.task_sizes, task) += 1.0;
            design.rows.push(Membership { task, unit });
        }
        let weights = design.stratum_totals(|_| 1.0);
        for (stratum, weight) in design.strata.iter_mut().zip(weights) {
            stratum.weight = weight;
        }
        (!design.rows.is_empty()).then_some(design)
    }

    /// The mean of the tasks' means.
    pub fn mean(&self, values: &[f64]) -> f64 {
        self.task_means(values).iter().sum::<f64>() / self.task_sizes.len() as f64
    }

    /// The stratified variance of that mean, with its skew and degrees of freedom, and no allowance for surprises.
    pub fn spread(&self, values: &[f64]) -> Spread {
        let (mean, task_means) = (self.mean(values), self.task_means(values));
        let mut residuals = vec![0.0; self.unit_strata.len()];
        for (row, value) in self.rows.iter().zip(values) {
            // A stratum of one unit has no variance of its own, so it is centred on the overall mean. That is the
            // collapsed-strata estimator, which can only overstate the variance.
            let centre = if self.stratum_of(row.unit).units > 1.0 { task_means[row.task] } else { mean };
            residuals[row.unit] += self.weight(row) * (value - centre);
        }
        let mut spread = Spread { units: residuals.len() as f64, ..Spread::default() };
        if residuals.len() > 1 {
            let mut variances = vec![0.0; self.strata.len()];
            for (unit, residual) in residuals.iter().enumerate() {
                let correction = 1.0 / self.freedom_per_unit(self.stratum_of(unit));
                variances[self.unit_strata[unit]] += correction * residual.powi(2);
                spread.third_moment += correction.powi(2) * residual.powi(3);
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
        let instability = |stratum: &Stratum| share(stratum).powi(2) / (stratum.units * self.freedom_per_unit(stratum));
        self.strata.iter().map(share).sum::<f64>().powi(2) / self.strata.iter().map(instability).sum::<f64>()
    }

    /// Welch's degrees of freedom, so that one flaky task cannot borrow them from many steady ones.
    fn freedom_as_seen(&self, variances: &[f64]) -> f64 {
        let instability = |(stratum, variance): (&Stratum, &f64)| variance.powi(2) / (stratum.units + 1.0);
        let instability: f64 = self.strata.iter().zip(variances).map(instability).sum();
        if instability > 0.0 {
            (variances.iter().sum::<f64>().powi(2) / instability - 2.0).max(1.0)
        } else {
            f64::INFINITY
        }
    }

    /// (n - 1) / n, as in Bessel's correction: estimating the mean of n units uses up one degree of freedom.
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

fn entry_at<T: Clone + Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if index >= items.len() {
        items.resize(index + 1, T::default());
    }
    &mut items[index]
}
