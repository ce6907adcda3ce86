//! The suite behind a saved run.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::record::{Header, Key, Part};
use crate::suite::{Overrides, Suite};

/// The suite as it is today, with the model and the tasks that the run chose. `given` says where it is.
pub fn suite_of(
    header: &Header,
    run: &Path,
    given: Option<&Path>,
    overrides: Overrides,
    hidden: &[PathBuf],
) -> Result<Suite> {
    let remembered = [header.suite_path.as_ref().map(|path| run.join(path)), header.suite_typed.clone()];
    let path = given.map(Path::to_owned).or_else(|| remembered.into_iter().flatten().find(|path| path.is_file()));
    let path = path.with_context(|| {
        format!("cannot find the suite {} from {}; name it with --suite", header.suite, run.display())
    })?;
    let overrides = Overrides {
        model: header.identity.get(&Part::Agent(Key::Model)).map(|name| name.parse()).transpose()?,
        tasks: header.tasks.iter().map(|task| task.full_name()).collect(),
        mode: header.mode(),
        ..overrides
    };
    Suite::load(&path, &overrides, hidden)
}
