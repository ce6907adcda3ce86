//! Notes as users keep them, from the suite to what the agent is given.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::project::{Project, counts};

/// The agent answers with the name and text of every note that it can find.
fn project(old: &str, reviewed: &str, rest: &str) -> Project {
    let suite = format!("[agent]\ncommand = ['./agent.sh']\n[arms.old]\n{old}\n[arms.reviewed]\n{reviewed}\n{rest}");
    Project::with_suite(&suite).script("suite/agent.sh", "grep -r '' .; cd \"$DREAMCHECK_NOTES\"; grep -r '' .; true")
}

/// A task that passes when the agent was given all of `given` and none of `withheld`.
fn task(given: &[&str], withheld: &[&str]) -> String {
    let given = given.iter().map(|text| format!("{{ answer = '{text}' }},"));
    let withheld = withheld.iter().map(|text| format!("{{ not = {{ answer = '{text}' }} }},"));
    format!("[tasks.deploy]\nprompt = 'Deploy!'\nchecks = [{}]\n", given.chain(withheld).collect::<String>())
}

const FACT: &str = "[facts.region]\ncurrent = 'eu-west-1'\noutdated = 'us-east-1'\n";

/// Whether the task passed under the old and the reviewed notes, and the report.
fn run(project: &Project) -> ([bool; 2], Value) {
    let report = project.run("--rounds 1");
    (["old", "reviewed"].map(|arm| counts(&report, arm) == [1, 0, 0]), report)
}

fn states<'a>(report: &'a Value, arm: &str) -> &'a Value {
    &report["facts"].as_array().unwrap().iter().find(|fact| fact["arm"] == arm).unwrap()["states"]
}

#[test]
fn a_file_arrives_the_same_whatever_its_name_or_encoding() {
    let utf16: Vec<u8> = "\u{feff}Région 東京\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let task = task(&["./notes.md:Région 東京"], &["old", "reviewed"]);
    let project = project("notes = 'old.md'", "notes = 'reviewed.txt'", &task)
        .file("suite/old.md", "Région 東京\n")
        .file("suite/reviewed.txt", utf16);
    assert_eq!(run(&project).0, [true, true]);
}

#[test]
fn a_script_arrives_executable_but_never_joins_trials_in_which_it_was_not() {
    let project = project("", "notes = 'skill'", &task(&["deployed"], &[]))
        .script("suite/skill/deploy.sh", "echo deployed")
        .script("suite/agent.sh", "\"$DREAMCHECK_NOTES/deploy.sh\"; true");
    assert_eq!(run(&project).0, [false, true]);

    let header = project.read("out/log.jsonl").lines().next().unwrap().replace(env!("CARGO_PKG_VERSION"), "0.1.0");
    project.write("out/log.jsonl", header + "\n");
    project.dreamcheck("run suite --out out --rounds 1").exits(3).says("begun by 0.1.0");
}

#[test]
fn unusable_notes_stop_the_run_with_their_cause() {
    for (notes, message) in [("'bad'", "x.md: line 2 is not UTF-8"), ("['a', 'b']", "two sources hold x.md")] {
        project("", &format!("notes = {notes}"), &task(&["x"], &[]))
            .file("suite/bad/x.md", b"a\nr\xe9gion")
            .file("suite/a/x.md", "a")
            .file("suite/b/x.md", "b")
            .dreamcheck("run suite")
            .exits(2)
            .says(message);
    }
}

#[test]
fn a_review_command_sees_the_whole_store_and_the_agent_only_its_notes() {
    let reviewed = "notes = 'memory'\nreview = { command = ['./review.sh'], sessions = 'memory/sessions' }";
    let review = "cd \"$DREAMCHECK_NOTES\" && test -f sessions/monday.txt && mkdir reports && echo private > reports/1.md \
                  && echo 'Use eu-west-1 (was us-east-1).' > notes/region.md";
    let project = project("notes = 'memory'", reviewed, &(task(&["eu-west-1", "index.md"], &["private"]) + FACT))
        .script("suite/review.sh", review)
        .file("suite/memory/index.md", "- notes/region.md\n")
        .file("suite/memory/notes/region.md", "Use us-east-1.\n")
        .file("suite/memory/sessions/monday.txt", "User: private. Use eu-west-1.\n");
    let (passed, report) = run(&project);
    assert_eq!(passed, [false, true]);
    assert_eq!(states(&report, "reviewed"), &json!({ "superseded": 1 }));
    assert_eq!(project.read("suite/memory/notes/region.md"), "Use us-east-1.\n");
}

#[test]
fn a_placed_file_is_removed_from_the_other_arm() {
    let task = task(&["./CLAUDE.md:Use eu-west-1"], &["checked-in"]) + "workspace = 'workspace'\n";
    let task = task + "mistakes.leak = { answer = 'checked-in' }\n";
    let project = project("", "notes = { path = 'new.md', place = 'CLAUDE.md' }", &task)
        .file("suite/new.md", "Use eu-west-1.\n")
        .file("suite/workspace/CLAUDE.md", "checked-in\n");
    let (passed, report) = run(&project);
    assert_eq!(passed, [false, true]);
    assert_eq!(report["arms"][0]["mistakes"]["leak"].as_u64().unwrap_or(0), 0);
}

#[test]
fn yesterdays_commit_meets_todays_notes() {
    let rest = task(&["us-east-1"], &["eu-west-1"]);
    let project = project("notes = { path = 'AGENTS.md', at = 'previous' }", "notes = 'AGENTS.md'", &rest);
    let commit =
        "git init -q && git add -A && git -c user.name=Developer -c user.email=developer@example.com commit -qm c";
    for (path, text) in [("AGENTS.md", "Use us-east-1."), ("AGENTS.md", "Use eu-west-1."), ("other.md", "Unrelated.")] {
        project.write(&format!("suite/{path}"), text);
        let mut shell = Command::new("sh");
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(project.path("suite"));
        assert!(shell.args(["-c", commit]).status().unwrap().success());
    }
    assert_eq!(run(&project).0, [true, false]);
}

#[test]
fn a_brain_gives_its_context_its_history_and_its_sessions() {
    let note = |id: &str, text: &str| json!({ "id": id, "text": text, "scope": "All.", "recheck": "Never.", "evidence": [], "acceptedAt": "2026" });
    let state = json!({ "version": 1, "revision": 2, "proposals": {}, "processed": [],
        "sessions": { "s-1": { "text": "User: captured on Monday." } },
        "notes": { "region": note("region", "Deploy to eu-west-1."), "style": note("style", "Use tabs.") },
        "history": [{ "notes": { "region": note("region", "Deploy to us-east-1.") }, "processed": [] }] });
    let reviewed = "notes = 'brain'\nreview = { command = ['./review.sh'], sessions = 'brain' }";
    let rest = task(&["eu-west-1", "Be brief", "Reviewed"], &["tabs", "Monday"]) + FACT;
    let project = project("notes = { path = 'brain', at = 'previous' }", reviewed, &rest)
        .script(
            "suite/review.sh",
            "grep -rq Monday \"$DREAMCHECK_SESSIONS\" && echo Reviewed >> \"$DREAMCHECK_NOTES/profile.md\"",
        )
        .file("suite/brain/state.json", state.to_string())
        .file("suite/brain/profile.md", "Be brief.\n");
    let (passed, report) = run(&project);
    assert_eq!(passed, [false, true]);
    assert_eq!(states(&report, "reviewed"), &json!({ "replaced": 1 }));
}

#[test]
fn a_brainpack_is_delivered_unpacked_and_its_placebo_says_nothing() {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, text) in [("brainpack.json", "{}"), ("MEMORY.md", "Deploy every service to eu-west-1.\n")] {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    let rest = task(&["eu-west-1"], &["brainpack"]) + "source_checks = [{ answer = 'MEMORY.md' }]\n";
    let project = project("placebo = 'reviewed'", "notes = 'pack.tar.gz'", &rest)
        .file("suite/pack.tar.gz", archive.into_inner().unwrap().finish().unwrap());
    let (passed, report) = run(&project);
    assert_eq!(passed, [false, true]);
    assert!(report["arms"].as_array().unwrap().iter().all(|arm| arm["source_checks"] == 1));
}

#[test]
fn empty_folders_links_and_line_ends_reach_trials_and_reviews_and_outlast_a_resume() {
    let as_kept = "cd \"$DREAMCHECK_NOTES\" && test -d empty/inner && test -d kept && test $(wc -c <m.csv) = 5 \
                   && test $(readlink bin/run) = ../skill/run.sh && test $(readlink current) = skill && bin/run";
    let review =
        format!("{as_kept} && mkdir wal && ln -s \"$PWD/wal\" log && ln -s bin/run go && printf 'b\\r\\n' >n.jsonl");
    let as_reviewed =
        "test -d wal && test $(readlink log) = wal && test $(readlink go) = bin/run && test $(wc -c <n.jsonl) = 3";
    let reviewed = "notes = 'store'\nreview = { command = ['./review.sh'], sessions = 'sessions', once = true }";
    let project = project("notes = 'store'", reviewed, &task(&["whole"], &["grown"]))
        .script("suite/agent.sh", &format!("{as_kept} && {as_reviewed} && echo grown; true"))
        .script("suite/review.sh", &review)
        .script("suite/store/skill/run.sh", "echo whole")
        .file("suite/store/m.csv", "a,b\r\n")
        .file("suite/store/kept/.gitkeep", "")
        .file("suite/sessions/monday.txt", "User: Hello.\n");
    for folder in ["empty/inner", "bin"] {
        std::fs::create_dir_all(project.path("suite/store").join(folder)).unwrap();
    }
    for (link, target) in [("bin/run", "../skill/run.sh"), ("current", "skill")] {
        std::os::unix::fs::symlink(target, project.path("suite/store").join(link)).unwrap();
    }
    let outcomes = || {
        let report = project.run("--rounds 1");
        ["old", "reviewed"].map(|arm| counts(&report, arm))
    };
    assert_eq!(outcomes(), [[1, 0, 0], [0, 1, 0]]);

    let log = project.read("out/log.jsonl");
    let reviewed = log.rfind("{\"snapshot\"").unwrap();
    project.write("out/log.jsonl", &log[..=reviewed + log[reviewed..].find('\n').unwrap()]);
    assert_eq!(outcomes(), [[1, 0, 0], [0, 1, 0]]);
}
