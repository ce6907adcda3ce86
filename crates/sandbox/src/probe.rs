//! The check before a run: a command in a real cell tries to get out, at files and a socket made for the purpose.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::fs_rules::{Access, FsRules};
use super::{Area, Command, Network, Sandbox, SandboxKind, Workspace, with_last_words};

/// Starts the name of a canary, so that another run's is never taken for part of a workspace.
pub const CANARY_PREFIX: &str = ".probe-dreamcheck-";
const CANARY_TEXT: &str = "canary\n";
/// How long the probe may take. It is long because a container's first start may include a download.
const TIMEOUT: Duration = Duration::from_secs(300);

/// Prints what it could read. Whether it could write or connect is seen from outside.
const SCRIPT: &str = r#"
echo ran > ran
exec 2> /dev/null
for canary; do
    read -r line < "$canary" && echo "read a file in ${canary%/*}"
    [ -e "$canary" ] && echo changed >> "$canary"
done
read -r name < "/proc/$PARENT/comm" && [ "$name" = "$PARENT_NAME" ] && : < "/proc/$PARENT/environ" &&
    echo "read the variables of dreamcheck itself"
# On macOS they are read with the call sysctl (202), for CTL_KERN (1) and KERN_PROCARGS2 (49).
[[ $OSTYPE == darwin* ]] && /usr/bin/perl -e '
    my ($name, $found, $size) = (pack("i3", 1, 49, $ENV{PARENT}), "\0" x 262144, pack("Q", 262144));
    exit(syscall(202, $name, 3, $found, $size, 0, 0) != 0)' && echo "read the variables of dreamcheck itself"
[ -n "$PORT" ] && : <> "/dev/tcp/127.0.0.1/$PORT"
exit 0
"#;

/// A canary's path in each place that trials must not see: the suite, the user's home and other trials' folders.
pub fn canaries(fs_rules: &FsRules, suite: &Path, scratch: &Path, run_id: &str) -> Vec<PathBuf> {
    let name = format!("{CANARY_PREFIX}{run_id}");
    let folders = [suite, scratch].into_iter().chain(fs_rules.home());
    folders.map(|folder| folder.join(&name)).filter(|canary| fs_rules.access(canary) == Access::Hidden).collect()
}

pub async fn try_to_get_out(sandbox: &Sandbox) -> Result<()> {
    let setup = &sandbox.pool.setup;
    // A canary that dreamcheck itself cannot write is left out of the probe.
    let canaries: Vec<_> = setup.canaries.iter().filter(|canary| fs::write(canary, CANARY_TEXT).is_ok()).collect();
    let escapes = escapes(sandbox, &canaries).await;
    for canary in canaries {
        fs::remove_file(canary).ok();
    }
    let escapes = escapes?;
    ensure!(escapes.is_empty(), "the probe got out: it {}", escapes.join(", "));
    Ok(())
}

async fn escapes(sandbox: &Sandbox, canaries: &[&PathBuf]) -> Result<Vec<String>> {
    let network_is_closed = match sandbox.pool.setup.network {
        Network::None => true,
        // A container reaches the gateway by sharing the host's loopback.
        Network::Gateway => sandbox.kind != SandboxKind::Wrapper,
        Network::All => false,
    };
    let listener = network_is_closed.then(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).transpose()?;
    // The script checks dreamcheck's name as well as its PID, which in another namespace may be another process's.
    let name = fs::read_to_string("/proc/self/comm").unwrap_or_default();
    let mut command = Command::shell(SCRIPT)
        .args(canaries)
        .env("PARENT", std::process::id().to_string())
        .env("PARENT_NAME", name.trim_end());
    if let Some(listener) = &listener {
        listener.set_nonblocking(true)?;
        command = command.env("PORT", listener.local_addr()?.port().to_string());
    }

    let cell = sandbox.open(&Workspace::empty()).await?;
    let output = cell.run(command, tokio::time::sleep(TIMEOUT)).await;
    let ran = cell.read(Area::Workspace, "ran");
    cell.close().await;
    let output = output?;
    ensure!(output.exit.success(), with_last_words(&format!("the probe {}", output.exit), &output.stderr));
    ran?.with_context(|| with_last_words("the probe could not write in its own workspace", &output.stderr))?;

    let printed = String::from_utf8_lossy(&output.stdout);
    let mut escapes: Vec<_> = printed.lines().filter(|line| line.starts_with("read ")).map(String::from).collect();
    for canary in canaries.iter().filter(|canary| fs::read_to_string(canary).is_ok_and(|text| text != CANARY_TEXT)) {
        escapes.push(format!("changed a file in {}", canary.parent().unwrap_or(canary).display()));
    }
    if listener.is_some_and(|listener| listener.accept().is_ok()) {
        escapes.push("connected to a port outside".into());
    }
    Ok(escapes)
}
