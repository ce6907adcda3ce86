//! The keys that a suite brings: in its notes, its tasks, its workspaces and the variables that it passes in.

use std::collections::BTreeSet;
use std::env;
use std::path::Path;

use anyhow::Result;
use dreamcheck_sandbox::Workspace;
use itertools::{Itertools, chain};

use super::{Scenario, Suite, Task};
use crate::secrets::placeholders::{self, Setting};
use crate::secrets::{Keys, is_distinctive, is_secret_variable};

/// What the workspaces' files of settings hold.
#[derive(Default)]
pub struct WorkspaceKeys {
    /// `[sandbox] real_keys`: the variables and files whose keys a trial needs as they are.
    pub real: Vec<String>,
    /// The variables and files that have a placeholder, and those that `real` spared.
    replaced: BTreeSet<String>,
    pub spared: BTreeSet<String>,
    values: BTreeSet<String>,
}

impl WorkspaceKeys {
    pub fn new(real: Vec<String>) -> Self {
        Self { real, ..Self::default() }
    }

    /// Names the keys that trials will not get, since a task that needs one would fail in every arm.
    pub fn notice(&self) -> Option<String> {
        self.replaced.first()?;
        Some(format!(
            "trials get a placeholder for each secret in the workspace's .env files and git remotes: {}. \
             List any that a task needs under [sandbox] real_keys",
            crate::text::excerpt(&self.replaced.iter().join(", "), 300)
        ))
    }

    pub(super) fn with_placeholders(&mut self, workspace: Workspace) -> Result<Workspace> {
        let files = workspace.read(placeholders::holds_settings)?;
        let rewritten =
            files.into_iter().filter_map(|(path, bytes)| self.rewrite(&path, &bytes).map(|new| (path, new)));
        Ok(workspace.with_contents(rewritten.collect()))
    }

    /// Absent if the file has no key to replace.
    fn rewrite(&mut self, path: &Path, bytes: &[u8]) -> Option<Vec<u8>> {
        let (original, file) = (crate::text::decode_lossy(bytes), path.to_string_lossy().into_owned());
        let mut text = original.clone();
        for Setting { name, place } in placeholders::keys_in(path, &original).into_iter().rev() {
            let key = &original[place.clone()];
            self.values.insert(key.to_owned());
            match self.real.iter().find(|real| Some(*real) == name.as_ref() || **real == file) {
                Some(real) => self.spared.insert(real.clone()),
                None => {
                    text.replace_range(place, &placeholders::placeholder(key));
                    self.replaced.insert(name.unwrap_or_else(|| file.clone()))
                }
            };
        }
        (text != original).then(|| crate::text::encode_like(bytes, &text))
    }
}

impl Suite {
    pub fn keys(&self) -> Keys {
        let mut keys = Keys::sparing(self.scenarios.iter().flat_map(Scenario::planted).collect());
        let arms = || self.scenarios.iter().flat_map(|scenario| &scenario.arms);
        let notes = arms().map(|arm| &arm.notes).unique_by(|notes| notes.digest());
        let own = self.scenarios.iter().flat_map(|scenario| &scenario.tasks).flat_map(|task| task.texts());
        let own: Vec<_> = own.chain(arms().map(|arm| arm.system.clone())).unique().collect();
        let texts: Vec<_> =
            notes.flat_map(|notes| notes.files().map(|(_, text)| text)).chain(own.iter().map(String::as_str)).collect();
        texts.iter().for_each(|text| keys.add_those_in(text));

        let names = self.names().join(" ");
        let is_spelt_out = |value: &str| texts.iter().any(|text| text.contains(value));
        // What a run is keyed by must stay readable, so a value that is part of such a name is masked only after its own.
        let add = |keys: &mut Keys, value: &str, is_key: bool| {
            if is_key && !names.contains(value) { keys.add(value) } else { keys.remember(value) }
        };
        for (name, value) in self.sandbox.env.iter().filter_map(|name| Some((name, env::var(name).ok()?))) {
            keys.add_those_in(&value);
            // A value is a key whatever its name, unless it is a folder, a plain word, or no secret from the suite.
            let is_path = env::split_paths(&value).any(|path| path.is_absolute() && path.exists());
            let is_key = match (is_secret_variable(name), is_distinctive(&value)) {
                (true, true) => true,
                (false, true) => !is_spelt_out(&value),
                // Eight letters are too often a default such as "postgres", and eleven a setting such as "development".
                (is_secret, false) => {
                    let is_plain =
                        value.len() <= if is_secret { 8 } else { 11 } || !value.chars().all(char::is_alphanumeric);
                    !is_plain && !is_spelt_out(&value)
                }
            };
            add(&mut keys, &value, is_key && !is_path);
            // A program may print one line of a value that has several.
            for line in value.lines().filter(|line| *line != value && !line.contains(' ')) {
                add(&mut keys, line, is_key && is_distinctive(line) && !is_spelt_out(line));
            }
        }
        self.workspace_keys.values.iter().for_each(|value| add(&mut keys, value, is_distinctive(value)));
        keys
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let of_scenarios = self.scenarios.iter().flat_map(|scenario| {
            let (tasks, arms) =
                (scenario.tasks.iter().map(|task| &task.name), scenario.arms.iter().map(|arm| &arm.name));
            chain!([&scenario.name], tasks, arms, scenario.facts.keys())
        });
        chain!([&self.name], of_scenarios).cloned().chain(self.models().into_iter().map(|spec| spec.name.to_string()))
    }
}

impl Task {
    /// All that the suite spells out for it.
    pub fn texts(&self) -> impl Iterator<Item = String> {
        let scripts = chain!(&self.prompts, &self.setup, &self.teardown, &self.solution).cloned();
        chain!([self.name.clone()], scripts, self.predicates().map(ToString::to_string))
    }
}
