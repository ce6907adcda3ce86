//! Files given on their own. Their names (`old.md`, `CLAUDE.reviewed.md`) could tell an agent its arm.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use itertools::Itertools;

use super::store::{Item, JOURNALS};
use super::{Store, classify, delivery};

pub(super) struct Loose {
    pub name: String,
    pub place: Option<String>,
    pub item: Item,
    /// Each of the [`JOURNALS`] that lies beside it, by its suffix.
    pub journals: Vec<(&'static str, Item)>,
}

/// For the user's name of a file, one that an agent's program looks for and that is the same in every arm.
#[derive(Clone, Debug, Default)]
pub struct AgreedNames(BTreeMap<String, String>);

impl AgreedNames {
    /// `arms` has the names of each arm's files, and `mentions` says whether the agent's command holds a name.
    pub fn among(arms: &[Vec<String>], mentions: impl Fn(&str) -> bool) -> Self {
        let arms = Vec::from_iter(arms.iter().filter(|names| !names.is_empty()));
        let expects_neutral = |name: &str| {
            [true, false]
                .iter()
                .any(|&is_note| mentions(&format!("notes.{}", classify::neutral_extension(name, is_note))))
        };
        let names = BTreeSet::from_iter(arms.iter().copied().flatten().filter(|name| !expects_neutral(name)));
        if arms.iter().all(|names| names.len() == 1)
            && let Ok(wanted) = names.iter().filter(|name| mentions(name)).exactly_one()
        {
            return Self(names.iter().map(|&name| (name.clone(), (*wanted).clone())).collect());
        }
        let is_kept = |name: &&String| {
            arms.iter().all(|names| names.contains(name)) && (!classify::is_prose(name) || mentions(name))
        };
        Self(names.into_iter().filter(is_kept).map(|name| (name.clone(), name.clone())).collect())
    }
}

/// Adds the files under their place or a neutral name, unless something depends on the name that they have.
pub(super) fn add(store: &mut Store, files: &[Loose], agreed: &AgreedNames, is_only_source: bool) -> Result<()> {
    let fixed_path = |file: &Loose| {
        let is_needed = || delivery::is_loaded_by_name(&file.name) || is_linked(file, store, files);
        let needed = || (!is_only_source && is_needed()).then(|| file.name.clone());
        file.place.clone().or_else(needed).or_else(|| agreed.0.get(&file.name).cloned())
    };
    let mut paths: Vec<_> = files.iter().map(|file| (fixed_path(file), file)).collect();
    paths.sort_by_key(|(path, _)| path.is_none());
    for (path, file @ Loose { name, place, item, journals }) in paths {
        let path = path.unwrap_or_else(|| neutral_name(file, store));
        // Two placed files may have one name, as `a/CLAUDE.md` and `b/CLAUDE.md` do.
        let is_shared = store.holds(name) || files.iter().filter(|file| file.name == *name).count() > 1;
        let is_own = path != *name || is_only_source && agreed.0.contains_key(name);
        let kept_as = (is_own && !(is_shared && place.is_some())).then_some(name);
        for (suffix, item) in [("", item)].into_iter().chain(journals.iter().map(|(suffix, item)| (*suffix, item))) {
            let suffixed = |name: &String| format!("{name}{suffix}");
            store.insert(suffixed(&path), item.clone().at(place.as_ref().map(suffixed), kept_as.map(suffixed)))?;
        }
    }
    Ok(())
}

/// The journals of the database `item`, which `sibling` reads by their suffix.
pub(super) fn journals_of(item: &Item, sibling: impl Fn(&str) -> Option<Item>) -> Vec<(&'static str, Item)> {
    let suffixes = JOURNALS.into_iter().filter(|_| item.note().is_none());
    suffixes.filter_map(|suffix| Some((suffix, sibling(suffix)?))).collect()
}

/// Whether another note refers to the file.
fn is_linked(file: &Loose, store: &Store, files: &[Loose]) -> bool {
    let wiki_link = format!("[[{}]]", file.name.trim_end_matches(".md"));
    let others = files.iter().filter(|other| other.name != file.name).filter_map(|other| other.item.note());
    store.notes.values().chain(others).any(|note| note.text.contains(&file.name) || note.text.contains(&wiki_link))
}

fn neutral_name(file: &Loose, store: &Store) -> String {
    let extension = classify::neutral_extension(&file.name, file.item.note().is_some());
    let numbered = (2..).map(|number| format!("notes-{number}.{extension}"));
    let mut names = std::iter::once(format!("notes.{extension}")).chain(numbered);
    names.find(|name| !store.holds(name)).expect("the numbers do not run out")
}
