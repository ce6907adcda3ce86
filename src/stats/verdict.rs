//! From paired passes and failures to a verdict, and whether to go on.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::difference::{Paired, Rate};
use super::planning::rounds_to_settle;
use super::spread::Risk;
use super::{Finding, Measure, Pair, Sample, Schedule};

/// A run may stop for futility once this share of its rounds is done, and no fewer than this many.
const GIVE_UP_FROM_SHARE: f64 = 0.44;
pub(super) const GIVE_UP_FROM_ROUND: u32 = 6;
/// It stops when its cumulative effect is under this share of what would keep it on pace for a verdict at the limit.
const GIVE_UP_PACE: f64 = 0.75;
/// A suite that always passes or always fails is stopped after this many pairs, or rounds, whichever comes first.
const UNIFORM_PAIRS: usize = 15;
const UNIFORM_ROUNDS: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Helps,
    Hurts,
    /// The whole interval lies inside the margin.
    NoEffect,
    Inconclusive,
}

/// Why a comparison is inconclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// No task finished under both arms.
    NoPairs,
    /// The run ended, or still is, between two looks.
    Unfinished,
    /// The interval holds both no effect and one that matters.
    TooFewRounds,
    /// The remaining rounds were unlikely to bring a verdict.
    GaveUp,
    /// The errored trials could have overturned the result.
    Errors,
    /// Both arms passed every trial, so the suite cannot show a gain.
    AlwaysPass,
    /// Both arms failed every trial.
    AlwaysFail,
    /// The measure that was chosen was the same in every trial.
    NoDifference,
    /// The measure that was chosen is unknown for some trial.
    Unmeasured,
    /// The agent never saw anything that differs between the arms' notes.
    NotesUnread,
    /// Every review of one of the arms failed.
    ReviewsFailed,
    /// No review changed the notes.
    ReviewChangedNothing,
}

impl Reason {
    /// Whether what the comparison was to test never took place.
    pub fn is_no_experiment(self) -> bool {
        matches!(self, Self::NotesUnread | Self::ReviewsFailed | Self::ReviewChangedNothing)
    }
}

/// What a comparison shows. Effects are differences in pass rate, from -1 to 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conclusion {
    pub effect: Option<f64>,
    /// Holds the true effect in 95% of runs, early stopping included. Its upper end is the largest plausible gain.
    pub interval: Option<[f64; 2]>,
    pub verdict: Verdict,
    /// The measure that gave the verdict.
    pub decided_by: Option<Measure>,
    /// What each measure of the rule shows by itself, in the order in which they speak.
    pub measures: Vec<Finding>,
    /// Present when the verdict is inconclusive. `review_changed_nothing` can stand beside another verdict too.
    pub reason: Option<Reason>,
    /// The run should end here, if this is the deciding comparison.
    pub stop: bool,
    /// Pairs left out because a trial of theirs ended in error.
    pub errored_pairs: usize,
    /// With too few rounds: about how many in all would bring a verdict four times in five, if the effect is as seen.
    pub rounds_to_settle: Option<u32>,
    /// With too few fresh reviews to judge reviewing: a verdict on just the notes that they gave, if there is one.
    pub drawn_notes: Option<DrawnNotes>,
}

/// A claim about the notes that this run's reviews gave. It says nothing of the next review.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DrawnNotes {
    /// Never inconclusive.
    pub verdict: Verdict,
    pub interval: [f64; 2],
}

/// Judges one rate after `rounds_done` whole rounds. Between looks it gives the effect and its interval but no
/// verdict, because the schedule has no alpha to spend there.
///
/// A secondary comparison takes the deciding one's schedule and rounds.
pub fn conclude(sample: &Sample, schedule: &Schedule, rounds_done: u32, margin: f64) -> Conclusion {
    let errored_pairs = sample.pairs.iter().filter(|pair| pair.both().is_none()).count();
    let mut conclusion = Conclusion {
        effect: None,
        interval: None,
        verdict: Verdict::Inconclusive,
        decided_by: None,
        measures: Vec::new(),
        reason: Some(Reason::NoPairs),
        stop: rounds_done >= schedule.limit(),
        errored_pairs,
        rounds_to_settle: None,
        drawn_notes: None,
    };
    let Some(paired) = Paired::of(sample) else { return conclusion };
    let effect = paired.rate_difference();
    let look = Analysis { sample, schedule, rounds_done, margin, errored_pairs };
    let interval = effect.interval(look.risk());
    let outcome = look.outcome(&effect, interval);

    conclusion.effect = Some(effect.value);
    conclusion.interval = Some(interval);
    conclusion.verdict = outcome.unwrap_or(Verdict::Inconclusive);
    conclusion.decided_by = outcome.is_ok().then_some(Measure::Passed);
    conclusion.reason = outcome.err();
    conclusion.stop |= look.ends_run(outcome);
    if let Err(reason @ (Reason::TooFewRounds | Reason::GaveUp | Reason::Unfinished)) = outcome {
        conclusion.rounds_to_settle = rounds_to_settle(&effect, rounds_done, margin);
        if reason != Reason::Unfinished {
            conclusion.drawn_notes = look.drawn_notes();
        }
    }
    conclusion
}

struct Analysis<'a> {
    sample: &'a Sample,
    schedule: &'a Schedule,
    rounds_done: u32,
    margin: f64,
    errored_pairs: usize,
}

impl Analysis<'_> {
    fn risk(&self) -> Risk {
        Risk::two_sided(self.schedule.alpha(self.rounds_done))
    }

    fn outcome(&self, effect: &Rate, interval: [f64; 2]) -> Result<Verdict, Reason> {
        if !self.schedule.is_look(self.rounds_done) {
            return Err(Reason::Unfinished);
        }
        if let Some(reason) = self.uniform() {
            return Err(reason);
        }
        match self.verdict_of(interval) {
            Some(verdict) if self.survives_errors(verdict, self.sample.redrawn()) => Ok(verdict),
            Some(_) => Err(Reason::Errors),
            None if self.is_futile(effect) => Err(Reason::GaveUp),
            None => Err(Reason::TooFewRounds),
        }
    }

    fn ends_run(&self, outcome: Result<Verdict, Reason>) -> bool {
        match outcome {
            Ok(_) | Err(Reason::GaveUp) => true,
            Err(Reason::AlwaysPass | Reason::AlwaysFail) => {
                self.sample.pairs.len() - self.errored_pairs >= UNIFORM_PAIRS || self.rounds_done >= UNIFORM_ROUNDS
            }
            Err(_) => false,
        }
    }

    fn verdict_of(&self, [low, high]: [f64; 2]) -> Option<Verdict> {
        if low > 0.0 {
            Some(Verdict::Helps)
        } else if high < 0.0 {
            Some(Verdict::Hurts)
        } else {
            (-self.margin < low && high < self.margin).then_some(Verdict::NoEffect)
        }
    }

    fn uniform(&self) -> Option<Reason> {
        let mut outcomes = self.sample.pairs.iter().flat_map(|pair| [pair.arm, pair.against]).flatten();
        match outcomes.all_equal_value() {
            Ok(1.0) => Some(Reason::AlwaysPass),
            Ok(0.0) => Some(Reason::AlwaysFail),
            _ => None,
        }
    }

    /// Whether the verdict stands with every errored trial counted against it.
    fn survives_errors(&self, verdict: Verdict, redrawn: [bool; 2]) -> bool {
        if self.errored_pairs == 0 {
            return true;
        }
        let interval_if_arm_got = |outcome: f64| {
            let filled = self.sample.pairs.iter().map(|pair| Pair {
                arm: pair.arm.or(Some(outcome)),
                against: pair.against.or(Some(1.0 - outcome)),
                ..*pair
            });
            Paired::new(filled, redrawn).map_or([-1.0, 1.0], |paired| paired.rate_difference().interval(self.risk()))
        };
        let ([low, _], [_, high]) = (interval_if_arm_got(0.0), interval_if_arm_got(1.0));
        self.verdict_of([low, high]) == Some(verdict)
    }

    fn is_futile(&self, effect: &Rate) -> bool {
        let limit = self.schedule.limit();
        let share = f64::from(self.rounds_done) / f64::from(limit);
        if self.rounds_done < GIVE_UP_FROM_ROUND || !(GIVE_UP_FROM_SHARE..1.0).contains(&share) {
            return false;
        }
        let [below, above] = effect.spread.extended(1.0 / share).reach(Risk::two_sided(self.schedule.alpha(limit)));
        let heading_for_verdict = self.verdict_of([effect.value - below, effect.value + above]).is_some();
        let pace = GIVE_UP_PACE * share;
        !heading_for_verdict && -pace * above < effect.value && effect.value < pace * below
    }

    fn drawn_notes(&self) -> Option<DrawnNotes> {
        if self.sample.redrawn() == [false; 2] {
            return None;
        }
        let interval =
            Paired::new(self.sample.pairs.iter().copied(), [false; 2])?.rate_difference().interval(self.risk());
        let verdict = self.verdict_of(interval)?;
        self.survives_errors(verdict, [false; 2]).then_some(DrawnNotes { verdict, interval })
    }
}
