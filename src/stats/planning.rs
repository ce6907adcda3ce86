//! Power analysis: the effect that a run could detect, and the rounds that an effect would need.

use super::Schedule;
use super::difference::Rate;
use super::schedule::SINGLE_LOOK_ALPHA;
use super::solve::least;
use super::spread::{Risk, Spread};

/// No more rounds than this are advised, because nobody would run them.
const MOST_ROUNDS_ADVISED: u32 = 10_000;

/// The size of one round of a planned run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Design {
    /// In all scenarios together.
    pub tasks: u32,
    pub repeats: u32,
    /// 1 for a suite without scenarios.
    pub scenarios: u32,
    /// Either arm gets a fresh review each round.
    pub redrawn: bool,
}

/// The smallest gain in pass rate that about four runs in five would establish, or `None` if not even 0% to 100%.
///
/// It assumes pass rates around 50%, where trials are noisiest, and reviews that are equally good.
pub fn detectable_effect(design: Design, schedule: &Schedule) -> Option<f64> {
    let rounds = f64::from(schedule.limit());
    let (scenarios, tasks) = (f64::from(design.scenarios), f64::from(design.tasks));
    let pairs = rounds * (tasks * f64::from(design.repeats));
    let (strata, units) = if design.redrawn { (scenarios, rounds * scenarios) } else { (tasks, pairs) };
    let risk = Risk::two_sided(schedule.alpha(schedule.limit()));
    least(0.0, 1.0, |effect| {
        let review_swing = if design.redrawn { (1.0 + effect) / 2.0 / units } else { 0.0 };
        let spread = Spread {
            variance: (1.0 - effect.powi(2)) / 2.0 / pairs,
            third_moment: 0.0,
            freedom: if units > strata { units - strata } else { units - 1.0 },
            units,
            surprise: [review_swing.max((pairs * units).sqrt().recip()); 2],
        };
        effect >= spread.detectable(risk)[0]
    })
}

/// The limit on rounds under which four runs in five would reach a verdict, if the truth is as it looks now.
pub(super) fn rounds_to_settle(effect: &Rate, rounds_done: u32, margin: f64) -> Option<u32> {
    if !(1..MOST_ROUNDS_ADVISED).contains(&rounds_done) || effect.spread.freedom <= 0.0 {
        return None;
    }
    // This is about the alpha that a long run has left for its final look.
    let risk = Risk::two_sided(0.65 * SINGLE_LOOK_ALPHA);
    let done = f64::from(rounds_done);
    let settles = |rounds: f64| {
        let [below, above] = effect.spread.extended(rounds.ceil() / done).detectable(risk);
        let (low, high) = (effect.value - below, effect.value + above);
        low > 0.0 || high < 0.0 || (-margin < low && high < margin)
    };
    least(done + 1.0, MOST_ROUNDS_ADVISED.into(), settles).map(|rounds| rounds.ceil() as u32)
}
