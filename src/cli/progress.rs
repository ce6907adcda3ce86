//! A run as it goes, on stderr: a line for each result, and on a terminal running totals for each arm.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressStyle};

use super::terminal::Printer;
use crate::model::{Budget, Spend};
use crate::record::{Mode, Outcome, RunState, Snapshot, Trial};
use crate::report::{figures, words};
use crate::run::{Observer, RunEvent};
use crate::text::{count, excerpt, printable};

/// Past this many lines, results that come faster than anyone reads are left to the totals.
const LINES_IN_FULL: usize = 200;
const THEN_EVERY: Duration = Duration::from_secs(1);

const FEWEST_ROUNDS_FOR_A_VERDICT: u32 = 3;

pub struct ProgressDisplay {
    folder: PathBuf,
    budget: Budget,
    printer: Printer,
    overall: ProgressBar,
    arms: IndexMap<String, Tally>,
    has_forecast: bool,
    lines: usize,
    last_line: Instant,
}

struct Tally {
    bar: ProgressBar,
    passed: usize,
    scored: usize,
    errors: usize,
}

impl ProgressDisplay {
    pub fn new(folder: &Path, budget: Budget, printer: Printer) -> Self {
        let style = ProgressStyle::with_template("{spinner} {bar:24} {pos} of at most {len} · {elapsed}{wide_msg}");
        Self {
            folder: folder.to_owned(),
            budget,
            printer,
            overall: ProgressBar::no_length().with_style(style.expect("the template is valid")),
            arms: IndexMap::new(),
            has_forecast: false,
            lines: 0,
            last_line: Instant::now(),
        }
    }

    fn say(&self, text: &str) {
        self.printer.say(text);
    }

    fn say_result(&mut self, text: impl FnOnce() -> String) {
        self.lines += 1;
        if self.lines <= LINES_IN_FULL || self.last_line.elapsed() >= THEN_EVERY {
            self.last_line = Instant::now();
            self.say(&text());
        }
    }

    fn open(&mut self, state: &RunState) {
        let header = &state.header;
        let verb = if state.snapshots.is_empty() { "Running" } else { "Resuming" };
        self.say(&format!(
            "{verb} {} in {} (seed {}, sandbox: {})",
            header.suite,
            self.folder.display(),
            header.seed,
            header.sandbox
        ));
        if header.mode() == Mode::ReviewsOnly {
            return;
        }
        self.printer.bars.add(self.overall.clone());
        self.overall.set_length((header.trials_per_arm() * header.arms.len() * header.rounds().count()) as u64);

        if !self.printer.bars.is_hidden() {
            self.overall.enable_steady_tick(Duration::from_millis(200));
        }
        let width = header.arms.iter().map(|arm| arm.name.chars().count()).max().unwrap_or_default();
        let style = ProgressStyle::with_template("  {prefix}  {wide_msg}").expect("the template is valid");
        for arm in &header.arms {
            let prefix = printable(&format!("{:width$}", arm.name)).into_owned();
            let bar = self.printer.bars.add(ProgressBar::no_length().with_style(style.clone()).with_prefix(prefix));
            self.arms.insert(arm.name.clone(), Tally { bar, passed: 0, scored: 0, errors: 0 });
        }
        state.scored(u32::MAX).for_each(|trial| self.count(trial, false));
        self.has_forecast = header.rounds().next().is_some_and(|round| state.is_whole(round));
    }

    fn count(&mut self, trial: &Trial, is_retry: bool) {
        let Some(tally) = self.arms.get_mut(&trial.key.arm).filter(|_| trial.key.decides()) else { return };
        if is_retry {
            tally.errors -= 1
        } else {
            self.overall.inc(1)
        }
        match trial.grades.outcome.passed() {
            Some(passed) => (tally.passed, tally.scored) = (tally.passed + usize::from(passed), tally.scored + 1),
            None => tally.errors += 1,
        }
        let errors =
            if tally.errors > 0 { format!(", {}", count(tally.errors as u64, "error")) } else { String::new() };
        tally.bar.set_message(format!("{}/{} passed{errors}", tally.passed, tally.scored));
    }

    /// Once one round shows what things cost: what the first possible verdict will.
    fn forecast(&mut self, state: &RunState, round: u32) {
        if self.has_forecast || state.header.shard.is_some() || !state.is_whole(round) {
            return;
        }
        // An error may have cost nothing, and so says nothing of what a trial costs.
        if state.scored(round).any(|trial| trial.key.round == round && trial.score().is_none()) {
            return;
        }
        self.has_forecast = true;
        let first_look = state.header.schedule.looks()[0];
        let rounds = state.header.rounds().take_while(|&round| round <= first_look).count();
        let spend = spend_in(state, 0) + std::iter::repeat_n(spend_in(state, round), rounds).sum();
        let Some(is_over) = self.budget.is_exceeded_by(spend) else { return };
        let warning = if is_over { " That is over the budget." } else { "" };
        let (rounds, cost) = (count(first_look, "round"), figures::spend(spend));
        let what = if first_look < FEWEST_ROUNDS_FOR_A_VERDICT {
            format!("The run, of {rounds},")
        } else {
            format!("The first possible verdict, after {rounds},")
        };
        self.say(&format!("{what} will cost about {cost}.{warning}"));
    }
}

impl Observer for ProgressDisplay {
    fn observe(&mut self, event: RunEvent<'_>, state: &RunState) {
        match event {
            RunEvent::Opened => self.open(state),
            RunEvent::Reviewed(snapshot) => self.say_result(|| review_line(snapshot)),
            RunEvent::Tried { trial, is_retry } => {
                self.count(trial, is_retry);
                self.say_result(|| trial_line(trial));
                if state.spent.usd > 0.0 {
                    self.overall.set_message(format!(" · {}", figures::dollars(Some(state.spent.usd))));
                }
                self.forecast(state, trial.key.round);
            }
            RunEvent::Looked { rounds } => {
                let tallies = self.arms.iter().map(|(arm, tally)| format!("{arm} {}/{}", tally.passed, tally.scored));
                if let Some(tallies) = words::list(tallies.collect()) {
                    self.say(&format!("No verdict after {}: {tallies}.", count(rounds, "round")));
                }
            }
        }
    }
}

fn spend_in(state: &RunState, round: u32) -> Spend {
    let trials = state.trials.values().filter(|trial| trial.key.round == round);
    let nights = state.snapshots.values().filter(|snapshot| snapshot.key.round == round && snapshot.key.night > 0);
    let trials = trials.flat_map(|trial| [Some(trial.spend), trial.judge_spend]);
    let nights = nights.flat_map(|night| [night.review.as_ref().map(|review| review.spend), night.judge_spend]);
    trials.chain(nights).flatten().sum()
}

pub fn trial_line(trial: &Trial) -> String {
    let detail = match trial.grades.outcome {
        outcome if outcome == Outcome::Error || trial.grades.unfinished => {
            trial.grades.cause.clone().unwrap_or_default()
        }
        _ => trial.grades.mistakes_made().collect::<Vec<_>>().join(" "),
    };
    let (outcome, time) = (trial.grades.outcome.as_str(), figures::seconds(Some(trial.seconds)));
    format!("  {outcome:6} {time:>7}  {}  {}", trial.key, excerpt(&detail, 200)).trim_end().to_owned()
}

fn review_line(snapshot: &Snapshot) -> String {
    let (key, review) = (&snapshot.key, snapshot.review.as_ref());
    let states = snapshot.facts.iter().map(|(name, finding)| format!("{name} {}", finding.state.as_str()));
    let detail = match review.and_then(|review| review.failure.as_ref()) {
        Some(cause) => format!("failed: {cause}"),
        None => states.collect::<Vec<_>>().join(", "),
    };
    let (arm, time) =
        (crate::record::qualified(&key.scenario, &key.arm), figures::seconds(review.and_then(|review| review.seconds)));
    format!("  review {time:>7}  {arm}/{}  {}", key.round.max(1), excerpt(&detail, 200)).trim_end().to_owned()
}
