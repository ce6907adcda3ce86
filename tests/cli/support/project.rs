//! A scratch folder in which the real binary runs, with a cleared environment and its own home.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// The key that every provider is given.
pub const KEY: &str = "made-up-key-7f3a9c1e";

pub struct Project {
    scratch: TempDir,
    env: Vec<(String, String)>,
}

impl Default for Project {
    fn default() -> Self {
        let scratch = tempfile::Builder::new().prefix("dreamcheck-test-").tempdir().unwrap();
        ["project", "home", "tmp"].iter().for_each(|name| fs::create_dir(scratch.path().join(name)).unwrap());
        Self { scratch, env: Vec::new() }
    }
}

impl Project {
    /// A project with this `suite/suite.toml`.
    pub fn with_suite(toml: &str) -> Self {
        Self::default().file("suite/suite.toml", toml)
    }

    /// Two arms whose notes name different regions, and an agent that answers with its notes. `rest` follows them.
    pub fn with_regions(rest: &str) -> Self {
        let suite =
            "[agent]\ncommand = [\"./agent.sh\"]\n\n[arms.old]\nnotes = \"old\"\n\n[arms.reviewed]\nnotes = \"new\"\n";
        Self::with_suite(&format!("{suite}{rest}"))
            .script("suite/agent.sh", "cat \"$DREAMCHECK_NOTES\"/*")
            .file("suite/old/region.md", "Deploy to us-east-1.\n")
            .file("suite/new/region.md", "Deploy to eu-west-1.\n")
    }

    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(path, content);
        self
    }

    /// An executable bash script.
    pub fn script(self, path: &str, body: &str) -> Self {
        self.write(path, format!("#!/usr/bin/env bash\n{body}\n"));
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.env.push((name.into(), value.to_string()));
        self
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
    }

    /// Replaces text that must be in the file.
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} has no {old}");
        self.write(path, text.replace(old, new));
    }

    /// `path` is relative to the folder that the binary runs in.
    pub fn path(&self, path: &str) -> PathBuf {
        self.scratch.path().join("project").join(path)
    }

    /// Runs git in a folder of the project, and returns what it printed.
    pub fn git<'a>(&self, folder: &str, args: impl IntoIterator<Item = &'a str>) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.home());
        let author = ["-c", "user.name=Developer", "-c", "user.email=developer@example.com"];
        let output = git.current_dir(self.path(folder)).args(author).args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn home(&self) -> PathBuf {
        self.scratch.path().join("home")
    }

    pub fn tmp(&self) -> PathBuf {
        self.scratch.path().join("tmp")
    }

    /// The binary, ready to start. `args` are split at white space.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dreamcheck"));
        command
            .args(args.split_whitespace())
            .current_dir(self.path(""))
            .stdin(Stdio::null())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.home())
            .env("TMPDIR", self.tmp())
            .envs(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"].map(|name| (name, KEY)))
            .envs(self.env.iter().cloned());
        command
    }

    pub fn dreamcheck(&self, args: &str) -> Finished {
        self.command(args).output().unwrap().into()
    }

    /// Runs `suite` into `out`, expects it to finish, and gives its report.
    pub fn run(&self, flags: &str) -> Value {
        self.dreamcheck(&format!("run suite --out out --json {flags}")).exits(0).json()
    }

    /// The records of one kind, such as "trial" or "attachment", in the log under `out`.
    pub fn logged(&self, kind: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.path("out/log.jsonl")).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()?.get(kind).cloned()).collect()
    }

    /// The text of every file under a folder.
    pub fn everything_in(&self, folder: &str) -> String {
        text_under(&self.path(folder))
    }
}

fn text_under(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| text_under(&entry.unwrap().path())).collect(),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned(),
    }
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Finished {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Either stream has the text, however it was wrapped.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let unwrapped = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let said = format!("{}\n{}", self.stdout, self.stderr);
        assert!(unwrapped(&said).contains(&unwrapped(text)), "expected: {text}\nin:\n{said}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in:\n{}\n{}", self.stdout, self.stderr))
    }
}

/// The built-in kinds of sandbox that work on this machine.
pub fn sandbox_kinds() -> Vec<&'static str> {
    let works = |kind: &&str| {
        let project = Project::with_regions("[tasks.t]\nprompt = \"x\"\nchecks = [{ answer = \"x\" }]");
        project.env("DREAMCHECK_SANDBOX", kind).dreamcheck("run suite --rounds 1").code == Some(0)
    };
    static KINDS: OnceLock<Vec<&str>> = OnceLock::new();
    KINDS.get_or_init(|| ["namespaces", "landlock", "seatbelt"].into_iter().filter(works).collect()).clone()
}

/// An arm's totals in report.json.
#[track_caller]
pub fn arm<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["arms"].as_array().unwrap().iter().find(|arm| arm["name"] == name).unwrap()
}

/// An arm's passed, failed and errored trials.
#[track_caller]
pub fn counts(report: &Value, name: &str) -> [u64; 3] {
    ["passed", "failed", "errors"].map(|key| arm(report, name)[key].as_u64().unwrap())
}

/// Polls until something is so. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}
