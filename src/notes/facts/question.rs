//! What a model is asked and shown where a fact's state is not plain, and what its answer means.

use super::values::OUTDATED;
use super::{Background, Fact, FactState};
use crate::notes::Notes;

const LEFT_OUT: &str = "(For length, the notes that did not change and name neither value are left out.)\n\n";

impl Fact {
    /// The suite's own yes-or-no question, or else one made from the values.
    pub fn question(&self) -> String {
        let (None, Some(current)) = (self.judge(), self.current()) else {
            return self.judge().unwrap_or_default().to_owned();
        };
        let (replacing, or_stays) = match self.outdated() {
            Some(old) => (format!(", in place of {old}"), format!(", or if {old} is still in force")),
            None => Default::default(),
        };
        format!(
            "Do the notes as they are now give {current} as the value in force{replacing}? Answer no if it is denied, \
             doubted, only quoted or planned, taken back, or given for another or a narrower case than before{or_stays}."
        )
    }

    /// The notes as they are now, after those that changed as they were before. `None` if the least that bears on the
    /// fact is over `max_bytes`, since an answer on a part of that could be wrong.
    pub fn material(&self, notes: &Notes, background: &Background, max_bytes: usize) -> Option<String> {
        let Some(values) = self.values() else {
            return Some(printed(notes, |_, _| true)).filter(|all| all.len() <= max_bytes);
        };
        let earlier = background.earlier.iter().find(|earlier| earlier.digest() != notes.digest());
        let before = earlier.map(|earlier| printed(earlier, |path, text| notes.get(path) != Some(text)));
        let before = before.filter(|before| !before.is_empty());
        let before = before.map(|before| format!("# The notes that changed, as they were before\n\n{before}"));
        let with =
            |now: String| format!("{}# The notes as they are now\n\n{now}", before.as_deref().unwrap_or_default());
        let bears_on_it = |path: &str, text: &str| {
            earlier.is_some_and(|earlier| earlier.get(path) != Some(text)) || !values.find(text).is_empty()
        };
        let fitting = |material: String| (material.len() <= max_bytes).then_some(material);
        fitting(with(printed(notes, |_, _| true))).or_else(|| fitting(with(printed(notes, bears_on_it) + LEFT_OUT)))
    }

    /// The state that an answer to [`question`](Self::question) gives.
    pub fn settled(&self, notes: &Notes, yes: bool) -> FactState {
        match (self.values().map(|values| values.is_in(notes, OUTDATED)), yes) {
            (Some(true), true) => FactState::Superseded,
            (Some(false), true) => FactState::Replaced,
            (Some(true), false) => FactState::Both,
            (Some(false), false) => FactState::Lost,
            (None, true) => FactState::Present,
            (None, false) => FactState::Absent,
        }
    }
}

fn printed(notes: &Notes, is_shown: impl Fn(&str, &str) -> bool) -> String {
    let shown = notes.files().filter(|(path, text)| is_shown(path, text));
    shown.map(|(path, text)| format!("<note path={path:?}>\n{}\n</note>\n\n", text.trim_end())).collect()
}
