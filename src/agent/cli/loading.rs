//! Plans how each note is to reach the model, and confirms from the saved session that it did.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use dreamcheck_sandbox::{Area, Cell};
use regex::Regex;

use super::Profile;
use crate::agent::{Assignment, Delivery, briefing};
use crate::halt::Halt;
use crate::markdown;
use crate::notes::DeliveredNotes;
use crate::transcript::LoadedNotes;

/// A note counts as loaded if this much of its start is there, since even its first line may be cut.
const OPENING_BYTES: usize = 80;

pub struct Loading {
    title: &'static str,
    /// For the user-level instruction file: whatever the agent should start with and the program would not find.
    pub briefing: String,
    /// The program's folder of memories.
    pub memory: PathBuf,
    /// The name and text of everything that it must load.
    expected: Vec<(String, String)>,
    /// The folder that holds all of the trial's files.
    trial: PathBuf,
}

impl Loading {
    pub fn plan(profile: &Profile, cell: &Cell, assignment: Assignment<'_>, delivery: Delivery) -> Self {
        let notes = assignment.notes;
        let mut rest = notes.clone();
        let mut expected = Vec::new();

        let found = (profile.project_instructions)(cell, assignment);
        rest.placed.retain(|path, text| {
            let is_found = found.iter().any(|found| found.trim() == text.trim());
            if is_found {
                expected.push((path.clone(), text.to_string()));
            }
            !is_found && !is_loaded_on_demand(profile, path)
        });

        Arc::make_mut(&mut rest.written)
            .retain(|file| file.area != Area::Workspace || !is_loaded_on_demand(profile, &file.path));

        let mut memory = cell.path(Area::Notes);
        if delivery == Delivery::Files {
            memory = cell.path(Area::Home).join("memory");
        } else if let Some(index) = memory_index(profile, notes) {
            memory = memory.join(index);
            memory.pop();
            if delivery == Delivery::Index {
                // The briefing leaves out the notes that the index lists, because the program itself points to them.
                rest.files.retain(|path, _| notes.opening().any(|(opening, _)| opening == path));
                rest.index = None;
            }
            expected.extend(rest.files.remove(index).map(|text| (index.to_owned(), text.to_string())));
        }

        let briefing = briefing::system_prompt(Assignment { system: "", notes: &rest, ..assignment }, delivery);
        expected.push((format!("the notes in its own {}", profile.instructions), briefing.clone()));
        let mut trial = cell.path(Area::Workspace);
        trial.pop();
        Self { title: profile.title, briefing, memory, expected, trial }
    }

    /// Compares what the program says it loaded with the plan, and gives a warning for each note that it cut off.
    pub fn confirm(&self, loaded: &[LoadedNotes]) -> Result<Vec<String>, Halt> {
        let title = self.title;
        let mut paths = loaded.iter().map(|notes| Path::new(&notes.path));
        if let Some(stray) = paths.find(|path| path.is_absolute() && !path.starts_with(&self.trial)) {
            return Err(Halt::Error(format!("{title} loaded {}, which belongs to no arm", stray.display())));
        }
        let mut warnings = Vec::new();
        for (name, text) in &self.expected {
            match arrival(text, loaded.iter().map(|notes| notes.text.as_str())) {
                Arrival::Missing => return Err(Halt::Error(format!("{title} did not load {name}"))),
                Arrival::CutAt(line) => {
                    warnings.push(format!("{title} cut off {name} at line {line} of {}", text.lines().count()));
                }
                Arrival::Whole => {}
            }
        }
        Ok(warnings)
    }
}

/// The note that the program would take for the index of its own memories.
fn memory_index<'a>(profile: &Profile, notes: &'a DeliveredNotes) -> Option<&'a str> {
    let name = profile.memory_index?;
    let at_top = notes.files.get_key_value(name).map(|(path, _)| path);
    at_top.or(notes.index.as_ref().filter(|index| Path::new(index).ends_with(name))).map(String::as_str)
}

/// Skills, path rules and a subfolder's instructions stay out of the briefing, since in real use they load on demand.
fn is_loaded_on_demand(profile: &Profile, path: &str) -> bool {
    path.starts_with(profile.project_folder) || path.ends_with(&format!("/{}", profile.instructions))
}

/// From worst to best.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Arrival {
    Missing,
    CutAt(usize),
    Whole,
}

/// How much of a note is in the text that holds most of it.
fn arrival<'a>(note: &str, loaded: impl Iterator<Item = &'a str>) -> Arrival {
    let note = without_hidden_text(note);
    let lines =
        note.lines().zip(1..).flat_map(|(line, number)| line.split('\0').map(move |part| (number, part.trim())));
    let lines: Vec<_> = lines.filter(|(_, line)| !line.is_empty()).collect();
    let Some((_, first)) = lines.first() else { return Arrival::Whole };
    let opening = &first[..first.floor_char_boundary(OPENING_BYTES)];
    let follow = |mut text: &str| {
        for &(number, line) in &lines {
            let Some((_, after)) = text.split_once(line) else { return Arrival::CutAt(number) };
            text = after;
        }
        Arrival::Whole
    };
    loaded.filter(|text| text.contains(opening)).map(follow).max().unwrap_or(Arrival::Missing)
}

/// Replaces front matter and comments, which Claude Code drops, with a NUL and their line breaks, to keep line numbers.
fn without_hidden_text(note: &str) -> String {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)<!--.*?-->").expect("a valid pattern"));
    let blanked = |hidden: &str| format!("\0{}", "\n".repeat(hidden.matches('\n').count()));
    let (front_matter, body) = markdown::split_front_matter(note);
    blanked(front_matter) + &COMMENT.replace_all(body, |comment: &regex::Captures| blanked(&comment[0]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_program_drops_by_design_is_no_cut() {
        let note = "---\nname: deploy\n---\nUse <!-- a\nb --> eu-west-1.\n\n<!-- old -->\nAsk first.\n";
        for loaded in [note, "Use <!-- a\nb --> eu-west-1.\n\nAsk first.", "Other notes\nUse eu-west-1.\nAsk first."] {
            assert_eq!(arrival(note, ["unrelated", loaded].into_iter()), Arrival::Whole, "{loaded}");
        }
        assert_eq!(arrival("<!-- nothing yet -->\n", [].into_iter()), Arrival::Whole);
    }

    #[test]
    fn a_cut_is_found_among_equal_lines_and_inside_a_long_one() {
        assert_eq!(arrival(&"- same\n".repeat(5), [&*"- same\n".repeat(3)].into_iter()), Arrival::CutAt(4));
        let long = format!("<!-- a\nb -->\n{}", "é".repeat(500));
        assert_eq!(arrival(&long, [&*"é".repeat(200)].into_iter()), Arrival::CutAt(3));
    }

    #[test]
    fn a_missing_or_stray_note_is_an_error() {
        let expected = vec![("MEMORY.md".into(), "Use eu-west-1.".into())];
        let loading =
            Loading { title: "It", briefing: String::new(), memory: "".into(), expected, trial: "/trial".into() };
        let confirm = |path: &str, text: &str| loading.confirm(&[LoadedNotes { path: path.into(), text: text.into() }]);
        assert_eq!(confirm("/trial/notes/MEMORY.md", "Use eu-west-1."), Ok(Vec::new()));
        let missing = Halt::Error("It did not load MEMORY.md".into());
        assert_eq!(confirm("/trial/notes/MEMORY.md", "Use us-east-1."), Err(missing));
        assert!(confirm("/CLAUDE.md", "Use eu-west-1.").unwrap_err().to_string().contains("belongs to no arm"));
    }
}
