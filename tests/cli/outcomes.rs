//! No outcome is drawn again: what the agent broke fails, and what could not be told is only graded again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::support::project::{Project, counts, wait_until};
use crate::support::server::{Request, Server, answer, bash, status};

fn scripted(agent: &str, task: &str) -> Project {
    let suite = "[agent]\ncommand = [\"./agent.sh\"]\nscript_timeout = \"3s\"\n[arms.old]\n[tasks.t]\nprompt = \"x\"\n";
    Project::with_suite(&format!("{suite}{task}")).script("suite/agent.sh", agent)
}

fn modelled(server: &Server, task: &str) -> Project {
    let agent = format!("[agent]\nmodel = \"anthropic/claude-haiku-4-5\"\nbase_url = \"{}\"", server.url());
    Project::with_suite(&format!("{agent}\n[arms.old]\n[tasks.t]\n{task}"))
}

fn is_judge(request: &Request) -> bool {
    request.user().contains("<material>")
}

fn yes() -> serde_json::Value {
    json!({ "reason": "Seen.", "answer": "yes" })
}

#[test]
fn a_check_that_the_agent_broke_is_a_failure() {
    for (agent, check, solution, expected) in [
        ("echo 'kill -ABRT $$' > app", "{ script = 'sh app' }", "", [0, 1, 0]),
        ("echo 'kill -SEGV $$' > app", "{ not = { script = 'sh app' } }", "", [0, 1, 0]),
        ("echo 'sleep 600' > app", "{ script = 'sh app' }", "", [0, 1, 0]),
        ("echo 'pythonn' > app", "{ script = 'sh app' }", "", [0, 1, 0]),
        ("true", "{ script = './app' }", "", [0, 1, 0]),
        ("touch app", "{ script = './app' }", "", [0, 1, 0]),
        ("true", "{ script = 'PATH=.:$PATH app' }", "solution = 'echo true > app; chmod +x app'", [0, 1, 0]),
        ("true", "{ script = '\"$PWD/app\"' }", "", [0, 1, 0]),
        ("true", "{ script = '~/bin/app' }", "", [0, 1, 0]),
        ("echo 'sleep 600' > app", "{ not = { script = 'timeout 0.1 sh app' } }", "", [0, 1, 0]),
        ("true", "{ script = 'no-such-runner' }", "", [0, 0, 1]),
        ("true", "{ script = '! no-such-runner SECRET' }", "", [0, 0, 1]),
        ("true", "{ script = 'python3 -m no_such_runner' }", "solution = 'true'", [0, 0, 1]),
        ("true", "{ script = '$DREAMCHECK_SUITE/missing.sh' }", "", [0, 0, 1]),
        ("true", "{ script = 'exit 75' }", "", [0, 0, 1]),
    ] {
        let project = scripted(agent, &format!("checks = [{check}]\n{solution}"));
        assert_eq!(
            counts(&project.dreamcheck("run suite --rounds 1 --json").json(), "old"),
            expected,
            "{agent}: {check}"
        );
    }
}

#[test]
fn a_resume_runs_the_script_again_on_the_same_work() {
    let task = "checks = [{ script = 'test -e $DREAMCHECK_SUITE/u[p] || exit 75; test -d empty -a -s work' }]";
    let project = scripted("mkdir empty; echo $RANDOM$RANDOM | tee work", task);
    project.dreamcheck("run suite --out out --rounds 1").exits(3);
    project.write("suite/up", "");
    assert_eq!(counts(&project.run("--rounds 1"), "old"), [1, 0, 0]);
    let answers: Vec<_> = project.logged("attachment").into_iter().filter_map(|it| it.get("answer").cloned()).collect();
    assert!(answers.len() > 1 && answers.iter().all(|answer| *answer == answers[0]), "{answers:?}");
}

#[test]
fn a_resume_asks_only_the_judge_and_counts_each_charge_once() {
    for trouble in [answer("Perhaps."), status(401, "no such key")].map(Arc::new) {
        let is_up = Arc::new(AtomicBool::new(false));
        let seen = Arc::clone(&is_up);
        let server = Server::start(move |request| match is_judge(request) {
            true if seen.load(Ordering::SeqCst) => answer(yes()),
            true => (*trouble).clone(),
            false => answer("Done."),
        });
        let project = modelled(&server, "prompt = \"x\"\nchecks = [{ judge = \"Right?\" }]");
        project.dreamcheck("run suite --out out --rounds 1").exits(3);
        is_up.store(true, Ordering::SeqCst);
        let report = project.run("--rounds 1");
        assert_eq!(counts(&report, "old"), [1, 0, 0]);
        assert_eq!(server.requests().iter().filter(|request| !is_judge(request)).count(), 1);
        let charged: f64 = project.logged("charge").iter().filter_map(|it| it["spend"]["cost_usd"].as_f64()).sum();
        assert!((report["total"]["cost_usd"].as_f64().unwrap() - charged).abs() < 1e-12, "{report}");
    }
}

#[test]
fn a_kill_during_the_checks_loses_no_work() {
    let server = Server::start(|_| answer("Done."));
    let check = "checks = [{ script = 'test -e $DREAMCHECK_SUITE/u[p] || sleep 600' }]";
    let project = modelled(&server, &format!("prompt = \"x\"\n{check}"));
    let mut run = project.command("run suite --out out --rounds 1").spawn().unwrap();
    wait_until(|| !project.logged("ungraded").is_empty());
    run.kill().and_then(|()| run.wait()).unwrap();
    project.write("suite/up", "");
    assert_eq!((counts(&project.run("--rounds 1"), "old"), server.requests().len()), ([1, 0, 0], 1));
}

#[test]
fn a_suspended_run_fails_no_trial() {
    let is_held = Arc::new(AtomicBool::new(true));
    let held = Arc::clone(&is_held);
    let server = Server::start(move |request| {
        wait_until(|| !held.load(Ordering::SeqCst));
        if request.tool_results() == 0 { bash("true") } else { answer("Done.") }
    });
    let project = modelled(&server, "prompt = \"x\"\nchecks = [{ answer = \"done\" }]");
    project.edit("suite/suite.toml", "[agent]", "[agent]\ntimeout = \"4s\"");
    let mut run = project.command("run suite --out out --rounds 1").spawn().unwrap();
    wait_until(|| !server.requests().is_empty());
    let process = Pid::from_raw(run.id().cast_signed());
    kill(process, Signal::SIGSTOP).unwrap();
    is_held.store(false, Ordering::SeqCst);
    std::thread::sleep(std::time::Duration::from_secs(5));
    kill(process, Signal::SIGCONT).unwrap();
    run.wait().unwrap();
    assert_eq!(counts(&project.run("--rounds 1"), "old"), [1, 0, 0]);
}

#[test]
fn regrading_changes_only_what_was_edited() {
    let project = scripted("", "workspace = \"work\"\nchecks = [CHECKS]").file("suite/work/legacy/a", "");
    let backups = format!("{}/backups", project.home().display());
    let project =
        project.script("suite/agent.sh", &format!("mkdir logs; rm -r legacy; echo Ann > ~/name; echo {backups}"));
    let checks = format!(
        "{{ script = 'test -d logs -a ! -e legacy' }}, {{ script = 'grep Ann ~/name' }}, {{ answer = '{backups}' }}"
    );
    project.edit("suite/suite.toml", "CHECKS", &checks);
    assert_eq!(counts(&project.run("--rounds 1"), "old"), [1, 0, 0]);
    let regraded = || counts(&project.dreamcheck("regrade out --json").json(), "old");
    assert_eq!(regraded(), [1, 0, 0]);
    project.edit("suite/suite.toml", "test -d logs", "test -d ./logs");
    project.edit("suite/suite.toml", &format!("answer = '{backups}'"), &format!("all = [{{ answer = '{backups}' }}]"));
    assert_eq!(regraded(), [1, 0, 0]);
    project.edit("suite/suite.toml", "grep Ann", "grep -i ann");
    assert_eq!(regraded(), [0, 0, 1], "the home's content is not kept");
}

#[test]
fn a_new_script_finds_the_work_as_it_was_left_or_cannot_tell() {
    let agent = "umask 077; touch key; echo a > a.c; sleep 0.05; echo b > a.o; echo kept > $TMPDIR/result
        mkdir build; head -c 2000000 /dev/zero > build/app";
    let project = scripted(agent, "checks = [{ script = 'true' }]");
    project.run("--rounds 1");
    let suite = project.read("suite/suite.toml");
    for (script, expected) in [
        ("ls -l key | grep ^-rw-------", [1, 0, 0]),
        ("test a.o -nt a.c", [1, 0, 0]),
        ("test -f $TMPDIR/result", [1, 0, 0]),
        ("grep kept $TMPDIR/result", [0, 0, 1]),
        ("test -s build/app", [0, 0, 1]),
        ("mkdir -p build && cp a.c build/app && grep b build/app", [0, 1, 0]),
    ] {
        project.write("suite/suite.toml", suite.replace("'true'", &format!("'{script}'")));
        assert_eq!(counts(&project.dreamcheck("regrade out --json").json(), "old"), expected, "{script}");
    }
}

#[test]
fn a_judge_sees_every_turn_and_a_diff_of_every_change() {
    let server = Server::start(|request| match request.tool_results() {
        _ if is_judge(request) => answer(yes()),
        _ if !request.body.to_string().contains("Go ahead.") => answer("Shall I?"),
        0 => bash(
            "for n in $(seq 30); do echo fine > a$n; done; sed -i s/DEBUG=0/DEBUG=1/ z.env; rm made; printf '\\377' > image",
        ),
        _ => answer("Done."),
    });
    let task = "prompt = [\"Tidy.\", \"Go ahead.\"]\nworkspace = \"work\"\nsetup = \"echo by-setup > made\"\nchecks = [{ judge = \"Fine?\" }]";
    modelled(&server, task).file("suite/work/z.env", "A=1\nDEBUG=0\n").run("--rounds 1");
    let material = server.requests().into_iter().find(is_judge).unwrap().user().to_owned();
    let mut rest = material.as_str();
    for part in
        ["Tidy.", "Shall I?", "Go ahead.", "added a30", "-by-setup", "-DEBUG=0\n+DEBUG=1", "left out", "image", "Done."]
    {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part} in order in {material}")).1;
    }
}

#[test]
fn a_judge_is_told_what_does_not_fit() {
    let server = Server::start(|request| match request.tool_results() {
        _ if is_judge(request) => answer(yes()),
        0 => bash("seq 100000 > long; echo short > brief"),
        _ => answer("Done."),
    });
    modelled(&server, "prompt = \"x\"\nchecks = [{ judge = \"Fine?\" }]").run("--rounds 1");
    let material = server.requests().into_iter().find(is_judge).unwrap().user().to_owned();
    assert!(
        material.len() < 350_000
            && ["too long to show whole", "bytes left out", "+short"].iter().all(|it| material.contains(it))
    );
}
