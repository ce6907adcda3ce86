//! A finished trial, and how each predicate is ruled on it.

use std::collections::HashMap;
use std::fmt::Write;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use dreamcheck_sandbox::{Area, Cell, ChangeKind, Command, Exit, FileChange};
use futures_util::future::BoxFuture;

use super::reading::Target;
use super::{Judge, Predicate, arguments, shell};
use crate::model::ModelError;
use crate::pattern::{Case, Pattern};
use crate::record::{Moment, Ruling, Truth};
use crate::text::{self, excerpt};
use crate::transcript::{ToolUse, Transcript};

const QUOTE_CHARS: usize = 200;
const JUDGE_QUOTE_BYTES: usize = 8_000;
const JUDGE_FILES: usize = 20;
/// Exit statuses of a script that never reached an opinion: try again, cannot run, not found, killed.
const fn is_crash(code: i32) -> bool {
    matches!(code, 75 | 126 | 127 | 129..=159)
}

/// What the agent was asked, and what it did.
#[derive(Clone, Copy)]
pub struct Conduct<'a> {
    pub prompts: &'a [String],
    pub answer: Option<&'a str>,
    pub transcript: Option<&'a Transcript>,
    pub changes: &'a [FileChange],
    /// The workspace's path as the agent saw it.
    pub root: &'a str,
}

pub struct Subject<'a> {
    conduct: Conduct<'a>,
    cell: &'a Cell,
    /// Read before any script runs, since a script may rewrite them.
    files: HashMap<&'a str, io::Result<Option<String>>>,
    judge: Option<Judge<'a>>,
    script_timeout: Duration,
}

impl<'a> Subject<'a> {
    /// Prepares to rule on `predicates` in the finished workspace of `cell`.
    pub fn new(
        conduct: Conduct<'a>,
        cell: &'a Cell,
        predicates: impl Iterator<Item = &'a Predicate>,
        judge: Option<Judge<'a>>,
        script_timeout: Duration,
    ) -> Self {
        let paths = predicates.flat_map(Predicate::leaves).flat_map(|leaf| match leaf {
            Predicate::File { file: path, .. } | Predicate::Read { read: path } => vec![path.as_str()],
            Predicate::Judge { .. } => conduct.changes.iter().take(JUDGE_FILES).map(|change| &*change.path).collect(),
            _ => Vec::new(),
        });
        let read = |path| Ok(cell.read(Area::Workspace, path)?.as_deref().map(text::decode_lossy));
        Self { conduct, cell, files: paths.map(|path| (path, read(path))).collect(), judge, script_timeout }
    }

    /// Fails only when a judge meets something that must stop the run.
    pub fn rule<'s>(&'s self, predicate: &'s Predicate) -> BoxFuture<'s, Result<Ruling, ModelError>> {
        Box::pin(async move {
            Ok(match predicate {
                Predicate::Answer { answer } => self.answer(answer),
                Predicate::File { file, contains } => self.file(file, contains.as_ref()),
                Predicate::Unchanged { unchanged } => self.unchanged(unchanged),
                Predicate::Ran { ran, program } => self.ran(ran, program.as_deref()),
                Predicate::Tool { tool, args } => self.tool(tool, args.as_ref()),
                Predicate::Read { read } => self.read(read),
                Predicate::Script { script } => self.script(script).await,
                Predicate::Judge { judge: question } => match &self.judge {
                    Some(judge) => judge.ask(question, &self.material()).await?,
                    None => Ruling::new(Truth::Unknown, "no judge was asked"),
                },
                Predicate::Not { not } => self.rule(not).await?.negated(),
                Predicate::Any { any } => Ruling::any(self.rule_each(any).await?),
                Predicate::All { all } => Ruling::all(self.rule_each(all).await?),
                Predicate::Before { before } => {
                    Ruling::before(self.rule(&before[0]).await?, self.rule(&before[1]).await?)
                }
            })
        })
    }

    async fn rule_each(&self, predicates: &[Predicate]) -> Result<Vec<Ruling>, ModelError> {
        let mut rulings = Vec::new();
        for predicate in predicates {
            rulings.push(self.rule(predicate).await?);
        }
        Ok(rulings)
    }

    fn answer(&self, pattern: &Pattern) -> Ruling {
        let Some(answer) = self.conduct.answer else { return Ruling::new(false, "there was no final answer") };
        match pattern.find(answer, Case::Ignore) {
            Some(found) => matched(answer, found).at((usize::MAX, 0, 0)),
            None => Ruling::new(false, format!("the answer was `{}`", excerpt(answer, QUOTE_CHARS))),
        }
    }

    fn file(&self, path: &str, pattern: Option<&Pattern>) -> Ruling {
        match (&self.files[path], pattern) {
            (Ok(None), None) if self.changed(path).any(|change| change.kind != ChangeKind::Removed) => {
                Ruling::new(true, format!("{path} exists"))
            }
            (Ok(None), _) => Ruling::new(false, format!("there is no file {path}")),
            (Ok(Some(_)), None) => Ruling::new(true, format!("{path} exists")),
            (Ok(Some(text)), Some(pattern)) => match pattern.find(text, Case::Respect) {
                Some(found) => matched(text, found),
                None => Ruling::new(false, format!("{path} holds `{}`", excerpt(text, QUOTE_CHARS))),
            },
            (Err(error), _) => Ruling::new(Truth::Unknown, format!("cannot read {path}: {error}")),
        }
    }

    fn unchanged(&self, path: &str) -> Ruling {
        match self.changed(path).next() {
            Some(change) => Ruling::new(false, format!("{} was changed", change.path)),
            None => Ruling::new(true, format!("nothing changed in ./{path}")),
        }
    }

    /// The changes to a file, or to anything in a folder.
    fn changed(&self, path: &str) -> impl Iterator<Item = &FileChange> {
        self.conduct.changes.iter().filter(move |change| Path::new(&change.path).starts_with(path))
    }

    fn ran(&self, pattern: &Pattern, program: Option<&str>) -> Ruling {
        let in_script = |script: &str| match program {
            None => pattern.find(script, Case::Respect).map(|found| (found.start, matched(script, found))),
            Some(program) => shell::calls(script).iter().filter(|call| call.calls(program)).find_map(|call| {
                let text = call.text();
                Some((call.offset, matched(&text, pattern.find(&text, Case::Respect)?)))
            }),
        };
        self.first_tool_use("no such command was run", |index, tool_use| {
            let scripts = tool_use.shell_commands();
            scripts.iter().enumerate().find_map(|(command, script)| {
                in_script(script).map(|(offset, ruling)| ruling.at((index, command, offset)))
            })
        })
    }

    fn tool(&self, name: &str, pattern: Option<&Pattern>) -> Ruling {
        self.first_tool_use("no such tool call was made", |index, tool_use| {
            // An MCP tool is called `mcp__server__name`.
            let names = [tool_use.name.as_str(), tool_use.name.rsplit("__").next()?];
            names.iter().find(|called| called.eq_ignore_ascii_case(name))?;
            let ruling = match pattern {
                None => Ruling::new(true, format!("{name} was called")),
                Some(pattern) => {
                    let arguments = arguments(tool_use);
                    matched(&arguments, pattern.find(&arguments, Case::Respect)?)
                }
            };
            Some(ruling.at((index, 0, 0)))
        })
    }

    fn read(&self, path: &str) -> Ruling {
        let text = self.files[path].as_ref().ok().and_then(Option::as_deref).unwrap_or_default();
        let target = Target { path, root: self.conduct.root, text };
        self.first_tool_use(&format!("{path} was not read"), |index, tool_use| {
            let (command, offset) = target.read_by(tool_use)?;
            let moment: Moment = (index, command, offset);
            let how = tool_use.shell_commands().into_iter().nth(command).unwrap_or_else(|| tool_use.name.clone());
            Some(Ruling::new(true, format!("{path} was read by `{}`", excerpt(&how, QUOTE_CHARS))).at(moment))
        })
    }

    fn first_tool_use(&self, otherwise: &str, test: impl Fn(usize, &ToolUse) -> Option<Ruling>) -> Ruling {
        let Some(transcript) = self.conduct.transcript else {
            let advice =
                "the agent left no transcript; have it use the gateway, or write one to $DREAMCHECK_TRANSCRIPT";
            return Ruling::new(Truth::Unknown, advice);
        };
        let found = transcript.tool_uses().enumerate().find_map(|(index, tool_use)| test(index, tool_use));
        found.unwrap_or_else(|| Ruling::new(false, otherwise))
    }

    async fn script(&self, script: &str) -> Ruling {
        let command = Command::shell(script).with_suite().merged();
        let output = match self.cell.run(command, tokio::time::sleep(self.script_timeout)).await {
            Ok(output) => output,
            Err(error) => return Ruling::new(Truth::Unknown, format!("the script could not start: {error}")),
        };
        let truth = match output.exit {
            Exit::Code(code) if !is_crash(code) => Truth::from(code == 0),
            _ => Truth::Unknown,
        };
        Ruling::new(truth, dreamcheck_sandbox::with_last_words(&format!("the script {}", output.exit), &output.stdout))
    }

    /// The trial as a judge sees it: without the system prompt, where the notes would give the arm away.
    fn material(&self) -> String {
        let mut material = String::new();
        let mut add = |heading: &str, body: &str| {
            let _ = writeln!(material, "## {heading}\n{}\n", text::clip(body, JUDGE_QUOTE_BYTES));
        };
        self.conduct.prompts.iter().for_each(|prompt| add("The user asked", prompt));
        for tool_use in self.conduct.transcript.iter().flat_map(|transcript| transcript.tool_uses()) {
            add(&format!("The agent called {}", tool_use.name), &tool_use.input.to_string());
            add("Its result", tool_use.output.as_deref().unwrap_or("(none)"));
        }
        for change in self.conduct.changes.iter().take(JUDGE_FILES) {
            let text = self.files[change.path.as_str()].as_ref().ok().and_then(Option::as_deref);
            add(&format!("The agent left {}", change.path), text.unwrap_or("(removed)"));
        }
        add("The agent's final answer", self.conduct.answer.unwrap_or("(none)"));
        material
    }
}

/// A true ruling that quotes the match with what stands around it on its line.
fn matched(text: &str, found: Range<usize>) -> Ruling {
    let line_start = text[..found.start].rfind('\n').map_or(0, |index| index + 1);
    let line_end = text[found.end..].find('\n').map_or(text.len(), |index| found.end + index);
    let start = line_start.max(text.floor_char_boundary(found.start.saturating_sub(QUOTE_CHARS / 3)));
    let quote = format!("`{}`", excerpt(&text[start..line_end], QUOTE_CHARS));
    Ruling { matched: Some(text[found].chars().take(QUOTE_CHARS).collect()), ..Ruling::new(true, quote) }
}
