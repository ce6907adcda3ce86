//! One verdict over several measures, which share the error rate and speak in order.

use serde::{Deserialize, Serialize};

use super::difference::{Paired, Scale, difference};
use super::spread::Risk;
use super::verdict::GIVE_UP_FROM_ROUND;
use super::{Basis, Conclusion, Measure, Outcomes, Pair, Reason, Sample, Schedule, Verdict, amounts, conclude, harms};

/// The shares of each look's alpha. They add up to more than one, because a later measure may decide only when the
/// passes let it, and an amount must clear the margin too.
const FIRST_SHARE: f64 = 0.98;
pub(super) const LATER_SHARE: f64 = 0.2;
/// A later measure decides only if the passes' interval at this alpha rules out an opposite effect that matters.
const VETO_ALPHA: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    /// Absent for a run that 0.1.0 began. It goes by passes alone, and waits for no broken task.
    pub basis: Option<Basis>,
    /// A difference too small to matter: in points for a rate, and as a share of the old amount otherwise.
    pub margin: f64,
}

/// What one measure shows by itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub measure: Measure,
    /// The mean for one trial under each arm.
    pub arm: f64,
    pub against: f64,
    /// Of `arm` less `against`.
    pub interval: Option<[f64; 2]>,
    pub verdict: Verdict,
    /// The arms were equal in every pair.
    pub is_level: bool,
    /// More rounds would be unlikely to change its verdict.
    #[serde(skip)]
    is_settled: bool,
    #[serde(skip)]
    reason: Option<Reason>,
}

impl Verdict {
    pub fn is_an_effect(self) -> bool {
        matches!(self, Self::Helps | Self::Hurts)
    }
}

/// Judges a comparison after `rounds_done` whole rounds. `effect` and `interval` are those of the pass rate, whichever
/// measure decides.
pub fn decide(outcomes: &Outcomes, rule: Rule, schedule: &Schedule, rounds_done: u32) -> Conclusion {
    let wanted = rule.basis.unwrap_or(Basis::Passed).measures();
    let measures: Vec<_> = wanted.iter().copied().filter(|&measure| outcomes.get(measure).is_some()).collect();
    let schedule_of = |measure| match measures[..] {
        [first, _, ..] => schedule.share(if measure == first { FIRST_SHARE } else { LATER_SHARE }),
        _ => schedule.clone(),
    };
    let mut conclusion = conclude(&outcomes.passed, &schedule_of(Measure::Passed), rounds_done, rule.margin);
    let find = |&measure| Finding::of(measure, outcomes, &schedule_of(measure), rounds_done, rule.margin);
    conclusion.measures = measures.iter().filter_map(find).collect();
    let is_last_look = rounds_done >= schedule.limit();

    if measures != [Measure::Passed] && !matches!(conclusion.reason, Some(Reason::NoPairs | Reason::Unfinished)) {
        let outcome = outcome(&conclusion.measures, &outcomes.passed, rule.margin);
        let is_waiting = |finding: &Finding| finding.verdict.is_an_effect() || !finding.is_settled;
        conclusion.stop = is_last_look || outcome.is_ok() || !conclusion.measures.iter().any(is_waiting);
        (conclusion.verdict, conclusion.reason) =
            (outcome.map_or(Verdict::Inconclusive, |it| it.verdict), outcome.err());
        conclusion.decided_by = outcome.ok().map(|finding| finding.measure);
        if outcome.is_ok() || wanted[0] != Measure::Passed {
            (conclusion.rounds_to_settle, conclusion.drawn_notes) = (None, None);
        }
    }
    // A task that looks broken keeps the run going, unless harm in its measure is already established overall.
    if rule.basis.is_some() && conclusion.stop && !is_last_look {
        let is_shown =
            |measure| conclusion.measures.iter().any(|it| (it.measure, it.verdict) == (measure, Verdict::Hurts));
        let mut harms = harms(outcomes, rule, schedule, rounds_done).into_iter();
        let is_a_saving =
            conclusion.verdict == Verdict::Helps && conclusion.decided_by.is_some_and(|it| !it.is_a_rate());
        // A saving shows sooner than what it was bought with.
        let is_in_doubt =
            is_a_saving && [Measure::Passed, Measure::Mistakes].iter().any(|&rate| leans_worse(outcomes, rate));
        conclusion.stop = !is_in_doubt && harms.all(|harm| harm.is_established || is_shown(harm.measure));
    }
    conclusion
}

/// The finding that gives the verdict, or why there is none.
fn outcome(findings: &[Finding], passes: &Sample, margin: f64) -> Result<Finding, Reason> {
    let [first, later @ ..] = findings else { return Err(Reason::Unmeasured) };
    if first.verdict.is_an_effect() {
        return Ok(*first);
    } else if first.reason == Some(Reason::Errors) {
        return Err(Reason::Errors);
    }
    match later.iter().find(|finding| finding.verdict.is_an_effect()) {
        // An agent that solves nothing is no better for doing so cheaply.
        Some(later) if later.verdict == Verdict::Helps && !later.measure.is_a_rate() && first.arm == 0.0 => {
            Err(Reason::AlwaysFail)
        }
        Some(later) if first.is_level || rules_out_the_opposite(passes, later.verdict, margin) => Ok(*later),
        Some(_) => Err(Reason::TooFewRounds),
        None if first.verdict != Verdict::NoEffect => Err(first.reason.unwrap_or(Reason::TooFewRounds)),
        None if later.iter().all(|finding| finding.is_level || finding.verdict == Verdict::NoEffect) => Ok(*first),
        None => Err(Reason::TooFewRounds),
    }
}

fn leans_worse(outcomes: &Outcomes, rate: Measure) -> bool {
    let paired = outcomes.get(rate).and_then(|sample| Paired::of(&sample.successes(rate)));
    paired.is_some_and(|paired| paired.rate_difference().interval(Risk::two_sided(VETO_ALPHA))[1] < 0.0)
}

/// Every errored trial is counted against the verdict.
fn rules_out_the_opposite(passes: &Sample, verdict: Verdict, margin: f64) -> bool {
    let worst = f64::from(verdict == Verdict::Hurts);
    let filled =
        |pair: &Pair| Pair { arm: pair.arm.or(Some(worst)), against: pair.against.or(Some(1.0 - worst)), ..*pair };
    Paired::new(passes.pairs.iter().map(filled), passes.redrawn()).is_some_and(|paired| {
        let [low, high] = paired.rate_difference().interval(Risk::two_sided(VETO_ALPHA));
        if verdict == Verdict::Helps { low > -margin } else { high < margin }
    })
}

impl Finding {
    /// The same in a unit that is so many times smaller.
    pub fn scaled(self, factor: f64) -> Self {
        let interval = self.interval.map(|ends| ends.map(|end| end * factor));
        Self { arm: self.arm * factor, against: self.against * factor, interval, ..self }
    }

    fn of(measure: Measure, outcomes: &Outcomes, schedule: &Schedule, rounds_done: u32, margin: f64) -> Option<Self> {
        let sample = outcomes.get(measure)?;
        let paired = Paired::of(sample)?;
        let [arm, against] = [&paired.arm, &paired.against].map(|values| paired.strata.mean(values));
        let is_level = sample.pairs.iter().all(|pair| pair.both().is_some_and(|(arm, against)| arm == against));
        let (scale, unit) = if measure.is_a_rate() { (Scale::Rate, 1.0) } else { (Scale::Amount, against) };
        let (verdict, reason, stop) = if measure.is_a_rate() {
            let Conclusion { verdict, reason, stop, .. } =
                conclude(&sample.successes(measure), schedule, rounds_done, margin);
            // Only passes can be all passed or all failed.
            let is_uniform = matches!(reason, Some(Reason::AlwaysPass | Reason::AlwaysFail));
            (verdict, if is_uniform && measure != Measure::Passed { Some(Reason::NoDifference) } else { reason }, stop)
        } else {
            let risk = Risk::two_sided(schedule.alpha(rounds_done));
            let verdict = amounts::compare(&paired, risk, margin).filter(|_| schedule.is_look(rounds_done));
            (verdict.unwrap_or(Verdict::Inconclusive), None, verdict.is_some())
        };
        let is_small = rounds_done >= GIVE_UP_FROM_ROUND && (arm - against).abs() <= margin * unit;
        let is_settled = stop || measure != Measure::Passed && (is_level || is_small);
        let interval = difference(sample, scale, schedule, rounds_done)?.interval;
        Some(Self { measure, arm, against, interval, verdict, is_level, is_settled, reason })
    }
}
