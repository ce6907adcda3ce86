//! Real cells, of the kind that `DREAMCHECK_SANDBOX` names or else the strongest. A kind that cannot start fails them.

mod confinement;
mod processes;
mod workspaces;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use super::*;

/// A folder with a suite in it.
struct Site {
    folder: TempDir,
}

impl Site {
    fn new(files: &[(&str, &str)]) -> Self {
        let site = Self { folder: TempDir::new().unwrap() };
        site.write("suite/suite.toml", "answers");
        files.iter().for_each(|(path, text)| site.write(path, text));
        site
    }

    fn path(&self, path: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(path)
    }

    /// A file that starts with `#!` is made executable.
    fn write(&self, path: &str, text: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        if text.starts_with("#!") {
            set_mode(&path, 0o755);
        }
    }

    fn policy(&self) -> Policy {
        Policy { suite: self.path("suite"), ..Policy::default() }
    }

    fn workspace(&self, path: &str) -> Workspace {
        Workspace::folder(&self.path(path), &LeaveOut::default()).unwrap()
    }

    /// An empty cell in a sandbox of its own, under the default policy.
    async fn cell(&self) -> Cell {
        cell_under(self.policy()).await
    }
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode)).unwrap();
}

/// The test harness has its own `main`, so the helper is started from a constructor.
#[ctor::ctor]
fn serve_as_helper() {
    init();
}

async fn start(policy: Policy) -> Sandbox {
    Sandbox::start(policy).await.unwrap()
}

async fn empty_cell(sandbox: &Sandbox) -> Cell {
    sandbox.open(&Workspace::empty()).await.unwrap()
}

async fn cell_under(policy: Policy) -> Cell {
    empty_cell(&start(policy).await).await
}

async fn run(cell: &Cell, command: Command) -> Output {
    cell.run(command, tokio::time::sleep(Duration::from_secs(60))).await.unwrap()
}

/// What a command prints; it must succeed.
async fn printed(cell: &Cell, command: Command) -> String {
    let output = run(cell, command).await;
    assert!(output.exit.success(), "{}: {}", output.exit, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

async fn shell(cell: &Cell, script: &str) -> String {
    printed(cell, Command::shell(script)).await
}

async fn succeeds(cell: &Cell, script: &str) -> bool {
    run(cell, Command::shell(script)).await.exit.success()
}
