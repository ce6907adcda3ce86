//! `dreamcheck schema`.

use anyhow::Result;

use super::{Status, output};
use crate::suite;

const EXAMPLES: &str = "Examples:
  dreamcheck schema > my-suite/schema.json    (then start suite.toml with: #:schema ./schema.json)";

/// Print the JSON Schema of suite.toml, for an editor's help and completion
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args;

pub fn execute() -> Result<Status> {
    output::print_json(&suite::json_schema())?;
    Ok(Status::Done)
}
