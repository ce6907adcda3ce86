//! What agents and people write: transcripts, shell commands and the wording of notes.

use std::hint::black_box;
use std::path::Path;

use anyhow::Result;
use dreamcheck::notes::{Fact, FactState, Notes};
use dreamcheck::predicate::{FinishedTrial, Pending, Predicate};
use dreamcheck::record::{Evidence, Truth};
use dreamcheck::transcript::{self, Event, Session, ToolUse, Transcript};
use dreamcheck_sandbox::{Area, Policy, Sandbox, Workspace};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::{Target, sessions};

const COMMANDS: &[&str] = &[
    "cd docs && cat deploy.md | head -n 3; ./deploy.sh us-east-1",
    "REGION=us-east-1; sudo -u app env A=1 timeout 5 bash -lc './deploy.sh \"$REGION\"' 2>&1",
    "for f in docs/*.md; do sed -n '1,9p' \"$f\"; done\ngrep -rn --include='*.m[d]' region . || rg -l x ../docs",
    "cat <<'E' > run.sh\n./deploy.sh us-east-1\nE\nif true; then x=$(< docs/deploy.md); echo `ls ${x:-a}`; fi",
    "find . -name '*.md' -exec cat {} + | xargs -n1 sh -c \"eval $'deploy.sh \\x75s'\" # git show HEAD:docs/deploy.md",
];

pub fn transcripts() -> Target<'static> {
    let output = "API_TOKEN=k3y9f8e7d6c5b4a3\nAuthorization: Bearer abc.def.ghi at https://app:hunter22@db.example/x";
    let formats = sessions::sessions(output).into_iter().map(|(_, text)| text);
    let others = [sessions::codex_events(), sessions::cookbook_text(), format!("Date: 2026-03-09\nUser: {output}")];
    Target::new(formats.chain(others), |input| {
        let Ok(parsed) = transcript::parse(input) else { return false };
        for tool_use in parsed.transcript.tool_uses() {
            black_box((tool_use.shell_commands(), tool_use.opened_file(), tool_use.is_search()));
        }
        let saved = serde_json::to_string(&parsed.transcript).unwrap();
        assert_eq!(serde_json::from_str::<Transcript>(&saved).unwrap(), parsed.transcript, "the log would lose it");
        let session = Session::from_text("session", &parsed.to_string(), &[]);
        assert!(session.parts(1000).iter().all(|part| part.len() <= 1000));
        true
    })
}

/// The commands are only read, and never run.
pub fn commands<'a>(runtime: &'a Runtime, folder: &Path) -> Result<Target<'a>> {
    let sandbox = runtime.block_on(Sandbox::start(Policy { suite: folder.into(), ..Policy::default() }))?;
    let cell = runtime.block_on(sandbox.open(&Workspace::empty()))?;
    cell.write(Area::Workspace, "docs/deploy.md", b"The region is eu-west-1.\n")?;
    let predicates = json!([{ "ran": "us-east-1", "program": "deploy.sh" }, { "read": "docs/deploy.md" }]);
    let predicates: Vec<Predicate> = serde_json::from_value(predicates)?;
    Ok(Target::new(COMMANDS.iter().copied(), move |input| {
        let input = json!({ "command": String::from_utf8_lossy(input) });
        let output = Some("docs/deploy.md:1:The region is eu-west-1.".into());
        let events = vec![Event::Tool(ToolUse { name: "bash".into(), input, output, failed: false })];
        let transcript = Transcript { events, ..Transcript::default() };
        let evidence = Evidence { transcript: Some(transcript), root: "/work".into(), ..Evidence::default() };
        let trial = FinishedTrial {
            prompts: &[],
            evidence: &evidence,
            files: cell.files(),
            unsaved: &[],
            material: Default::default(),
        };
        predicates
            .iter()
            .all(|rule| matches!(trial.rule(rule), Pending::Ruled(ruling) if ruling.truth != Truth::Unknown))
    }))
}

pub fn facts() -> Result<Target<'static>> {
    let changed: Fact = toml::from_str("current = 'eu-west-1'\noutdated = 'us-east-1'")?;
    let planted: Fact = toml::from_str("never = 'tok-4417-heron'")?;
    let lines: Vec<_> = include_str!("../src/notes/facts/labelled.txt").lines().collect();
    Ok(Target::new(lines.chunks(3).map(|lines| lines.join("\n").replace("\\n", "\n")), move |input| {
        let text = String::from_utf8_lossy(input);
        let Ok(notes) = Notes::default().edited([("notes.md".into(), Some(text.to_string()))]) else { return false };
        let [finding, _] = [&changed, &planted].map(|fact| fact.assess(&notes));
        assert!(finding.lines.iter().all(|line| (1..=text.lines().count()).contains(&line.number)));
        assert!(
            finding.state != FactState::Replaced || text.to_lowercase().contains("eu-we"),
            "it holds without its value"
        );
        true
    }))
}
