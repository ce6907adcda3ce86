//! A saved trial's workspace, rebuilt in a fresh cell.

use anyhow::{Context, anyhow};
use dreamcheck_sandbox::{Area, Cell, ChangeKind, Command, FileKind};

use crate::halt::Halt;
use crate::record::{Content, Evidence};

/// Makes the agent's changes again, and gives the paths whose content the log did not keep.
pub async fn restore(cell: &Cell, evidence: &Evidence) -> Result<Vec<String>, Halt> {
    let mut unsaved = Vec::new();
    let (mut before, mut after) = (String::new(), String::new());
    let quoted = |text: &str| shlex::try_quote(text).map(String::from).context("a saved path holds a NUL byte");
    for saved in &evidence.changes {
        let path = quoted(&saved.change.path)?;
        before += &format!("rm -rf -- {path}\n");
        match &saved.file_kind {
            FileKind::Link(target) => {
                after += &format!("mkdir -p -- \"$(dirname -- {path})\" && ln -s -- {} {path}\n", quoted(target)?)
            }
            FileKind::Executable if saved.content.is_some() => after += &format!("chmod +x -- {path}\n"),
            _ if saved.content.is_none() && saved.change.kind != ChangeKind::Removed => {
                unsaved.push(saved.change.path.clone())
            }
            _ => {}
        }
    }
    run_script(cell, before).await?;
    for saved in evidence.changes.iter().filter(|saved| !matches!(saved.file_kind, FileKind::Link(_))) {
        if let Some(bytes) = saved.content.as_ref().map(Content::bytes).transpose()? {
            cell.write(Area::Workspace, &saved.change.path, &bytes)?;
        }
    }
    run_script(cell, after).await?;
    Ok(unsaved)
}

async fn run_script(cell: &Cell, script: String) -> Result<(), Halt> {
    if !script.is_empty() {
        let output = cell.run(Command::shell("bash -e").stdin(script), std::future::pending()).await?;
        if !output.exit.success() {
            return Err(anyhow!("a saved workspace could not be rebuilt").into());
        }
    }
    Ok(())
}
