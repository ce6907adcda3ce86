//! Finds the program, and refuses at load the settings that could not work in a trial.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dreamcheck_sandbox::{Program, version_of};

use super::{Cli, Profile};
use crate::halt::Halt;
use crate::model::ModelName;

/// What a suite says of its `cli`.
pub struct CliOptions<'a> {
    pub args: &'a [String],
    pub effort: Option<&'a str>,
    /// Absent under a subscription login.
    pub model: Option<&'a ModelName>,
    /// The names of the variables that trials are given.
    pub passed_in: &'a [String],
    pub suite: &'a Path,
    /// What the suite has a use of its own for.
    pub claimed: &'a [PathBuf],
}

/// One of the programs, as it is on this machine.
#[derive(Clone)]
pub struct Installed {
    pub(super) profile: &'static Profile,
    program: Program,
    version: String,
    effort: Option<String>,
    /// What the profile's `inspect` found.
    pub(super) inspected: Vec<String>,
}

impl Cli {
    /// The gateway translates nothing, so the provider must speak the program's own API.
    pub fn check_model(self, model: &ModelName) -> Result<()> {
        let Profile { title, api: (provider, api), .. } = self.profile();
        ensure!(
            model.provider() == *provider,
            "{title} speaks only the {api} API, so it cannot use {model}; \
             write {provider}/NAME, with a `base_url` for another server that speaks it"
        );
        Ok(())
    }

    pub fn find(self, options: &CliOptions<'_>) -> Result<Installed> {
        let profile @ Profile { executable, package, .. } = self.profile();
        let path = which::which(executable)
            .ok()
            .with_context(|| format!("`{executable}` is not on PATH; install it with `npm install -g {package}`"))?;
        check_args(profile, options)?;
        let own = [executable].into_iter().chain(profile.flags).map(|word| (*word).to_owned());
        let argv: Vec<_> = own.chain(options.args.iter().cloned()).collect();
        Ok(Installed {
            profile,
            inspected: (profile.inspect)(options)?,
            program: Program::resolve_among(&argv, options.suite, options.claimed)?,
            version: version_of(&path, profile.config_variable)
                .with_context(|| format!("cannot run `{} --version`", path.display()))?,
            effort: options.effort.map(Into::into),
        })
    }
}

impl Installed {
    pub fn title(&self) -> &'static str {
        self.profile.title
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn effort(&self) -> Option<&str> {
        self.effort.as_deref()
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Stops the run if a session was saved by another version, since both programs can update themselves mid-run.
    pub(super) fn confirm_version(&self, ran_as: Option<&str>) -> Result<(), Halt> {
        let Some(other) = ran_as.filter(|&version| version != self.version) else { return Ok(()) };
        let (title, version) = (self.title(), &self.version);
        Err(Halt::Fatal(format!("{title} changed from {version} to {other}; put {version} back, or start a new run")))
    }
}

fn check_args(profile: &Profile, options: &CliOptions<'_>) -> Result<()> {
    for flag in options.args.iter().filter_map(|argument| argument.split('=').next()) {
        match profile.reserved.iter().find(|(reserved, _)| *reserved == flag) {
            // With a login the suite names no model, so the flag is the way to choose one.
            Some((_, "model")) if options.model.is_none() => {}
            Some((_, key)) => bail!("`args` cannot hold {flag}; set [agent] {key} instead"),
            None => {}
        }
    }
    Ok(())
}
