//! The one start-up, for every command that runs trials or reviews and for the library.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, Result, bail};

use super::{Journal, Lab, Observer, Options, Plan, Roles, Runner, header};
use crate::model::{Notice, OnNotice};
use crate::record::Header;
use crate::suite::Suite;

/// A run that could start. Nothing has been spent or written yet.
pub struct Prepared {
    pub lab: Lab,
    pub plan: Plan,
    /// What a new log will begin with. Work on a saved run puts that run's header here.
    pub header: Header,
}

impl Prepared {
    pub async fn new(suite: Suite, options: &Options, roles: Roles, on_notice: OnNotice) -> Result<Self> {
        let plan = Plan::new(&suite, options)?;
        if matches!(roles, Roles::All | Roles::AgentAndJudge) {
            suite.ensure_systems_arrive()?;
        }
        if let (Roles::All, Some(notice)) = (roles, suite.workspace_keys.notice()) {
            on_notice(Notice::Sentence(&format!("note: {notice}")));
        }
        let lab = Lab::open(suite, roles, on_notice).await?;
        if plan.budget.is_users_cap
            && let Some(name) = lab.unpriced_model()
        {
            bail!(
                "a budget in dollars cannot be enforced, since {name} has no known price; give both `input` and `output` under [prices.\"{name}\"], or use [run] budget_tokens instead"
            );
        }
        Ok(Self { header: header::describe(&lab, &plan), lab, plan })
    }

    /// Starts the log in `folder`, or resumes the one that is there.
    pub fn open(self, folder: &Path, observer: Observer) -> Result<Arc<Runner>> {
        let Self { lab, plan, mut header } = self;
        make_folder(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        header.suite_path = relative_path(folder, &lab.suite.file);
        let journal = Journal::open(folder, header, plan.budget, lab.redaction(folder), observer)?;
        journal.read(|state| lab.pin_versions(&state.versions));
        Ok(Runner::new(lab, journal, &plan))
    }
}

impl Suite {
    /// Refuses a suite whose agent would go without the `system` of some arm.
    pub fn ensure_systems_arrive(&self) -> Result<()> {
        let tried = self.scenarios.iter().filter(|scenario| !scenario.tasks.is_empty());
        tried.flat_map(|scenario| &scenario.arms).try_for_each(|arm| self.agent.ensure_it_can_take(&arm.system))
    }
}

/// An empty folder is made to ignore itself in git, since a run quotes sessions and notes.
fn make_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    if fs::read_dir(folder)?.next().is_some() {
        return Ok(());
    }
    fs::write(folder.join(".gitignore"), "# A run quotes sessions and notes. To commit it, delete this file.\n*\n")
}

/// The relative path from a folder to a file, unless all that they share is the root.
fn relative_path(folder: &Path, file: &Path) -> Option<PathBuf> {
    let folder = folder.canonicalize().ok()?;
    let shared = folder.components().zip(file.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    (shared > 1).then(|| up.chain(file.components().skip(shared)).collect())
}
