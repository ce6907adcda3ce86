//! Simulated figures and their targets.

use std::fmt;

use rand::SeedableRng;
use rand::rngs::SmallRng;

/// How many runs to simulate, and how strictly to read the result.
#[derive(Clone, Copy)]
pub struct Effort {
    pub divisor: usize,
    /// A figure may miss its target by this many standard errors.
    pub slack: f64,
}

impl Effort {
    pub const FULL: Self = Self { divisor: 1, slack: 0.0 };

    /// The results of `runs` simulations, or of this effort's share of them.
    pub fn repeat<T>(self, runs: usize, mut run: impl FnMut(&mut SmallRng) -> T) -> Vec<T> {
        let mut random = SmallRng::seed_from_u64(1);
        (0..runs.div_ceil(self.divisor)).map(|_| run(&mut random)).collect()
    }
}

pub struct Row {
    name: String,
    figures: Vec<Figure>,
}

impl Row {
    pub fn new(name: impl Into<String>, figures: impl IntoIterator<Item = Figure>) -> Self {
        Self { name: name.into(), figures: figures.into_iter().collect() }
    }

    pub fn meets_targets(&self, effort: Effort) -> bool {
        self.figures.iter().all(|figure| figure.meets_target(effort))
    }
}

impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:<62}", self.name)?;
        self.figures.iter().try_for_each(|figure| {
            let mark = if figure.meets_target(Effort::FULL) { "" } else { "!" };
            write!(out, "  {} {:5.1}{}{mark}", figure.label, figure.value, if figure.is_share { "%" } else { "" })
        })
    }
}

pub struct Figure {
    label: &'static str,
    pub value: f64,
    is_share: bool,
    deviation: f64,
    runs: f64,
    allowed: [f64; 2],
}

impl Figure {
    pub fn mean<T>(label: &'static str, runs: &[T], value: impl Fn(&T) -> f64) -> Self {
        let count = runs.len() as f64;
        let mean = runs.iter().map(&value).sum::<f64>() / count;
        let deviation = (runs.iter().map(|run| (value(run) - mean).powi(2)).sum::<f64>() / count).sqrt();
        let allowed = [f64::NEG_INFINITY, f64::INFINITY];
        Self { label, value: mean, is_share: false, deviation, runs: count, allowed }
    }

    /// The percentage of runs in which something held.
    pub fn share<T>(label: &'static str, runs: &[T], held: impl Fn(&T) -> bool) -> Self {
        Self { is_share: true, ..Self::mean(label, runs, |run| 100.0 * f64::from(held(run))) }
    }

    pub fn at_most(self, most: f64) -> Self {
        Self { allowed: [self.allowed[0], most], ..self }
    }

    pub fn at_least(self, least: f64) -> Self {
        Self { allowed: [least, self.allowed[1]], ..self }
    }

    fn meets_target(&self, effort: Effort) -> bool {
        let nearest = self.value.clamp(self.allowed[0], self.allowed[1]);
        let deviation = if self.is_share { (nearest * (100.0 - nearest)).sqrt() } else { self.deviation };
        (self.value - nearest).abs() <= effort.slack * deviation / self.runs.sqrt()
    }
}
