//! The in-process model, on real weights that the first run downloads.

use crate::support::project::Project;

const SUITE: &str = r#"
[agent]
model = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
temperature = 0
max_turns = 2

[arms.old]

[arms.reviewed]
notes = "notes"

[tasks.capital]
prompt = "What is the capital of France?"
checks = [{ answer = "Paris" }]
"#;

fn project() -> Project {
    Project::with_suite(SUITE).file("suite/notes/style.md", "Answer in one sentence.\n")
}

#[cfg(feature = "local")]
#[test]
#[ignore = "downloads a model"]
fn a_suite_runs_on_a_real_model() {
    use std::env;

    use crate::support::project::{arm, counts};

    // The model is kept between test runs, where any other run would keep it.
    let caches = env::home_dir().unwrap().join(".cache");
    let is_for_downloads = |name: &str| {
        ["HF_", "SSL_CERT_", "XDG_CACHE_"].iter().any(|start| name.starts_with(start))
            || name.to_lowercase().ends_with("_proxy")
    };
    let project = env::vars()
        .filter(|(name, _)| is_for_downloads(name))
        .fold(project().env("XDG_CACHE_HOME", caches.display()), |project, (name, value)| project.env(&name, value));

    let report = project.run("--rounds 1");
    assert_eq!([counts(&report, "old"), counts(&report, "reviewed")], [[1, 0, 0]; 2]);
    let tokens = |name, kind| arm(&report, name)["tokens"][kind].as_u64().unwrap();
    assert!(tokens("reviewed", "input") > tokens("old", "input") && tokens("old", "output") > 0);
    assert_eq!(tokens("old", "cache_read") + tokens("reviewed", "cache_read"), 0);
}

#[test]
fn a_model_that_cannot_be_had_stops_the_run_with_the_cause() {
    let cause = if cfg!(feature = "local") { "HF_HUB_OFFLINE is set" } else { "no `local` feature" };
    project().env("HF_HUB_OFFLINE", 1).dreamcheck("run suite --out out").exits(2).says(cause);
}
