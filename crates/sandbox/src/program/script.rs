//! What the text of a script says of other files. It is read by patterns, in whatever language it is.

use std::borrow::Cow;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::Shebang;

/// The endings of files that are code, in the order in which a name without one is tried.
pub const ENDINGS: &[&str] =
    &["py", "js", "mjs", "cjs", "ts", "mts", "cts", "tsx", "jsx", "sh", "bash", "zsh", "rb", "pl", "pm", "lua", "awk"];
/// A larger file is not read, since it is a bundle or a binary.
const LARGEST: u64 = 1 << 20;
const QUOTES: [char; 3] = ['"', '\'', '`'];

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

pub fn source_of(script: &Path) -> Option<String> {
    let metadata = fs::metadata(script).ok()?;
    (metadata.is_file() && metadata.len() <= LARGEST).then(|| fs::read_to_string(script).ok())?
}

fn has_code_ending(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known))
}

pub fn is_code(file: &Path) -> bool {
    file.is_file() && (has_code_ending(file) || Shebang::of(file).is_some())
}

pub fn is_shell(file: &Path) -> bool {
    let by_shebang = Shebang::of(file).is_some_and(|line| line.interpreter().is_some_and(|name| name.ends_with("sh")));
    by_shebang || file.extension().is_some_and(|ending| ending.as_encoded_bytes().ends_with(b"sh"))
}

/// A script's text without its comments.
pub struct Script<'a>(Cow<'a, str>);

/// A module that a statement loads.
pub struct Import {
    /// Relative to a folder that is searched, and perhaps without its ending.
    pub path: String,
    pub is_python: bool,
    /// It stands in a string, so it may be code for the workspace and not the script's own.
    pub is_quoted: bool,
}

pub struct Word<'a> {
    pub text: &'a str,
    /// It stands as one of [`Script::paths`] would.
    pub is_path: bool,
}

impl<'a> Script<'a> {
    pub fn new(text: &'a str) -> Self {
        static COMMENT: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?m)^[ \t]*(?:#|//).*$|[ \t](?:#|//) [^"'\n]*$"#));
        Self(COMMENT.replace_all(text.trim_start_matches('\u{feff}'), ""))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn imports(&self) -> Vec<Import> {
        static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r#"(?m)(?:^|[;:"'])[ \t]*(?:from[ \t]+(\.*)([\w.]*)[ \t]+)?"#,
                r#"import\b[ \t]*(\([^)]*\)|(?:[\w., \t*]|\\\r?\n)+)"#
            ))
        });
        static BY_NAME: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?:import_module|__import__|run_module)\(\s*["'](\.*)([\w.]+)["']\s*[,)]"#));
        static AS_MAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"python\S*\s+(?:-\w\s+)*-m\s+([\w.]+)"));
        static BY_PATH: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?:require|import|from)[\s(]*["'`](\.\.?/[^"'`\n]+)["'`]"#));
        // A sourced file with no ending is code too, which its name alone would not show.
        static SOURCED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"(?m)(?:^|[;\s])(?:source|\.)[ \t]+"?\$(?:\w+|\{.*?\}|\(.*?\))"?/([\w/-]+)(?:["\s;]|$)"#)
        });
        let python = |dots: &str, name: &str, is_quoted| {
            let path = "../".repeat(dots.len().saturating_sub(1)) + name.replace('.', "/").trim_matches('/');
            Import { path, is_python: true, is_quoted }
        };
        let mut imports = Vec::new();
        // JavaScript's `import name from "path"` begins as Python's does.
        for found in PYTHON.captures_iter(&self.0).filter(|found| !found[3].trim_end().ends_with(" from")) {
            let is_quoted = self.is_in_a_string(found.get(3).map_or(0, |names| names.start()));
            let [dots, package] = [1, 2].map(|group| found.get(group).map_or("", |part| part.as_str()));
            let names = found[3].split(',').filter_map(|name| {
                name.split(|c: char| c.is_whitespace() || "()\\".contains(c)).find(|word| !word.is_empty())
            });
            imports.extend(names.map(|name| python(dots, &format!("{package}.{name}"), is_quoted)));
        }
        imports.extend(BY_NAME.captures_iter(&self.0).map(|found| python(&found[1], &found[2], false)));
        imports
            .extend(AS_MAIN.captures_iter(&self.0).map(|found| python("", &format!("{}.__main__", &found[1]), true)));
        let by_path = BY_PATH.captures_iter(&self.0).chain(SOURCED.captures_iter(&self.0));
        imports.extend(by_path.map(|found| Import { path: found[1].into(), is_python: false, is_quoted: false }));
        imports
    }

    fn is_in_a_string(&self, at: usize) -> bool {
        let before = &self.0[..at];
        let line = before.rsplit('\n').next().unwrap_or(before);
        let quotes = [(before, r#"""""#), (before, "'''"), (line, "\""), (line, "'")];
        quotes.iter().any(|(text, quote)| text.matches(quote).count() % 2 == 1)
    }

    /// Each word that stands as a path: alone in a string, with a `/` in it, or after a program that runs scripts.
    /// A statement that only reads or copies a file is passed over, since that file is data to it.
    pub fn paths(&self) -> Vec<&str> {
        static READS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?:^|[({`]|then|do)\s*(?:cat|head|tail|grep|sed|ls|cp|diff|wc|test|echo|printf)\s",
                r"|\bopen\(|read_text|readFile"
            ))
        });
        static RUNS: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\b(?:exec|eval|compile)\b|\$\((?:python|node|bash|sh |.?\$)"));
        let statements = self.statements().filter(|text| !READS.is_match(text) || RUNS.is_match(text));
        statements.flat_map(words_in).filter(|word| word.is_path).map(|word| word.text).collect()
    }

    /// Every word that could name a file, whatever is done with it.
    pub fn words(&self) -> impl Iterator<Item = Word<'_>> {
        self.statements().flat_map(words_in)
    }

    fn statements(&self) -> impl Iterator<Item = &str> {
        self.0.split(['\n', ';', '|', '&'])
    }

    /// Whether it works out its own folder. One that does not can reach nothing there by a path, since it starts in
    /// the workspace.
    pub fn finds_itself(&self) -> bool {
        static OWN_PATH: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?i)__file__|__dir|__filename|import\.meta|\$\{?0|BASH_SOURCE|argv\[[01]\]|sys\.path\[0\]")
        });
        OWN_PATH.is_match(&self.0)
    }

    /// Whether it goes on from its folder to the one above.
    pub fn climbs(&self) -> bool {
        static UP: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"\.parent\.parent|parents\[|pardir|dirname[\w.( "$]*dirname\W"#));
        UP.is_match(&self.0.replace("__dirname", ""))
    }

    /// Whether it loads a module whose name it works out as it runs.
    pub fn computes_names(&self) -> bool {
        static COMPUTED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r#"(?m)(?:import_module|__import__|run_module|run_path|from_file_location|\brequire|\bimport)"#,
                r#"\(\s*(?:[^"'\s]|["'][^"'\n]*["']\s*[^\s,)])"#,
                r#"|(?:\bsource|(?:^|\s)\.)[ \t]+\S*\$\{?\w+\}?(?:\.\w+)?"?[ \t]*(?:;|$)"#
            ))
        });
        COMPUTED.is_match(&self.0)
    }
}

fn words_in(statement: &str) -> impl Iterator<Item = Word<'_>> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"((?:\b(?:python[\d.]*|node|tsx|bun|deno|run|bash|sh|source|ruby|perl)|(?:^|\s)\.)\s+(?:-\S+\s+)*)?"#,
            r#"([\w./@+-]+)"#
        ))
    });
    WORD.captures_iter(statement).map(move |found| {
        let word = found.get(2).expect("the word is not optional");
        let (before, after) = (&statement[..word.start()], &statement[word.end()..]);
        let is_alone = before.ends_with(QUOTES) && (after.starts_with(QUOTES) || after.starts_with(['{', '%', '$']));
        // What comes before the first `/` of `$here/lib.sh` or `${here}/lib.sh` is computed.
        let is_computed = before.ends_with(['$', '}', ')', '%', '*']) || before.ends_with(")\"");
        match word.as_str().split_once('/') {
            Some((_, rest)) if is_computed => Word { text: rest, is_path: true },
            slash => Word { text: word.as_str(), is_path: slash.is_some() || is_alone || found.get(1).is_some() },
        }
    })
}
