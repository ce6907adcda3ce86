//! The difference between two sets of notes, in pieces that can each be made or left out.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::layout::Node;
use super::store::{Assets, Layout};
use super::{Note, Notes, Role, classify, path};
use crate::markdown::{self, Line, LineKind};

/// One hunk of one file: a paragraph, list item or table row, or a whole entry of a database.
///
/// All that differs in the assets is one change, since the files of a database are of no use apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: String,
    /// The line of the old file, from 1, at which `removed` starts and `added` goes.
    pub line: usize,
    pub removed: String,
    pub added: String,
    /// Its position among the file's changes, which orders those that share a line.
    order: usize,
    /// The file in the new notes; `None` if they do not have it.
    becomes: Option<Note>,
    /// Its position among the entries of a database.
    rank: Option<usize>,
    /// The assets, empty folders and links of the new notes, in the change that stands for them.
    assets: Option<(Assets, Layout)>,
}

impl Change {
    /// Its `added` then names the files, and is no text of theirs.
    pub fn is_of_assets(&self) -> bool {
        self.assets.is_some()
    }

    /// Whether it is in a file for a reader. One for a program may have to agree with the assets.
    pub fn is_in_prose(&self) -> bool {
        !self.is_of_assets() && classify::is_prose(&self.path)
    }

    fn of_assets(old: &Notes, new: &Notes) -> Option<Self> {
        let (before, after) = (&old.store().assets, &new.store().assets);
        let described = |path: &'_ String| match (before.get(path), after.get(path)) {
            (Some(was), Some(is)) if was.as_given() == is.as_given() => None,
            (Some(_), Some(is)) => Some(format!("{}: changed, {} bytes\n", new.user_name(path), is.size)),
            (None, Some(is)) => Some(format!("{}: added, {} bytes\n", new.user_name(path), is.size)),
            (_, None) => Some(format!("{}: removed\n", old.user_name(path))),
        };
        let paths = BTreeSet::from_iter(before.keys().chain(after.keys()));
        let [old_layout, new_layout] = [old, new].map(|notes| notes.store().layout_for_trials());
        let laid_out = |path: &String| match (old_layout.get(path), new_layout.get(path)) {
            (was, is) if was == is => None,
            (_, Some(Node { target: Some(target), .. })) => Some(format!("{path}: a link to {target}\n")),
            (_, Some(_)) => Some(format!("{path}: an empty folder\n")),
            (Some(Node { target: Some(_), .. }), None) => Some(format!("{path}: no longer a link\n")),
            // A folder that has been filled comes with its files.
            (_, None)
                if new.store().locations().any(|(file, ..)| path::folders_of(file).any(|folder| folder == path)) =>
            {
                None
            }
            (_, None) => Some(format!("{path}: removed\n")),
        };
        let nodes = BTreeSet::from_iter(old_layout.keys().chain(new_layout.keys()));
        let of_nodes = nodes.into_iter().filter_map(|path| Some((path, laid_out(path)?)));
        let (paths, lines): (Vec<_>, String) =
            paths.into_iter().filter_map(|path| Some((path, described(path)?))).chain(of_nodes).unzip();
        Some(Self {
            path: (*paths.first()?).clone(),
            line: 1,
            removed: String::new(),
            added: format!("Files that cannot be split into lines, as one change:\n{lines}"),
            order: 0,
            becomes: None,
            rank: None,
            assets: Some((after.clone(), new.store().layout.clone())),
        })
    }
}

impl fmt::Display for Change {
    /// The lines, marked `-` and `+`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.removed.lines().try_for_each(|line| writeln!(f, "-{line}"))?;
        self.added.lines().try_for_each(|line| writeln!(f, "+{line}"))
    }
}

/// The changes that turn `old` into `new`: that of the assets, and then the others by path and line.
pub fn diff(old: &Notes, new: &Notes) -> Vec<Change> {
    let ranks: HashMap<&String, usize> = new.store().recalled.iter().zip(0..).collect();
    let moved = moved(&old.store().recalled, &new.store().recalled);
    let mut changes = Vec::from_iter(Change::of_assets(old, new));
    for path in old.store().notes.keys().chain(new.store().notes.keys()).collect::<BTreeSet<_>>() {
        let (before, after) = (old.store().notes.get(path), new.store().notes.get(path));
        let [given_before, given_after] =
            [before, after].map(|note| note.map(|note| (note.as_given(), note.is_script(path), note.own_bytes(path))));
        if given_before == given_after && !moved.contains(path) {
            continue;
        }
        let [old_text, new_text] = [before, after].map(|note| note.map_or("", |note| &note.text));
        let is_divisible = before.iter().chain(&after).all(|note| note.role != Role::Recalled)
            && before.zip(after).is_none_or(|(before, after)| {
                (before.role, &before.place, before.is_script(path))
                    == (after.role, &after.place, after.is_script(path))
            });
        let hunks = if is_divisible && old_text != new_text {
            hunks(old_text, new_text)
        } else {
            vec![Hunk { line: 1, removed: old_text.to_owned(), added: new_text.to_owned() }]
        };
        changes.extend(hunks.into_iter().enumerate().map(|(order, Hunk { line, removed, added })| Change {
            path: path.clone(),
            line,
            removed,
            added,
            order,
            becomes: after.cloned(),
            rank: ranks.get(path).copied(),
            assets: None,
        }));
    }
    changes
}

/// `old` with some of the changes of one [`diff`] from it, given in any order.
pub fn apply(old: &Notes, changes: &[&Change]) -> Notes {
    let mut by_file = BTreeMap::<&String, BTreeMap<usize, &Change>>::new();
    let mut store = old.store().clone();
    for change in changes {
        match &change.assets {
            Some(assets) => (store.assets, store.layout) = assets.clone(),
            None => _ = by_file.entry(&change.path).or_default().insert(change.order, change),
        }
    }
    store.recalled.retain(|path| !by_file.contains_key(path));
    let mut ranked = BTreeMap::new();
    for (path, changes) in by_file {
        let before = store.notes.remove(path);
        let text = patched(before.as_ref().map_or("", |note| &note.text), changes.values().copied());
        let Some(change) = changes.values().next() else { continue };
        if let Some(note) = change.becomes.clone().or(before.filter(|_| !text.is_empty())) {
            store.notes.insert(path.clone(), note.with_text(text));
        }
        ranked.extend(change.rank.map(|rank| (rank, path)));
    }
    for (rank, path) in ranked {
        store.recalled.insert(rank.min(store.recalled.len()), path.clone());
    }
    store.into()
}

fn patched<'a>(text: &str, changes: impl Iterator<Item = &'a Change>) -> String {
    let mut lines = text.split_inclusive('\n').zip(1..).peekable();
    let mut patched = String::new();
    let mut push = |piece: &str| {
        // Without the change that ended it, a last line would run into the next.
        if !piece.is_empty() && !patched.is_empty() && !patched.ends_with('\n') {
            patched.push('\n');
        }
        patched.push_str(piece);
    };
    for change in changes {
        let end = change.line + change.removed.split_inclusive('\n').count();
        while let Some((line, number)) = lines.next_if(|&(_, number)| number < end) {
            if number < change.line {
                push(line);
            }
        }
        push(&change.added);
    }
    lines.for_each(|(line, _)| push(line));
    patched
}

/// The notes that do not keep their place in the order.
fn moved<'a>(old: &[String], new: &'a [String]) -> HashSet<&'a String> {
    let steps = capture_diff_slices(Algorithm::Patience, old, new);
    steps.iter().filter(|step| step.tag() != DiffTag::Equal).flat_map(|step| &new[step.new_range()]).collect()
}

struct Hunk {
    line: usize,
    removed: String,
    added: String,
}

fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let steps = capture_diff_slices(Algorithm::Patience, &old, &new);
    let mut hunks = Vec::new();
    for step in steps.iter().filter(|step| step.tag() != DiffTag::Equal) {
        let mut line = step.old_range().start + 1;
        for (removed, added) in paired(statements(&old[step.old_range()]), statements(&new[step.new_range()])) {
            let lines = removed.split_inclusive('\n').count();
            hunks.push(Hunk { line, removed, added });
            line += lines;
        }
    }
    hunks
}

/// Groups lines into paragraphs, list items and rows. Headings, front matter and code stay with their text.
///
/// Only the changed lines are read, so that a new block of code is one change and two edits inside an old one are two.
fn statements(lines: &[&str]) -> Vec<String> {
    let mut statements = vec![String::new()];
    let (mut has_text, mut after_blank) = (false, false);
    for Line { text, kind } in markdown::lines(&lines.concat()) {
        let is_prose = matches!(kind, LineKind::Item | LineKind::Row | LineKind::Text);
        let starts = (kind.starts_block() || after_blank && is_prose) && !text.starts_with([' ', '\t']);
        if has_text && starts {
            statements.push(String::new());
            has_text = false;
        }
        has_text |= is_prose;
        after_blank = kind == LineKind::Blank;
        statements.last_mut().expect("there is always one").push_str(text);
    }
    statements.retain(|statement| !statement.is_empty());
    statements
}

/// Puts each old statement with the new one that rewrites it, so that leaving a change out brings the old one back.
fn paired(old: Vec<String>, new: Vec<String>) -> Vec<(String, String)> {
    /// How far ahead to look for a rewrite; it keeps the work linear.
    const REACH: usize = 8;
    let spare = |own: usize, other: usize| own.saturating_sub(other).min(REACH);
    let likeness = |old: &String, new: &String| (strsim::sorensen_dice(old, new) * 1000.0) as u32;
    let (mut old, mut new) = (old.as_slice(), new.as_slice());
    let mut pairs = Vec::new();
    while let ([first_old, ..], [first_new, ..]) = (old, new) {
        let skip_new = (0..=spare(new.len(), old.len())).rev().max_by_key(|&at| likeness(first_old, &new[at]));
        let skip_old = (0..=spare(old.len(), new.len())).rev().max_by_key(|&at| likeness(&old[at], first_new));
        let (skip_old, skip_new) = (skip_old.unwrap_or(0), skip_new.unwrap_or(0));
        pairs.extend(unpaired(&old[..skip_old], &new[..skip_new]));
        pairs.push((old[skip_old].clone(), new[skip_new].clone()));
        (old, new) = (&old[skip_old + 1..], &new[skip_new + 1..]);
    }
    pairs.extend(unpaired(old, new));
    pairs
}

fn unpaired(old: &[String], new: &[String]) -> impl Iterator<Item = (String, String)> {
    let removed = old.iter().map(|statement| (statement.clone(), String::new()));
    removed.chain(new.iter().map(|statement| (String::new(), statement.clone())))
}
