//! Whether a tool call showed the agent a file's content.

use std::collections::HashSet;

use regex::Regex;

use super::shell_syntax::{self, SimpleCommand, file_name};
use crate::transcript::ToolUse;

/// Programs that print the files they are given.
const VIEWERS: &[&str] = &["bat", "cat", "head", "less", "more", "nl", "od", "strings", "tac", "tail", "view", "xxd"];
/// Programs that find their own files, and so can show lines of one without naming it.
const SEARCHERS: &[&str] = &["ack", "ag", "egrep", "fgrep", "find", "grep", "rg", "xargs"];
/// Programs that may name a file, or repeat its words, without reading it.
const BYSTANDERS: &[&str] = &["echo", "printf", "tee"];
/// The fewest bytes in a line that identifies a file. A shorter line could as well have come from another.
const DISTINCTIVE_LINE: usize = 12;

pub struct Target<'a> {
    /// Relative to the workspace.
    pub path: &'a str,
    /// The workspace as the agent saw it.
    pub root: &'a str,
    pub text: &'a str,
}

impl Target<'_> {
    /// The index of the call's first script that read the file, and the offset of the reading command in that script.
    pub fn read_by(&self, tool_use: &ToolUse) -> Option<(usize, usize)> {
        let output = tool_use.output.as_deref().unwrap_or_default();
        let opened = tool_use.opened_file().is_some_and(|path| self.is_at("", path)) && !tool_use.failed;
        let searched = tool_use.is_search() && self.found_in(output, tool_use.input.to_string().contains(self.path));
        if opened || searched {
            return Some((0, 0));
        }
        let commands = tool_use.shell_commands();
        commands.iter().enumerate().find_map(|(index, script)| Some((index, self.read_by_script(script, output)?)))
    }

    fn read_by_script(&self, script: &str, output: &str) -> Option<usize> {
        let mut folder = String::new();
        for call in shell_syntax::calls(script) {
            if self.read_by_call(&call, &folder, output) {
                return Some(call.offset);
            }
            if let [program, path] = &call.words[..]
                && program == "cd"
            {
                folder = self.resolve(&folder, path);
            }
        }
        None
    }

    fn read_by_call(&self, call: &SimpleCommand, folder: &str, output: &str) -> bool {
        let Some([program, arguments @ ..]) = call.invocations().last() else {
            return call.inputs.iter().any(|path| self.is_at(folder, path));
        };
        let is_one_of = |programs: &[&str]| programs.iter().any(|program| call.calls(program));
        let given = arguments.iter().any(|path| self.is_at(folder, path));
        if VIEWERS.contains(&file_name(program)) && given {
            return true;
        }
        if is_one_of(SEARCHERS) {
            return self.found_in(output, given) || self.searched_unnamed(call) && self.shows(output, DISTINCTIVE_LINE);
        }
        // Any other program that names the file has read it if its lines came out.
        let named = given || call.words.iter().any(|word| word.contains(file_name(self.path)));
        named && !is_one_of(BYSTANDERS) && self.shows(output, if given { 1 } else { DISTINCTIVE_LINE })
    }

    /// Whether the search prints lines without saying whose they are.
    fn searched_unnamed(&self, call: &SimpleCommand) -> bool {
        let hides_names = |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('h');
        call.calls("find") || call.calls("xargs") || call.words.iter().any(hides_names)
    }

    /// Whether a search's output has lines of the file: under its name, or bare if it was `given` the file.
    fn found_in(&self, output: &str, given: bool) -> bool {
        let labelled = output.lines().filter_map(|line| line.split_once(':')).any(|(path, rest)| {
            // `grep -c` prints only a count after the name.
            self.resolve("", path) == self.path && !rest.trim().chars().all(|c| c.is_ascii_digit())
        });
        labelled || given && self.shows(output, 1)
    }

    fn shows(&self, output: &str, shortest_line: usize) -> bool {
        let shown = output.lines().map(str::trim).flat_map(|line| {
            [line, line.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start_matches([':', '-', '\t']).trim()]
        });
        let shown: HashSet<_> = shown.collect();
        self.text.lines().map(str::trim).any(|line| line.len() >= shortest_line && shown.contains(line))
    }

    /// Whether `path`, which may be a glob or a loop's list of words, names the file from `folder`.
    fn is_at(&self, folder: &str, path: &str) -> bool {
        [path].into_iter().chain(path.split(' ')).any(|path| {
            let path = self.resolve(folder, path);
            if !path.contains(['*', '?']) {
                return path == self.path;
            }
            let glob = regex::escape(&path).replace(r"\*", "[^/]*").replace(r"\?", "[^/]");
            Regex::new(&format!("^{glob}$")).is_ok_and(|glob| glob.is_match(self.path))
        })
    }

    /// `path` relative to the workspace; one outside it stays absolute.
    fn resolve(&self, folder: &str, path: &str) -> String {
        let start = if path.starts_with('/') {
            ""
        } else if folder.starts_with('/') {
            folder
        } else {
            &format!("{}/{folder}", self.root)
        };
        let mut parts = Vec::new();
        for part in start.split('/').chain(path.split('/')) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                name => parts.push(name),
            }
        }
        let absolute = format!("/{}", parts.join("/"));
        absolute.strip_prefix(self.root).and_then(|rest| rest.strip_prefix('/')).map_or(absolute.clone(), str::to_owned)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const LINE: &str = "Staging is in eu-west-1.";

    fn reads(command: &str, output: &str) -> bool {
        let target = Target { path: "docs/deploy.md", root: "/box/work", text: &format!("# Deploy\n{LINE}\n") };
        let input = json!({ "command": command });
        target.read_by(&ToolUse { name: "bash".into(), input, output: Some(output.into()), failed: false }).is_some()
    }

    #[test]
    fn opening_or_seeing_lines_counts() {
        for (command, output) in [
            ("cat docs/deploy.md", LINE),
            ("head -1 /box/work/./docs/deploy.md", "# Deploy"),
            ("cd docs && cat *.md", LINE),
            ("for f in README.md docs/*; do cat $f; done", LINE),
            ("sed -n 2p docs/deploy.md", LINE),
            ("while read l; do :; done < docs/deploy.md", ""),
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
            ("cat notes.md", LINE),
        ] {
            assert!(!reads(command, output), "{command}");
        }
    }
}
