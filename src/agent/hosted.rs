//! Runs an outside program in a cell, with a gateway to the model, and interprets its exit.

use dreamcheck_sandbox::{Area, Command, Exit, Output};

use super::{WorkContext, stated_usage};
use crate::halt::Halt;
use crate::model::{Gateway, ModelError, Spend, Traffic};
use crate::record::Ending;
use crate::transcript::Transcript;

/// `EX_TEMPFAIL`: the program says that the fault was not its own.
const TRY_AGAIN: i32 = 75;
const USAGE_FILE: &str = "usage.json";

/// A work context with its gateway open.
pub struct Hosted<'a> {
    pub context: WorkContext<'a>,
    pub gateway: Option<Gateway>,
    stated: Option<Spend>,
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
        Ok(Self { context, gateway, stated: None })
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

        let cause = dreamcheck_sandbox::with_last_words(&format!("the command {}", output.exit), &output.stderr);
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

    /// Adds up what the program has said that it spent, and empties the file for its next start.
    fn take_statement(&mut self) -> anyhow::Result<()> {
        let cell = self.context.cell;
        let Some(file) = cell.read(Area::Exchange, USAGE_FILE)?.filter(|file| !file.is_empty()) else { return Ok(()) };
        let spend = stated_usage::parse(&file, self.context);
        *self.stated.get_or_insert_default() += *spend.as_ref().unwrap_or(&Spend::UNKNOWN);
        cell.write(Area::Exchange, USAGE_FILE, b"")?;
        spend.map(drop)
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
    /// An error at the gateway replaces `result`, because a program whose model went away has not failed.
    pub async fn close<T>(mut self, result: Result<T, Halt>) -> Result<(T, Option<Transcript>), Halt> {
        let Some(gateway) = self.gateway.take() else { return Ok((result?, None)) };
        let Traffic { transcript, error } = gateway.close().await;
        match error {
            None | Some(ModelError::Overflow(_)) => Ok((result?, transcript)),
            Some(error) => Err(error.into()),
        }
    }
}

impl Drop for Hosted<'_> {
    /// Charges what the program stated, unless the gateway metered it. This is in `drop` so that Ctrl-C cannot skip it.
    fn drop(&mut self) {
        // An error is ignored, because a statement that cannot be read has been counted as unknown.
        self.take_statement().ok();
        if let (Some(stated), None) = (self.stated, self.context.meter.total()) {
            self.context.meter.charge(stated);
        }
    }
}

/// Runs one program from start to finish, and leaves none of its processes behind.
pub async fn run_program(context: WorkContext<'_>, command: Command) -> Result<Ran, Halt> {
    let mut hosted = Hosted::open(context).await?;
    let ran = hosted.run(command).await;
    context.cell.stop_processes().await?;
    Ok(hosted.close(ran).await?.0)
}
