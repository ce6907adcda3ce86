//! From the sandbox's trace to the programs that each of the agent's commands started.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use dreamcheck_sandbox::{Exec, Trace};
use itertools::Itertools;

use super::shell_syntax::{self, SimpleCommand, file_name, is_interpreter, is_shell};
use crate::record::{ScriptPlace, Start, Starts};
use crate::transcript::Transcript;

/// Claude Code's shell starts its own search programs, with options of its own, in place of the usual ones.
const STAND_INS: &[(&str, &str)] = &[("ugrep", "grep"), ("bfs", "find")];

/// Whose commands the cell was given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// Each is a script of the transcript.
    Model,
    /// A coding agent, which also starts programs for its own ends, such as `git status`. Those do not count.
    CodingAgent,
    /// The user's program. All that it starts counts.
    Program,
}

struct Script {
    place: ScriptPlace,
    text: String,
    letters: String,
}

/// `None` if the sandbox saw nothing.
pub fn attribute(trace: &Trace, transcript: Option<&Transcript>, caller: Caller, root: &Path) -> Option<Starts> {
    let execs = &trace.execs;
    execs.first()?;
    let scripts = scripts_of(transcript);
    let mut starts = Starts { is_cut_short: trace.is_cut_short, ..Starts::default() };
    // For each exec: its script, and whether it is that script's own shell.
    let mut owners: Vec<Option<(&Script, bool)>> = Vec::with_capacity(execs.len());
    for exec in execs {
        let owner = match exec.parent.and_then(|parent| owners[parent]) {
            Some((script, by_shell)) => Some((script, by_shell && script.is_run_by(&letters_given_to(exec)))),
            None if exec.parent.is_none() && caller != Caller::Model => None,
            None => {
                let given = letters_given_to(exec);
                let unseen = scripts.iter().filter(|script| !starts.seen.contains(&script.place));
                let longest = unseen.filter(|script| script.is_run_by(&given)).rev().max_by_key(|it| it.letters.len());
                longest.map(|script| (script, true))
            }
        };
        starts.seen.extend(owner.map(|(script, _)| script.place));
        owners.push(owner);
    }

    let parents: HashSet<_> = execs.iter().filter_map(|exec| exec.parent).collect();
    let mut loose = LooseScripts::new(&scripts, &starts);
    for (index, (exec, parent)) in
        execs.iter().enumerate().filter_map(|(index, exec)| Some((index, (exec, exec.parent?))))
    {
        let (script, is_direct) = match owners[index] {
            Some((_, true)) => continue,
            Some((script, false)) => (Some(script), owners[parent].is_some_and(|(_, is_shell)| is_shell)),
            None if caller == Caller::Program => (loose.that_calls(exec), true),
            None => continue,
        };
        let is_set_by_script = |setting: &&String| {
            let name = setting.split_inclusive('=').next().unwrap_or_default();
            script.is_some_and(|script| script.text.contains(name))
        };
        let stood_for = script.and_then(|script| script.command_replaced_by(exec));
        let exec = stood_for.as_ref().unwrap_or(exec);
        starts.starts.push(Start {
            script: script.map(|script| script.place),
            programs: programs_of(exec, parents.contains(&index), root),
            line: exec.settings.iter().filter(is_set_by_script).chain(&exec.argv).join(" "),
            is_direct,
        });
    }
    // A program that ran one of its scripts in the cell ran them all there, or not at all.
    if caller == Caller::Program && starts.starts.iter().any(|start| start.script.is_some()) {
        starts.seen.extend(scripts.iter().map(|script| script.place));
    }
    Some(starts)
}

fn scripts_of(transcript: Option<&Transcript>) -> Vec<Script> {
    let calls = transcript.iter().flat_map(|transcript| transcript.tool_uses()).enumerate();
    let scripts = calls.filter(|(_, call)| !call.was_refused()).flat_map(|(index, call)| {
        let numbered = call.shell_commands().into_iter().enumerate();
        numbered.map(move |(number, text)| Script { place: (index, number), letters: letters(&text), text })
    });
    scripts.collect()
}

/// Scripts are compared by their letters and digits, because agents' programs quote them anew and redirect their input.
fn letters(script: &str) -> String {
    script.replace("/dev/null", "").chars().filter(|c| c.is_alphanumeric()).collect()
}

fn letters_given_to(exec: &Exec) -> Vec<String> {
    let is_given_a_script = exec.argv.iter().any(|word| word.starts_with('-') && word.contains('c'));
    if !is_shell(&exec.file.to_string_lossy()) || !is_given_a_script {
        return Vec::new();
    }
    exec.argv.iter().skip(1).filter(|word| !word.starts_with('-')).take(1).map(|word| letters(word)).collect()
}

impl Script {
    /// The command as it was written, if this exec is a stand-in for it.
    fn command_replaced_by(&self, exec: &Exec) -> Option<Exec> {
        let (_, name) =
            STAND_INS.iter().find(|(stand_in, _)| exec.argv.first().is_some_and(|first| first == stand_in))?;
        let mut written = shell_syntax::calls(&self.text).into_iter().map(|command| command.words);
        let written =
            written.find(|words| words.first().is_some_and(|first| first == name) && exec.argv.ends_with(&words[1..]));
        let argv = written.unwrap_or_else(|| [&[(*name).to_owned()], &exec.argv[1..]].concat());
        Some(Exec { file: name.into(), argv, ..exec.clone() })
    }

    /// An agent's program may put commands of its own before the script, or all round an `eval` of it.
    fn is_run_by(&self, given: &[String]) -> bool {
        let is_wrapped =
            |given: &String| given.ends_with(&self.letters) || given.contains(&format!("eval{}", self.letters));
        given.iter().any(|given| *given == self.letters || !self.letters.is_empty() && is_wrapped(given))
    }
}

/// The scripts that no shell was seen to be given: a program may split them into words itself, or feed them to one shell.
struct LooseScripts<'a> {
    scripts: Vec<&'a Script>,
    /// The command lines in each. They are parsed only if needed.
    lines: Option<Vec<Vec<String>>>,
    latest: usize,
}

impl<'a> LooseScripts<'a> {
    fn new(scripts: &'a [Script], starts: &Starts) -> Self {
        let scripts = scripts.iter().filter(|script| !starts.seen.contains(&script.place)).collect();
        Self { scripts, lines: None, latest: 0 }
    }

    fn that_calls(&mut self, exec: &Exec) -> Option<&'a Script> {
        let lines_of =
            |script: &&Script| shell_syntax::calls(&script.text).iter().map(|it| it.words.join(" ")).collect();
        let lines = self.lines.get_or_insert_with(|| self.scripts.iter().map(lines_of).collect());
        let line = exec.argv.join(" ");
        self.latest += lines[self.latest..].iter().position(|lines| lines.contains(&line))?;
        Some(self.scripts[self.latest])
    }
}

/// What a launcher starts is an exec of its own. So its words are gone by only if it started nothing, as when it is missing.
fn programs_of(exec: &Exec, has_children: bool, root: &Path) -> Vec<String> {
    let mut programs =
        vec![if exec.file.is_absolute() { within(root, &exec.file) } else { exec.file.display().to_string() }];
    let is_interpreter = is_interpreter(&programs[0]);
    // `sudo` is as good as missing, since it cannot gain its privileges in a sandbox.
    let is_missing = !exec.exists || file_name(&programs[0]) == "sudo";
    if is_interpreter || is_missing && !has_children {
        let call = SimpleCommand { words: exec.argv.clone(), ..SimpleCommand::default() };
        programs.extend(call.programs().skip(1).map(|program| within(root, &exec.folder.join(program))));
    }
    // A program that serves as several goes by the name that it was called.
    let called = exec.argv.first().map(|name| file_name(name)).filter(|name| *name != file_name(&programs[0]));
    programs.extend(called.map(str::to_owned));
    programs
}

/// A path without `.` or `..`, and starting with `./` if it lies in the workspace.
pub(super) fn within(root: &Path, path: &Path) -> String {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain.strip_prefix(root).map_or_else(|_| plain.display().to_string(), |inside| format!("./{}", inside.display()))
}
