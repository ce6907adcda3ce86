//! A command that a suite names, and the files that it needs.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use walkdir::WalkDir;

use super::fs_rules::FsRules;
use super::tree::{self, Stamp};
use super::{Digest, Shebang, toolchains};

/// What marks the top of a project that lies outside the suite.
const MANIFESTS: &[&str] = &["package.json", "pyproject.toml"];
/// A larger file is not searched for imports, since it is a bundle or a binary.
const LARGEST_SCRIPT: u64 = 1 << 20;

static PYTHON_IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[ \t]*(?:from +\.*([A-Za-z0-9_]+)|import +([A-Za-z0-9_., ]+))").expect("a valid pattern")
});
static JAVASCRIPT_IMPORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:require|import|from)[ (]*["'](\.\.?/[^"'\n]+)["']"#).expect("a valid pattern"));

/// A command line whose program and files have been found.
#[derive(Clone, Debug)]
pub struct Program {
    argv: Vec<OsString>,
    files: BTreeSet<PathBuf>,
    suite: PathBuf,
    digest: Digest,
}

impl Program {
    /// Finds the program, on `PATH` or relative to the suite, and makes arguments that name files absolute, since it
    /// will start in the workspace.
    pub fn resolve(argv: &[String], suite: &Path) -> Result<Self> {
        let (name, arguments) = argv.split_first().context("the command is empty; name a program")?;
        let suite = suite.canonicalize().with_context(|| format!("cannot find {}", suite.display()))?;
        let executable = find(name, &suite)?;
        if let Some(shebang) = Shebang::of(&executable) {
            shebang.check(name)?;
        }
        let mut files = BTreeSet::new();
        if name.contains('/') {
            add_with_imports(&mut files, executable.clone());
        }
        let mut resolved = vec![executable.into_os_string()];
        for (previous, argument) in argv.iter().zip(arguments) {
            let (flag, value) = match argument.find('=') {
                Some(at) if argument.starts_with("--") => argument.split_at(at + 1),
                _ => ("", argument.as_str()),
            };
            if let Some(path) = named_path(value, &suite) {
                resolved.push([flag.as_ref(), path.as_os_str()].into_iter().collect());
                add_with_imports(&mut files, path);
                continue;
            }
            ensure!(
                previous != name || !is_script_name(argument),
                "cannot find `{argument}` in {}; a command's files are relative to the suite",
                suite.display()
            );
            resolved.push(argument.into());
        }
        let digest = fingerprint(argv, &files, &suite)?;
        Ok(Self { argv: resolved, files, suite, digest })
    }

    /// Fingerprints the command as written and the suite's files that it runs.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The files and folders that it names, and what those import.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter()
    }

    /// Whether its arguments, or the scripts that it is made of, hold this name as a whole word.
    pub fn mentions(&self, name: &str) -> bool {
        let word = Regex::new(&format!(r"(?:^|[^\w.-]){}(?:$|[^\w-])", regex::escape(name))).expect("a valid pattern");
        let arguments = self.argv.iter().map(|argument| argument.to_string_lossy().into_owned());
        arguments.chain(self.files.iter().filter_map(|file| source_of(file))).any(|text| word.is_match(&text))
    }

    pub fn executable(&self) -> &Path {
        Path::new(&self.argv[0])
    }

    pub(super) fn argv(&self) -> &[OsString] {
        &self.argv
    }

    pub(super) fn expose(&self, fs_rules: &mut FsRules) {
        toolchains::expose_program(fs_rules, self.executable());
        let modules: Vec<_> = self.files.iter().filter(|file| is_python(file)).collect();
        if modules.len() > 1 {
            modules.iter().filter_map(|module| module.parent()).for_each(|folder| fs_rules.list(folder));
        }
        for file in &self.files {
            fs_rules.show(file);
            let Ok(real) = file.canonicalize() else { continue };
            let is_project = |folder: &&Path| MANIFESTS.iter().any(|name| folder.join(name).is_file());
            let Some(project) = real.ancestors().skip(1).find(is_project) else { continue };
            // A project that holds the suite, or is part of it, stays hidden, since it may hold the answers.
            if !self.suite.starts_with(project) && !project.starts_with(&self.suite) {
                fs_rules.show_without_keys(project);
                fs_rules.list(project);
            }
            fs_rules.show(&project.join("package.json"));
            fs_rules.show(&project.join("node_modules"));
        }
    }
}

pub fn find(name: &str, suite: &Path) -> Result<PathBuf> {
    if !name.contains('/') {
        if let Ok(found) = which::which(name) {
            return Ok(std::path::absolute(found)?);
        }
        ensure!(!suite.join(name).is_file(), "`{name}` is not on PATH; write \"./{name}\" for the suite's own file");
        ensure!(!name.contains(' '), "`{name}` is not on PATH; give each word as its own string");
        bail!("`{name}` is not on PATH; install it or give its path");
    }
    let path = existing(&suite.join(name)).filter(|path| path.is_file());
    let path = path.with_context(|| format!("cannot find the program `{name}` from {}", suite.display()))?;
    ensure!(toolchains::is_program(&path), "`{name}` is not executable; run `chmod +x {}`", path.display());
    Ok(path)
}

fn existing(path: &Path) -> Option<PathBuf> {
    tree::in_real_folder(path).filter(|path| path.exists())
}

/// The file or folder that an argument names. A folder needs a `/`, since a bare `notes` is likelier a subcommand.
fn named_path(argument: &str, suite: &Path) -> Option<PathBuf> {
    let path = existing(&suite.join(argument))?;
    let is_own_folder = path.is_dir() && argument.contains('/') && path.starts_with(suite) && path != suite;
    let is_device = ["/dev", "/proc"].iter().any(|folder| Path::new(argument).starts_with(folder));
    (path.is_file() && !is_device || is_own_folder).then_some(path)
}

fn is_python(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "py")
}

fn is_script_name(argument: &str) -> bool {
    argument.starts_with("./") && [".py", ".js", ".mjs", ".sh"].iter().any(|ending| argument.ends_with(ending))
}

fn source_of(script: &Path) -> Option<String> {
    (fs::metadata(script).ok()?.len() <= LARGEST_SCRIPT).then(|| fs::read_to_string(script).ok())?
}

/// Adds a script and, through their imports, the modules beside it that it is made of.
fn add_with_imports(files: &mut BTreeSet<PathBuf>, script: PathBuf) {
    let mut pending = vec![script];
    while let Some(path) = pending.pop() {
        if files.insert(path.clone())
            && let (Some(source), Ok(real)) = (source_of(&path), path.canonicalize())
        {
            let folder = real.parent().unwrap_or(&real);
            pending.extend(imports(&source, folder).iter().filter_map(|module| existing(module)));
        }
    }
}

/// Where each module that Python or JavaScript source imports would be, if it were local.
fn imports(source: &str, folder: &Path) -> Vec<PathBuf> {
    let mut modules = Vec::new();
    if !source.contains("import") && !source.contains("require") {
        return modules;
    }
    for (_, [names]) in PYTHON_IMPORT.captures_iter(source).map(|found| found.extract()) {
        for name in names.split(',').filter_map(|name| name.trim().split(['.', ' ']).next()) {
            modules.push(folder.join(format!("{name}.py")));
            let package = folder.join(name);
            if !name.is_empty() && package.is_dir() {
                let inside = WalkDir::new(package).min_depth(1).into_iter().flatten();
                modules.extend(inside.map(|entry| entry.into_path()).filter(|path| is_python(path)));
            }
        }
    }
    for (_, [name]) in JAVASCRIPT_IMPORT.captures_iter(source).map(|found| found.extract()) {
        let endings = ["", ".js", ".ts", ".json", "/index.js", "/index.ts"];
        modules.extend(endings.iter().map(|ending| folder.join(format!("{name}{ending}"))).find(|path| path.is_file()));
    }
    modules
}

fn fingerprint(argv: &[String], files: &BTreeSet<PathBuf>, suite: &Path) -> Result<Digest> {
    let mut own: BTreeSet<PathBuf> = files.iter().filter(|file| file.starts_with(suite)).cloned().collect();
    for folder in files.iter().filter(|file| file.starts_with(suite) && file.is_dir()) {
        tree::walk_readable(folder, |path, _| !path.ends_with("__pycache__") && own.insert(folder.join(path)));
    }
    let mut parts = vec![Digest::of(argv)];
    for path in &own {
        let content = Stamp::at(path).map(|stamp| tree::content(path, &stamp)).transpose();
        parts.extend(content.with_context(|| format!("cannot read {}", path.display()))?);
    }
    Ok(Digest::of_value(&parts))
}
