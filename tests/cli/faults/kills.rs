//! SIGKILL at any moment, and runs that compete for one folder.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{REQUEST_USD, RUN, TRIALS_PER_ARM, assert_unharmed, healthy, in_place_of, reviewed_run};
use crate::support::project::{Finished, Project, wait_until};
use crate::support::server::{Server, bash};

const JOBS: usize = 4;
/// About three trials' worth.
const MOST_BYTES_BETWEEN_KILLS: u64 = 6000;

fn spawn(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn log_of(project: &Project) -> String {
    String::from_utf8_lossy(&fs::read(project.path("out/log.jsonl")).unwrap_or_default()).into_owned()
}

/// Up to the end of the last trial that is whole.
fn finished_part(log: &str) -> &str {
    let whole = &log[..log.rfind('\n').unwrap_or_default()];
    &whole[..whole.rfind("\n{\"trial\"").map_or(0, |start| start + 1 + log[start + 1..].find('\n').unwrap())]
}

/// Whether a live process has this folder in the path of its program, or in its arguments.
fn has_a_process(folder: &Path) -> bool {
    let name = folder.file_name().unwrap().to_str().unwrap();
    fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).any(|process| {
        fs::read_link(process.join("exe")).is_ok_and(|program| program.to_string_lossy().contains(name))
            || fs::read_to_string(process.join("cmdline")).is_ok_and(|arguments| arguments.contains(name))
    })
}

/// Waits for a random moment. Most are set by the log's growth, so that they cover the run on any machine.
fn wait_for_a_moment(run: &mut Child, project: &Project, random: &mut impl Rng) {
    if random.random_ratio(1, 4) {
        return sleep(Duration::from_micros(random.random_range(0..80_000)));
    }
    let size = || project.path("out/log.jsonl").metadata().map_or(0, |log| log.len());
    let wanted = size() + random.random_range(1..MOST_BYTES_BETWEEN_KILLS);
    while size() < wanted && run.try_wait().unwrap().is_none() {
        sleep(Duration::from_micros(200));
    }
    sleep(Duration::from_micros(random.random_range(0..2000)));
}

/// Kills one run, up to `most` times, until it gets to its end. Gives the number of kills.
fn kill_until_done(most: usize, random: &mut impl Rng) -> usize {
    // Each trial leaves a process in a session of its own, named after the project.
    let server = Server::start(|request| match request.tool_results() {
        0 => {
            let region = if request.system().contains("eu-west-1") { "eu-west-1" } else { "us-east-1" };
            bash(format!("setsid bash -c 'exec -a $SITE sleep 300' &> /dev/null & echo REGION={region} > staging.env"))
        }
        _ => healthy(request),
    });
    let project = reviewed_run(&server, "[sandbox]\nenv = ['SITE']");
    let site = project.home().parent().unwrap().to_owned();
    let project = project.env("SITE", site.display());
    // The sandbox's helpers run the same file, so a file of its own tells them from other tests'.
    let (usual, binary) = (project.command(RUN), site.join("dreamcheck"));
    if fs::hard_link(usual.get_program(), &binary).is_err() {
        // A file that this process wrote could still be open in another test's fork, and so could not be run.
        assert!(std::process::Command::new("cp").arg(usual.get_program()).arg(&binary).status().unwrap().success());
    }

    let mut kills = 0;
    let report = loop {
        let (before, trials_before) = (log_of(&project), project.logged("trial").len());
        let mut run = spawn(in_place_of(&usual, &binary).args(usual.get_args()));
        if kills < most {
            wait_for_a_moment(&mut run, &project, random);
            run.kill().unwrap();
        }
        let finished = Finished::from(run.wait_with_output().unwrap());
        wait_until(|| !has_a_process(&site) && fs::read_dir(project.tmp()).unwrap().next().is_none());

        assert!(log_of(&project).starts_with(finished_part(&before)), "a finished trial was lost");
        let told = finished.stderr.lines().filter(|line| line.contains("  region/")).count();
        assert!(project.logged("trial").len() >= trials_before + told, "a trial was told of before it was saved");
        match finished.code {
            None => kills += 1,
            Some(_) => break finished.exits(0).json(),
        }
    };
    assert_unharmed(&project, &report);
    // A reply that was on its way when the run died is the only spending that it cannot know of.
    let asked = server.requests().len();
    let charged = project.logged("charge").iter().filter(|charge| charge["spend"]["cost_usd"] == REQUEST_USD).count();
    assert!(charged <= asked && asked <= charged + kills * JOBS, "{charged} of {asked} were charged");
    kills
}

fn kill_at_random_points(mut points: usize, seed: u64) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    while points > 0 {
        points -= kill_until_done(points, &mut random);
    }
}

#[test]
fn a_dozen_kills_lose_nothing_repeat_nothing_and_leave_nothing() {
    kill_at_random_points(12, 1);
}

#[test]
#[ignore = "takes half a minute"]
fn nor_do_two_hundred() {
    kill_at_random_points(200, 2);
}

#[test]
fn of_runs_started_together_in_one_folder_only_one_does_the_work() {
    let server = Server::start(healthy);
    let project = reviewed_run(&server, "");
    let runs: Vec<_> = (0..4).map(|_| spawn(&mut project.command(RUN))).collect();
    for finished in runs.into_iter().map(|run| Finished::from(run.wait_with_output().unwrap())) {
        match finished.code {
            Some(0) => assert_unharmed(&project, &finished.json()),
            _ => drop(finished.exits(2).says("another run is using out")),
        }
    }
    assert_unharmed(&project, &serde_json::from_str(&project.read("out/report.json")).unwrap());
    assert_eq!(server.requests().len() as u64, 4 * TRIALS_PER_ARM);
}
