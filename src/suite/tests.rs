use std::fs;

use super::*;

const SUITE: &str = "[agent]\nmodel = 'openai/m'\n[arms.old]\n[arms.reviewed]\nsystem = 'Hi.'\n\
    [tasks.a]\nprompt = 'Go.'\nchecks = [{ answer = 'west' }]\n[tasks.b]\nprompt = 'Try.'\npractice = true\n";

fn load(toml: &str, mode: Mode) -> Suite {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("suite.toml"), toml).unwrap();
    Suite::load(folder.path(), &Overrides { mode, ..Overrides::default() }, &[]).unwrap()
}

#[test]
fn an_edit_changes_its_own_part_of_the_identity_and_no_other() {
    for (old, new, parts) in [
        ("'openai/m'", "'openai/n'", "agent.model"),
        ("'Hi.'", "'Ho.'", "arms.reviewed.system"),
        ("'Go.'", "'Run.'", "tasks.a.prompt"),
        ("'west'", "'east'", "tasks.a.checks"),
        ("'Go.'", "'Go.'\nsetup = 'true'", "tasks.a.workspace"),
        ("[agent]", "[facts.f]\ncurrent = 'west'\n[agent]", "facts.f"),
        ("[agent]", "[run]\njobs = 9\nbudget_usd = 1\n[agent]\nbase_url = 'http://localhost:1'", ""),
    ] {
        let [before, after] = [SUITE, &SUITE.replace(old, new)].map(|toml| load(toml, Mode::Trials).identity());
        assert_eq!(String::from_iter(before.changes(&after).iter().map(ToString::to_string)), parts);
    }
}

#[test]
fn reviews_alone_keep_only_the_practice_tasks() {
    let tasks = |mode| String::from_iter(load(SUITE, mode).scenarios[0].tasks.iter().map(|task| &*task.name));
    assert_eq!([Mode::Trials, Mode::ReviewsOnly].map(tasks), ["ab", "b"]);
}
