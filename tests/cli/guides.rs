//! The guides' settings and commands work as they are written.

use crate::support::project::Project;

const SUITE: &str = r#"
[agent]
command = ["./agent.sh"]
[arms.old]
notes = "notes"
[arms.reviewed]
notes = "notes"
review = { command = ["./review.sh"], sessions = "sessions", cost_usd = 0.05 }
[tasks.deploy]
prompt = "Where?"
checks = [{ answer = "eu-west-1" }]
solution = "echo eu-west-1"
"#;

/// Adds each block of TOML to a scripted suite, and runs each command, in the guide's order.
fn follow(guide: &str) -> Project {
    let project = Project::default()
        .file("my-suite/suite.toml", SUITE)
        .file("my-suite/notes/region.md", "Deploy to us-east-1.\n")
        .file("my-suite/sessions/monday.txt", "User: we moved to eu-west-1.\n")
        .script("my-suite/agent.sh", "cat \"$DREAMCHECK_NOTES\"/*; echo '{\"cost_usd\": 0.01}' > \"$DREAMCHECK_USAGE\"")
        .script("my-suite/review.sh", "echo 'Deploy to eu-west-1.' > \"$DREAMCHECK_NOTES/region.md\"");
    for block in guide.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("toml", settings) => project.write("my-suite/suite.toml", project.read("my-suite/suite.toml") + settings),
            ("sh", commands) => commands
                .lines()
                .for_each(|line| drop(project.dreamcheck(line.strip_prefix("dreamcheck ").unwrap()).exits(0))),
            // These need a repository, and have tests of their own.
            ("text", _) => {}
            (language, _) => panic!("a block of {language}"),
        }
    }
    project
}

#[test]
fn is_dreaming_worth_automating() {
    let project = follow(include_str!("../../docs/guides/worth-automating.md"));
    project
        .dreamcheck("report reports/worth --verbose")
        .says("Worth automating? Yes: over 40 tasks")
        .says("Having no notes did worse");
}

#[test]
fn regression_test_a_prompt() {
    let project = follow(include_str!("../../docs/guides/regression-test.md"));
    assert!(
        project.read("summary.md").contains("Gate baseline passed")
            && project.read("junit.xml").contains("gate baseline")
    );
}

#[test]
fn did_the_requirement_replace_the_old_note() {
    let project = follow(include_str!("../../docs/guides/changed-requirement.md"));
    assert_eq!(project.read("new-notes/region.md"), "Deploy to eu-west-1.\n");
}
