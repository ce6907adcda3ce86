//! One trial of a coding agent. The program is started once for each user turn, always in the same session.

use dreamcheck_sandbox::{Command, Exit, blocking, with_last_words};

use super::loading::Loading;
use super::saved::{Saved, Watch};
use super::{Installed, Launch, Profile, TurnResult, rows};
use crate::agent::hosted::{Hosted, Ran};
use crate::agent::{Agent, Assignment, Attempt, Dialogue, WorkContext};
use crate::halt::Halt;
use crate::model::Gateway;
use crate::record::Ending;
use crate::transcript::Event;

pub struct CliSession<'a> {
    installed: &'a Installed,
    system: &'a str,
    max_turns: u32,
    loading: Loading,
    hosted: Hosted<'a>,
    command: Command,
    /// The latest turn's result, but with the warnings of every turn so far.
    last: TurnResult,
}

impl<'a> CliSession<'a> {
    pub async fn start(
        agent: &Agent,
        installed: &'a Installed,
        context: WorkContext<'a>,
        assignment: Assignment<'a>,
    ) -> Result<Self, Halt> {
        let (profile, cell) = (installed.profile, context.cell);
        let (system, max_turns) = (assignment.system.trim(), agent.max_turns);
        let loading = Loading::plan(profile, cell, assignment, agent.delivery);
        let hosted = Hosted::open(context).await?;
        let model = context.model.map(|model| model.name().name()).zip(hosted.gateway.as_ref());
        let launch = Launch { installed, cell, model, system, max_turns, memory: loading.memory.clone() };
        if !loading.briefing.is_empty() {
            launch.write(profile.instructions, &loading.briefing)?;
        }
        let command = (profile.configure)(&launch)?;
        Ok(Self { installed, system, max_turns, loading, hosted, command, last: TurnResult::default() })
    }

    /// A program with no turn limit of its own is stopped when its saved session shows that it has reached ours.
    async fn run_within_max_turns(&mut self, command: Command) -> Result<TurnResult, Halt> {
        let (profile, context, max_turns) = (self.installed.profile, self.hosted.context, self.max_turns);
        let read = |ran| context.meter.clock().untimed(blocking(move || reply_of(profile, ran)));
        let Some(count) = profile.tool_rounds else { return read(self.hosted.run(command).await?).await };
        let mut watch = Watch::new(profile, context.cell, move |session| count(session) >= max_turns);
        let ran = tokio::select! {
            ran = self.hosted.run(command) => Some(ran?),
            () = watch.until_it_holds() => None,
        };
        match ran {
            // The session is checked once more, since the program can reach the limit and finish between two polls.
            Some(ran) if !context.meter.clock().untimed(watch.holds()).await => read(ran).await,
            // The time limit comes first, since a call that it cut short is saved like a spent turn.
            _ if context.meter.clock().has_expired() => Ok(Ending::OutOfTime.into()),
            _ => Ok(Ending::OutOfTurns.into()),
        }
    }
}

impl Dialogue for CliSession<'_> {
    async fn take_turn(&mut self, prompt: &str) -> Result<Ending, Halt> {
        let command = (self.installed.profile.turn)(self.command.clone(), self.last.session.as_deref());
        let mut reply = self.run_within_max_turns(command.stdin(prompt)).await?;
        reply.warnings.retain(|warning| !self.last.warnings.contains(warning));
        reply.warnings.append(&mut self.last.warnings);
        self.last = reply;
        Ok(self.last.ending.clone())
    }

    async fn finish(self, last_turn: Result<Ending, Halt>) -> Result<Attempt, Halt> {
        let (profile, context @ WorkContext { cell, model, meter, .. }) = (self.installed.profile, self.hosted.context);
        let TurnResult { answer, mut warnings, .. } = self.last;
        cell.stop_processes().await?;
        let saved = cell.with_files(|files| Saved::read(profile, files)).await;
        if let (None, Ok(Some(saved))) = (model, &saved)
            && let Some(usage) = saved.transcript.usage
        {
            meter.charge(context.charge_for(usage));
        }
        warnings.extend(self.hosted.gateway.as_ref().and_then(Gateway::other_models));
        let (ending, _) = self.hosted.close(last_turn).await?;

        let unconfirmed =
            || Halt::Error(format!("{} {ending} and saved no session to confirm its notes by", profile.title));
        let Saved { mut transcript, loaded, version } = saved?.ok_or_else(unconfirmed)?;
        self.installed.confirm_version(version.as_deref())?;
        warnings.extend(self.loading.confirm(&loaded)?);
        // The loaded notes and the system prompt are added to the transcript, because facts are traced there.
        let opening = loaded.into_iter().map(|notes| notes.text).chain([self.system.to_owned()]);
        let is_shown = |text: &str| {
            transcript.events.iter().any(|event| matches!(event, Event::Context(shown) if shown.contains(text.trim())))
        };
        let unseen: Vec<_> = opening.filter(|text| !text.is_empty() && !is_shown(text)).map(Event::Context).collect();
        transcript.events.splice(..0, unseen);
        Ok(Attempt { ending, answer, transcript: Some(transcript), warnings, ..Attempt::default() })
    }
}

fn reply_of(profile: &Profile, Ran { ending, output }: Ran) -> Result<TurnResult, Halt> {
    if !matches!(output.exit, Exit::Code(_)) {
        return Ok(ending.into());
    }
    let events: Vec<_> = rows(&output.stdout).collect();
    if events.is_empty() {
        let what_happened = format!("{} {} before it began", profile.title, output.exit);
        return Err(Halt::Error(with_last_words(&what_happened, &output.stderr)));
    }
    (profile.reply)(&events).unwrap_or_else(|| match ending {
        Ending::Finished => Err(Halt::Error(format!("{} ended without a result", profile.title))),
        crash => Ok(crash.into()),
    })
}
