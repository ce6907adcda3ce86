//! Runs an outside program in a cell, with a gateway to the model, and interprets its exit.

use std::time::Duration;

use dreamcheck_sandbox::{Area, Cell, Command, Exit, Output, Program, blocking, with_last_words};

use super::{WorkContext, stated_usage};
use crate::halt::Halt;
use crate::model::{Charge, Gateway, ModelError, Spend, Traffic};
use crate::record::Ending;
use crate::text;
use crate::transcript::Transcript;

/// `EX_TEMPFAIL`: the program says that the fault was not its own.
const TRY_AGAIN: i32 = 75;
const USAGE_FILE: &str = "usage.json";
const PROBE_TIMEOUT: Duration = Duration::from_mins(1);

/// A work context with its gateway open.
pub struct Hosted<'a> {
    pub context: WorkContext<'a>,
    pub gateway: Option<Gateway>,
    stated: Vec<Charge>,
}

pub struct Ran {
    pub ending: Ending,
    pub output: Output,
}

impl<'a> Hosted<'a> {
    pub async fn open(context: WorkContext<'a>) -> Result<Self, Halt> {
        let WorkContext { cell, model, meter, seed } = context;
        let gateway = match model {
            Some(model) => Some(Gateway::open(model.clone(), cell.listen().await?, meter.clone(), seed)),
            None => None,
        };
        Ok(Self { context, gateway, stated: Vec::new() })
    }

    /// Runs the program until it exits or the meter's clock runs out.
    pub async fn run(&mut self, command: Command) -> Result<Ran, Halt> {
        let WorkContext { cell, seed, .. } = self.context;
        let variables = self.gateway.iter().flat_map(Gateway::env);
        let command = variables
            .fold(super::with_memory(command, cell), |command, (name, value)| command.env(name, value))
            .env("DREAMCHECK_SEED", seed.to_string())
            .env("DREAMCHECK_USAGE", cell.path(Area::Exchange).join(USAGE_FILE));
        let output = cell.run(command, self.must_stop()).await;
        let output = output.map_err(|error| Halt::Error(format!("the command could not run: {error}")))?;

        let cause = cause_of(&output);
        let ending = match output.exit {
            Exit::Code(0) => Ending::Finished,
            Exit::TimedOut => Ending::OutOfTime,
            _ => Ending::Failed(cause.clone()),
        };
        // A bad usage file is fatal only after a clean exit, because a program that died may have left it half written.
        if let (Err(error), Ending::Finished) = (self.take_statement(), &ending) {
            return Err(Halt::Fatal(format!("{error:#}; mend the program, and start a new run")));
        }
        match output.exit {
            Exit::Code(TRY_AGAIN) => Err(Halt::Error(cause)),
            _ => Ok(Ran { ending, output }),
        }
    }

    /// As [`Hosted::run`], for the suite's own program. It has not failed if it crashed for want of a hidden module.
    pub async fn run_own(&mut self, program: &Program, command: Command) -> Result<Ran, Halt> {
        let ran = self.run(command).await?;
        if let Ending::Failed(cause) = &ran.ending {
            let WorkContext { cell, meter, .. } = self.context;
            meter.clock().untimed(ensure_nothing_was_hidden(cell, program, &ran.output, cause)).await?;
        }
        Ok(ran)
    }

    /// Takes what the program has said that it spent, and empties the file for its next start.
    fn take_statement(&mut self) -> anyhow::Result<()> {
        let cell = self.context.cell;
        let Some(file) = cell.read(Area::Exchange, USAGE_FILE)?.filter(|file| !file.is_empty()) else { return Ok(()) };
        let charges = stated_usage::parse(&file, self.context);
        self.stated.extend(charges.as_deref().unwrap_or(&[Spend::UNKNOWN.into()]).iter().cloned());
        cell.write(Area::Exchange, USAGE_FILE, b"")?;
        charges.map(drop)
    }

    /// Resolves when time is up, or when the model is gone for good and the program could only keep asking.
    async fn must_stop(&self) {
        let expired = self.context.meter.clock().expired();
        match &self.gateway {
            Some(gateway) => tokio::select! { () = expired => {}, () = gateway.halted() => {} },
            None => expired.await,
        }
    }

    /// Closes the gateway, settles the meter, and gives what the gateway saw.
    ///
    /// An error at the gateway replaces `result`, because a program whose model went away has not failed. One that
    /// gave up at a full context window has failed, even if it took the server's words for an outage.
    pub async fn close(mut self, result: Result<Ending, Halt>) -> Result<(Ending, Option<Transcript>), Halt> {
        let Some(gateway) = self.gateway.take() else { return Ok((result?, None)) };
        let Traffic { transcript, error } = gateway.close().await;
        match (error, result) {
            (Some(ModelError::Overflow(cause)), Err(Halt::Error(_))) => Ok((Ending::Failed(cause), transcript)),
            (None | Some(ModelError::Overflow(_)), result) => Ok((result?, transcript)),
            (Some(error), _) => Err(error.into()),
        }
    }
}

impl Drop for Hosted<'_> {
    /// Charges what the program stated, unless the gateway metered it. This is in `drop` so that Ctrl-C cannot skip it.
    fn drop(&mut self) {
        // An error is ignored, because a statement that cannot be read has been counted as unknown.
        self.take_statement().ok();
        if self.context.meter.total().is_none() {
            self.stated.drain(..).for_each(|charge| self.context.meter.charge(charge));
        }
    }
}

/// Runs one program from start to finish, and leaves none of its processes behind.
pub async fn run_program(context: WorkContext<'_>, program: &Program) -> Result<Ending, Halt> {
    let mut hosted = Hosted::open(context).await?;
    let ran = hosted.run_own(program, Command::program(program)).await;
    context.cell.stop_processes().await?;
    Ok(hosted.close(ran.map(|ran| ran.ending)).await?.0)
}

/// How the program ended, with its last words. What it says that it lacks is kept too, since Node buries that.
fn cause_of(output: &Output) -> String {
    let (ended, said) = (format!("the command {}", output.exit), end_of(&output.stderr));
    let cause = with_last_words(&ended, &output.stderr);
    match Program::lack_told_in(&said) {
        Some(lack) if Program::lack_told_in(&cause).is_none() => format!("{cause} ({})", text::excerpt(lack, 200)),
        _ => cause,
    }
}

/// As much of a stream as a crash takes to explain itself.
fn end_of(stream: &[u8]) -> String {
    text::decode_lossy(&stream[stream.len().saturating_sub(8 << 10)..])
}

/// Stops the run if the output misses a module that lies beside the program and that the cell cannot read.
async fn ensure_nothing_was_hidden(cell: &Cell, program: &Program, output: &Output, cause: &str) -> Result<(), Halt> {
    let (own, said) = (program.clone(), [end_of(&output.stdout), end_of(&output.stderr)].join("\n"));
    for (file, shown) in blocking(move || own.files_missed_in(&said)).await {
        // The cell itself is asked, because only it knows what a `wrapper` shows.
        let read = Command::shell(r#": < "$FILE""#).env("FILE", &file);
        if cell.run(read, tokio::time::sleep(PROBE_TIMEOUT)).await?.exit == Exit::Code(1) {
            let name = shown.to_string_lossy();
            return Err(Halt::Fatal(format!(
                "the sandbox hid {name}, which the command loads; add `read = [{name:?}]` under [sandbox]. \
                 Without it, {cause}"
            )));
        }
    }
    Ok(())
}
