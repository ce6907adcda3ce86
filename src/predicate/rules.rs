//! The rule for each kind of predicate.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dreamcheck_sandbox::{Area, CellFiles, ChangeKind};

use super::ignored::Ignored;
use super::reading::{Target, Workspace};
use super::running::ProgramSearch;
use super::{Material, Pending, Predicate};
use crate::pattern::{Case, Pattern};
use crate::record::{Evidence, Moment, Ruling, SavedChange, Truth};
use crate::secrets::holds_a_mask;
use crate::text::{self, excerpt};
use crate::transcript::ToolUse;

const QUOTE_CHARS: usize = 200;
pub(super) const NO_TRANSCRIPT: &str =
    "the agent left no transcript; have it use the gateway, or write one to $DREAMCHECK_TRANSCRIPT";

/// What the agent was asked, what it did, and the workspace that it left.
pub struct FinishedTrial<'a> {
    pub prompts: &'a [String],
    pub evidence: &'a Evidence,
    pub files: &'a CellFiles,
    /// The changed files that only a placeholder stands for, since the log did not keep them.
    pub unsaved: &'a [String],
    pub material: OnceCell<Arc<Material>>,
}

impl FinishedTrial<'_> {
    /// Rules on all of the predicate that needs no script and no judge. It reads files and parses commands.
    pub fn rule(&self, predicate: &Predicate) -> Pending {
        let one = |part| Box::new(self.rule(part));
        let each = |parts: &[Predicate]| parts.iter().map(|part| self.rule(part)).collect();
        match predicate {
            _ if self.needs_masked_text(predicate) => Pending::Ruled(Ruling::unsaved("a key that the agent wrote")),
            Predicate::Answer { answer } => Pending::Ruled(self.answer(answer)),
            Predicate::File { file, contains } => Pending::Ruled(self.file(file, contains.as_ref())),
            Predicate::Unchanged { unchanged } => Pending::Ruled(self.unchanged(unchanged)),
            Predicate::Ran { ran, program: None } => Pending::Ruled(self.ran(ran)),
            Predicate::Ran { ran: pattern, program: Some(program) } => {
                Pending::Ruled(ProgramSearch { program, pattern, evidence: self.evidence }.rule())
            }
            Predicate::Tool { tool, args } => Pending::Ruled(self.tool(tool, args.as_ref())),
            Predicate::Read { read } => Pending::Ruled(self.read(read)),
            Predicate::Script { script } => Pending::Script(script.clone()),
            Predicate::Judge { judge } => {
                Pending::Judge(judge.clone(), Arc::clone(self.material.get_or_init(|| Material::of(self).into())))
            }
            Predicate::Not { not } => Pending::Not(one(not)),
            Predicate::Any { any } => Pending::Any(each(any)),
            Predicate::All { all } => Pending::All(each(all)),
            Predicate::Before { before } => Pending::Before(one(&before[0]), one(&before[1])),
        }
    }

    /// Whether a regex would have to search a saved trial's masked key. Words can only be all of a key, and then it
    /// has been put back.
    fn needs_masked_text(&self, predicate: &Predicate) -> bool {
        let Evidence { answer, transcript, .. } = self.evidence;
        let mut calls = transcript.iter().flat_map(|transcript| transcript.tool_uses());
        match predicate {
            Predicate::Answer { answer: pattern } => {
                pattern.as_words().is_none() && answer.as_deref().is_some_and(holds_a_mask)
            }
            Predicate::Ran { ran: pattern, .. } | Predicate::Tool { args: Some(pattern), .. } => {
                pattern.as_words().is_none() && calls.any(|call| holds_a_mask(&call.arguments()))
            }
            _ => false,
        }
    }

    fn text_of(&self, path: &str) -> io::Result<Option<String>> {
        Ok(self.files.read(Area::Workspace, path)?.map(|file| text::decode_lossy(&file.bytes)))
    }

    fn answer(&self, pattern: &Pattern) -> Ruling {
        let Some(answer) = &self.evidence.answer else { return Ruling::new(false, "there was no final answer") };
        match pattern.find_standing(answer) {
            Some(found) => matched(answer, found).at(Moment::ANSWER),
            None => Ruling::new(false, format!("the answer was `{}`", excerpt(answer, QUOTE_CHARS))),
        }
    }

    fn file(&self, path: &str, pattern: Option<&Pattern>) -> Ruling {
        match (&self.text_of(path), pattern) {
            (Ok(None), None) if self.changed(path.as_ref()).any(|saved| saved.change.kind != ChangeKind::Removed) => {
                Ruling::new(true, format!("{path} exists"))
            }
            (_, Some(_)) if self.unsaved.iter().any(|unsaved| unsaved == path) => Ruling::unsaved(path),
            (Ok(None), _) => Ruling::new(false, format!("there is no file {path}")),
            (Ok(Some(_)), None) => Ruling::new(true, format!("{path} exists")),
            (Ok(Some(text)), Some(pattern)) => match pattern.find(text, Case::Respect) {
                Some(found) => matched(text, found),
                None => Ruling::new(false, format!("{path} holds `{}`", excerpt(text, QUOTE_CHARS))),
            },
            (Err(error), None) if error.kind() == io::ErrorKind::FileTooLarge => {
                Ruling::new(true, format!("{path} exists"))
            }
            (Err(error), _) => {
                let is_agents_doing = self.changed(path.as_ref()).next().is_some();
                Ruling {
                    is_broken: is_agents_doing,
                    ..Ruling::new(Truth::Unknown, format!("cannot read {path}: {error}"))
                }
            }
        }
    }

    /// A link stands for what it leads to as well, since that can be edited through it.
    fn unchanged(&self, path: &str) -> Ruling {
        let mut ignored = Ignored::in_workspace(self.files);
        let named = self.files.link_targets(path).into_iter().chain([PathBuf::from(path)]);
        let changed = named.filter_map(|named| {
            Some(self.changed(&named).find(|saved| !ignored.is_cache(saved, &named))?.change.path.clone())
        });
        match changed.min() {
            Some(changed) => Ruling::new(false, format!("{changed} was changed")),
            None => Ruling::new(true, format!("nothing changed in ./{path}")),
        }
    }

    /// The changes to a file, or to anything in a folder.
    fn changed(&self, path: &Path) -> impl Iterator<Item = &SavedChange> {
        self.evidence.changes.iter().filter(move |saved| Path::new(&saved.change.path).starts_with(path))
    }

    fn ran(&self, pattern: &Pattern) -> Ruling {
        self.first_tool_use("no such command was run", |index, call| {
            let mut scripts = call.shell_commands().into_iter().enumerate().filter(|_| !call.was_refused());
            scripts.find_map(|(number, script)| {
                let found = pattern.find(&script, Case::Respect)?;
                Some(matched(&script, found.clone()).at(Moment::in_script((index, number), found.start)))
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
            Some(ruling.at(Moment::of_call(index)))
        })
    }

    fn read(&self, path: &str) -> Ruling {
        let opened = self.evidence.opened.get(path).copied();
        if let (None, Some(opened)) = (&self.evidence.transcript, opened) {
            return Ruling::new(opened, format!("the agent {} {path}", if opened { "opened" } else { "never opened" }));
        }
        let text_of = |path: &str| {
            let versions = [self.files.original(path), self.files.read(Area::Workspace, path)];
            let texts = versions.into_iter().flatten().flatten().map(|file| text::decode_lossy(&file.bytes));
            texts.reduce(|before, now| if before == now { now } else { format!("{before}\n{now}") })
        };
        let real = self.files.link_targets(path).pop().and_then(|real| real.to_str().map(str::to_owned));
        let was_there = |path: &str| matches!(self.files.original(path), Ok(Some(_)) | Err(_));
        let workspace = Workspace { root: self.evidence.root.as_ref(), text_of: &text_of, was_there: &was_there };
        let target = Target::new(real.as_deref().unwrap_or(path), opened, workspace);
        self.first_tool_use(&format!("{path} was not read"), |index, tool_use| {
            let (command, offset) = target.read_by(tool_use, self.opened_by(index, tool_use).as_ref())?;
            let how = tool_use.shell_commands().into_iter().nth(command).unwrap_or_else(|| tool_use.name.clone());
            Some(
                Ruling::new(true, format!("{path} was read by `{}`", excerpt(&how, QUOTE_CHARS)))
                    .at(Moment::in_script((index, command), offset)),
            )
        })
    }

    /// The files that a call's scripts opened, if all of those were seen to run.
    fn opened_by(&self, index: usize, call: &ToolUse) -> Option<BTreeSet<&str>> {
        let (starts, scripts) = (self.evidence.starts.as_ref()?, call.shell_commands().len());
        let opens = starts
            .opens
            .as_ref()
            .filter(|_| scripts > 0 && (0..scripts).all(|it| starts.seen.contains(&(index, it))))?;
        Some(opens.range((index, 0)..(index + 1, 0)).flat_map(|(_, paths)| paths).map(String::as_str).collect())
    }

    fn first_tool_use(&self, otherwise: &str, test: impl Fn(usize, &ToolUse) -> Option<Ruling>) -> Ruling {
        let Some(transcript) = &self.evidence.transcript else { return Ruling::new(Truth::Unknown, NO_TRANSCRIPT) };
        let found = transcript.tool_uses().enumerate().find_map(|(index, tool_use)| test(index, tool_use));
        found.unwrap_or_else(|| Ruling::new(false, otherwise))
    }
}

/// A true ruling that quotes the match with what stands around it on its line.
pub(super) fn matched(text: &str, found: Range<usize>) -> Ruling {
    let line_start = text[..found.start].rfind('\n').map_or(0, |index| index + 1);
    let line_end = text[found.end..].find('\n').map_or(text.len(), |index| found.end + index);
    let start = line_start.max(text.floor_char_boundary(found.start.saturating_sub(QUOTE_CHARS / 3)));
    let quote = format!("`{}`", excerpt(&text[start..line_end], QUOTE_CHARS));
    Ruling { matched: Some(text[found].chars().take(QUOTE_CHARS).collect()), ..Ruling::new(true, quote) }
}
