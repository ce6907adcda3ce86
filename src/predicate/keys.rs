//! A predicate as it is written, and the rules for which keys go together.

use std::fmt;
use std::path::{Component, Path};

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Predicate;
use crate::pattern::Pattern;

/// A statement about a finished trial: one of these keys, with its option if it has one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Keys {
    /// The final answer matches, in any letter case.
    answer: Option<Pattern>,
    /// This workspace file exists.
    file: Option<String>,
    /// With `file`: its text matches.
    contains: Option<Pattern>,
    /// This workspace file or folder is as it was.
    unchanged: Option<String>,
    /// A shell command matched.
    ran: Option<Pattern>,
    /// With `ran`: only a call of this program counts.
    program: Option<String>,
    /// The agent called this tool.
    tool: Option<String>,
    /// With `tool`: its arguments match.
    args: Option<Pattern>,
    /// The agent opened this file, or a search showed it lines of it.
    read: Option<String>,
    /// This shell script exits 0 in the finished workspace.
    script: Option<String>,
    /// A model that is not told the arm answers yes to this question.
    judge: Option<String>,
    not: Option<Box<Predicate>>,
    any: Option<Vec<Predicate>>,
    all: Option<Vec<Predicate>>,
    /// Both happened, and the first one first.
    before: Option<Vec<Predicate>>,
}

impl<'de> Deserialize<'de> for Predicate {
    /// The keys are checked while their table is being read, so that an error points at it and not at its list.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TableVisitor;

        impl<'de> Visitor<'de> for TableVisitor {
            type Value = Predicate;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a predicate such as { answer = \"yes\" }")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Predicate, A::Error> {
                Keys::deserialize(MapAccessDeserializer::new(map))?.try_into().map_err(A::Error::custom)
            }
        }

        deserializer.deserialize_map(TableVisitor)
    }
}

impl TryFrom<Keys> for Predicate {
    type Error = String;

    fn try_from(keys: Keys) -> Result<Self, String> {
        for (option, is_set, owner, has_owner) in [
            ("contains", keys.contains.is_some(), "file", keys.file.is_some()),
            ("program", keys.program.is_some(), "ran", keys.ran.is_some()),
            ("args", keys.args.is_some(), "tool", keys.tool.is_some()),
        ] {
            if is_set && !has_owner {
                return Err(format!("`{option}` only goes with `{owner}`"));
            }
        }
        let mut given = [
            keys.answer.map(|answer| Ok(Self::Answer { answer })),
            keys.file.map(|file| Ok(Self::File { file: inside_workspace(&file)?, contains: keys.contains })),
            keys.unchanged.map(|path| Ok(Self::Unchanged { unchanged: inside_workspace(&path)? })),
            keys.ran.map(|ran| Ok(Self::Ran { ran, program: keys.program.map(one_program).transpose()? })),
            keys.tool.map(|tool| Ok(Self::Tool { tool: not_blank("tool", tool)?, args: keys.args })),
            keys.read.map(|path| Ok(Self::Read { read: inside_workspace(&path)? })),
            keys.script.map(|script| Ok(Self::Script { script: not_blank("script", script)? })),
            keys.judge.map(|judge| Ok(Self::Judge { judge: not_blank("judge", judge)? })),
            keys.not.map(|not| Ok(Self::Not { not })),
            keys.any.map(|any| Ok(Self::Any { any: not_empty("any", any)? })),
            keys.all.map(|all| Ok(Self::All { all: not_empty("all", all)? })),
            keys.before.map(before),
        ]
        .into_iter()
        .flatten();
        match (given.next(), given.next()) {
            (Some(predicate), None) => predicate,
            (None, _) => Err("an empty predicate; write one such as { answer = \"yes\" }".into()),
            _ => Err("two predicates in one table; give each its own { }".into()),
        }
    }
}

fn before(parts: Vec<Predicate>) -> Result<Predicate, String> {
    if !parts.iter().all(Predicate::is_event) {
        return Err("`before` orders what the agent did, so it takes `ran`, `tool`, `read` or `answer`".into());
    }
    let before = parts.try_into().map_err(|_| "`before` takes exactly two predicates")?;
    Ok(Predicate::Before { before })
}

/// Normalises a path to the spelling that trials use. The workspace itself is the empty path.
fn inside_workspace(path: &str) -> Result<String, String> {
    let parts = Path::new(path).components().filter(|part| *part != Component::CurDir).map(|part| match part {
        Component::Normal(name) => Ok(name.to_string_lossy()),
        _ => Err(format!("`{path}` leaves the workspace; write a path inside it")),
    });
    not_blank("a path", path.to_owned())?;
    Ok(parts.collect::<Result<Vec<_>, _>>()?.join("/"))
}

fn one_program(program: String) -> Result<String, String> {
    if program.split_whitespace().count() != 1 {
        return Err("`program` is one program's name; put its arguments in `ran`".into());
    }
    Ok(program)
}

fn not_blank(key: &str, text: String) -> Result<String, String> {
    if text.trim().is_empty() { Err(format!("{key} cannot be blank")) } else { Ok(text) }
}

fn not_empty(key: &str, parts: Vec<Predicate>) -> Result<Vec<Predicate>, String> {
    if parts.is_empty() { Err(format!("`{key}` needs at least one predicate")) } else { Ok(parts) }
}
