//! The arguments that make a run a regression test.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::output;
use crate::record::{BASELINES, Baseline, RunState};
use crate::report::{Gates, Report, Requirement};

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

    pub fn save_baseline(&self, state: &RunState, report: &Report) -> Result<()> {
        let Some(path) = self.save_baseline.as_deref().map(path_of) else { return Ok(()) };
        if report.gates.iter().any(|gate| !gate.passed) {
            // Results that failed a gate are not saved, because a second try would then pass against them.
            output::note(&format!(
                "A gate failed, so {} was not saved; to accept these results, save it with no gate.",
                path.display()
            ));
            return Ok(());
        }
        let text = serde_json::to_string_pretty(&Baseline::of(state)?)? + "\n";
        // A draft is written and then renamed, so that a failed write leaves the old baseline whole.
        let draft = path.with_extension("json.partial");
        let saved = std::fs::create_dir_all(BASELINES)
            .and_then(|()| std::fs::write(&draft, text))
            .and_then(|()| std::fs::rename(&draft, &path));
        saved.with_context(|| format!("cannot write {}", path.display()))?;
        output::note(&format!("Saved the baseline {}", path.display()));
        Ok(())
    }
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
