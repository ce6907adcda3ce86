//! The user's own container command, with its placeholders filled in.

use std::ffi::OsString;
use std::path::Path;

use super::confinement::Reach;
use crate::Area;
use crate::fs_rules::Access;

/// The words to put before a command.
///
/// `{trial}` and `{workspace}` are replaced where they stand. A word with `{read}`, `{write}` or `{env}` is split at
/// its spaces and repeated for each path or variable name.
pub fn prefix(reach: &Reach, with_suite: bool, environment: &[(OsString, OsString)]) -> Vec<OsString> {
    let fs_rules = reach.fs_rules(with_suite);
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let lists: [(&str, Vec<String>); 3] = [
        ("{read}", fs_rules.extras(Access::Read).map(text).collect()),
        ("{write}", fs_rules.extras(Access::Write).chain([reach.trial.as_path()]).map(text).collect()),
        ("{env}", environment.iter().map(|(name, _)| text(name.as_ref())).collect()),
    ];
    let (trial, workspace) = (text(&reach.trial), text(&reach.trial.join(Area::Workspace.name())));
    let mut words = Vec::new();
    for word in &reach.setup.wrapper {
        match lists.iter().find(|(placeholder, _)| word.contains(placeholder)) {
            Some((placeholder, values)) => {
                for value in values {
                    words.extend(word.split_whitespace().map(|part| part.replace(placeholder, value).into()));
                }
            }
            None => words.push(word.replace("{trial}", &trial).replace("{workspace}", &workspace).into()),
        }
    }
    words
}
