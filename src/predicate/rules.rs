//! The rule for each kind of predicate.

use std::io;
use std::ops::Range;
use std::path::Path;

use dreamcheck_sandbox::{Area, CellFiles, ChangeKind, FileChange};

use super::reading::Target;
use super::{Pending, Predicate, shell_syntax};
use crate::pattern::{Case, Pattern};
use crate::record::{Evidence, Ruling, Truth};
use crate::text::{self, excerpt};
use crate::transcript::ToolUse;

const QUOTE_CHARS: usize = 200;
const JUDGE_QUOTE_BYTES: usize = 8_000;
const JUDGE_FILES: usize = 20;

/// What the agent was asked, what it did, and the workspace that it left.
pub struct FinishedTrial<'a> {
    pub prompts: &'a [String],
    pub evidence: &'a Evidence,
    pub files: &'a CellFiles,
}

impl FinishedTrial<'_> {
    /// Rules on all of the predicate that needs no script and no judge. It reads files and parses commands.
    pub fn rule(&self, predicate: &Predicate) -> Pending {
        let one = |part| Box::new(self.rule(part));
        let each = |parts: &[Predicate]| parts.iter().map(|part| self.rule(part)).collect();
        match predicate {
            Predicate::Answer { answer } => Pending::Ruled(self.answer(answer)),
            Predicate::File { file, contains } => Pending::Ruled(self.file(file, contains.as_ref())),
            Predicate::Unchanged { unchanged } => Pending::Ruled(self.unchanged(unchanged)),
            Predicate::Ran { ran, program } => Pending::Ruled(self.ran(ran, program.as_deref())),
            Predicate::Tool { tool, args } => Pending::Ruled(self.tool(tool, args.as_ref())),
            Predicate::Read { read } => Pending::Ruled(self.read(read)),
            Predicate::Script { script } => Pending::Script(script.clone()),
            Predicate::Judge { judge } => Pending::Judge { question: judge.clone(), material: self.material() },
            Predicate::Not { not } => Pending::Not(one(not)),
            Predicate::Any { any } => Pending::Any(each(any)),
            Predicate::All { all } => Pending::All(each(all)),
            Predicate::Before { before } => Pending::Before(one(&before[0]), one(&before[1])),
        }
    }

    fn text_of(&self, path: &str) -> io::Result<Option<String>> {
        Ok(self.files.read(Area::Workspace, path)?.map(|file| text::decode_lossy(&file.bytes)))
    }

    fn changes(&self) -> impl Iterator<Item = &FileChange> {
        self.evidence.changes.iter().map(|saved| &saved.change)
    }

    fn answer(&self, pattern: &Pattern) -> Ruling {
        let Some(answer) = &self.evidence.answer else { return Ruling::new(false, "there was no final answer") };
        match pattern.find(answer, Case::Ignore) {
            Some(found) => matched(answer, found).at((usize::MAX, 0, 0)),
            None => Ruling::new(false, format!("the answer was `{}`", excerpt(answer, QUOTE_CHARS))),
        }
    }

    fn file(&self, path: &str, pattern: Option<&Pattern>) -> Ruling {
        match (&self.text_of(path), pattern) {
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
        self.changes().filter(move |change| Path::new(&change.path).starts_with(path))
    }

    fn ran(&self, pattern: &Pattern, program: Option<&str>) -> Ruling {
        let in_script = |script: &str| match program {
            None => pattern.find(script, Case::Respect).map(|found| (found.start, matched(script, found))),
            Some(program) => shell_syntax::calls(script).iter().filter(|call| call.calls(program)).find_map(|call| {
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
            let own_name = tool_use.name.rsplit("__").next()?;
            if !tool_use.name.eq_ignore_ascii_case(name) && !own_name.eq_ignore_ascii_case(name) {
                return None;
            }
            let ruling = match pattern {
                None => Ruling::new(true, format!("{name} was called")),
                Some(pattern) => {
                    let arguments = tool_use.arguments();
                    matched(&arguments, pattern.find(&arguments, Case::Respect)?)
                }
            };
            Some(ruling.at((index, 0, 0)))
        })
    }

    fn read(&self, path: &str) -> Ruling {
        let text = self.text_of(path).ok().flatten().unwrap_or_default();
        let target = Target { path, root: &self.evidence.root, text: &text };
        self.first_tool_use(&format!("{path} was not read"), |index, tool_use| {
            let (command, offset) = target.read_by(tool_use)?;
            let how = tool_use.shell_commands().into_iter().nth(command).unwrap_or_else(|| tool_use.name.clone());
            Some(
                Ruling::new(true, format!("{path} was read by `{}`", excerpt(&how, QUOTE_CHARS)))
                    .at((index, command, offset)),
            )
        })
    }

    fn first_tool_use(&self, otherwise: &str, test: impl Fn(usize, &ToolUse) -> Option<Ruling>) -> Ruling {
        let Some(transcript) = &self.evidence.transcript else {
            let advice =
                "the agent left no transcript; have it use the gateway, or write one to $DREAMCHECK_TRANSCRIPT";
            return Ruling::new(Truth::Unknown, advice);
        };
        let found = transcript.tool_uses().enumerate().find_map(|(index, tool_use)| test(index, tool_use));
        found.unwrap_or_else(|| Ruling::new(false, otherwise))
    }

    /// The trial as a judge sees it. The system prompt is left out, because the notes in it would give the arm away.
    fn material(&self) -> String {
        let mut material = String::new();
        let mut add = |heading: &str, body: &str| {
            material += &format!("## {heading}\n{}\n\n", text::clip(body, JUDGE_QUOTE_BYTES));
        };
        self.prompts.iter().for_each(|prompt| add("The user asked", prompt));
        for tool_use in self.evidence.transcript.iter().flat_map(|transcript| transcript.tool_uses()) {
            add(&format!("The agent called {}", tool_use.name), &tool_use.input.to_string());
            add("Its result", tool_use.output.as_deref().unwrap_or("(none)"));
        }
        for change in self.changes().take(JUDGE_FILES) {
            let text = self.text_of(&change.path).ok().flatten();
            let otherwise = if change.kind == ChangeKind::Removed { "(removed)" } else { "(it cannot be shown)" };
            add(&format!("The agent left {}", change.path), text.as_deref().unwrap_or(otherwise));
        }
        add("The agent's final answer", self.evidence.answer.as_deref().unwrap_or("(none)"));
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
