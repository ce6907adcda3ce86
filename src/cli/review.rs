//! `dreamcheck review`.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::run_args::RunArgs;
use super::status::AfterSpending;
use super::suite_args::SuiteArgs;
use super::{Status, output};
use crate::notes::Notes;
use crate::record::{Gates, Mode, Requirement, RunState, Snapshot, SnapshotKey};
use crate::review::Method;
use crate::run::Options;
use crate::suite::Suite;

const EXAMPLES: &str = "Examples:
  dreamcheck review my-suite
  dreamcheck review my-suite --output new-notes
  dreamcheck review my-suite --rounds 10 --require facts";

const FROM_THE_LOG: &str = "This review comes from the run's log, which lacks what the command did to the store's \
    sessions. To get those changes too, review into a new --out.";

/// Run the reviews alone, if any: each change beside its source, the cost, and the facts
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("rounds", |rounds| rounds.help("How many times to review [default: 1]")))]
pub struct Args {
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    run: RunArgs,
    /// Write the notes of the first sound review into this new folder
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Exit 1 unless these hold
    #[arg(long, value_delimiter = ',')]
    require: Vec<Requirement>,
}

pub async fn execute(args: Args) -> Result<Status> {
    let mut suite = args.suite.load(args.run.out.as_deref(), Mode::ReviewsOnly)?;
    let arms = &suite.scenarios[0].arms;
    let reviewed: Vec<_> = (0..arms.len()).filter(|&arm| arms[arm].review.is_some()).collect();
    let compared = reviewed.iter().find(|&&arm| arms[arm].name == suite.compare.arm).or(reviewed.first());
    let arm = match compared {
        Some(&arm) => arm,
        None => edited_arm(&suite, args.output.is_some())?,
    };
    suite.compare.arm.clone_from(&arms[arm].name);
    let is_command = arms[arm].review.as_ref().is_some_and(|review| matches!(review.method, Method::Command(_)));
    let originals: Vec<_> =
        suite.scenarios.iter().map(|scenario| (scenario.name.clone(), scenario.arms[arm].notes.clone())).collect();
    if let Some(folder) = &args.output {
        let is_free = !folder.exists() || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_free, "--output {} is not empty, and nothing is overwritten; name a new folder", folder.display());
    }

    let destination = args.output.map(|folder| (folder, suite.keys()));
    let gates = Gates { baseline: None, required: args.require };
    let options = args.run.options();
    let options = Options { rounds: options.rounds.or(Some(1)), no_early_stop: true, ..options };
    let (state, report, status) = args.run.carry_out(suite, &options, &gates).await?;
    let Some((folder, keys)) = destination else { return Ok(status) };
    if !report.complete {
        return Ok(status);
    }
    let adopt = |(scenario, original): &(String, Notes)| {
        ensure!(status != Status::GateFailed, "a gate failed");
        let key = review_to_adopt(&state, scenario, gates.required.contains(&Requirement::Facts))?;
        let whole_store = |key: &SnapshotKey| state.snapshots.get(key)?.whole_store.as_ref();
        if is_command && key.lineage().any(|night| night.night > 0 && whole_store(&night).is_none()) {
            output::note(FROM_THE_LOG);
        }
        let notes = match whole_store(&key) {
            Some(whole) => whole.unmasked_from(original),
            None => state.snapshot(&key)?.whole_notes(original, &keys)?,
        };
        Ok((notes, folder.join(scenario), key.round.max(1)))
    };
    let adopted = match originals.iter().map(adopt).collect::<Result<Vec<_>>>() {
        Ok(adopted) => adopted,
        Err(error) => {
            output::print_error(&error.context(format!("nothing was written to {}", folder.display())));
            return Ok(if status == Status::Done { Status::Incomplete } else { status });
        }
    };
    for (notes, folder, round) in adopted {
        write_store(&notes, &folder).map_err(AfterSpending)?;
        output::note(&format!("Wrote the notes of review {round} to {}", folder.display()));
    }
    Ok(status)
}

/// With no review to run, the facts are checked in the compared arm's notes as they are.
fn edited_arm(suite: &Suite, wants_output: bool) -> Result<usize> {
    const NO_REVIEW: &str = "no arm has a review to run; add review = { method = \"propose\", sessions = \"...\" }";
    ensure!(!wants_output, "--output has nothing to write, since {NO_REVIEW}");
    let has_facts = suite.scenarios.iter().any(|scenario| !scenario.facts.is_empty());
    ensure!(has_facts, "{NO_REVIEW}, or a [facts.NAME] table to check the notes as they are");
    suite.scenarios[0].arms.iter().position(|arm| arm.name == suite.compare.arm).context("the compared arm is missing")
}

/// The first review that did not fail and, if the facts are required, in which they all hold.
fn review_to_adopt(state: &RunState, scenario: &str, needs_facts: bool) -> Result<SnapshotKey> {
    let arm = state.header.arm(&state.header.compare.arm).context("the log has lost the compared arm")?;
    let failure = |last: &Snapshot| {
        last.key.lineage().find_map(|key| state.snapshots.get(&key)?.review.as_ref()?.failure.as_ref())
    };
    let is_final = |key: &SnapshotKey| key.arm == arm.name && key.scenario == scenario && key.night == arm.nights;
    let reviews = || state.snapshots.values().filter(|notes| is_final(&notes.key));
    let is_fit = |notes: &&Snapshot| {
        failure(notes).is_none() && (!needs_facts || notes.facts.values().all(|fact| fact.state.holds()))
    };
    match (reviews().find(is_fit), reviews().find_map(failure)) {
        (Some(notes), _) => Ok(notes.key.clone()),
        (None, Some(cause)) => bail!("the review failed: {cause}"),
        (None, None) => bail!("in no one review did every fact hold"),
    }
}

fn write_store(notes: &Notes, folder: &Path) -> Result<()> {
    // Only the user may open the folder, since a store's sessions are written back unmasked.
    let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.with_context(|| format!("cannot make {}", folder.display()))?;
    let mut files = notes.store_files();
    for node in notes.lay_out(&mut files) {
        let path = folder.join(&node.path);
        let made = match node.link {
            Some(target) => fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| symlink(target, &path)),
            None => fs::create_dir_all(&path),
        };
        made.with_context(|| format!("cannot make {}", path.display()))?;
    }
    files.into_iter().try_for_each(|(path, file)| {
        let path = folder.join(path);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, &file.bytes))
            .and_then(|()| fs::set_permissions(&path, fs::Permissions::from_mode(file.mode)));
        written.with_context(|| format!("cannot write {}", path.display()))
    })
}
