//! `dreamcheck review`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::run_args::{RunArgs, Sitting};
use super::suite_args::SuiteArgs;
use super::{Exit, output};
use crate::notes::Notes;
use crate::record::SnapshotKey;
use crate::report::{Gates, Report, Requirement};
use crate::review::Method;
use crate::run::Options;

const EXAMPLES: &str = "Examples:
  dreamcheck review my-suite
  dreamcheck review my-suite --output new-notes
  dreamcheck review my-suite --rounds 10 --require facts";

const FROM_THE_LOG: &str = "This review comes from the run's log, which lacks what the command did to the store's \
    sessions and to hidden, binary or large files. To get those changes too, review into a new --out.";

/// Run the reviews alone: each change beside its source, the cost, and the facts
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("rounds", |rounds| rounds.help("How many times to review [default: 1]")))]
pub struct Args {
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    run: RunArgs,
    /// Write the notes of the compared arm's first review into this new folder
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Exit 1 unless these hold
    #[arg(long, value_delimiter = ',')]
    require: Vec<Requirement>,
}

pub async fn execute(args: Args) -> Result<Exit> {
    let mut suite = args.suite.load(args.run.out.as_deref(), true)?;
    let arms = &suite.scenarios[0].arms;
    let reviewed: Vec<_> = (0..arms.len()).filter(|&arm| arms[arm].review.is_some()).collect();
    let compared = reviewed.iter().find(|&&arm| arms[arm].name == suite.compare.arm).or(reviewed.first());
    let &arm =
        compared.context("no arm has a review to run; add review = { method = \"propose\", sessions = \"...\" }")?;
    suite.compare.arm.clone_from(&arms[arm].name);
    let is_command = arms[arm].review.as_ref().is_some_and(|review| matches!(review.method, Method::Command(_)));
    let originals: Vec<_> =
        suite.scenarios.iter().map(|scenario| (scenario.name.clone(), scenario.arms[arm].notes.clone())).collect();
    if let Some(folder) = &args.output {
        let is_free = !folder.exists() || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_free, "--output {} is not empty, and nothing is overwritten; name a new folder", folder.display());
    }

    let gates = Gates { baseline: None, required: args.require };
    let options = args.run.options();
    let options = Options { rounds: options.rounds.or(Some(1)), no_early_stop: true, ..options };
    let Some(sitting) = args.run.carry_out(suite, &options, &gates).await? else {
        return Ok(Exit::Interrupted);
    };
    let report = Report::of(&sitting.outcomes, &gates)?;
    let exit = args.run.publish(&report, &sitting.outcomes, &sitting.folder)?;
    if let Some(folder) = args.output.filter(|_| report.complete) {
        let reviewed =
            originals.iter().map(|(scenario, original)| Ok((scenario, first_review(&sitting, scenario, original)?)));
        let reviewed = match reviewed.collect::<Result<Vec<_>>>() {
            Ok(reviewed) => reviewed,
            Err(error) => {
                output::print_error(&error.context(format!("nothing was written to {}", folder.display())));
                return Ok(Exit::Incomplete);
            }
        };
        reviewed.iter().try_for_each(|(scenario, notes)| write_store(notes, &folder.join(scenario)))?;
        output::note(&format!("Wrote the reviewed notes to {}", folder.display()));
        if is_command && was_resumed(&sitting) {
            output::note(FROM_THE_LOG);
        }
    }
    Ok(exit)
}

/// The first and not the best, so that what is adopted is a fair sample of the review.
fn first_review(sitting: &Sitting, scenario: &str, original: &Notes) -> Result<Notes> {
    let Sitting { outcomes, first_reviews, .. } = sitting;
    let arm = outcomes.header.arm(&outcomes.header.compare.arm).context("the log has lost the compared arm")?;
    let last = SnapshotKey {
        round: arm.redrawn.into(),
        scenario: scenario.to_owned(),
        arm: arm.name.clone(),
        night: arm.nights,
    };
    let mut nights = std::iter::successors(Some(last.clone()), SnapshotKey::before);
    if let Some(cause) = nights.find_map(|key| outcomes.snapshots.get(&key)?.review.as_ref()?.failure.as_ref()) {
        bail!("the review failed: {cause}");
    }
    Ok(match first_reviews.get(&last) {
        Some(whole) => whole.unmasked_from(original),
        None => outcomes.memory(&last)?.notes.restored_from(original),
    })
}

/// Whether some night of the first review was done before this sitting.
fn was_resumed(Sitting { outcomes, first_reviews, .. }: &Sitting) -> bool {
    let is_first = |key: &&SnapshotKey| key.arm == outcomes.header.compare.arm && key.night > 0 && key.round <= 1;
    outcomes.snapshots.keys().filter(is_first).any(|key| !first_reviews.contains_key(key))
}

fn write_store(notes: &Notes, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    notes.store_files().into_iter().try_for_each(|(path, bytes)| {
        let path = folder.join(path);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, bytes));
        written.with_context(|| format!("cannot write {}", path.display()))
    })
}
