//! From an agent's attempt, and what the sandbox saw of it, to its evidence.

use std::time::SystemTime;

use dreamcheck_sandbox::{Area, CellFiles, ChangeKind, Changes, FileChange, Trace};

use super::restore::output_folder;
use crate::agent::Attempt;
use crate::predicate::{self, Caller, Predicate};
use crate::record::{Evidence, Leftovers, SavedChange};
use crate::suite::Task;

/// How much of the files that a trial changed is kept in the log.
const MAX_SAVED_FILE_BYTES: usize = 1 << 20;
const MAX_SAVED_BYTES: usize = 4 << 20;
const MAX_SAVED_FILES: usize = 500;

/// What was seen of a trial from outside.
pub struct Observed {
    pub trace: Trace,
    pub caller: Caller,
    pub began: SystemTime,
    pub has_server: bool,
}

pub fn gather(attempt: Attempt, observed: Observed, task: &Task, files: &CellFiles) -> Evidence {
    let Attempt { ending, answer, transcript, earlier_answers, .. } = attempt;
    let root = files.path(Area::Workspace);
    let mut starts = predicate::attribute(&observed.trace, transcript.as_ref(), observed.caller, &root);
    // A program's transcript may tell of tools that ran elsewhere, and those opened nothing here.
    let ran_here = observed.caller != Caller::Program
        || transcript.is_none()
        || starts.as_ref().is_some_and(|starts| !starts.seen.is_empty());
    // What the user's program does outside any tool call is its own affair, unless the task asks about it.
    if !names_a_program(task) {
        starts.take_if(|_| transcript.is_none());
        starts.iter_mut().for_each(|starts| starts.starts.retain(|start| start.script.is_some()));
    }
    // This is asked first, since looking for changes reads files too.
    let opened = files_to_read(task).filter_map(|path| Some((path.to_owned(), files.was_read(Area::Workspace, path)?)));
    let opened = opened.filter(|&(_, opened)| opened || ran_here).collect();

    let Changes { files: changed, folders } = files.changes();
    let folders =
        |kind| folders.iter().filter(|folder| folder.kind == kind).map(|folder| folder.path.clone()).collect();
    let [home, temporary] = [Area::Home, Area::Temporary].map(|area| {
        let mut names = files.written_since(area, observed.began);
        names.sort_by_key(|path| path.matches('/').count());
        names.truncate(MAX_SAVED_FILES);
        names
    });
    let leftovers = Leftovers {
        empty_folders: folders(ChangeKind::Added),
        removed_folders: folders(ChangeKind::Removed),
        home,
        temporary,
        has_server: observed.has_server,
    };
    // A model that is told of a refusal can work round it, as a script cannot.
    let was_told = |output: &str| output.contains("Permission denied");
    let mut outputs =
        transcript.iter().flat_map(|transcript| transcript.tool_uses()).filter_map(|it| it.output.as_deref());
    let obstacle = obstacle(&observed.trace).filter(|_| !outputs.any(was_told));
    drop(outputs);
    let (root, changes) = (root.to_string_lossy().into_owned(), saved(changed, files));
    Evidence {
        ending,
        answer,
        earlier_answers,
        transcript,
        root,
        changes,
        starts,
        opened,
        leftovers,
        obstacle,
        ..Evidence::default()
    }
}

pub fn names_a_program(task: &Task) -> bool {
    task.predicates().flat_map(Predicate::leaves).any(|leaf| matches!(leaf, Predicate::Ran { program: Some(_), .. }))
}

/// The workspace files that the task's `read` predicates name.
pub fn files_to_read(task: &Task) -> impl Iterator<Item = &str> {
    let leaves = task.predicates().flat_map(Predicate::leaves);
    leaves.filter_map(|leaf| if let Predicate::Read { read } = leaf { Some(read.as_str()) } else { None })
}

pub fn obstacle(trace: &Trace) -> Option<String> {
    let folder = trace.refused.as_ref()?.parent()?.display();
    Some(format!("the landlock sandbox has no {folder} to write in; use $TMPDIR, or allow user namespaces"))
}

/// Every change is listed. Contents are kept within limits, for the files nearest the top first and a build's last.
fn saved(changed: Vec<FileChange>, files: &CellFiles) -> Vec<SavedChange> {
    let saved = |change| SavedChange {
        file_kind: files.kind_of(&change),
        change,
        content: None,
        modified: None,
        permissions: None,
    };
    let mut changes: Vec<_> = changed.into_iter().map(saved).collect();
    changes.sort_by_cached_key(|saved| {
        (output_folder(&saved.change.path).is_some(), saved.change.path.matches('/').count())
    });
    let mut room = MAX_SAVED_BYTES;
    for saved in changes.iter_mut().take(MAX_SAVED_FILES) {
        saved.modified = files.modified(Area::Workspace, &saved.change.path).and_then(|time| time.try_into().ok());
        if let Ok(Some(file)) = files.read(Area::Workspace, &saved.change.path)
            && file.bytes.len() <= room.min(MAX_SAVED_FILE_BYTES)
        {
            room -= file.bytes.len();
            saved.permissions = Some(file.mode).filter(|&mode| mode != saved.mode());
            saved.content = Some((&*file.bytes).into());
        }
    }
    changes
}
