//! Confidence intervals. Every interval in the crate comes from here.
//!
//! It is Student's t interval with two guards, since runs are short and their outcomes skewed:
//!
//! - Each side counts half of a **surprise** that was not seen: a trial that went the other way, or a review that
//!   failed every task. So a few equal results never give an interval of no width.
//! - A side on which the outcomes are rare events reaches at least as far as their exact Poisson bound.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

const SURPRISES_ASSUMED: f64 = 0.5;
/// The normal quantile of 80%: an effect counts as detectable when four runs in five would establish it.
const POWER_QUANTILE: f64 = 0.8416;
/// From here on, three terms of the t quantile's series are right to four digits, and much quicker.
const MANY_DEGREES: f64 = 20.0;
/// The rare-event bound gets this share of alpha, and not half, because skewed outcomes miss mostly on one side.
const LOPSIDED_SHARE: f64 = 0.65;

/// The uncertainty of an estimate. Arrays hold the side below it, then the side above.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spread {
    pub variance: f64,
    pub third_moment: f64,
    /// Degrees of freedom.
    pub freedom: f64,
    /// How many independent draws there are.
    pub units: f64,
    /// How far one unseen event would move the estimate.
    pub surprise: [f64; 2],
}

/// The tail probability at each end of an interval.
#[derive(Clone, Copy, Debug)]
pub(super) struct Risk {
    usual: f64,
    with_rare_events: f64,
}

impl Risk {
    pub fn two_sided(alpha: f64) -> Self {
        Self { usual: alpha / 2.0, with_rare_events: alpha * LOPSIDED_SHARE }
    }

    pub fn one_sided(alpha: f64) -> Self {
        Self { usual: alpha, with_rare_events: alpha }
    }
}

impl Spread {
    /// The distances to the interval's ends. They are infinite when there is only one unit.
    pub fn reach(&self, risk: Risk) -> [f64; 2] {
        if self.freedom <= 0.0 {
            return [f64::INFINITY; 2];
        }
        let freedom = self.freedom + f64::from(self.surprise != [0.0; 2]);
        let seen = self.variance * self.freedom / freedom;
        let student = student_quantile(risk.usual, freedom);
        let normal = normal_quantile(risk.with_rare_events);
        [(self.surprise[0], -self.third_moment), (self.surprise[1], self.third_moment)].map(|(surprise, skew)| {
            let variance = seen + SURPRISES_ASSUMED * surprise.powi(2);
            if variance == 0.0 {
                return 0.0;
            }
            // The Cornish-Fisher form of the exact Poisson bound, for events of the size that the skew suggests.
            let event = (skew + SURPRISES_ASSUMED * surprise.powi(3)) / variance;
            let rare = normal * variance.sqrt() + event * (normal.powi(2) + 2.0) / 3.0;
            (student * variance.sqrt()).max(saturate(rare, surprise.max(event) * self.units))
        })
    }

    pub fn interval(&self, estimate: f64, risk: Risk) -> [f64; 2] {
        let [below, above] = self.reach(risk);
        [estimate - below, estimate + above]
    }

    /// The minimum detectable effect at 80% power, for a true value above the null value and for one below it.
    pub fn detectable(&self, risk: Risk) -> [f64; 2] {
        self.reach(risk).map(|reach| reach + POWER_QUANTILE * self.variance.sqrt())
    }

    /// The spread to expect from `factor` times as many rounds.
    pub fn extended(&self, factor: f64) -> Self {
        Self {
            variance: self.variance / factor,
            third_moment: self.third_moment / factor.powi(2),
            freedom: self.freedom + self.units * (factor - 1.0),
            units: self.units * factor,
            surprise: self.surprise.map(|surprise| surprise / factor),
        }
    }

    /// The spread of this estimate less another that is independent of it, with Satterthwaite's degrees of freedom.
    pub fn minus(&self, other: &Self) -> Self {
        let instability = |spread: &Self| spread.units.powi(-2) / spread.freedom;
        Self {
            variance: self.variance + other.variance,
            third_moment: self.third_moment - other.third_moment,
            freedom: (self.units.recip() + other.units.recip()).powi(2) / (instability(self) + instability(other)),
            units: self.units.max(other.units),
            surprise: [self.surprise[0].max(other.surprise[1]), self.surprise[1].max(other.surprise[0])],
        }
    }

    /// Allows for surprises of at least these sizes.
    pub fn allowing(self, [below, above]: [f64; 2]) -> Self {
        Self { surprise: [self.surprise[0].max(below), self.surprise[1].max(above)], ..self }
    }
}

/// Turns a Poisson bound into a binomial one: an event happens at most once in each unit.
fn saturate(distance: f64, ceiling: f64) -> f64 {
    if ceiling > 0.0 { -ceiling * (-distance / ceiling).exp_m1() } else { 0.0 }
}

fn normal_quantile(tail: f64) -> f64 {
    -Normal::standard().inverse_cdf(tail)
}

fn student_quantile(tail: f64, freedom: f64) -> f64 {
    if freedom >= MANY_DEGREES {
        let normal = normal_quantile(tail);
        let square = normal.powi(2);
        let first = (square + 1.0) / 4.0;
        let second = ((5.0 * square + 16.0) * square + 3.0) / 96.0;
        let third = (((3.0 * square + 19.0) * square + 17.0) * square - 15.0) / 384.0;
        return normal * (1.0 + (first + (second + third / freedom) / freedom) / freedom);
    }
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |student| -student.inverse_cdf(tail))
}
