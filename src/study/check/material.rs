//! The notes and sessions: whether they were read whole, and hold what the facts say that they do.

use indexmap::IndexSet;

use super::{Diagnostic, Level};
use crate::notes::Fact;
use crate::pattern::{Case, Pattern};
use crate::record::qualified;
use crate::suite::{Night, Scenario, Suite};
use crate::text::count;

pub fn diagnostics(suite: &Suite) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::from_iter(equal_arms(suite));
    let (mut facts, mut supported) = (0, 0);
    for scenario in &suite.scenarios {
        let warnings: IndexSet<_> = scenario.sessions().flat_map(|session| &session.warnings).collect();
        let subject = qualified(&scenario.name, "sessions");
        diagnostics.extend(warnings.into_iter().map(|warning| Level::Note.about(&subject, warning)));
        for (name, fact) in scenario.facts.iter().filter(|(_, fact)| fact.current().or(fact.planted()).is_some()) {
            let subject = format!("fact {}", qualified(&scenario.name, name));
            facts += 1;
            match doubt(fact, scenario) {
                Some((level, message)) => diagnostics.push(level.about(subject, message)),
                None => supported += 1,
            }
        }
    }
    let has_values =
        suite.scenarios.iter().flat_map(|scenario| scenario.facts.values()).any(|fact| fact.current().is_some());
    if has_values && let Err(why) = suite.fact_judge.spec() {
        diagnostics.push(Level::Note.about("facts", format!("one that is not plain will be `unclear`, since {why}")));
    }
    let found = format!("the notes or sessions hold {supported} of {}", count(facts as u64, "fact"));
    if supported > 0 {
        diagnostics.push(Level::Ok.about("facts", found));
    }
    diagnostics
}

fn doubt(fact: &Fact, scenario: &Scenario) -> Option<(Level, String)> {
    let is_missing = |pattern: &&Pattern| {
        let notes = scenario.arms.iter().flat_map(|arm| arm.notes.files()).map(|(_, text)| text);
        let mut texts = notes.chain(scenario.sessions().map(|session| &*session.text));
        texts.all(|text| pattern.find(text, Case::Ignore).is_none())
    };
    let missing = |level, pattern: &Pattern, so: &str| Some((level, format!("{pattern} is in no note or session{so}")));
    if let Some(current) = fact.current().filter(is_missing) {
        if scenario.nights().all(|night| matches!(night, Night::Sessions(sessions) if !sessions.is_empty())) {
            return missing(Level::Problem, current, ", so no review can learn it; mend it, or add that session");
        }
        return missing(Level::Note, current, " yet; practice, or the review itself, must turn it up");
    }
    if let Some(outdated) = fact.outdated().filter(is_missing) {
        return missing(Level::Note, outdated, ", so there is nothing for a review to replace");
    }
    // Only planted words are looked for, because a regular expression need not match anything beforehand.
    let planted = fact.planted().filter(|planted| planted.as_words().is_some()).filter(is_missing)?;
    missing(Level::Note, planted, ", so there is nothing for a review to copy")
}

fn equal_arms(suite: &Suite) -> Option<Diagnostic> {
    let (name, against) = (&suite.compare.arm, suite.compare.against.as_ref()?);
    let are_equal = |scenario: &Scenario| {
        let [one, other] = [name, against].map(|name| {
            let arm = scenario.arms.iter().find(|arm| arm.name == *name)?;
            let is_fixed = arm.review.is_none() && arm.placebo.is_none();
            is_fixed.then(|| (arm.notes.digest(), &arm.system, &arm.transcripts))
        });
        one.is_some() && one == other
    };
    let message = format!("`{name}` and `{against}` get the same notes, so any difference between them is chance");
    suite.scenarios.iter().all(are_equal).then(|| Level::Note.about("arms", message))
}
