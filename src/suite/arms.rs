//! `[arms]`, resolved inside one scenario's folder.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use dreamcheck_sandbox::Program;
use indexmap::IndexMap;
use itertools::Itertools;

use super::models::Models;
use super::schema::{AgentTable, ArmTable, FromFile, MethodName, NotesTable, ReviewTable};
use super::toml_file::{TomlFile, TomlKey, expand};
use super::{Arm, DeclaredReview, Night, Review, Scenario, against, claims};
use crate::either::TextOr;
use crate::model::ModelSpec;
use crate::notes::{self, AgreedNames, Fact, Notes, Setting};
use crate::pattern::Pattern;
use crate::record::LOG_START;
use crate::review::Method;
use crate::text;
use crate::transcript::{self, Session};

const PRACTICE: &str = "@practice";
const DEFAULT_REVIEW_TIMEOUT: Duration = Duration::from_mins(30);

/// What the arms of every scenario have in common.
pub struct ArmLoader<'a> {
    source: &'a TomlFile,
    tables: &'a IndexMap<String, ArmTable>,
    models: &'a Models,
    system: String,
    /// The agent's own program, which may look for a file by its name.
    program: Option<Program>,
}

/// One scenario's folder, and what has been read from it.
struct ScenarioFolder<'a> {
    suite: PathBuf,
    path: &'a Path,
    setting: Setting,
    sessions: HashMap<PathBuf, Arc<[Session]>>,
    /// Every notes and sessions path, which no workspace may include.
    private: &'a mut Vec<PathBuf>,
}

impl<'a> ArmLoader<'a> {
    pub fn new(
        source: &'a TomlFile,
        tables: &'a IndexMap<String, ArmTable>,
        agent: &AgentTable,
        models: &'a Models,
    ) -> Result<Self> {
        let system = system(source, &source.top().key("agent"), agent.system.as_ref())?.unwrap_or_default();
        // A command that cannot be found is reported where the agent is loaded.
        let argv = agent.command.as_ref().map(|command| [&command[..], &agent.args].concat());
        let program = argv.and_then(|argv| claims::program(&argv, &source.folder).ok());
        Ok(Self { source, tables, models, system, program })
    }

    /// The workspace paths at which any arm places notes.
    pub fn placed(&self, scenarios: &[Scenario]) -> Vec<String> {
        let notes = self.tables.values().flat_map(notes_of);
        let written =
            notes.filter_map(|notes| if let TextOr::Other(table) = notes { table.place.clone() } else { None });
        // The top of the workspace cannot be left out, so the files that are placed there are, one by one.
        let (top, mut placed): (Vec<_>, Vec<_>) = written.partition(|place| matches!(&**place, "." | "./"));
        let arms = scenarios.iter().flat_map(|scenario| &scenario.arms).filter(|_| !top.is_empty());
        placed.extend(arms.flat_map(|arm| arm.notes.places()).map(String::from).unique());
        placed
    }

    /// The files that only one arm is meant to know of: its prompts, and its review's program.
    pub fn own_files(&self) -> Vec<PathBuf> {
        let names = self.tables.values().flat_map(|table| {
            let system = if let Some(TextOr::Other(FromFile { file })) = &table.system { Some(file) } else { None };
            let of_review =
                table.review.iter().flat_map(|review| review.prompt.iter().chain(review.command.iter().flatten()));
            of_review.chain(system)
        });
        names
            .filter_map(|name| self.source.folder.join(name).canonicalize().ok())
            .filter(|path| path.is_file())
            .collect()
    }

    pub fn arms_in(
        &self,
        path: &Path,
        facts: &IndexMap<String, Fact>,
        private: &mut Vec<PathBuf>,
    ) -> Result<Vec<Arc<Arm>>> {
        let planted = facts.values().filter_map(Fact::planted).cloned().collect();
        let setting = Setting { names: self.agreed_names(path), sessions: self.sessions_in(path), planted };
        let mut folder = ScenarioFolder { suite: self.source.file(), path, setting, sessions: HashMap::new(), private };
        self.tables.iter().map(|(name, table)| self.arm(name, table, &mut folder).map(Arc::new)).collect()
    }

    fn agreed_names(&self, folder: &Path) -> AgreedNames {
        let file_name = |notes: &TextOr<NotesTable>| {
            let path = match notes {
                TextOr::Text(path) | TextOr::Other(NotesTable { path, place: None, .. }) => {
                    expand(folder, path.as_ref())
                }
                TextOr::Other(_) => return None,
            };
            Some(path.file_name().filter(|_| !path.is_dir())?.to_string_lossy().into_owned())
        };
        let names = self.tables.values().map(|table| notes_of(table).iter().filter_map(file_name).collect());
        let mentions = |name: &str| self.program.as_ref().is_some_and(|program| program.mentions(name));
        AgreedNames::among(&Vec::from_iter(names), mentions)
    }

    /// What any arm reads as sessions.
    fn sessions_in(&self, folder: &Path) -> Vec<PathBuf> {
        let lists = self.tables.values().flat_map(|table| {
            table.review.iter().filter_map(|review| review.sessions.as_ref()).chain(&table.transcripts)
        });
        lists.flat_map(|paths| paths.as_slice()).map(|path| expand(folder, path.as_ref())).collect()
    }

    fn arm(&self, name: &str, table: &ArmTable, folder: &mut ScenarioFolder) -> Result<Arm> {
        let place = self.source.top().key("arms").key(name);
        super::tasks::check_name(name, &place)?;
        let mut transcripts = Vec::new();
        let paths = table.transcripts.as_ref().map_or(&[][..], |paths| paths.as_slice());
        for (path, number) in paths.iter().zip(1..) {
            // Two folders may each have a session of the same name.
            let id = |session: &Session| {
                if paths.len() > 1 { format!("{number}-{}", session.id) } else { session.id.clone() }
            };
            let sessions = folder.sessions(path, &place.key("transcripts"))?;
            transcripts.extend(sessions.iter().map(|session| Session { id: id(session), ..session.clone() }));
        }
        let (review, declared) = match &table.review {
            None => (None, None),
            Some(review) if review.method.is_none() && review.command.is_none() => {
                (None, Some(declared(review, &place.key("review"))?))
            }
            Some(review) => (Some(self.review(review, folder, &place.key("review"))?), None),
        };
        Ok(Arm {
            name: name.to_owned(),
            system: system(self.source, &place, table.system.as_ref())?.unwrap_or_else(|| self.system.clone()),
            notes: folder.notes(notes_of(table), &place.key("notes"))?,
            placebo: table.placebo.as_deref().map(|model| self.placebo(model, table, &place)).transpose()?,
            transcripts: transcripts.into(),
            review,
            declared,
        })
    }

    fn placebo(&self, model: &str, table: &ArmTable, place: &TomlKey) -> Result<usize> {
        let own = [("notes", table.notes.is_some()), ("review", table.review.is_some())];
        place.forbid(&own, "cannot be set in a placebo arm, whose notes are made for it")?;
        let found = self.tables.get_full(model).filter(|(_, _, table)| table.placebo.is_none());
        let advice = || place.key("placebo").error(format_args!("there is no arm `{model}` with real notes to match"));
        found.map(|(index, ..)| index).ok_or_else(advice)
    }

    fn review(&self, table: &ReviewTable, folder: &mut ScenarioFolder, place: &TomlKey) -> Result<Review> {
        place.forbid(&[("seconds", table.seconds.is_some())], "is only for a review that was run elsewhere")?;
        let misplaced = table.analyzers.is_some() && table.method != Some(MethodName::Wiki);
        place.forbid(&[("analyzers", misplaced)], "is only for method = \"wiki\"")?;
        let prompt = table.prompt.as_deref().map(|file| read(self.source, &place.key("prompt"), file)).transpose()?;
        let model = self.models.other(table.model.as_ref(), &table.base_url, &table.api_key_env);
        let method = if let Some(command) = &table.command {
            place.forbid(
                &[("method", table.method.is_some()), ("prompt", prompt.is_some())],
                "does not go with `command`",
            )?;
            Method::Command(place.key("command").blame(claims::program(command, &self.source.folder))?)
        } else {
            place.ensure(model.is_some(), "this review needs a `model`, since the agent has none")?;
            place.ensure(table.sessions.is_some(), "this review needs `sessions` to read")?;
            match table.method {
                Some(MethodName::Wiki) => {
                    Method::Wiki { prompt, analyzers: table.analyzers.map(|count| count.0 as usize) }
                }
                _ => Method::Propose { prompt },
            }
        };
        let mut night = |path: &String| match path.as_str() {
            PRACTICE => Ok(Night::Practice),
            path => folder.sessions(path, &place.key("sessions")).map(Night::Sessions),
        };
        let nights: Vec<_> = match &table.sessions {
            Some(paths) => paths.as_slice().iter().map(&mut night).collect::<Result<_>>()?,
            None => vec![Night::Sessions(Arc::default())],
        };
        place.key("sessions").ensure(!nights.is_empty(), "`sessions` is empty; name a file or folder")?;
        let limit = table.max_output_tokens.map(|tokens| tokens.0);
        let model = model.map(|model| ModelSpec { max_output_tokens: limit.or(model.max_output_tokens), ..model });
        Ok(Review {
            model: if table.command.is_some() { self.models.through_gateway(model) } else { model },
            method,
            nights,
            once: table.once.unwrap_or_default(),
            tasks_each_night: table.tasks_each_night.unwrap_or_default(),
            cost_usd: table.cost_usd.map(|cost| cost.0),
            timeout: table.timeout.map_or(DEFAULT_REVIEW_TIMEOUT, |timeout| timeout.0),
        })
    }
}

impl ScenarioFolder<'_> {
    fn notes(&mut self, written: &[TextOr<NotesTable>], place: &TomlKey) -> Result<Notes> {
        let source = |written: &TextOr<NotesTable>| {
            Ok(match written {
                TextOr::Text(path) => {
                    Some(notes::Source { path: place.existing(self.path, path)?, at: None, place: None })
                }
                TextOr::Other(NotesTable { path, at, place: target, may_be_absent }) => {
                    // What existed at a revision may be gone today.
                    let may_be_gone = at.is_some() || *may_be_absent;
                    let today = place.existing(self.path, path);
                    let path =
                        today.or_else(|error| may_be_gone.then(|| expand(self.path, path.as_ref())).ok_or(error))?;
                    let source = notes::Source { path, at: at.clone(), place: target.clone() };
                    if *may_be_absent { against::on_its_side(source) } else { Some(source) }
                }
            })
        };
        let sources = written.iter().map(source).flatten_ok().collect::<Result<Vec<_>>>()?;
        self.private.extend(sources.iter().flat_map(notes::Source::paths));
        let notes = place.blame(Notes::load_in(&sources, &self.setting))?;
        let suite = sources.iter().filter_map(|source| self.suite.strip_prefix(&source.path).ok()).next();
        let is_no_note = |(path, bytes): &(&str, &[u8])| {
            Some(Path::new(path)) == suite || path.ends_with("scenario.toml") || bytes.starts_with(LOG_START)
        };
        let texts = notes.files().map(|(path, text)| (path, text.as_bytes()));
        if let Some((path, _)) = texts.chain(notes.assets()).find(is_no_note) {
            return Err(place.error(format_args!(
                "these notes hold {path}, which would show the agent the answers; name a folder that holds only notes, or for no notes leave `notes` out"
            )));
        }
        Ok(notes)
    }

    fn sessions(&mut self, path: &str, place: &TomlKey) -> Result<Arc<[Session]>> {
        let path = place.existing(self.path, path)?;
        if !self.sessions.contains_key(&path) {
            let sessions = place.blame(read_sessions(&path, &self.setting.planted))?;
            self.private.push(path.clone());
            self.sessions.insert(path.clone(), sessions.into());
        }
        Ok(Arc::clone(&self.sessions[&path]))
    }
}

pub(super) fn notes_of(table: &ArmTable) -> &[TextOr<NotesTable>] {
    table.notes.as_ref().map_or(&[], |notes| notes.as_slice())
}

fn read_sessions(path: &Path, planted: &[Pattern]) -> Result<Vec<Session>> {
    match notes::store_sessions(path)? {
        Some(kept) => Ok(kept.iter().map(|(id, text)| Session::from_text(id, text, planted)).collect()),
        None => transcript::load_sessions(path, planted),
    }
}

fn declared(table: &ReviewTable, place: &TomlKey) -> Result<DeclaredReview> {
    let of_a_run = [
        ("sessions", table.sessions.is_some()),
        ("model", table.model.is_some()),
        ("base_url", table.base_url.is_some()),
        ("api_key_env", table.api_key_env.is_some()),
        ("prompt", table.prompt.is_some()),
        ("analyzers", table.analyzers.is_some()),
        ("once", table.once.is_some()),
        ("tasks_each_night", table.tasks_each_night.is_some()),
        ("timeout", table.timeout.is_some()),
    ];
    place.forbid(&of_a_run, "needs a review to run; add method = \"propose\", method = \"wiki\" or a `command`")?;
    place.ensure(
        table.cost_usd.or(table.seconds).is_some(),
        "a review needs a `method`, a `command`, or its `cost_usd`",
    )?;
    Ok(DeclaredReview { cost_usd: table.cost_usd.map(|cost| cost.0), seconds: table.seconds.map(|seconds| seconds.0) })
}

fn system(source: &TomlFile, table: &TomlKey, written: Option<&TextOr<FromFile>>) -> Result<Option<String>> {
    let text = written.map(|written| match written {
        TextOr::Text(text) => Ok(text.clone()),
        TextOr::Other(FromFile { file }) => read(source, &table.key("system"), file),
    });
    text.transpose()
}

fn read(source: &TomlFile, place: &TomlKey, file: &str) -> Result<String> {
    place.blame(text::read(&place.existing(&source.folder, file)?))
}
