//! Whether a tool call showed the agent some of a file. That goes by the call's output, whatever its command was.
//!
//! A line of output shows the file if it could have come from that file, and from nothing else that the call dealt with.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use itertools::Itertools;
use regex::Regex;

use super::attribution::within;
use super::shell_syntax::{self, file_name};
use crate::transcript::ToolUse;

/// The fewest bytes in a line that identifies a file. A shorter line could as well have come from another.
const DISTINCTIVE_LINE: usize = 12;
/// A lone number with fewer digits is likelier a count than a value.
const SHORTEST_NUMBER: usize = 3;
/// How many lines of an output, and how many other files, are looked at.
const MOST_TRIED: usize = 2_000;

/// What a search puts before a line: its file and its number.
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:(?<path>[^\s:]*[./][^\s:]*):(?:\d+:)?|\s*\d+[:\t→-])").expect("a valid pattern"));
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+(?:[-./]\w+)*").expect("a valid pattern"));

#[derive(Clone, Copy)]
pub struct Workspace<'a> {
    /// Its path as the agent saw it.
    pub root: &'a Path,
    /// The text of a file, both as it was and as it is.
    pub text_of: &'a dyn Fn(&str) -> Option<String>,
    /// Whether a file was there before the agent began.
    pub was_there: &'a dyn Fn(&str) -> bool,
}

impl Workspace<'_> {
    fn relative(self, path: &str) -> Option<String> {
        within(self.root, &self.root.join(path)).strip_prefix("./").map(str::to_owned)
    }
}

pub struct Target<'a> {
    /// Relative to the workspace.
    path: &'a str,
    /// Absent if there is no such file.
    text: Option<String>,
    words: Vec<String>,
    distinctive_lines: AhoCorasick,
    /// Whether any process of the trial opened the file, if that is known.
    was_opened: Option<bool>,
    workspace: Workspace<'a>,
}

impl<'a> Target<'a> {
    pub fn new(path: &'a str, was_opened: Option<bool>, workspace: Workspace<'a>) -> Self {
        let text = (workspace.text_of)(path);
        let lines = text.iter().flat_map(|text| text.lines()).map(str::trim).filter(|line| is_distinctive(line));
        let distinctive_lines = AhoCorasick::new(lines.unique()).expect("a file that can be read is small enough");
        Self { path, words: words(text.as_deref().unwrap_or_default()), text, distinctive_lines, was_opened, workspace }
    }

    /// The index of the call's script that read the file, and the offset of the reading command in that script.
    /// `opened` is the files that the call was seen to open.
    pub fn read_by(&self, call: &ToolUse, opened: Option<&BTreeSet<&str>>) -> Option<(usize, usize)> {
        let is_it = |path| self.workspace.relative(path).as_deref() == Some(self.path);
        if call.was_refused()
            || !(call.opened_file().is_some_and(is_it) && !call.failed || self.is_shown_by(call, opened))
        {
            return None;
        }
        // A script that does not name the file is taken to have shown it last, since that is when its output arrives.
        let (name, scripts) = (file_name(self.path), call.shell_commands());
        let Some((number, script)) = scripts.iter().find_position(|script| script.contains(name)) else {
            return Some((scripts.len().saturating_sub(1), usize::MAX));
        };
        let named_at = script.find(name)?;
        let command = shell_syntax::calls(script).into_iter().find(|command| command.offset > named_at);
        Some((number, command.map_or(named_at, |command| command.offset)))
    }

    fn is_shown_by(&self, call: &ToolUse, opened: Option<&BTreeSet<&str>>) -> bool {
        let (Some(text), input) = (&self.text, call.arguments()) else { return false };
        let is_named = input.contains(file_name(self.path));
        // Where the call's own opens were not seen, it is taken to have opened the files that it names.
        let has_opened = opened.map_or(is_named && self.was_opened != Some(false), |opened| opened.contains(self.path));
        let Some(output) = call.output.as_deref().filter(|_| !self.words.is_empty() && !text.contains('\0')) else {
            // With no lines to look for, opening the file is all that can be asked.
            return has_opened && is_named && !call.failed;
        };
        let output = console::strip_ansi_codes(output);
        let (mut others, mut shows_all) = (None, None);
        let has_all_lines = || text.lines().all(|line| output.contains(line.trim()));
        output.lines().take(MOST_TRIED).any(|line| {
            let label = LABEL.captures(line);
            let labelled_as = label.as_ref().and_then(|label| self.workspace.relative(label.name("path")?.as_str()));
            let is_own_label = labelled_as.as_ref().is_some_and(|path| Path::new(self.path).ends_with(path));
            let rest = &line[label.map_or(0, |label| label[0].len())..];
            // Git, or a copy, can show a whole line without the file being opened.
            let whole = self.distinctive_lines.find(line).map(|found| &line[found.range()]);
            let whole = whole.filter(|_| has_opened || is_named || is_own_label || self.was_opened != Some(false));
            let part = [rest, line].into_iter().find(|part| (has_opened || is_own_label) && self.could_give(part));
            let Some(shown) = whole.or(part) else { return false };
            if is_own_label || has_opened && opened.is_some() && *shows_all.get_or_insert_with(has_all_lines) {
                return true;
            }
            let others = others.get_or_insert_with(|| self.other_sources(&input, &output, opened));
            let (shown_words, is_echoed) =
                (words(shown), input.contains(shown.trim()) && !(has_opened && whole.is_some()));
            !is_echoed && !others.iter().any(|other| is_within(&shown_words, other))
        })
    }

    /// Whether its words are some of the file's, in order, as after `jq`, `cut` or `grep -o`.
    fn could_give(&self, line: &str) -> bool {
        let own = words(line);
        let is_a_count = matches!(&own[..], [number] if number.len() < SHORTEST_NUMBER && number.parse::<u8>().is_ok());
        let is_a_listing = self.workspace.relative(line.trim()).is_some_and(|path| (self.workspace.was_there)(&path));
        !own.is_empty() && (own == self.words || !is_a_count && is_within(&own, &self.words) && !is_a_listing)
    }

    /// The words of each other file that the call opened or, where that was not seen, named. A file that the agent made
    /// is no other source, since it may be a copy.
    fn other_sources(&self, input: &str, output: &str, opened: Option<&BTreeSet<&str>>) -> Vec<Vec<String>> {
        let paths: Vec<_> = match opened {
            Some(opened) => opened.iter().map(|path| (*path).to_owned()).collect(),
            None => {
                let names = input.split(|c: char| c.is_whitespace() || "\"'`;|&()<>,=".contains(c));
                let labels = output.lines().filter_map(|line| line.split(':').next());
                names.chain(labels).unique().filter_map(|name| self.workspace.relative(name)).collect()
            }
        };
        let others = paths.iter().filter(|path| *path != self.path).take(MOST_TRIED);
        let texts =
            others.filter(|path| (self.workspace.was_there)(path)).filter_map(|path| (self.workspace.text_of)(path));
        texts.map(|text| words(&text)).collect()
    }
}

fn is_distinctive(line: &str) -> bool {
    line.len() >= DISTINCTIVE_LINE && line.contains(char::is_alphanumeric)
}

fn words(text: &str) -> Vec<String> {
    WORD.find_iter(text).map(|word| word.as_str().to_lowercase()).collect()
}

fn is_within(some: &[String], all: &[String]) -> bool {
    let mut rest = all.iter();
    some.iter().all(|word| rest.contains(word))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const LINE: &str = "Staging is in eu-west-1.";

    fn reads(command: &str, output: &str) -> bool {
        let text_of = |path: &str| match path {
            "docs/deploy.md" => Some(format!("# Deploy\n{LINE}\n")),
            "notes.md" => Some(LINE.to_owned()),
            _ => None,
        };
        let workspace =
            Workspace { root: "/box/work".as_ref(), text_of: &text_of, was_there: &|path| text_of(path).is_some() };
        let target = Target::new("docs/deploy.md", None, workspace);
        let input = json!({ "command": command });
        target
            .read_by(&ToolUse { name: "bash".into(), input, output: Some(output.into()), failed: false }, None)
            .is_some()
    }

    #[test]
    fn seeing_lines_counts() {
        for (command, output) in [
            ("cat docs/deploy.md", LINE),
            ("head -1 /box/work/./docs/deploy.md", "# Deploy"),
            ("cd docs && cat *.md", LINE),
            ("for f in README.md docs/*; do cat $f; done", LINE),
            ("sed -n 2p docs/deploy.md", LINE),
            ("grep -n Staging docs/deploy.md", &format!("2:{LINE}")),
            ("grep -rn Staging .", &format!("./docs/deploy.md:2:{LINE}")),
            ("grep -rh Staging .", LINE),
            ("find . -type f -exec cat {} +", LINE),
            ("python3 -c \"print(open('docs/deploy.md').read())\"", LINE),
        ] {
            assert!(reads(command, output), "{command}");
        }
    }

    #[test]
    fn naming_the_file_does_not() {
        for (command, output) in [
            ("ls -l docs/deploy.md", "-rw-r--r-- 1 docs/deploy.md"),
            ("cat deploy.md", "cat: deploy.md: No such file or directory"),
            ("cat old/docs/deploy.md", "Something else"),
            ("grep Production docs/deploy.md", ""),
            ("grep -rl Staging .", "./docs/deploy.md"),
            ("grep -rc Staging .", "./docs/deploy.md:1"),
            ("grep -r deploy.md .", "./README.md:See docs/deploy.md: it has the region"),
            ("echo see docs/deploy.md", "see docs/deploy.md"),
            ("cat > docs/deploy.md", ""),
            ("cat docs/deploy.md > /dev/null", ""),
            ("cat notes.md", LINE),
        ] {
            assert!(!reads(command, output), "{command}");
        }
    }
}
