//! Whether an amount, such as cost, differs by more than a share of the old one.

use super::Verdict;
use super::difference::Paired;
use super::sample::Position;
use super::spread::Risk;
use super::strata::Strata;

/// The one-sided alpha of a rise since a baseline.
const RISE_ALPHA: f64 = 0.005;

/// What one task came to in one round, on average.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RoundAmount {
    pub scenario: u32,
    pub task: u32,
    pub round: u32,
    pub amount: f64,
}

/// Less is better. Each side is tested against the margin itself, so a difference too small to matter decides nothing.
pub(super) fn compare(paired: &Paired, risk: Risk, margin: f64) -> Option<Verdict> {
    let excess_over = |factor: f64| {
        let excess: Vec<_> =
            paired.arm.iter().zip(&paired.against).map(|(arm, against)| arm - factor * against).collect();
        paired.strata.spread(&excess).interval(paired.strata.mean(&excess), risk)
    };
    let ([least_over_floor, most_over_floor], [least_over_ceiling, most_over_ceiling]) =
        (excess_over(1.0 - margin), excess_over(1.0 + margin));
    if most_over_floor < 0.0 {
        Some(Verdict::Helps)
    } else if least_over_ceiling > 0.0 {
        Some(Verdict::Hurts)
    } else {
        (least_over_floor >= 0.0 && most_over_ceiling <= 0.0).then_some(Verdict::NoEffect)
    }
}

/// The mean amounts of a baseline and of a run, and whether a rise beyond the margin is established. Each comes with
/// whether its notes were drawn afresh in each round.
pub fn rises(baseline: (&[RoundAmount], bool), run: (&[RoundAmount], bool), margin: f64) -> Option<([f64; 2], bool)> {
    let estimate = |(amounts, redrawn): (&[RoundAmount], bool), factor: f64| {
        let position = |&RoundAmount { scenario, task, round, .. }| Position { scenario, task, round };
        let strata = Strata::new(amounts.iter().map(position), redrawn)?;
        let values: Vec<_> = amounts.iter().map(|entry| entry.amount * factor).collect();
        Some((strata.mean(&values), strata.spread(&values)))
    };
    let ((allowed, before), (now, after)) = (estimate(baseline, 1.0 + margin)?, estimate(run, 1.0)?);
    let [least, _] = after.minus(&before).interval(now - allowed, Risk::one_sided(RISE_ALPHA));
    Some(([allowed / (1.0 + margin), now], least > 0.0))
}
