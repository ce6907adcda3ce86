//! Memory does not grow with transcripts. `benches/runs` shows the same at a larger size.

use std::fs;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use crate::support::project::Project;

/// The process's highest resident size in KiB, as last seen before it ended.
fn peak(project: &Project, args: &str) -> u64 {
    let mut child = project.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let seen = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak = seen.unwrap_or(peak);
        sleep(Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success() && peak > 0, "{args}");
    peak
}

#[test]
fn a_hundred_transcripts_of_a_megabyte_are_never_held_at_once() {
    const LOG_KIB: u64 = 100_000;
    let project = Project::with_regions("[tasks.t]\nprompt = 'x'\nchecks = [{ answer = 'done' }]")
        .script("suite/agent.sh", "echo done; yes 'a line of an answer' | head -c 1024000");
    let run = |rounds| format!("run suite --out out{rounds} --rounds {rounds} --no-early-stop --jobs 2");
    let small = peak(&project, &run(5));
    for args in [run(50), run(50), "report out50".into()] {
        let large = peak(&project, &args);
        assert!(large < small + LOG_KIB / 3, "{args}: {large} KiB, and {small} KiB for ten trials");
    }
    assert!(project.path("out50/log.jsonl").metadata().unwrap().len() > LOG_KIB << 10);
}
