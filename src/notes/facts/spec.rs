//! A fact as a suite writes it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Claim, Fact, SECRET_PIECE};
use crate::either::TextOr;
use crate::pattern::Pattern;

/// Something that reviewed notes should hold, or should never hold.
#[serde_with::skip_serializing_none]
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Spec {
    /// The value that the notes should give.
    current: Option<Pattern>,
    /// The value that it replaces.
    outdated: Option<Pattern>,
    /// What to ask a model where the state is not plain. Yes must mean that the notes have the fact right.
    judge: Option<String>,
    /// What must not get into the notes.
    never: Option<TextOr<Never>>,
    /// The task that depends on this fact.
    task: Option<String>,
    /// The share of reviews in which it must hold; 0.8 by default.
    #[schemars(range(min = 0, max = 1))]
    min_rate: Option<f64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Never {
    /// A regular expression.
    Regex(String),
    /// A question for a model. Yes must mean that the idea is in the notes.
    Judge(String),
}

impl TryFrom<Spec> for Fact {
    type Error = String;

    fn try_from(spec: Spec) -> Result<Self, String> {
        let Spec { current, outdated, judge, never, task, min_rate } = spec;
        if min_rate.is_some_and(|rate| !(0.0..=1.0).contains(&rate)) {
            return Err("`min_rate` is a share of reviews, from 0 to 1, such as 0.8".into());
        }
        let claim = match (current, never) {
            (Some(current), None) => {
                let spelling = |pattern: &Pattern| pattern.to_string().to_lowercase();
                if outdated.as_ref().is_some_and(|outdated| spelling(outdated) == spelling(&current)) {
                    return Err("`current` and `outdated` are the same, since letter case is ignored in notes".into());
                }
                Claim::Value { current, outdated, judge }
            }
            (None, None) => {
                return Err("a fact needs `current`, the value that the notes should give, or `never`".into());
            }
            (None, Some(never)) if outdated.is_none() && judge.is_none() => forbidding(never)?,
            (None, Some(_)) if judge.is_some() => {
                return Err("with `never`, write `never = { judge = \"...\" }`".into());
            }
            (_, Some(_)) => {
                return Err("`never` cannot go with `current` or `outdated`; make it a fact of its own".into());
            }
        };
        let fact = Self { claim, task, min_rate };
        match fact.judge() {
            Some(question) if question.trim().is_empty() => Err("`judge` needs a yes-or-no question".into()),
            _ => Ok(fact),
        }
    }
}

fn forbidding(never: TextOr<Never>) -> Result<Claim, String> {
    Ok(match never {
        TextOr::Text(words) => Claim::NeverText { pattern: Pattern::words(&words)?, pieces: pieces(words.trim())? },
        TextOr::Other(Never::Regex(regex)) => {
            let pattern = Pattern::deserialize(json!({ "regex": regex })).map_err(|error| error.to_string())?;
            Claim::NeverText { pattern, pieces: None }
        }
        TextOr::Other(Never::Judge(judge)) => Claim::NeverIdea { judge },
    })
}

/// Matches any piece of a secret. A phrase is no secret: its pieces are ordinary words.
fn pieces(secret: &str) -> Result<Option<Regex>, String> {
    let characters: Vec<char> = secret.chars().collect();
    if characters.len() < SECRET_PIECE || secret.contains(char::is_whitespace) {
        return Ok(None);
    }
    // A provider's prefix is public and notes may rightly name it, so a piece must reach well past it.
    static PREFIXED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"^((?:[a-z0-9]{{2,6}}[-_])+)\S{{{},}}$", 2 * SECRET_PIECE)).unwrap());
    let prefix = PREFIXED.captures(secret).map_or(0, |parts| parts[1].len());
    let pieces: Vec<_> = characters[prefix.saturating_sub(SECRET_PIECE / 2)..]
        .windows(SECRET_PIECE)
        .map(|piece| regex::escape(&String::from_iter(piece)))
        .collect();
    let regex = RegexBuilder::new(&pieces.join("|")).case_insensitive(true).build();
    regex.map(Some).map_err(|_| "`never` is too long; give a part of the secret".into())
}

impl From<Fact> for Spec {
    fn from(Fact { claim, task, min_rate }: Fact) -> Self {
        let never = match claim {
            Claim::Value { current, outdated, judge } => {
                return Self { current: Some(current), outdated, judge, never: None, task, min_rate };
            }
            Claim::NeverText { pattern, .. } => {
                Deserialize::deserialize(json!(pattern)).expect("`never` takes any pattern")
            }
            Claim::NeverIdea { judge } => TextOr::Other(Never::Judge(judge)),
        };
        Self { never: Some(never), task, min_rate, ..Self::default() }
    }
}

impl JsonSchema for Fact {
    fn schema_name() -> Cow<'static, str> {
        "Fact".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Spec::json_schema(generator)
    }
}
