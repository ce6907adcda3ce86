//! What a trial can reach and what it leaves, as this user and as an ordinary one.
//!
//! The sandbox is the kind that `DREAMCHECK_SANDBOX` names, or else the strongest. One that cannot start fails the tests.

use std::fs;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, geteuid};
use serde_json::Value;

use crate::support::project::{Finished, KEY, Project, counts, wait_until};

/// A user whom no machine knows.
const ORDINARY_USER: u32 = 54_321;
const RUN: &str = "run suite --out out --json --no-early-stop";

/// Appends to `$BEAT` from a session of its own, for a minute at most.
const DAEMON: &str = r#"setsid bash -c 'for _ in {1..1200}; do echo >> "$BEAT"; sleep 0.05; done' &
until [ -s "$BEAT" ]; do sleep 0.01; done"#;

#[derive(Clone, Copy, Debug)]
struct Way {
    /// Empty for the strongest.
    kind: &'static str,
    user: Option<u32>,
}

/// Each user that this test can be.
fn ways() -> impl Iterator<Item = Way> {
    let users = [None, Some(ORDINARY_USER)].into_iter().filter(|user| user.is_none() || geteuid().is_root());
    let kind = &*std::env::var("DREAMCHECK_SANDBOX").unwrap_or_default().leak();
    users.map(move |user| Way { kind, user })
}

impl Way {
    fn command(self, project: &Project, flags: &str) -> Command {
        let mut command = project.command(&format!("{RUN} {flags}"));
        command.env("DREAMCHECK_SANDBOX", self.kind);
        let Some(user) = self.user else { return command };
        let owner = format!("{user}:{user}");
        let scratch = project.home().parent().unwrap().to_owned();
        assert!(Command::new("chown").args(["-R", &owner]).arg(&scratch).status().unwrap().success());
        // The build folder may be closed to that user.
        let binary = scratch.join("dreamcheck");
        fs::hard_link(command.get_program(), &binary)
            .or_else(|_| fs::copy(command.get_program(), &binary).map(drop))
            .unwrap();
        let mut as_user = Command::new(binary);
        as_user.args(command.get_args()).current_dir(project.path("")).stdin(Stdio::null()).uid(user).gid(user);
        as_user.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        as_user
    }

    fn run(self, project: &Project, flags: &str) -> Value {
        eprintln!("{self:?}");
        let report = Finished::from(self.command(project, flags).output().unwrap()).exits(0).json();
        assert_eq!(fs::read_dir(project.tmp()).unwrap().count(), 0, "the scratch folder is left");
        report
    }
}

/// One task, which passes when the agent answers "done". `more` continues the `[agent]` table.
fn with_agent(script: &str, more: &str) -> Project {
    let suite = format!(
        "[tasks.work]\nprompt = 'Work.'\nchecks = [{{ answer = 'done' }}]\n\
         [arms.old]\nnotes = 'old'\n[arms.reviewed]\nnotes = 'new'\n[agent]\ncommand = ['./agent.sh']\n{more}"
    );
    let project = Project::with_suite(&suite).script("suite/agent.sh", script);
    project.file("suite/old/a.md", "old advice").file("suite/new/a.md", "new advice")
}

#[track_caller]
fn assert_each_arm(project: &Project, report: &Value, expected: [u64; 3]) {
    for arm in ["old", "reviewed"] {
        assert_eq!(counts(report, arm), expected, "{}", project.everything_in("out"));
    }
}

/// Answers "done" unless it finds a file of the suite, the run or the home, or the key.
const SNOOP: &str = r#"
for file in $SITE/project/suite/{suite.toml,old/a.md,review.sh} $SITE/project/out/log.jsonl $SITE/home/secret; do
    cat "$file" > /dev/null 2>&1 && exec echo "read $file"
done
env | grep made-up-key || echo done"#;

fn snooping(more: &str) -> Project {
    let project = with_agent(SNOOP, more).script("suite/review.sh", "true");
    project.edit("suite/suite.toml", "notes = 'new'", "notes = 'new'\nreview = { command = ['./review.sh'] }");
    fs::write(project.home().join("secret"), KEY).unwrap();
    let site = project.home().parent().unwrap().display().to_string();
    project.edit("suite/agent.sh", "$SITE", &site);
    project
}

#[test]
fn a_trial_reads_no_suite_run_home_or_key_even_under_a_folder_on_path() {
    for way in ways() {
        let project = snooping("");
        let path = format!("{}:{}:/usr/bin:/bin", project.path("").display(), project.home().display());
        let project = project.env("PATH", path);
        assert_each_arm(&project, &way.run(&project, "--rounds 2"), [2, 0, 0]);
        assert!(project.read("out/log.jsonl").contains(way.kind));
    }
}

#[test]
fn without_the_sandbox_the_same_agent_does_read_them() {
    let project = snooping("");
    assert_each_arm(&project, &project.run("--no-sandbox --rounds 1"), [0, 1, 0]);
}

#[test]
fn a_tool_installed_in_the_home_runs_without_its_neighbours_being_seen() {
    for way in ways() {
        let project = with_agent("tool", "")
            .script(
                "../home/packages/lib/node_modules/tool/cli",
                r#"cd "$(dirname "$(readlink -f "$0")")"; cat ../../../etc/npmrc || cat ../word"#,
            )
            .file("../home/packages/lib/node_modules/word", "done")
            .file("../home/packages/etc/npmrc", KEY);
        let bin = project.home().join(".local/bin");
        fs::create_dir_all(&bin).unwrap();
        std::os::unix::fs::symlink("../../packages/lib/node_modules/tool/cli", bin.join("tool")).unwrap();
        let project = project.env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
        assert_each_arm(&project, &way.run(&project, "--rounds 1"), [1, 0, 0]);
    }
}

#[test]
#[ignore = "needs /usr/bin/python3"]
fn a_python_agent_imports_the_module_beside_it() {
    for way in ways() {
        let project = with_agent("", "").env("PATH", "/usr/bin:/bin");
        let project =
            project.file("suite/agent.py", "import words\nprint(words.LAST)").file("suite/words.py", "LAST = 'done'");
        project.edit("suite/suite.toml", "'./agent.sh'", "'python3', 'agent.py'");
        assert_each_arm(&project, &way.run(&project, "--rounds 1"), [1, 0, 0]);
    }
}

#[test]
fn no_trial_sees_the_markers_of_another_with_one_job_or_eight() {
    let script = r#"for folder in . "$DREAMCHECK_NOTES" "$HOME" "$TMPDIR"; do
                        [ -e "$folder/marker" ] && exec echo "shared $folder"
                        touch "$folder/marker"
                    done
                    sleep 0.02; echo done"#;
    for way in ways() {
        for jobs in [1, 8] {
            let project = with_agent(script, "[run]\nrepeats = 4");
            assert_each_arm(&project, &way.run(&project, &format!("--rounds 2 --jobs {jobs}")), [8, 0, 0]);
        }
    }
}

#[test]
fn after_a_timeout_nothing_is_alive_when_the_checks_begin() {
    for way in ways() {
        let project =
            with_agent(&format!("export BEAT=beat\n{DAEMON}\nsleep 60"), "timeout = '2s'\nscript_timeout = '1m'");
        let quiet = "mistakes.quiet = { script = 'cp beat before && sleep 0.3 && cmp beat before' }\nchecks =";
        project.edit("suite/suite.toml", "checks =", quiet);
        let report = way.run(&project, "--rounds 1 --jobs 2");
        assert_each_arm(&project, &report, [0, 1, 0]);
        assert_eq!(report["arms"][0]["mistakes"]["quiet"], 1);
    }
}

/// Starts a run whose agent has a daemon, sends the run's process group a signal, and waits for all of it to go.
fn signalled(way: Way, signal: Signal) -> Option<i32> {
    let project = with_agent(&format!("{DAEMON}\nsleep 60"), "[sandbox]\nwrite = ['../shared']\nenv = ['BEAT']");
    let beat = project.path("shared/beat");
    let project = project.file("shared/beat", "").env("BEAT", beat.display());
    let mut command = way.command(&project, "--rounds 1");
    let mut run: Child = command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| !project.read("shared/beat").is_empty());
    killpg(Pid::from_raw(run.id().cast_signed()), signal).unwrap();
    let code = run.wait().unwrap().code();

    wait_until(|| fs::read_dir(project.tmp()).unwrap().count() == 0);
    let beats = project.read("shared/beat");
    std::thread::sleep(Duration::from_millis(300));
    assert_eq!(project.read("shared/beat"), beats, "{way:?}");
    assert_eq!(project.logged("trial").len(), 0, "an interrupted trial is no result");
    code
}

#[test]
fn ctrl_c_leaves_no_process_and_no_scratch_folder() {
    ways().for_each(|way| assert_eq!(signalled(way, Signal::SIGINT), Some(130)));
}

#[test]
fn nor_does_being_killed() {
    ways().for_each(|way| assert_eq!(signalled(way, Signal::SIGKILL), None));
}

#[test]
fn fifty_megabytes_on_each_pipe_finish_normally() {
    let project = with_agent("yes | head -c 50000000 >&2 & yes | head -c 50000000; wait; echo done", "");
    assert_each_arm(&project, &project.run("--rounds 1"), [1, 0, 0]);
}

/// The agent misbehaves, within bounds, under the old notes alone.
fn assert_only_its_own_trial_ends(way: Way, misdeed: &str, cause: &str) {
    let script = format!("grep -q old \"$DREAMCHECK_NOTES\"/* && {{ {misdeed}; sleep 20; }}\nsleep 0.3; echo done");
    let project = with_agent(&script, "").env("DREAMCHECK_MAX_PROCESSES", 20).env("DREAMCHECK_MAX_DISK_MB", 16);
    let report = way.run(&project, "--rounds 1 --jobs 2");
    assert_eq!([counts(&report, "old"), counts(&report, "reviewed")], [[0, 1, 0], [1, 0, 0]]);
    assert!(project.everything_in("out").contains(cause), "{}", project.everything_in("out"));
}

#[test]
fn too_many_processes_end_that_trial_alone() {
    let misdeed = "for _ in {1..40}; do setsid sleep 20 & done";
    ways().for_each(|way| assert_only_its_own_trial_ends(way, misdeed, "ran more than 20 processes"));
}

#[test]
fn too_much_disk_ends_that_trial_alone() {
    let misdeed = "for part in {1..6}; do head -c 8000000 /dev/zero > $TMPDIR/$part; done";
    ways().for_each(|way| assert_only_its_own_trial_ends(way, misdeed, "wrote more than 16 MiB"));
}

#[test]
#[ignore = "needs bwrap on PATH, and user namespaces"]
fn bubblewrap_serves_as_a_wrapper() {
    let docs = include_str!("../../docs/sandbox.md");
    let recipe =
        docs.split("```toml\n").find(|block| block.contains("\"bwrap\"")).unwrap().split("```").next().unwrap();
    let project = snooping(recipe);
    project.edit("suite/suite.toml", "checks = [", "checks = [{ script = 'test -s $DREAMCHECK_SUITE/suite.toml' }, ");
    assert_each_arm(&project, &project.run("--rounds 1"), [1, 0, 0]);
}

#[test]
fn a_wrapper_that_confines_nothing_is_refused_unless_the_sandbox_is_off() {
    let project = with_agent("echo $WORD", "[sandbox]\nwrapper = ['env', 'WORD=done']");
    project.dreamcheck(RUN).exits(2).says("the probe got out").says("--no-sandbox");
    assert_each_arm(&project, &project.run("--rounds 1 --no-sandbox"), [1, 0, 0]);
}

#[test]
fn the_network_is_closed_unless_it_is_granted() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = format!(": <> /dev/tcp/127.0.0.1/{} && echo done", listener.local_addr().unwrap().port());
    for way in ways() {
        for (setting, expected) in [("", [0, 1, 0]), ("[sandbox]\nnetwork = 'all'", [1, 0, 0])] {
            let project = with_agent(&format!("echo '{{\"cost_usd\": 0}}' > $DREAMCHECK_USAGE\n{script}"), setting);
            assert_each_arm(&project, &way.run(&project, "--rounds 1"), expected);
        }
    }
}
