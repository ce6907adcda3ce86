//! Whether a tool call showed the agent some of a file. That goes by the call's output, whatever its command was.

use std::collections::BTreeSet;
use std::path::Path;

use aho_corasick::{AhoCorasick, MatchKind};
use itertools::Itertools;

use super::attribution::within;
use super::shell_syntax::{self, file_name};
use crate::transcript::ToolUse;

/// The fewest bytes in a line that identifies a file. A shorter line could as well have come from another.
const DISTINCTIVE_LINE: usize = 12;
/// The fewest bytes in a part of a line. A shorter output is likelier a count.
const SHORTEST_PART: usize = 3;
/// How many of a call's words are tried as the names of other files, and how many of its lines as parts.
const MOST_TRIED: usize = 200;

/// The text of a workspace file, both as it was and as it is.
type TextOf<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Target<'a> {
    /// Relative to the workspace.
    path: &'a str,
    /// The workspace as the agent saw it.
    root: &'a Path,
    text: Option<String>,
    /// Finds the file's lines.
    lines: AhoCorasick,
    /// Whether any process opened the file, if that is known.
    opened: Option<bool>,
    text_of: TextOf<'a>,
}

impl<'a> Target<'a> {
    pub fn new(path: &'a str, root: &'a str, opened: Option<bool>, text_of: TextOf<'a>) -> Self {
        let text = text_of(path);
        let lines = text.iter().flat_map(|text| text.lines()).map(str::trim).filter(|line| has_words(line)).unique();
        let lines = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(lines);
        Self {
            path,
            root: root.as_ref(),
            lines: lines.expect("a file that can be read is small enough"),
            text,
            opened,
            text_of,
        }
    }

    /// The index of the call's script that read the file, and the offset of the reading command in that script.
    pub fn read_by(&self, call: &ToolUse) -> Option<(usize, usize)> {
        let is_it = |path| within(self.root, &self.root.join(path)).strip_prefix("./") == Some(self.path);
        if call.was_refused() || !(call.opened_file().is_some_and(is_it) && !call.failed || self.is_shown_by(call)) {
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

    fn is_shown_by(&self, call: &ToolUse) -> bool {
        let (Some(text), input) = (&self.text, call.arguments()) else { return false };
        let (name, was_opened) = (file_name(self.path), self.opened == Some(true));
        let Some(output) = call.output.as_deref().filter(|_| has_words(text) && !text.contains('\0')) else {
            // With no lines to look for, opening the file is all that can be asked.
            return input.contains(name) && !call.failed && (was_opened || self.opened.is_none() || text.is_empty());
        };
        let is_given = input.contains(name);
        let is_named = is_given || output.contains(self.path);
        let mut shown = self.lines_in(output);
        if is_given && was_opened && !input.contains("/dev/null") {
            let parts = output.lines().take(MOST_TRIED).map(str::trim).filter(|part| part.len() >= SHORTEST_PART);
            let is_part = |part: &&str| has_words(part) && text.contains(part) && (self.text_of)(part).is_none();
            shown.extend(parts.filter(is_part).filter(|part| !input.contains("echo") || !input.contains(part)));
        }
        if shown.is_empty() {
            return false;
        }
        let others = self.other_files(&input, output);
        shown.iter().any(|line| {
            let is_distinctive = line.len() >= DISTINCTIVE_LINE;
            // The command itself, or another file that it deals with, could have given the line.
            let has_other_source = input.contains(line) || others.iter().any(|other| other.contains(line));
            match (is_named, self.opened) {
                _ if has_other_source => {
                    is_named && was_opened && is_distinctive || is_given && was_opened && others.is_empty()
                }
                (true, Some(false)) | (false, None) => is_distinctive,
                (true, _) => true,
                (false, Some(opened)) => opened && (is_distinctive || text.trim() == *line),
            }
        })
    }

    /// A short line counts only as the end of a line of output, after any label such as `docs/a.md:3:`.
    fn lines_in<'o>(&self, output: &'o str) -> BTreeSet<&'o str> {
        let found = self.lines.find_iter(output).filter(|found| {
            let before = output[..found.start()].trim_end_matches(' ').chars().next_back();
            let after = output[found.end()..].trim_start_matches([' ', '\t']).chars().next();
            let stands_alone =
                before.is_none_or(|c| "\n:-\t→|+<>".contains(c)) && after.is_none_or(|c| c == '\n' || c == '\r');
            found.len() >= DISTINCTIVE_LINE || stands_alone
        });
        found.map(|found| &output[found.range()]).collect()
    }

    /// The text of the other files that the call names, or that label its output.
    fn other_files(&self, input: &str, output: &str) -> Vec<String> {
        let words = input.split(|c: char| c.is_whitespace() || "\"'`;|&()<>,=".contains(c));
        let labels = output.lines().filter_map(|line| line.split(':').next());
        let names =
            words.chain(labels).filter(|name| !name.is_empty() && !name.contains(' ')).unique().take(MOST_TRIED);
        let paths = names.map(|name| within(self.root, &self.root.join(name)));
        paths.filter_map(|path| (self.text_of)(path.strip_prefix("./").filter(|path| *path != self.path)?)).collect()
    }
}

fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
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
        let target = Target::new("docs/deploy.md", "/box/work", None, &text_of);
        let input = json!({ "command": command });
        target.read_by(&ToolUse { name: "bash".into(), input, output: Some(output.into()), failed: false }).is_some()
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
