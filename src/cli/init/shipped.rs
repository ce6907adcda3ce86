//! The suites that are compiled into the program.

use include_dir::{Dir, include_dir};

use super::{SUITE_FILE, SuiteFiles, literal, plain_file};
use crate::model::ModelName;

/// The model that these suites name, and the only kind that needs no key.
pub const LOCAL_MODEL: &str = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct";

static STARTER: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/cli/init/starter");
static DEPLOY_ASSISTANT: Dir = include_dir!("$CARGO_MANIFEST_DIR/tasks/deploy-assistant");
static PITFALLS: Dir = include_dir!("$CARGO_MANIFEST_DIR/tasks/pitfalls");

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Example {
    /// Five recurring jobs on one small service
    DeployAssistant,
    /// A scenario for each known way in which a review fails
    Pitfalls,
}

pub fn files(example: Option<Example>, model: Option<&ModelName>) -> SuiteFiles {
    let mut files = files_under(match example {
        None => &STARTER,
        Some(Example::DeployAssistant) => &DEPLOY_ASSISTANT,
        Some(Example::Pitfalls) => &PITFALLS,
    });
    let suite = files.iter_mut().find(|(path, _)| path.as_os_str() == SUITE_FILE);
    if let Some(((_, suite), model)) = suite.zip(model) {
        let text = String::from_utf8_lossy(&suite.bytes).replace(&literal(LOCAL_MODEL), &literal(&model.to_string()));
        *suite = plain_file(text.as_bytes());
    }
    files
}

fn files_under(folder: &Dir<'_>) -> SuiteFiles {
    let own = folder.files().map(|file| (file.path().to_owned(), plain_file(file.contents())));
    own.chain(folder.dirs().flat_map(files_under)).collect()
}
