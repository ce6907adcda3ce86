//! Files given on their own. Their names (`old.md`, `CLAUDE.reviewed.md`) could tell an agent its arm.

use anyhow::Result;

use super::{Note, Store, classify, delivery};

pub(super) struct Loose {
    pub name: String,
    pub note: Note,
}

/// Adds the files under their place or a neutral name, unless something depends on the name that they have.
pub(super) fn add(store: &mut Store, files: &[Loose], is_only_source: bool) -> Result<()> {
    let fixed_path = |file: &Loose| {
        let is_needed = || delivery::is_loaded_by_name(&file.name) || is_linked(file, store, files);
        file.note.place.clone().or_else(|| (!is_only_source && is_needed()).then(|| file.name.clone()))
    };
    let mut paths: Vec<_> = files.iter().map(|file| (fixed_path(file), file)).collect();
    paths.sort_by_key(|(path, _)| path.is_none());
    for (path, Loose { name, note }) in paths {
        let path = path.unwrap_or_else(|| neutral_name(name, store));
        // Two placed files may have one name, as `a/CLAUDE.md` and `b/CLAUDE.md` do.
        let is_shared = store.notes.contains_key(name) || files.iter().filter(|file| file.name == *name).count() > 1;
        let kept_as = (path != *name && !(is_shared && note.place.is_some())).then(|| name.clone());
        store.insert(path, Note { kept_as, ..note.clone() })?;
    }
    Ok(())
}

/// Whether another note refers to the file.
fn is_linked(file: &Loose, store: &Store, files: &[Loose]) -> bool {
    let wiki_link = format!("[[{}]]", file.name.trim_end_matches(".md"));
    let others = files.iter().filter(|other| other.name != file.name).map(|other| &other.note);
    store.notes.values().chain(others).any(|note| note.text.contains(&file.name) || note.text.contains(&wiki_link))
}

fn neutral_name(name: &str, store: &Store) -> String {
    let extension = classify::neutral_extension(name);
    let numbered = (2..).map(|number| format!("notes-{number}.{extension}"));
    let mut names = std::iter::once(format!("notes.{extension}")).chain(numbered);
    names.find(|name| !store.notes.contains_key(name)).expect("the numbers do not run out")
}
