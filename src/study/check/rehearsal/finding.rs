//! What the end of a rehearsal shows. A failure is a problem only if a run would meet it too.

use std::env;
use std::path::PathBuf;

use dreamcheck_sandbox::{Network, Policy, Program};

use super::{LONGEST, Take};
use crate::halt::Halt;
use crate::model::StandIn;
use crate::record::Ending;
use crate::study::check::Level;

/// What a program would have in a run, and has not in a rehearsal.
#[derive(Clone)]
pub struct Withheld {
    /// What the suite grants, in words.
    pub grants: Vec<String>,
    /// The notes folder, if a review would have written to it first.
    pub unwritten_notes: Option<PathBuf>,
}

impl Withheld {
    pub fn of(policy: &Policy) -> Self {
        let network = (policy.network == Network::All).then(|| "the network".to_owned());
        let write = (!policy.write.is_empty()).then(|| "the right to change what `write` lists".to_owned());
        let unset = policy.env.iter().filter(|name| !name.contains('=') && env::var_os(name).is_none());
        let grants = network.into_iter().chain(write).chain(unset.map(|name| format!("${name}"))).collect();
        Self { grants, unwritten_notes: None }
    }

    /// Whatever may explain this failure.
    fn behind(&self, cause: &str) -> Vec<&str> {
        let notes = self.unwritten_notes.as_ref().filter(|folder| cause.contains(&*folder.to_string_lossy()));
        self.grants.iter().map(String::as_str).chain(notes.map(|_| "the notes of a real review")).collect()
    }

    /// The failure, with whatever may explain it.
    pub fn beside(&self, cause: &str) -> String {
        match self.behind(cause).join(" or ") {
            wanted if wanted.is_empty() => cause.to_owned(),
            wanted => format!("without {wanted}, which it may need, {cause}"),
        }
    }
}

pub fn diagnose(ending: Result<Ending, Halt>, take: &Take, withheld: &Withheld) -> (Level, String) {
    let stopped = |after: String| (Level::Note, format!("it started, and was stopped after {after}"));
    let cause = match ending {
        Ok(Ending::Finished) if take.was_answered() => {
            return (Level::Ok, "it ran to its end against a stand-in".into());
        }
        Ok(Ending::Finished) => return (Level::Ok, "it ran to its end, and asked no model".into()),
        Err(Halt::Budget) => return stopped(format!("{} requests to a stand-in", StandIn::MOST_REQUESTS)),
        _ if take.is_hurried && take.meter.clock().has_expired() => return stopped(format!("{} s", LONGEST.as_secs())),
        Err(Halt::Fatal(cause)) => return (Level::Problem, cause),
        Ok(Ending::Failed(cause)) | Err(Halt::Error(cause)) => cause,
        Ok(limit) => format!("it {limit}"),
    };
    // A program that runs whatever its model says will miss one that is called after the stand-in's reply.
    if Program::lack_told_in(&cause).is_some_and(|lack| !lack.contains(StandIn::WORD)) {
        (Level::Problem, format!("it lacks a module or a program: {cause}"))
    } else if take.was_answered() {
        (Level::Note, format!("it started, and failed after a stand-in's reply, as it may not with a model: {cause}"))
    } else if withheld.behind(&cause).is_empty() {
        (Level::Problem, format!("it failed before it asked a model anything: {cause}"))
    } else {
        (Level::Note, withheld.beside(&cause))
    }
}
