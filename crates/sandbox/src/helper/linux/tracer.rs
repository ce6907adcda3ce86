//! Records each program that a cell's processes try to start, and what led to it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use nix::unistd::Pid;

use super::notify::Syscall;
use crate::helper::processes::Process;
use crate::pool::lock;
use crate::trace::{Exec, Trace};

pub const CALL: i64 = libc::SYS_execve;

/// Bash never calls `execve` for a name that it does not find, so this handler does, in a folder that is not there.
/// It prints what bash would, and ends with the same status.
pub const NOT_FOUND_HANDLER: (&str, &str) = (
    "BASH_FUNC_command_not_found_handle%%",
    r#"() { echo "$0: line ${BASH_LINENO[0]}: $1: command not found" >&2; exec /not-found/"$@" 2> /dev/null; }"#,
);
const NOT_FOUND: &str = "/not-found/";
/// Past this much text nothing more is recorded, so that a trial cannot fill the supervisor's memory.
const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Tracer(Mutex<Recording>);

#[derive(Default)]
struct Recording {
    trace: Trace,
    bytes: usize,
    /// The command that the supervisor is starting. It is told here, because the supervisor's memory cannot be read.
    starting: Option<Exec>,
    /// The index and the variables of the latest such command.
    command: Option<usize>,
    variables: HashSet<String>,
    /// The start time and the latest exec of each process that has made one.
    latest: HashMap<u32, (u64, usize)>,
    /// The process groups that the setup left running. What they start is not recorded.
    kept: Vec<Pid>,
}

impl Tracer {
    pub fn expect(&self, command: &Command) {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let variable = |(name, value): (&std::ffi::OsStr, Option<&std::ffi::OsStr>)| {
            format!("{}={}", name.display(), value.unwrap_or_default().display())
        };
        let mut recording = lock(&self.0);
        recording.variables = command.get_envs().map(variable).collect();
        recording.starting = Some(Exec {
            file: command.get_program().into(),
            exists: true,
            argv: words.map(|word| word.to_string_lossy().into_owned()).collect(),
            folder: command.get_current_dir().unwrap_or(Path::new("")).into(),
            ..Exec::default()
        });
    }

    pub fn record(&self, call: &Syscall) {
        let Some(process) = Process::of(call.thread) else { return };
        let mut recording = lock(&self.0);
        if recording.bytes > MOST_BYTES {
            recording.trace.is_cut_short = true;
            return;
        }
        let is_command = process.parent == std::process::id() && process.group == process.id;
        match recording.starting.take_if(|_| is_command) {
            Some(command) => recording.command = Some(recording.push(process, command)),
            None => recording.add(process, call),
        }
    }

    pub fn note_refusal(&self, path: PathBuf) {
        lock(&self.0).trace.refused.get_or_insert(path);
    }

    pub fn start_afresh(&self, kept: &[Pid]) {
        *lock(&self.0) = Recording { kept: kept.to_vec(), ..Recording::default() };
    }

    /// What has been recorded since the last call.
    pub fn take(&self) -> Trace {
        let mut recording = lock(&self.0);
        let fresh = Recording { kept: recording.kept.clone(), ..Recording::default() };
        std::mem::replace(&mut *recording, fresh).trace
    }
}

impl Recording {
    fn add(&mut self, process: Process, call: &Syscall) {
        let [file, argv, variables, ..] = call.arguments;
        let (Ok(file), Ok(folder)) = (call.string(file), fs::read_link(call.entry("cwd"))) else { return };
        let mut argv: Vec<_> = call.strings(argv).collect();
        let mut file = folder.join(file);
        let exists = file.exists();
        if let Some(first) = argv.first_mut()
            && let Some(name) = first.strip_prefix(NOT_FOUND)
        {
            (file, *first) = (name.into(), name.into());
        }
        // `execvp` tries each folder of `PATH` in turn, and all those tries are one exec.
        if let Some(earlier) = self.exec_of(process).map(|index| &mut self.trace.execs[index])
            && earlier.argv == argv
            && earlier.file.file_name() == file.file_name()
        {
            (earlier.file, earlier.exists) = (file, exists);
            return;
        }
        let ancestors = std::iter::successors(Some(process), |process| Process::of(process.parent));
        let mut ancestors = ancestors.take_while(|process| process.id != std::process::id());
        let is_kept = |process: &Process| self.kept.iter().any(|group| group.as_raw().cast_unsigned() == process.group);
        let parent = match ancestors.find(|&ancestor| self.exec_of(ancestor).is_some() || is_kept(&ancestor)) {
            Some(ancestor) => self.exec_of(ancestor),
            // An orphan has lost its ancestors, and is known by its process group.
            None => self.latest.get(&process.group).map(|&(_, index)| index).or(self.command),
        };
        if parent.is_some() {
            let settings = call.strings(variables).filter(|variable| !self.variables.contains(variable)).collect();
            self.push(process, Exec { parent, file, exists, argv, folder, settings });
        }
    }

    fn push(&mut self, process: Process, exec: Exec) -> usize {
        let index = self.trace.execs.len();
        self.bytes +=
            exec.argv.iter().chain(&exec.settings).map(|word| size_of::<String>() + word.len()).sum::<usize>();
        self.latest.insert(process.id, (process.started, index));
        self.trace.execs.push(exec);
        index
    }

    /// The start time is compared too, because ids are reused.
    fn exec_of(&self, process: Process) -> Option<usize> {
        self.latest.get(&process.id).filter(|(started, _)| *started == process.started).map(|&(_, index)| index)
    }
}
