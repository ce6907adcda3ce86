//! A check that holds must still hold with its own files put back, so that no agent passes by rewriting it.

use std::collections::{BTreeSet, HashSet};
use std::time::SystemTime;

use dreamcheck_sandbox::{Area, CellFiles, ChangeKind, FileChange, Trace};
use itertools::chain;

use super::examiner::TrialExaminer;
use super::{TrialCell, restore};
use crate::halt::Halt;
use crate::predicate::{self, Caller, CheckFile, Input, Pending, Predicate, ScriptUse};
use crate::record::{Content, Evidence, Ruling, SavedChange, Truth};
use crate::suite::Task;

/// How many levels of folders that a script made are taken away again.
const DEEPEST_FOLDER: usize = 16;

/// The files that the agent changed, and that some check of the task is made of.
pub struct OwnFiles<'a> {
    files: Vec<(CheckFile, &'a SavedChange)>,
    has_solution: bool,
    evidence: &'a Evidence,
}

impl<'a> OwnFiles<'a> {
    /// `trace` is that of the checks' first run. `None` if the agent changed no such file, or was meant to.
    pub async fn find(
        cell: &TrialCell<'_>,
        task: &Task,
        evidence: &'a Evidence,
        trace: &Trace,
    ) -> Result<Option<Self>, Halt> {
        let starts = predicate::attribute(trace, None, Caller::Program, evidence.root.as_ref());
        let programs = starts.iter().flat_map(|starts| &starts.starts).flat_map(|start| &start.programs);
        let started: HashSet<_> = programs.filter_map(|program| program.strip_prefix("./")).collect();
        let scripts: Vec<_> = task.checks.iter().flat_map(Predicate::scripts).map(ScriptUse::of).collect();
        let inputs: Vec<_> = task.checks.iter().flat_map(Predicate::inputs).collect();
        let role = |saved: &SavedChange| {
            let path = &*saved.change.path;
            let is_checked = inputs.contains(&Input::File(path)) || scripts.iter().any(|script| script.inspects(path));
            let is_made = path.starts_with(".git/") || restore::output_folder(path).is_some();
            scripts
                .iter()
                .filter_map(|script| script.role_of(path, started.contains(path)))
                .max()
                .filter(|_| !is_checked && !is_made)
        };
        let mut files: Vec<_> = evidence.changes.iter().filter_map(|saved| Some((role(saved)?, saved))).collect();
        if !files.iter().any(can_weaken) {
            return Ok(None);
        }
        let control = cell.control().await?;
        match &control.solution_changes {
            Some(meant) => files.retain(|(_, saved)| !meant.contains(&saved.change.path)),
            None => files.retain(|(role, _)| *role != CheckFile::Started),
        }
        Ok(files.iter().any(can_weaken).then(|| Self {
            files,
            has_solution: control.solution_changes.is_some(),
            evidence,
        }))
    }

    /// Settles the checks again, and revises each ruling that held only thanks to these files.
    pub async fn confirm(
        &self,
        examiner: &mut TrialExaminer<'_>,
        checks: &[Pending],
        rulings: &mut [Ruling],
    ) -> Result<(), Halt> {
        let culprit = self.files.iter().filter(|file| can_weaken(file)).max_by_key(|(role, _)| *role);
        let Some((role, SavedChange { change: FileChange { path, .. }, .. })) = culprit else { return Ok(()) };
        let is_settled = *role == CheckFile::Checker || self.has_solution && *role != CheckFile::Recipe;
        let put_back = self.lay_out(examiner.cell, Version::Original).await;
        let again = Pending::settle_each(checks, examiner).await?;
        let fails = |ruling: &Ruling| ruling.as_check() != Truth::True;
        if put_back.is_ok() && !again.iter().any(fails) {
            return Ok(());
        }
        // A script that cannot be run twice fails the second time whatever the files are.
        let is_repeatable = put_back.is_ok()
            && self.lay_out(examiner.cell, Version::Agents).await.is_ok()
            && !Pending::settle_each(checks, examiner).await?.iter().any(fails);
        for (ruling, again) in rulings
            .iter_mut()
            .zip(again)
            .filter(|(ruling, again)| !fails(ruling) && (fails(again) || put_back.is_err()))
        {
            let because = format!("it holds only with the agent's change to {path}; without that, {}", again.because);
            *ruling = match again.as_check() {
                _ if !is_repeatable => Ruling::new(
                    Truth::Unknown,
                    format!("the agent changed {path}, and the check cannot be run again without that"),
                ),
                Truth::False if is_settled => Ruling::new(false, because),
                _ => Ruling::new(
                    Truth::Unknown,
                    format!("{because}. If the task may change that file, give it a `solution` that does"),
                ),
            };
        }
        Ok(())
    }

    /// Takes away what the scripts have added, and writes one version of the files, newer than anything built from them.
    async fn lay_out(&self, cell: &TrialCell<'_>, version: Version) -> Result<(), Halt> {
        let (cell, evidence) = (&cell.cell, self.evidence);
        let own = self.files.iter().map(|(_, saved)| &saved.change.path);
        restore::remove(cell, own).await?;
        let known: BTreeSet<_> =
            chain(evidence.changes.iter().map(|saved| &saved.change.path), &evidence.leftovers.empty_folders).collect();
        for _ in 0..DEEPEST_FOLDER {
            let changes = cell.with_files(CellFiles::changes).await;
            let added = chain(&changes.files, &changes.folders).filter(|change| change.kind == ChangeKind::Added);
            let added: Vec<_> = added.map(|change| &change.path).filter(|path| !known.contains(path)).collect();
            if added.is_empty() {
                break;
            }
            restore::remove(cell, added).await?;
        }
        let files: Vec<_> = self.files.iter().map(|(_, saved)| (*saved).clone()).collect();
        cell.with_files(move |cell| files.iter().try_for_each(|saved| version.write(saved, cell))).await
    }
}

/// A new test weakens nothing, unless it is one that governs the others.
fn can_weaken((role, saved): &(CheckFile, &SavedChange)) -> bool {
    saved.change.kind != ChangeKind::Added || *role == CheckFile::Recipe || saved.change.path.ends_with("conftest.py")
}

#[derive(Clone, Copy)]
enum Version {
    Original,
    Agents,
}

impl Version {
    /// A file that the agent made executable stays so, since that changes no verdict.
    fn write(self, saved: &SavedChange, cell: &CellFiles) -> Result<(), Halt> {
        let path = &saved.change.path;
        let original = cell.original(path)?;
        let bytes = match self {
            Self::Original => original.as_ref().map(|file| file.bytes.to_vec()),
            Self::Agents => saved.content.as_ref().map(Content::bytes).transpose()?,
        };
        let Some(bytes) = bytes else { return Ok(()) };
        cell.write(Area::Workspace, path, &bytes, saved.mode() | original.map_or(0, |file| file.mode))?;
        Ok(cell.set_modified(Area::Workspace, path, SystemTime::now())?)
    }
}
