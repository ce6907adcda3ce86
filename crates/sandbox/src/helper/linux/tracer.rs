//! Records each program that a cell's processes try to start, what led to it, and the workspace files that they open.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::Result;
use nix::unistd::Pid;
use seccompiler::SeccompCmpOp::MaskedEq;
use seccompiler::SeccompRule;

use super::notify::Syscall;
use super::privileges::{Calls, argument};
use crate::helper::processes::Process;
use crate::pool::lock;
use crate::trace::{Exec, Open, Trace};

/// Calls that open a file, with the position of their path. Their flags follow it.
const OPENS: &[(i64, u8)] = &[
    (libc::SYS_openat, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 0),
];

/// Bash never calls `execve` for a name that it does not find, so this handler does, in a folder that is not there.
/// It prints what bash would, and ends with the same status.
pub const NOT_FOUND_HANDLER: (&str, &str) = (
    "BASH_FUNC_command_not_found_handle%%",
    r#"() { echo "$0: line ${BASH_LINENO[0]}: $1: command not found" >&2; exec /not-found/"$@" 2> /dev/null; }"#,
);
const NOT_FOUND: &str = "/not-found/";
/// Past this much text nothing more is recorded, so that a trial cannot fill the supervisor's memory.
const MOST_BYTES: usize = 64 << 20;

pub struct Tracer {
    workspace: PathBuf,
    recording: Mutex<Recording>,
}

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
    pub fn new(workspace: PathBuf) -> Self {
        Self { workspace, recording: Mutex::default() }
    }

    /// Adds the calls that it must be shown.
    pub fn add_calls(calls: &mut Calls, with_opens: bool) -> Result<()> {
        calls.insert(libc::SYS_execve, Vec::new());
        for &(call, path) in OPENS.iter().filter(|_| with_opens) {
            let reads_a_file = argument(path + 1, MaskedEq((libc::O_WRONLY | libc::O_DIRECTORY) as u64), 0)?;
            calls.entry(call).or_default().push(SeccompRule::new(vec![reads_a_file])?);
        }
        Ok(())
    }

    pub fn expect_opens(&self) {
        lock(&self.recording).trace.opens.get_or_insert_default();
    }

    pub fn expect(&self, command: &Command) {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let variable = |(name, value): (&std::ffi::OsStr, Option<&std::ffi::OsStr>)| {
            format!("{}={}", name.display(), value.unwrap_or_default().display())
        };
        let mut recording = lock(&self.recording);
        recording.variables = command.get_envs().map(variable).collect();
        recording.starting = Some(Exec {
            file: command.get_program().into(),
            real: Some(command.get_program().into()),
            argv: words.map(|word| word.to_string_lossy().into_owned()).collect(),
            folder: command.get_current_dir().unwrap_or(Path::new("")).into(),
            ..Exec::default()
        });
    }

    /// Any call that is not one of its own is passed over.
    pub fn record(&self, call: &Syscall) {
        let opened = self.file_opened_by(call);
        let Some(process) =
            (opened.is_some() || call.number == libc::SYS_execve).then(|| Process::of(call.thread)).flatten()
        else {
            return;
        };
        let mut recording = lock(&self.recording);
        let is_command = process.parent == std::process::id() && process.group == process.id;
        if recording.bytes > MOST_BYTES {
            recording.trace.is_cut_short = true;
        } else if let Some(path) = opened {
            recording.add_open(process, path);
        } else if let Some(command) = recording.starting.take_if(|_| is_command) {
            recording.command = Some(recording.push(process, command));
        } else {
            recording.add_exec(process, call);
        }
    }

    fn file_opened_by(&self, call: &Syscall) -> Option<String> {
        let position = usize::from(OPENS.iter().find(|(number, _)| *number == call.number)?.1);
        let path = PathBuf::from(call.string(call.arguments[position]).ok()?);
        if call.arguments[position + 1] as i32 & libc::O_WRONLY != 0
            || path.is_absolute() && !path.starts_with(&self.workspace)
        {
            return None;
        }
        let folder = if position == 0 { libc::AT_FDCWD } else { call.arguments[0] as i32 };
        let real = call.resolve(folder, &path, true).ok().filter(|real| real.is_file())?;
        Some(real.strip_prefix(&self.workspace).ok()?.to_str()?.to_owned())
    }

    pub fn note_refusal(&self, path: PathBuf) {
        lock(&self.recording).trace.refused.get_or_insert(path);
    }

    pub fn start_afresh(&self, kept: &[Pid]) {
        *lock(&self.recording) = Recording { kept: kept.to_vec(), ..Recording::default() };
    }

    /// What has been recorded since the last call.
    pub fn take(&self) -> Trace {
        let mut recording = lock(&self.recording);
        let fresh = Recording { kept: recording.kept.clone(), ..Recording::default() };
        std::mem::replace(&mut *recording, fresh).trace
    }
}

impl Recording {
    fn add_exec(&mut self, process: Process, call: &Syscall) {
        let [file, argv, variables, ..] = call.arguments;
        let (Ok(file), Ok(folder)) = (call.string(file), fs::read_link(call.entry("cwd"))) else { return };
        let mut argv: Vec<_> = call.strings(argv).collect();
        let mut file = folder.join(file);
        let real = file.canonicalize().ok();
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
            (earlier.file, earlier.real) = (file, real);
            return;
        }
        let parent = self.origin_of(process);
        if parent.is_some() {
            let settings = call.strings(variables).filter(|variable| !self.variables.contains(variable)).collect();
            self.push(process, Exec { parent, file, real, argv, folder, settings });
        }
    }

    fn add_open(&mut self, process: Process, path: String) {
        let (exec, size) = (self.origin_of(process), size_of::<Open>() + path.len());
        if let Some((exec, opens)) = exec.zip(self.trace.opens.as_mut())
            && opens.insert(Open { exec, path })
        {
            self.bytes += size;
        }
    }

    /// The latest exec of the process or of its nearest ancestor. One that comes from the setup has none.
    fn origin_of(&self, process: Process) -> Option<usize> {
        let supervisor = std::process::id();
        let parent_of = |child: &Process| Some(child.parent).filter(|&id| id != supervisor).and_then(Process::of);
        let mut ancestors = std::iter::successors(Some(process), parent_of);
        let is_kept = |process: &Process| self.kept.iter().any(|group| group.as_raw().cast_unsigned() == process.group);
        match ancestors.find(|&ancestor| self.exec_of(ancestor).is_some() || is_kept(&ancestor)) {
            Some(ancestor) => self.exec_of(ancestor),
            // An orphan has lost its ancestors, and is known by its process group.
            None => self.latest.get(&process.group).map(|&(_, index)| index).or(self.command),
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
