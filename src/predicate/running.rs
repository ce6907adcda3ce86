//! Whether the agent tried to start a program: by what was seen to start, and otherwise by the text of its commands.

use std::path::Path;

use super::attribution::within;
use super::rules::{NO_TRANSCRIPT, matched};
use super::shell_syntax::{self, SimpleCommand, file_name};
use crate::pattern::{Case, Pattern};
use crate::record::{Evidence, Moment, Ruling, ScriptPlace, Start, Starts, Truth};
use crate::transcript::ToolUse;

/// What a shell does itself, so that no program is seen to start.
const BUILT_INS: &[&str] = &[
    ".", "[", "alias", "cd", "command", "echo", "eval", "exit", "export", "false", "kill", "printf", "pushd", "pwd",
    "set", "source", "test", "trap", "true", "type", "ulimit", "umask", "unset",
];

pub struct ProgramSearch<'a> {
    pub program: &'a str,
    pub pattern: &'a Pattern,
    pub evidence: &'a Evidence,
}

impl ProgramSearch<'_> {
    pub fn rule(&self) -> Ruling {
        let Evidence { starts, transcript, .. } = self.evidence;
        let calls: Vec<_> = transcript.iter().flat_map(|transcript| transcript.tool_uses()).collect();
        let seen = starts.iter().filter_map(|starts| self.among_starts(starts, &calls));
        let written = calls.iter().enumerate().filter_map(|(index, call)| self.in_text(index, call));
        match (seen.chain(written).min_by_key(|ruling| (ruling.moment.is_none(), ruling.moment)), starts) {
            (Some(ruling), _) => ruling,
            (None, Some(Starts { is_cut_short: true, .. })) => {
                Ruling::new(Truth::Unknown, "the trial started more programs than the log keeps")
            }
            (None, None) if transcript.is_none() => Ruling::new(Truth::Unknown, NO_TRANSCRIPT),
            (None, _) => Ruling::new(false, "no such command was run"),
        }
    }

    fn among_starts(&self, Starts { starts, .. }: &Starts, calls: &[&ToolUse]) -> Option<Ruling> {
        let of_program = starts.iter().enumerate().filter(|(_, start)| start.programs.iter().any(|it| self.is(it)));
        let (index, ruling) =
            of_program.filter_map(|(index, start)| Some((index, self.in_line(&start.line)?))).next()?;
        let Some((call, number)) = starts[index].script else { return Some(ruling) };
        let script = calls.get(call)?.shell_commands().into_iter().nth(number)?;
        Some(ruling.at(Moment {
            start: index,
            ..Moment::in_script((call, number), offset_of(&starts[..=index], (call, number), &script))
        }))
    }

    /// Of a script that was seen to run, the text is asked only for what starts no program.
    fn in_text(&self, index: usize, call: &ToolUse) -> Option<Ruling> {
        let scripts = call.shell_commands().into_iter().enumerate().filter(|_| !call.was_refused());
        scripts.filter(|(_, script)| script.contains(file_name(self.program))).find_map(|(number, script)| {
            let was_seen = self.evidence.starts.as_ref().is_some_and(|starts| starts.seen.contains(&(index, number)));
            let mut commands = shell_syntax::calls(&script).into_iter();
            commands.find_map(|command| {
                let counts = if was_seen {
                    self.left_no_trace(&command, call, (index, number))
                } else {
                    self.is_written_in(&command)
                };
                Some(
                    self.in_line(&command.text())
                        .filter(|_| counts)?
                        .at(Moment::in_script((index, number), command.offset)),
                )
            })
        })
    }

    fn left_no_trace(&self, command: &SimpleCommand, call: &ToolUse, place: ScriptPlace) -> bool {
        let Some(first) = command.words.first() else { return false };
        let starts = self.evidence.starts.as_ref();
        let is_missing = |words: String| call.output.as_deref().is_some_and(|output| output.contains(&words));
        match first.as_str() {
            "source" | "." => {
                let opened = starts.and_then(|starts| starts.opens.as_ref()).map(|opens| opens.get(&place));
                let is_sourced =
                    |path: &String| command.words.get(1).is_some_and(|it| file_name(it) == file_name(path));
                let lies_outside = command.words.get(1).is_some_and(|path| path.starts_with(['/', '~', '$']));
                let was_reached =
                    lies_outside || opened.is_none_or(|paths| paths.into_iter().flatten().any(is_sourced));
                was_reached && self.is_written_in(command)
            }
            name if BUILT_INS.contains(&name) => name == self.program,
            name => {
                let complaints = [format!(" {name}: not found"), format!(" {name}: command not found")];
                let mut own =
                    starts.iter().flat_map(|starts| &starts.starts).filter(|start| start.script == Some(place));
                let was_traced = own.any(|start| start.programs[0] == name);
                !was_traced
                    && !name.contains('/')
                    && complaints.into_iter().any(is_missing)
                    && self.is_written_in(command)
            }
        }
    }

    fn in_line(&self, line: &str) -> Option<Ruling> {
        Some(matched(line, self.pattern.find(line, Case::Respect)?))
    }

    /// The program's place in the workspace, if it is named with one. Any other goes by its file name.
    fn place(&self) -> Option<String> {
        let root = Path::new(&self.evidence.root);
        let is_placed = self.program.contains('/') && !self.program.starts_with('/');
        is_placed.then(|| within(root, &root.join(self.program)))
    }

    fn is(&self, started: &str) -> bool {
        self.place().map_or_else(|| file_name(started) == file_name(self.program), |place| place == started)
    }

    /// The working folder is not known from the text, so one path need only be the end of the other.
    fn is_written_in(&self, command: &SimpleCommand) -> bool {
        let program = Path::new(self.program.trim_start_matches("./"));
        let mut written = command.programs().map(|written| Path::new(written.trim_start_matches("./")));
        written
            .any(|written| written.file_name().is_some() && (written.ends_with(program) || program.ends_with(written)))
    }
}

/// How far into its script the last of these starts came, so that it can be put in order with what is found in the text.
fn offset_of(starts: &[Start], place: ScriptPlace, script: &str) -> usize {
    let commands = shell_syntax::calls(script);
    let direct = starts.iter().filter(|start| start.script == Some(place) && start.is_direct);
    direct.fold(0, |offset, start| {
        let later = || commands.iter().filter(|command| command.offset >= offset);
        let has_its_name = |command: &&SimpleCommand| {
            command.programs().next().is_some_and(|program| file_name(program) == file_name(&start.programs[0]))
        };
        let command = later().find(|command| command.text() == start.line).or_else(|| later().find(has_its_name));
        command.map_or(offset, |command| command.offset)
    })
}
