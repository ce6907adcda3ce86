mod brain;
mod changes;
mod history;
mod stores;

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::*;
use crate::record::SnapshotContent;

fn folder<T: AsRef<[u8]>>(files: &[(&str, T)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (path, content) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    root
}

fn source(root: &Path, path: &str) -> Source {
    Source { path: root.join(path), ..Source::default() }
}

fn load(root: &TempDir, paths: &[&str]) -> Result<Notes> {
    Notes::load(&paths.iter().map(|path| source(root.path(), path)).collect::<Vec<_>>())
}

fn notes(files: &[(&str, &str)]) -> Notes {
    load(&folder(files), &[""]).unwrap()
}

fn paths(notes: &Notes) -> Vec<&str> {
    notes.files().map(|(path, _)| path).collect()
}

fn write(notes: &Notes, path: &str, text: &str) -> Result<Notes> {
    notes.edited([(path.to_owned(), Some(text.to_owned()))])
}

fn saved(notes: &Notes) -> String {
    serde_json::to_string(&SnapshotContent::from(notes.clone())).unwrap()
}

fn saved_and_read(notes: &Notes) -> Notes {
    serde_json::from_str::<SnapshotContent>(&saved(notes)).unwrap().notes
}

#[track_caller]
fn assert_refused(result: Result<Notes>, message: &str) {
    let error = format!("{:#}", result.expect_err(message));
    assert!(error.contains(message), "{error}");
}
