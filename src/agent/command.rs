//! The user's own program as the agent: the prompt on stdin, the answer on stdout.

use dreamcheck_sandbox::{Area, CellFiles, Command, Program};

use super::hosted::{Hosted, Ran};
use super::{Agent, AgentKind, Assignment, Attempt, Dialogue, WorkContext};
use crate::halt::Halt;
use crate::model::Gateway;
use crate::record::Ending;
use crate::text;
use crate::transcript::{self, Transcript};

const TRANSCRIPT_FILE: &str = "transcript";
const SYSTEM_FILE: &str = "system";
const SYSTEM_VARIABLE: &str = "DREAMCHECK_SYSTEM";
const SYSTEM_FILE_VARIABLE: &str = "DREAMCHECK_SYSTEM_FILE";
/// The most that Linux passes to a program in one variable, with its name, its `=` and its closing NUL.
const VARIABLE_BYTES: usize = 128 << 10;

/// The program is started once for each user turn, in the same workspace and home.
pub struct CommandAgent<'a> {
    hosted: Hosted<'a>,
    program: &'a Program,
    command: Command,
    /// What it printed on each turn.
    answers: Vec<String>,
    /// What it wrote to `$DREAMCHECK_TRANSCRIPT` on each turn.
    written: anyhow::Result<Vec<Transcript>>,
    warnings: Vec<String>,
}

impl<'a> CommandAgent<'a> {
    pub async fn start(
        program: &'a Program,
        context: WorkContext<'a>,
        assignment: Assignment<'_>,
    ) -> Result<Self, Halt> {
        let exchange = context.cell.path(Area::Exchange);
        context.cell.write(Area::Exchange, SYSTEM_FILE, assignment.system.as_bytes())?;
        let mut command = Command::program(program)
            .env(SYSTEM_FILE_VARIABLE, exchange.join(SYSTEM_FILE))
            .env("DREAMCHECK_TRIAL", assignment.id)
            .env("DREAMCHECK_TRANSCRIPT", exchange.join(TRANSCRIPT_FILE));
        let mut warnings = Vec::new();
        if fits_a_variable(assignment.system) {
            command = command.env(SYSTEM_VARIABLE, assignment.system);
        } else if !program.mentions(SYSTEM_FILE_VARIABLE) {
            warnings
                .push(format!("`system` does not fit ${SYSTEM_VARIABLE}, so it was only in ${SYSTEM_FILE_VARIABLE}"));
        }
        let hosted = Hosted::open(context).await?;
        Ok(Self { hosted, program, command, answers: Vec::new(), written: Ok(Vec::new()), warnings })
    }
}

impl Agent {
    /// Refuses a `system` that the agent would look for only where it cannot be put.
    pub fn ensure_it_can_take(&self, system: &str) -> anyhow::Result<()> {
        let AgentKind::Command(program) = &self.kind else { return Ok(()) };
        anyhow::ensure!(
            fits_a_variable(system) || !program.mentions(SYSTEM_VARIABLE) || program.mentions(SYSTEM_FILE_VARIABLE),
            "a `system` of {} bytes does not fit ${SYSTEM_VARIABLE}, which holds under 128 KiB and no NUL; \
             have the command read the file that ${SYSTEM_FILE_VARIABLE} names",
            system.len()
        );
        Ok(())
    }
}

fn fits_a_variable(system: &str) -> bool {
    SYSTEM_VARIABLE.len() + system.len() + 2 <= VARIABLE_BYTES && !system.contains('\0')
}

impl Dialogue for CommandAgent<'_> {
    async fn take_turn(&mut self, prompt: &str) -> Result<Ending, Halt> {
        let WorkContext { cell, meter, .. } = self.hosted.context;
        let turn = self.answers.len() + 1;
        let command = self.command.clone().stdin(prompt).env("DREAMCHECK_TURN", turn.to_string());
        let Ran { ending, output } = self.hosted.run_own(self.program, command).await?;
        self.answers.push(text::decode_lossy(&output.stdout).trim().to_owned());
        if let Ok(transcripts) = &mut self.written {
            match meter.clock().untimed(cell.with_files(own_transcript)).await {
                Ok(transcript) => transcripts.extend(transcript),
                Err(error) => self.written = Err(error),
            }
        }
        Ok(ending)
    }

    async fn finish(self, last_turn: Result<Ending, Halt>) -> Result<Attempt, Halt> {
        let context @ WorkContext { cell, meter, .. } = self.hosted.context;
        cell.stop_processes().await?;
        let mut warnings = self.warnings;
        warnings.extend(self.hosted.gateway.as_ref().and_then(Gateway::other_models));
        let (ending, seen_by_gateway) = self.hosted.close(last_turn).await?;

        let written = self.written.map(joined).unwrap_or_else(|error| {
            warnings.push(format!("$DREAMCHECK_TRANSCRIPT was not used: {error:#}"));
            None
        });
        if let (Some(usage), None) = (written.as_ref().and_then(|transcript| transcript.usage), meter.total()) {
            meter.charge(context.charge_for(usage));
        }
        let (mut earlier_answers, is_from_gateway) = (self.answers, written.is_none());
        let answer = earlier_answers.pop().filter(|_| ending == Ending::Finished);
        Ok(Attempt {
            ending,
            answer,
            transcript: written.or(seen_by_gateway),
            is_from_gateway,
            earlier_answers,
            warnings,
        })
    }
}

fn own_transcript(files: &CellFiles) -> anyhow::Result<Option<Transcript>> {
    let Some(file) = files.read(Area::Exchange, TRANSCRIPT_FILE)? else { return Ok(None) };
    let parsed = transcript::parse(&file.bytes)?;
    // Plain text is refused, because its lack of tool calls would read as "ran nothing".
    anyhow::ensure!(parsed.format.records_tools(), "it is in no format that shows tool calls");
    Ok(Some(parsed.transcript))
}

/// One transcript of all the turns, whether the program began its file anew on each or went on with it.
fn joined(turns: Vec<Transcript>) -> Option<Transcript> {
    let mut whole: Vec<Transcript> = Vec::new();
    for turn in turns {
        whole.pop_if(|earlier| turn.events.starts_with(&earlier.events));
        whole.push(turn);
    }
    whole.into_iter().reduce(|mut all, turn| {
        all.events.extend(turn.events);
        Transcript { usage: all.usage.zip(turn.usage).map(|(earlier, now)| earlier + now), ..all }
    })
}
