//! What became of each fact in a set of notes.

use std::collections::BTreeMap;

use super::Run;
use crate::model::Meter;
use crate::notes::{Finding, Notes};
use crate::predicate::Judge;
use crate::suite::Scenario;

impl Run {
    /// A judge that cannot answer leaves its fact unclear: the review is paid for, and must be kept whatever happens.
    pub(crate) async fn assess_facts(
        &self,
        scenario: &Scenario,
        notes: &Notes,
        meter: &Meter,
        seed: u64,
    ) -> BTreeMap<String, Finding> {
        let model = self.lab.model(self.lab.suite.judge.as_ref());
        let judge = model.map(|model| Judge { model, meter, seed });
        let mut findings = BTreeMap::new();
        for (name, fact) in &scenario.facts {
            let mut finding = fact.assess(notes);
            if let (Some(judge), Some(question)) = (judge, fact.question(&finding)) {
                let material: String = notes.files().map(|(path, text)| format!("## {path}\n{text}\n\n")).collect();
                let ruling = judge.ask(&question, &material).await.map_err(|error| self.journal.triage(error.into()));
                if let Some(yes) = ruling.ok().and_then(|ruling| ruling.truth.known()) {
                    finding = fact.settled(finding, yes);
                }
            }
            findings.insert(name.clone(), finding);
        }
        findings
    }
}
