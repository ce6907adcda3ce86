//! The arguments that make a run a regression test.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Status, output};
use crate::record::{BASELINES, Baseline, Gates, Header, Requirement, RunState};
use crate::report::{Report, words};

#[derive(clap::Args)]
pub struct GateArgs {
    /// Save the compared arm's results as baselines/NAME.json
    #[arg(long, value_name = "NAME", value_parser = name)]
    save_baseline: Option<String>,
    /// Exit 1 if the compared arm does worse than in baselines/NAME.json
    #[arg(long, value_name = "NAME", value_parser = name)]
    baseline: Option<String>,
    /// Exit 1 unless these hold
    #[arg(long, value_delimiter = ',')]
    require: Vec<Requirement>,
}

impl GateArgs {
    pub fn involve_a_baseline(&self) -> bool {
        self.baseline.is_some() || self.save_baseline.is_some()
    }

    pub fn load(&self) -> Result<Gates> {
        let read = |name: &String| {
            let path = path_of(name);
            ensure!(
                path.exists(),
                "there is no {}; make it with `dreamcheck run SUITE --save-baseline {name}`",
                path.display()
            );
            Ok((name.clone(), Baseline::read(&path)?))
        };
        Ok(Gates { baseline: self.baseline.as_ref().map(read).transpose()?, required: self.require.clone() })
    }

    /// Refuses a baseline that could not be saved, whatever the run's results.
    pub fn check_saving(&self, header: &Header) -> Result<()> {
        let Some(path) = self.save_baseline.as_deref().map(path_of) else { return Ok(()) };
        Baseline::ensure_possible(header)?;
        Gates::check_before_saving(header)?;
        if let Some(left_out) =
            words::list(dropped_tasks(&path, header).iter().filter(|task| header.left_out.contains(task)))
        {
            bail!(
                "{} has {left_out}, which --task leaves out; run every task, or save under another name",
                path.display()
            );
        }
        ensure!(!path.is_dir(), "{} is a folder; save under another name", path.display());
        let probe = std::fs::create_dir_all(BASELINES).and_then(|()| tempfile::tempfile_in(BASELINES));
        probe.map(drop).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Saves the baseline of a run that has come to `status`, and gives the status after that.
    pub fn save_baseline(&self, state: &RunState, report: &Report, status: Status) -> Status {
        let Some(path) = self.save_baseline.as_deref().map(path_of) else { return status };
        let refuse = |error: anyhow::Error, failure| {
            output::print_error(&error.context(format!("{} was not saved", path.display())));
            if status == Status::Done { failure } else { status }
        };
        let baseline = match Gates::baseline_of(state) {
            Ok(baseline) => baseline,
            Err(error) => return refuse(error, if report.complete { Status::GateFailed } else { Status::Incomplete }),
        };
        if status == Status::GateFailed {
            // Results that failed a gate are not saved, because a second try would then pass against them.
            output::note(&format!(
                "A gate failed, so {} was not saved; to accept these results, save it with no gate.",
                path.display()
            ));
            return status;
        }
        let dropped = words::list(dropped_tasks(&path, &state.header));
        if let Err(error) = write(&baseline, &path) {
            return refuse(error, Status::Incomplete);
        }
        let dropped =
            dropped.map(|tasks| format!(". It no longer has {tasks}, which this run lacks.")).unwrap_or_default();
        output::note(&format!("Saved the baseline {}{dropped}", path.display()));
        status
    }
}

/// The tasks that saving this run would take out of the baseline at `path`.
fn dropped_tasks(path: &Path, header: &Header) -> Vec<String> {
    Baseline::read(path).map(|old| old.tasks_missing_from(header)).unwrap_or_default()
}

/// A draft is written and then renamed, so that a failed write leaves the old baseline whole.
fn write(baseline: &Baseline, path: &Path) -> Result<()> {
    let draft = path.with_extension("json.partial");
    std::fs::write(&draft, serde_json::to_string_pretty(baseline)? + "\n")?;
    Ok(std::fs::rename(&draft, path)?)
}

fn path_of(name: &str) -> PathBuf {
    Path::new(BASELINES).join(format!("{name}.json"))
}

/// A baseline's name, which may be typed as its path.
fn name(typed: &str) -> Result<String, &'static str> {
    let name = typed.strip_prefix("baselines/").unwrap_or(typed);
    let name = name.strip_suffix(".json").unwrap_or(name);
    let is_plain =
        name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if is_plain { Ok(name.to_owned()) } else { Err("a name has letters, digits, `-`, `_` and `.`") }
}
