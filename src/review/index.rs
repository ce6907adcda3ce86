//! Keeps a store's index current. An agent starts with the index alone, so a note that it omits is as good as lost.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::index_summary::{self, summary};
use crate::notes::Notes;

/// `after`, with an entry for every note that is new or changed and none for a note that is gone.
///
/// A store without an index gets none: its agent is given every note, and an index would take that away.
pub fn refreshed(before: &Notes, after: Notes) -> anyhow::Result<Notes> {
    let Some(path) = after.delivery("").index else { return Ok(after) };
    let index = after.get(&path).unwrap_or_default();
    let (was_listed, is_listed) = (Links::of(before.get(&path).unwrap_or_default()), Links::of(index));
    let folder = path.rfind('/').map_or("", |slash| &path[..=slash]);

    let mut lines: Vec<String> = index.lines().map(str::to_owned).collect();
    let gone: Vec<_> = before.files().map(|(file, _)| file).filter(|file| after.get(file).is_none()).collect();
    lines.retain(|line| {
        let links = Links::of(line);
        !gone.iter().any(|file| links.include(file, folder))
            || after.files().any(|(file, _)| links.include(file, folder))
    });
    for (file, text) in after.files().filter(|(file, _)| *file != path) {
        let old = before.get(file);
        if !is_listed.include(file, folder) {
            if old != Some(text) || was_listed.include(file, folder) {
                lines.extend(file.strip_prefix(folder).map(|file| entry(file, text, index.contains("[["))));
            }
        } else if let Some(old) = old.filter(|old| *old != text) {
            for line in lines.iter_mut().filter(|line| Links::of(line).include(file, folder)) {
                resummarise(line, old, text);
            }
        }
    }
    if lines.iter().eq(index.lines()) {
        return Ok(after);
    }
    after.edited([(path, Some(lines.join("\n") + "\n"))])
}

fn entry(file: &str, text: &str, as_wiki: bool) -> String {
    let (name, summary) = (stem(file), summary(text));
    if as_wiki { format!("[[{name}]] — {summary}") } else { format!("- [{name}]({file}) — {summary}") }
}

/// Rewrites an entry that repeats words which its note no longer holds, or the agent would still see the old fact.
fn resummarise(line: &mut String, old: &str, new: &str) {
    static LINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^.*?(?:\]\]|\.md[)`]?)[\s:—–-]+").unwrap());
    let Some(start) = LINK.find(line).map(|link| link.end()) else { return };
    if let Some(entry_text) = index_summary::renewed(line[start..].trim_end_matches('…'), old, new) {
        line.replace_range(start.., &entry_text);
    }
}

fn stem(file: &str) -> &str {
    let name = file.rsplit('/').next().unwrap_or(file);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// What some text could be pointing to: its wiki links, its Markdown links and its bare file names.
struct Links<'a> {
    slugs: HashSet<&'a str>,
    paths: HashSet<&'a str>,
}

impl<'a> Links<'a> {
    fn of(text: &'a str) -> Self {
        static SLUG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[\[([^\]|#\n]+)").unwrap());
        static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\]\(<?([^)>#\n]+)|([\w./-]+\.\w+)").unwrap());
        let targets = |regex: &Regex| {
            let found = regex.captures_iter(text).filter_map(|link| link.get(1).or(link.get(2)));
            found.map(|target| target.as_str().trim_start_matches("./")).collect()
        };
        Self { slugs: targets(&SLUG), paths: targets(&PATH) }
    }

    /// Whether one of them is `file`, seen from an index in `folder`.
    fn include(&self, file: &str, folder: &str) -> bool {
        let relative = file.strip_prefix(folder).unwrap_or(file);
        self.paths.contains(relative)
            || self.slugs.contains(stem(file))
            || self.slugs.contains(relative.trim_end_matches(".md"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::review::notes_of;

    fn index_after(before: &[(&str, &str)], edits: &[(&str, Option<&str>)]) -> String {
        let index = before[0].0;
        let before = notes_of(before);
        let after = before.edited(edits.iter().map(|(path, text)| (path.to_string(), text.map(str::to_owned))));
        refreshed(&before, after.unwrap()).unwrap().get(index).unwrap().to_owned()
    }

    #[test]
    fn entries_follow_their_notes() {
        let index = "# Notes\n- [Port](port.md) — it is 7410\n- [Old](old.md) — unused\n- [Tags](tags.md) — naming\n";
        let before = [("index.md", index), ("port.md", "Use 7410."), ("old.md", "Unused."), ("tags.md", "Use rel-.")];
        let edits = [
            ("port.md", Some("Use 7140.")),
            ("old.md", None),
            ("tags.md", Some("Use ship-.")),
            ("ops/pager.md", Some("# Pager\n\n- Page n3-finch.\n")),
        ];
        assert_eq!(
            index_after(&before, &edits),
            "# Notes\n- [Port](port.md) — Use 7140.\n- [Tags](tags.md) — naming\n- [pager](ops/pager.md) — Page n3-finch.\n"
        );
    }

    #[test]
    fn an_entry_that_carried_the_old_value_carries_the_new() {
        let head = "---\nname: deploy\ndescription: staging region\n---\n# Deploy\n";
        let old = format!("{head}Tag it first. Staging runs in us-east-1.\nKeep logs for 14 days.\n");
        let moved = ("Staging runs in us-east-1.", "Staging runs in eu-west-1.");
        let explained = (moved.0, "Staging has moved. It is now eu-west-1.");
        for (entry_text, (from, to), expected) in [
            (moved.0, moved, moved.1),
            ("staging is us-east-1", moved, moved.1),
            (moved.0, explained, explained.1),
            ("us-east-1, 14 days", moved, "Staging runs in eu-west-1. Keep logs for 14 days."),
            ("logs: 14 d", ("14", "30"), "Keep logs for 30 days."),
            ("staging region", moved, "staging region"),
            (moved.0, (moved.0, ""), "staging region"),
        ] {
            let entry = |entry_text| format!("- [Deploy](deploy.md) — {entry_text}\n");
            let index = entry(entry_text);
            let before = [("MEMORY.md", &*index), ("deploy.md", &*old)];
            assert_eq!(index_after(&before, &[("deploy.md", Some(&old.replace(from, to)))]), entry(expected));
        }
    }

    #[test]
    fn a_wiki_keeps_its_own_style() {
        let before = [("_index.md", "[[port]] — the port\n"), ("port.md", "Use 7410.")];
        let page = "---\nname: pager\ndescription: Whom to page.\n---\nPage n3-finch.";
        let index = index_after(&before, &[("pager.md", Some(page))]);
        assert_eq!(index, "[[port]] — the port\n[[pager]] — Whom to page.\n");
    }

    #[test]
    fn a_store_without_an_index_gets_none() {
        let after = notes_of(&[("a.md", "One."), ("b.md", "Two.")]);
        assert_eq!(refreshed(&Notes::default(), after.clone()).unwrap().digest(), after.digest());
    }
}
