//! A run as it goes, on stderr: a line for each result, and on a terminal running totals for each arm.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;

use super::terminal::Printer;
use crate::model::{Budget, BudgetUse};
use crate::record::{Header, Mode, Outcome, RunState, Snapshot, Trial, qualified};
use crate::report::{figures, words};
use crate::run::RunEvent;
use crate::stats::Count;
use crate::text::{count, excerpt, printable};

/// After this many results, at most one line is printed in each interval, because nobody could read more.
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
    passes: Count,
    errors: u32,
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

    fn say_result(&mut self, text: impl FnOnce() -> String) {
        self.lines += 1;
        if self.lines <= LINES_IN_FULL || self.last_line.elapsed() >= THEN_EVERY {
            self.last_line = Instant::now();
            self.printer.say(&text());
        }
    }

    fn open(&mut self, state: &RunState) {
        let header = &state.header;
        let verb = if state.snapshots.is_empty() { "Running" } else { "Resuming" };
        let Header { suite, seed, sandbox, .. } = header;
        self.printer.say(&format!("{verb} {suite} in {} (seed {seed}, sandbox: {sandbox})", self.folder.display()));
        if header.mode() == Mode::ReviewsOnly {
            return;
        }
        self.printer.bars.add(self.overall.clone());
        self.overall.set_length((header.trials_per_round() * header.rounds().count()) as u64);

        if !self.printer.bars.is_hidden() {
            self.overall.enable_steady_tick(Duration::from_millis(200));
        }
        let width = header.arms.iter().map(|arm| arm.name.chars().count()).max().unwrap_or_default();
        let style = ProgressStyle::with_template("  {prefix}  {wide_msg}").expect("the template is valid");
        for arm in &header.arms {
            let prefix = printable(&format!("{:width$}", arm.name)).into_owned();
            let bar = self.printer.bars.add(ProgressBar::no_length().with_style(style.clone()).with_prefix(prefix));
            self.arms.insert(arm.name.clone(), Tally { bar, passes: Count::default(), errors: 0 });
        }
        for trial in state.scored(u32::MAX) {
            self.count(trial, false);
        }
        self.has_forecast = header.rounds().next().is_some_and(|round| state.is_whole(round));
    }

    fn count(&mut self, trial: &Trial, is_retry: bool) {
        let Some(tally) = self.arms.get_mut(&trial.key.arm) else { return };
        if is_retry {
            tally.errors -= 1
        } else {
            self.overall.inc(1)
        }
        tally.passes += trial.count();
        tally.errors += u32::from(trial.grades.outcome == Outcome::Error);
        let errors = if tally.errors > 0 { format!(", {}", count(tally.errors, "error")) } else { String::new() };
        tally.bar.set_message(format!("{} passed{errors}", tally.passes));
    }

    /// Says once what the first possible verdict will cost, going by the first whole round.
    fn forecast(&mut self, state: &RunState, round: u32) {
        if self.has_forecast || state.header.shard.is_some() || !state.is_whole(round) {
            return;
        }
        let Some(projection) = state.projection().filter(|projection| projection.is_whole) else { return };
        self.has_forecast = true;
        let (first_look, total) = (projection.rounds, projection.total());
        if total == BudgetUse::default() {
            return;
        }
        let warning = if self.budget.share(total) > 1.0 { " That is over the budget." } else { "" };
        let (rounds, cost) = (count(first_look, "round"), figures::budget_use(total));
        let what = if first_look < FEWEST_ROUNDS_FOR_A_VERDICT {
            format!("The run, of {rounds},")
        } else {
            format!("The first possible verdict, after {rounds},")
        };
        self.printer.say(&format!("{what} will cost about {cost}.{warning}"));
    }

    pub fn observe(&mut self, event: RunEvent<'_>, state: &RunState) {
        match event {
            RunEvent::Opened => self.open(state),
            RunEvent::Reviewed(snapshot) => self.say_result(|| review_line(snapshot)),
            RunEvent::Tried(trial) => {
                if trial.key.decides() {
                    self.count(trial, trial.attempt > 1);
                }
                self.say_result(|| trial_line(trial));
                if state.spent.usd > 0.0 {
                    self.overall.set_message(format!(" · {}", figures::dollars(state.spent.usd)));
                }
                self.forecast(state, trial.key.round);
            }
            RunEvent::Looked(rounds) => {
                let tallies = self.arms.iter().map(|(arm, tally)| format!("{arm} {}", tally.passes));
                if let Some(tallies) = words::list(tallies) {
                    self.printer.say(&format!("No verdict after {}: {tallies}.", count(rounds, "round")));
                }
            }
        }
    }
}

pub fn trial_line(trial: &Trial) -> String {
    let grades = &trial.grades;
    let was_cut_short = grades.outcome == Outcome::Error || grades.unfinished;
    let detail =
        if was_cut_short { grades.cause.clone().unwrap_or_default() } else { grades.mistakes_made().join(" ") };
    let (outcome, time) = (grades.outcome.to_string(), figures::seconds(trial.seconds));
    format!("  {outcome:6} {time:>7}  {}  {}", trial.key, excerpt(&detail, 200)).trim_end().to_owned()
}

fn review_line(snapshot: &Snapshot) -> String {
    let (key, review) = (&snapshot.key, snapshot.review.as_ref());
    let mut states = snapshot.facts.iter().map(|(name, finding)| format!("{name} {}", finding.state));
    let detail = match review.and_then(|review| review.failure.as_ref()) {
        Some(cause) => format!("failed: {cause}"),
        None => states.join(", "),
    };
    let (arm, time) = (qualified(&key.scenario, &key.arm), figures::seconds(review.and_then(|review| review.seconds)));
    format!("  review {time:>7}  {arm}/{}  {}", key.round.max(1), excerpt(&detail, 200)).trim_end().to_owned()
}
