//! From the sandbox's trace to the programs that each of the agent's commands started.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use dreamcheck_sandbox::{Exec, Open, Trace};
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

struct ToolScript {
    place: ScriptPlace,
    text: String,
    letters: String,
    /// It was given to an MCP server, which may run it anywhere.
    is_remote: bool,
}

/// `None` if the sandbox saw nothing.
pub fn attribute(trace: &Trace, transcript: Option<&Transcript>, caller: Caller, root: &Path) -> Option<Starts> {
    let execs = &trace.execs;
    execs.first()?;
    let scripts = scripts_of(transcript);
    let mut starts = Starts { is_cut_short: trace.is_cut_short, ..Starts::default() };
    // For each exec: its script, and whether it is that script's own shell.
    let mut owners: Vec<Option<(&ToolScript, bool)>> = Vec::with_capacity(execs.len());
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
    for (index, exec) in execs.iter().enumerate() {
        let Some(parent) = exec.parent else { continue };
        let inherited = owners[parent].map(|(script, _)| (script, false));
        let (script, is_direct) = match owners[index].or(inherited) {
            Some((_, true)) => continue,
            Some((script, false)) => (Some(script), owners[parent].is_some_and(|(_, is_shell)| is_shell)),
            None => (loose.that_calls(exec), true),
        };
        // A coding agent keeps helpers beside the workspace, and calls those by their full paths.
        let is_helper =
            exec.argv.first().is_some_and(|name| Path::new(name).starts_with(root.with_file_name("exchange")));
        if caller != Caller::Program && (script.is_none() || is_helper) {
            continue;
        }
        owners[index] = script.map(|script| (script, false));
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
    // A coding agent's own shell runs in the cell, so a script that left no trace was turned down.
    if caller == Caller::CodingAgent && !parents.is_empty() {
        starts.seen.extend(scripts.iter().filter(|script| !script.is_remote).map(|script| script.place));
    }
    starts.opens = trace.opens.as_ref().map(|opens| {
        let is_run = |open: &Open| programs_of(&execs[open.exec], true, root).contains(&format!("./{}", open.path));
        let read =
            opens.iter().filter_map(|open| Some((owners[open.exec]?.0.place, open))).filter(|(_, open)| !is_run(open));
        read.map(|(place, open)| (place, open.path.clone())).into_grouping_map().collect().into_iter().collect()
    });
    Some(starts)
}

fn scripts_of(transcript: Option<&Transcript>) -> Vec<ToolScript> {
    let calls = transcript.iter().flat_map(|transcript| transcript.tool_uses()).enumerate();
    let scripts = calls.filter(|(_, call)| !call.was_refused()).flat_map(|(index, call)| {
        let numbered = call.shell_commands().into_iter().enumerate();
        numbered.map(move |(number, text)| ToolScript {
            place: (index, number),
            letters: letters(&text),
            text,
            is_remote: call.name.starts_with("mcp__"),
        })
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

impl ToolScript {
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
    scripts: Vec<&'a ToolScript>,
    /// The command lines in each. They are parsed only if needed.
    lines: Option<Vec<Vec<String>>>,
    latest: usize,
}

impl<'a> LooseScripts<'a> {
    fn new(scripts: &'a [ToolScript], starts: &Starts) -> Self {
        let scripts = scripts.iter().filter(|script| !starts.seen.contains(&script.place)).collect();
        Self { scripts, lines: None, latest: 0 }
    }

    fn that_calls(&mut self, exec: &Exec) -> Option<&'a ToolScript> {
        let lines_of =
            |script: &&ToolScript| shell_syntax::calls(&script.text).iter().map(|it| it.words.join(" ")).collect();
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
    let is_missing = exec.real.is_none() || file_name(&programs[0]) == "sudo";
    if is_interpreter || is_missing && !has_children {
        let split = |word: &String| match word.strip_prefix("-m") {
            Some(module) if is_interpreter && !module.is_empty() && !module.starts_with('-') => {
                vec!["-m".into(), module.into()]
            }
            _ => vec![word.clone()],
        };
        let call = SimpleCommand { words: exec.argv.iter().flat_map(split).collect(), ..SimpleCommand::default() };
        for program in call.programs().skip(1) {
            programs.push(within(root, &exec.folder.join(program)));
            if call.words.iter().tuple_windows().any(|(flag, module)| flag == "-m" && module == program) {
                programs.push(within(root, &exec.folder.join(program.replace('.', "/") + ".py")));
            }
        }
    }
    programs.extend(exec.real.iter().filter(|real| real.starts_with(root)).map(|real| within(root, real)));
    // A program that serves as several goes by the name that it was called.
    let called = exec.argv.first().map(|name| file_name(name)).filter(|name| *name != file_name(&programs[0]));
    programs.extend(called.map(str::to_owned));
    programs.into_iter().unique().collect()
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
