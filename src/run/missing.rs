//! Whose doing it is when a script cannot find a program: the agent's, or the machine's.

use std::path::Path;
use std::sync::LazyLock;

use dreamcheck_sandbox::{Area, Exit, Output};
use regex::Regex;

use super::TrialCell;
use crate::halt::Halt;

/// How shells, `make` and `python -m` say what they could not start.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    let of_a_name =
        r"(?:^|: )(?<name>[^\s:]+): (?<why>command not found|not found|No such file or directory|Permission denied)$";
    Regex::new(&format!(r"(?m){of_a_name}|^\S+: No module named (?<module>\S+)$")).expect("a valid pattern")
});

/// Whether the script lacks a program whatever the agent does. The task's control must lack the same one.
pub async fn is_the_machines(cell: &TrialCell<'_>, script: &str, output: &Output) -> Result<bool, Halt> {
    let said = String::from_utf8_lossy(&output.stdout);
    let complaint = COMPLAINT.captures_iter(&said).last();
    let name =
        complaint.as_ref().and_then(|found| found.name("name").or(found.name("module"))).map(|name| name.as_str());
    let why = complaint.as_ref().and_then(|found| found.name("why")).map(|why| why.as_str());
    let could_not_start = matches!(output.exit, Exit::Code(126 | 127));
    // A pipe or a `!` hides the status of a command that was not found. After `||`, the script has expected that.
    let is_hidden =
        why == Some("command not found") && name.is_some_and(|name| script.contains(name)) && !script.contains("||");
    if !could_not_start && !is_hidden && (name.is_none() || output.exit.success()) {
        return Ok(false);
    }

    let control = cell.control().await?;
    let Some(alone) = control.outputs.get(script) else { return Ok(false) };
    let said_alone = String::from_utf8_lossy(&alone.stdout);
    let lacks_the_same = name.is_none_or(|name| said_alone.contains(name.rsplit('/').next().unwrap_or(name)));
    if !lacks_the_same || alone.exit != output.exit && !is_hidden {
        return Ok(false);
    }
    // With no solution to go by, a program is the machine's unless the script looks for it where the agent can write.
    let trial = cell.cell.path(Area::Workspace).with_file_name("");
    let is_the_trials = |name: &str| match name.starts_with('/') {
        true => Path::new(name).starts_with(&trial),
        false => {
            name.contains('/')
                || why.is_some_and(|why| !why.ends_with("not found")) && !name.starts_with('‘')
                || script.contains("PATH=")
        }
    };
    Ok(control.solution_changes.is_some() || (could_not_start || is_hidden) && !name.is_some_and(is_the_trials))
}
