//! A command that a suite names, and the files that it needs.

mod claims;
mod missing;
mod modules;
mod script;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use self::claims::Claims;
use self::script::{Script, source_of};
use super::fs_rules::{Access, FsRules};
use super::tree::{self, Stamp};
use super::{Digest, Shebang, toolchains};

/// What marks the top of a project that lies outside the suite.
const MANIFESTS: &[&str] = &["package.json", "pyproject.toml"];

/// A command line whose program and files have been found.
#[derive(Clone, Debug)]
pub struct Program {
    argv: Vec<OsString>,
    files: BTreeSet<PathBuf>,
    /// The folders in which Python finds its modules.
    searched: BTreeSet<PathBuf>,
    claims: Claims,
    suite: PathBuf,
    digest: Digest,
}

impl Program {
    /// Finds the program, on `PATH` or relative to the suite, and makes arguments that name files absolute, since it
    /// will start in the workspace.
    pub fn resolve(argv: &[String], suite: &Path) -> Result<Self> {
        Self::resolve_among(argv, suite, &[])
    }

    /// The same, beside `claimed` files and folders, which the program is shown only if it surely loads them.
    pub fn resolve_among(argv: &[String], suite: &Path, claimed: &[PathBuf]) -> Result<Self> {
        let (name, arguments) = argv.split_first().context("the command is empty; name a program")?;
        let suite = suite.canonicalize().with_context(|| format!("cannot find {}", suite.display()))?;
        let executable = find(name, &suite)?;
        if let Some(shebang) = Shebang::of(&executable) {
            shebang.check(name)?;
        }
        let mut named = Vec::from_iter(name.contains('/').then(|| executable.clone()));
        let mut inline = Vec::new();
        let mut resolved = vec![executable.into_os_string()];
        for (previous, argument) in argv.iter().zip(arguments) {
            let (flag, value) = match argument.find('=') {
                Some(at) if argument.starts_with("--") => argument.split_at(at + 1),
                _ => ("", argument.as_str()),
            };
            if let Some(path) = named_path(value, &suite) {
                resolved.push([flag.as_ref(), path.as_os_str()].into_iter().collect());
                named.push(path);
                continue;
            }
            ensure!(
                previous != name || !is_script_name(argument),
                "cannot find `{argument}` in {}; a command's files are relative to the suite",
                suite.display()
            );
            resolved.push(argument.into());
            inline.push(argument.as_str());
        }
        let claims = Claims::of(&suite, claimed, &named);
        let modules::Found { files, searched, .. } = modules::find(&named, &inline.join("\n"), &suite, &claims);
        let digest = fingerprint(argv, &files, &suite)?;
        Ok(Self { argv: resolved, files, searched, claims, suite, digest })
    }

    /// The code that a shell command loads by way of the `named` files and folders, and the data that this code names.
    /// The command may read all of `suite`, which it finds in `variable`.
    pub fn used_by(command: &str, named: &[PathBuf], variable: &str, suite: &Path) -> BTreeSet<PathBuf> {
        let modules::Found { files, data, .. } = modules::find_with_data(named, command, variable, suite);
        files.into_iter().chain(data).collect()
    }

    /// The files that a piece of code would import, if they lay beside it.
    pub fn imports_in(code: &str) -> impl Iterator<Item = String> + use<> {
        let imports = Script::new(code).imports().into_iter();
        imports.filter_map(|import| Some(format!("{}.py", import.path.split('/').next()?)))
    }

    /// Fingerprints the command as written and the suite's files that it runs.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The files and folders that it names, and the modules and scripts that those load.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter()
    }

    /// Whether its arguments, or the scripts that it is made of, hold this name as a whole word.
    pub fn mentions(&self, name: &str) -> bool {
        // A dot or a dash can be part of a file's name, but not of a variable's, as in `process.env.NAME`.
        let is_variable = name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
        let (before, after) = if is_variable { (r"\W", r"\W") } else { (r"[^\w.-]", r"[^\w-]") };
        let word = Regex::new(&format!("(?:^|{before}){}(?:$|{after})", regex::escape(name))).expect("a valid pattern");
        let arguments = self.argv.iter().map(|argument| argument.to_string_lossy().into_owned());
        arguments.chain(self.files.iter().filter_map(|file| source_of(file))).any(|text| word.is_match(&text))
    }

    /// A file's path as the suite would write it.
    fn name_of<'a>(&self, file: &'a Path) -> &'a Path {
        file.strip_prefix(&self.suite).unwrap_or(file)
    }

    pub fn executable(&self) -> &Path {
        Path::new(&self.argv[0])
    }

    pub(super) fn argv(&self) -> &[OsString] {
        &self.argv
    }

    pub(super) fn expose(&self, fs_rules: &mut FsRules) {
        toolchains::expose_program(fs_rules, self.executable());
        // Python lists a folder to find a module in it, and `[sandbox] read` may name one that no scan found.
        let is_near = |path: &&Path| self.files.iter().any(|file| file != path && file.parent() == path.parent());
        let holds_python = |path: &&Path| modules::sources_in(path).any(|file| is_python(&file));
        let granted = fs_rules.extras(Access::Read).filter(is_near).filter(holds_python);
        let beside = Vec::from_iter(granted.filter_map(Path::parent).map(Path::to_owned));
        self.searched.iter().chain(&beside).for_each(|folder| fs_rules.list(folder));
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
