//! The user's own program as the agent: the prompt on stdin, the answer on stdout.

use dreamcheck_sandbox::{Area, Command, Program};

use super::{Assignment, Attempt, Hosted, Ran, WorkContext, stated_usage};
use crate::halt::Halt;
use crate::model::Gateway;
use crate::record::Ending;
use crate::text;
use crate::transcript::{self, Transcript};

const TRANSCRIPT_FILE: &str = "transcript";

pub async fn attempt(program: &Program, context: WorkContext<'_>, assignment: Assignment<'_>) -> Result<Attempt, Halt> {
    let mut hosted = Hosted::open(context).await?;
    let mut turns = Ok(Vec::new());
    let last_turn = take_turns(&mut hosted, program, context, assignment, &mut turns).await;
    context.cell.stop_processes().await?;
    let mut warnings = Vec::from_iter(hosted.gateway().and_then(Gateway::other_models));
    let (Ran { ending, output }, seen_by_gateway) = hosted.close(last_turn).await?;

    let written = turns.map(joined).unwrap_or_else(|error| {
        warnings.push(format!("$DREAMCHECK_TRANSCRIPT was not used: {error:#}"));
        None
    });
    if let (Some(usage), None) = (written.as_ref().and_then(|transcript| transcript.usage), context.meter.total()) {
        context.meter.charge(stated_usage::price(usage, context.model.map(|model| &**model)));
    }
    let answer = (ending == Ending::Finished).then(|| text::decode_lossy(&output.stdout).trim().to_owned());
    Ok(Attempt { ending, answer, transcript: written.or(seen_by_gateway), warnings })
}

/// Starts the program once for each user turn, in the same workspace and home.
async fn take_turns(
    hosted: &mut Hosted<'_>,
    program: &Program,
    context: WorkContext<'_>,
    assignment: Assignment<'_>,
    written: &mut anyhow::Result<Vec<Transcript>>,
) -> Result<Ran, Halt> {
    let mut turns = assignment.prompts.iter().zip(1..).peekable();
    loop {
        let (prompt, turn): (_, u32) = turns.next().expect("a task has a prompt");
        let command = Command::program(program)
            .stdin(prompt.clone().into_bytes())
            .env("DREAMCHECK_SYSTEM", assignment.system)
            .env("DREAMCHECK_TRIAL", assignment.id)
            .env("DREAMCHECK_TURN", turn.to_string())
            .env("DREAMCHECK_TRANSCRIPT", context.cell.path(Area::Exchange).join(TRANSCRIPT_FILE));
        let ran = hosted.run(command).await?;
        if let Ok(transcripts) = written {
            match own_transcript(context) {
                Ok(transcript) => transcripts.extend(transcript),
                Err(error) => *written = Err(error),
            }
        }
        if ran.ending != Ending::Finished || turns.peek().is_none() {
            return Ok(ran);
        }
    }
}

fn own_transcript(context: WorkContext<'_>) -> anyhow::Result<Option<Transcript>> {
    let Some(file) = context.cell.read(Area::Exchange, TRANSCRIPT_FILE)? else { return Ok(None) };
    let parsed = transcript::parse(&file)?;
    // Plain text shows no tool calls, which would read as "ran nothing".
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
