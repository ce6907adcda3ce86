//! The `suite.toml` for a project.

use std::path::{Component, Path, PathBuf};

use itertools::Itertools;

use super::agents::AgentHome;
use super::project::{CopiedNotes, Project, SNAPSHOT};
use super::shipped::LOCAL_MODEL;
use super::{literal, sessions};
use crate::model::ModelName;
use crate::study::check::PLACEHOLDER_TASK;

/// The choices that turn a project into a suite.
pub struct Wiring<'a> {
    project: &'a Project,
    /// The project's path, which is relative if the suite is inside it.
    root: PathBuf,
    model: String,
    /// The project's agent, with what keeps it from being used.
    agent: Option<(&'static AgentHome, Option<String>)>,
}

impl<'a> Wiring<'a> {
    /// `suite` is the suite's folder, as a canonical path.
    pub fn new(project: &'a Project, suite: &Path, model: Option<&ModelName>) -> Self {
        let obstacle = |agent: &AgentHome| {
            if model.is_some_and(|model| agent.cli.check_model(model).is_err()) {
                return Some(format!("{} cannot use that model", agent.cli.title()));
            }
            let executable = agent.cli.executable();
            which::which(executable).err().map(|_| format!("`{executable}` is not on PATH"))
        };
        let root = match suite.strip_prefix(&project.root) {
            Ok(below) if below.as_os_str().is_empty() => ".".into(),
            Ok(below) => below.iter().map(|_| Component::ParentDir).collect(),
            Err(_) => project.root.clone(),
        };
        let usual = project.agent.map_or(LOCAL_MODEL, |agent| agent.model);
        let model = model.map_or_else(|| usual.to_owned(), ModelName::to_string);
        Self { agent: project.agent.map(|agent| (agent, obstacle(agent))), project, root, model }
    }

    /// The choices in words, each under a label.
    pub fn account(&self) -> Vec<(&'static str, String)> {
        let model = &self.model;
        let agent = match &self.agent {
            Some((agent, None)) => format!("{} on {model}", agent.cli.title()),
            Some((_, Some(obstacle))) => format!("the built-in one on {model}, since {obstacle}"),
            None => format!("the built-in one on {model}"),
        };
        let workspace = match &self.project.commit {
            _ if self.is_only_a_store() => "none".into(),
            Some(commit) => format!("the files that git tracks, at {commit:.12}"),
            None => "the whole folder, as git has no commit of it; a run cannot resume once it changes".into(),
        };
        let mut account = vec![("agent", agent), ("workspace", workspace)];
        if self.project.sessions.is_empty() {
            account.push(("sessions", "none, so the review reads the agent's attempts at a practice task".into()));
        }
        account
    }

    pub fn suite_file(&self) -> String {
        let header = format!(
            "# Paths are relative to this file. `dreamcheck schema` describes every key.\n\
             # {SNAPSHOT}/ holds copies of the project's notes and sessions, and git ignores it.\n"
        );
        let tables = [header, self.agent(), self.arms(), self.sandbox(), self.tasks(), self.suggestions()];
        tables.into_iter().filter(|table| !table.is_empty()).join("\n")
    }

    fn agent(&self) -> String {
        let cli = match &self.agent {
            Some((agent, None)) => format!("cli = {}\n", literal(agent.name)),
            Some((agent, Some(obstacle))) => format!("# cli = {}  # off, since {obstacle}\n", literal(agent.name)),
            None => "# command = [\"./my-agent\"]  # your own agent, in place of the built-in one\n".into(),
        };
        format!(
            "[agent]\n{cli}model = {}  # the verdict is about this model, so name the one that you work with\n",
            literal(&self.model)
        )
    }

    fn arms(&self) -> String {
        let entry = |notes: &CopiedNotes| match (path_literal(&notes.path), &notes.original.place) {
            (path, Some(place)) => format!("    {{ path = {path}, place = {} }},\n", literal(place)),
            (path, None) => format!("    {path},\n"),
        };
        let entries: String = self.project.notes.iter().map(entry).collect();
        let notes = if entries.is_empty() { entries } else { format!("notes = [\n{entries}]\n") };
        let sessions =
            if self.project.sessions.is_empty() { "@practice".into() } else { format!("{SNAPSHOT}/sessions") };
        format!(
            "# The notes as they were.\n[arms.old]\n{notes}\n\
             # The same notes after a review, drawn afresh in each round.\n[arms.reviewed]\n{notes}\
             review = {{ method = \"propose\", sessions = \"{sessions}\" }}\n"
        )
    }

    fn sandbox(&self) -> String {
        let inside = self.project.hidden.iter().filter_map(|path| path.strip_prefix(&self.project.root).ok());
        let paths: Vec<_> = inside.map(|path| path_literal(&self.root.join(path))).collect();
        if paths.is_empty() || self.is_only_a_store() {
            return String::new();
        }
        format!("# A trial must not find the original notes, or a secret.\n[sandbox]\nhide = [{}]\n", paths.join(", "))
    }

    /// `--from` named the store itself, and not a project that has one.
    fn is_only_a_store(&self) -> bool {
        self.project.hidden.contains(&self.project.root)
    }

    fn tasks(&self) -> String {
        let root = path_literal(&self.root);
        let workspace = match &self.project.commit {
            _ if self.is_only_a_store() => String::new(),
            Some(commit) => format!("workspace = {{ git = {root}, rev = \"{commit}\" }}\n"),
            None => format!("workspace = {root}\n"),
        };
        let task = format!(
            r#"# REPLACE THIS TASK. It shows that the agent runs, and tests no memory.
# A good task recurs, and needs something that a past session taught. Keep that out of the prompt.
[tasks.{PLACEHOLDER_TASK}]
prompt = "Create an empty file named {PLACEHOLDER_TASK}.txt."
{workspace}checks = [{{ file = "{PLACEHOLDER_TASK}.txt" }}]  # or {{ answer = "..." }}, {{ ran = "..." }}, {{ script = "make test" }}
solution = "touch {PLACEHOLDER_TASK}.txt"  # lets `dreamcheck check` prove that the checks can pass
"#
        );
        if !self.project.sessions.is_empty() {
            return task;
        }
        format!(
            "{task}\n# REPLACE THIS TOO, or name a folder of transcripts in `sessions` above. The review reads attempts at it.\n\
             [tasks.practice]\nprompt = \"Find out how to run this project's tests, and run them.\"\n{workspace}practice = true\n"
        )
    }

    fn suggestions(&self) -> String {
        let line = |(prompt, times): (String, usize)| {
            let often = if times > 1 { format!("  # asked {times} times") } else { String::new() };
            format!("# prompt = {}{often}\n", literal(&prompt))
        };
        let lines: String = sessions::suggestions(&self.project.sessions).into_iter().map(line).collect();
        if lines.is_empty() { lines } else { format!("# From your own past sessions, to start from:\n{lines}") }
    }
}

fn path_literal(path: &Path) -> String {
    literal(&path.to_string_lossy())
}
