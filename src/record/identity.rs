//! What a run holds fixed, part by part, so that a resume or a baseline can name what has changed since.

use std::collections::{BTreeMap, BTreeSet};

use derive_more::Display;
use dreamcheck_sandbox::Digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Each part's value, or a fingerprint of it. Addresses, API keys, prices, budgets and jobs change no result, and are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Identity(BTreeMap<String, String>);

/// One part of an experiment. It is saved and shown under a name such as `tasks.deploy.prompt`.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
pub enum Part {
    #[display("agent.{_0}")]
    Agent(Key),
    #[display("judge.{_0}")]
    Judge(Key),
    #[display("sandbox.{_0}")]
    Sandbox(Key),
    /// Saved by 0.1.0. It is never a change, since a run can be priced again.
    #[display("prices")]
    Prices,
    #[display("arms.{_0}.{_1}")]
    Arm(String, Key),
    #[display("arms.{_0}.review.{_1}")]
    Review(String, Key),
    #[display("tasks.{_0}.{_1}")]
    Task(String, Key),
    #[display("facts.{_0}")]
    Fact(String),
    /// Saved by a later version.
    Unknown(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Deserialize)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "snake_case")]
pub enum Key {
    CheckFiles,
    Checks,
    Cli,
    Command,
    Confined,
    Delivery,
    Effort,
    Grants,
    MaxOutputTokens,
    MaxTurns,
    Method,
    Model,
    Network,
    Notes,
    Options,
    Placebo,
    Prompt,
    Read,
    RealKeys,
    Review,
    ScriptTimeout,
    Sessions,
    System,
    Temperature,
    Timeout,
    Transcripts,
    Workspace,
}

/// These are always set, so an identity that lacks one is from an earlier release, and says nothing of it.
const ADDED_LATER: [Part; 2] = [Part::Agent(Key::ScriptTimeout), Part::Sandbox(Key::Read)];

impl Identity {
    pub fn set(&mut self, part: Part, value: impl ToString) {
        self.0.insert(part.to_string(), value.to_string());
    }

    /// An absent value sets nothing, so a suite that does not use a new setting keeps its identity.
    pub fn set_optional(&mut self, part: Part, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.set(part, value);
        }
    }

    pub fn get(&self, part: &Part) -> Option<&str> {
        self.0.get(&part.to_string()).map(String::as_str)
    }

    /// In order of name.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = (Part, &str)> {
        self.0.iter().map(|(name, value)| (Part::named(name), value.as_str()))
    }

    /// The parts that were added, removed or edited, in order of name.
    pub fn changes(&self, other: &Self) -> Vec<Part> {
        let names: BTreeSet<_> = self.0.keys().chain(other.0.keys()).collect();
        let differing = names.into_iter().filter(|name| self.0.get(*name) != other.0.get(*name));
        let is_known = |part: &Part| !ADDED_LATER.contains(part) || self.get(part).and(other.get(part)).is_some();
        differing.map(|name| Part::named(name)).filter(|part| *part != Part::Prices && is_known(part)).collect()
    }

    /// Replaces the chosen parts with those of `other`.
    pub fn take_from(&mut self, other: Self, is_chosen: impl Fn(&Part) -> bool) {
        self.0.retain(|name, _| !is_chosen(&Part::named(name)));
        self.0.extend(other.0.into_iter().filter(|(name, _)| is_chosen(&Part::named(name))));
    }
}

impl Part {
    fn named(name: &str) -> Self {
        let key = |key: &str| Key::deserialize(Value::from(key)).ok();
        let parse = || {
            let (table, rest) = name.split_once('.').unwrap_or((name, ""));
            // The name of an arm or a task may hold dots, so the key is what follows the last one.
            let (owner, last) = rest.rsplit_once('.').unwrap_or_default();
            Some(match (table, owner.strip_suffix(".review")) {
                ("agent", _) => Self::Agent(key(rest)?),
                ("judge", _) => Self::Judge(key(rest)?),
                ("sandbox", _) => Self::Sandbox(key(rest)?),
                ("prices", _) if rest.is_empty() => Self::Prices,
                ("arms", Some(arm)) => Self::Review(arm.into(), key(last)?),
                ("arms", None) => Self::Arm(owner.into(), key(last)?),
                ("tasks", _) => Self::Task(owner.into(), key(last)?),
                ("facts", _) => Self::Fact(rest.into()),
                _ => return None,
            })
        };
        parse().unwrap_or_else(|| Self::Unknown(name.into()))
    }

    pub fn task(&self) -> Option<&str> {
        if let Self::Task(task, _) = self { Some(task) } else { None }
    }
}

/// Fingerprints settings by their JSON. Keys that are null, false or empty are left out, so a new optional key changes nothing.
pub fn fingerprint(settings: &impl Serialize) -> Digest {
    let mut json = serde_json::to_value(settings).expect("settings have string keys");
    drop_unset_keys(&mut json);
    Digest::of_value(&json)
}

fn drop_unset_keys(json: &mut Value) {
    /// Format 1 fingerprints the second of each of these pairs of keys as `null` when it is not set.
    const KEPT: [[&str; 2]; 3] = [["file", "contains"], ["ran", "program"], ["tool", "args"]];
    match json {
        Value::Array(items) => items.iter_mut().for_each(drop_unset_keys),
        Value::Object(table) => {
            let kept = KEPT.iter().find(|[first, _]| table.contains_key(*first)).map(|[_, second]| *second);
            table.retain(|key, value| ![json!(null), json!(false), json!([])].contains(value) || kept == Some(key));
            table.values_mut().for_each(drop_unset_keys);
        }
        _ => {}
    }
}
