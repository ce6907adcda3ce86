//! Makes the programs on `PATH` work in a cell, wherever they are installed, without showing what lies beside them.

use std::env;
use std::path::{Path, PathBuf};

use super::fs_rules::{Access, FsRules};
use super::{Network, Shebang, tree};

/// These folders are not scanned, because their many programs need only the system folders, which are shown anyway.
const SYSTEM_PROGRAMS: &[&str] = &["/usr/bin", "/usr/sbin", "/bin", "/sbin"];

/// What installations keep beside their `bin` or `shims`.
const INSTALLED: &[&str] = &[
    "bin",
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "pyvenv.cfg",
    "conda-meta",
    "ssl",
    "conf",
    "jmods",
    "release",
    "shims",
    "versions",
    "version",
    "plugins",
    "pyenv.d",
    "rbenv.d",
    "installs",
    "tools",
    "Cellar",
    "opt",
];

/// A toolchain or cache that a tool looks for under `HOME`.
struct ToolFolder {
    /// The folder under `HOME`, and the variable that moves it.
    folder: (&'static str, Option<&'static str>),
    /// The subfolder to show, which holds no keys.
    part: &'static str,
    /// Whether the tool adds to it when it can download.
    cache: bool,
}

const CARGO: (&str, Option<&str>) = (".cargo", Some("CARGO_HOME"));
const TOOL_FOLDERS: &[ToolFolder] = &[
    ToolFolder { folder: (".rustup", Some("RUSTUP_HOME")), part: "", cache: false },
    ToolFolder { folder: CARGO, part: "registry", cache: true },
    ToolFolder { folder: CARGO, part: "git", cache: true },
    ToolFolder { folder: (".local", Some("PYTHONUSERBASE")), part: "lib", cache: false },
    ToolFolder { folder: (".asdf", Some("ASDF_DATA_DIR")), part: "", cache: false },
    ToolFolder { folder: (".tool-versions", None), part: "", cache: false },
    ToolFolder { folder: (".volta", Some("VOLTA_HOME")), part: "", cache: false },
    ToolFolder { folder: ("go", Some("GOPATH")), part: "pkg/mod", cache: true },
    ToolFolder { folder: (".m2", None), part: "repository", cache: true },
];

/// A link in each trial's home to a toolchain or cache in the user's.
pub struct HomeLink {
    pub name: PathBuf,
    pub target: PathBuf,
}

/// Shows everything on `PATH`, and returns the links that let those programs find their own files.
pub fn expose(fs_rules: &mut FsRules, network: Network) -> Vec<HomeLink> {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_system = |folder: &Path| SYSTEM_PROGRAMS.iter().any(|system| folder == Path::new(system));
    for folder in env::split_paths(&path).filter(|folder| folder.is_absolute() && !is_system(folder)) {
        expose_folder(fs_rules, &folder);
    }
    TOOL_FOLDERS.iter().filter_map(|tool| tool.expose(fs_rules, network)).collect()
}

impl ToolFolder {
    fn expose(&self, fs_rules: &mut FsRules, network: Network) -> Option<HomeLink> {
        let (folder, variable) = self.folder;
        let moved = variable.and_then(env::var_os).map(PathBuf::from);
        let base = moved.or_else(|| Some(fs_rules.home()?.join(folder)))?;
        let with_part = |base: &Path| base.join(self.part).components().collect::<PathBuf>();
        let target = with_part(&base).canonicalize().ok()?;
        // With a network, a read-only cache is left out, so that the tool can fill an empty one of its own.
        if self.cache && network == Network::All && fs_rules.access(&target) != Access::Write {
            return None;
        }
        fs_rules.show(&target);
        Some(HomeLink { name: with_part(folder.as_ref()), target })
    }
}

fn expose_folder(fs_rules: &mut FsRules, folder: &Path) {
    let Ok(real) = folder.canonicalize() else { return };
    fs_rules.show_without_keys(folder);
    expose_installation(fs_rules, &real);
    // When the suite or the home is itself on PATH, its programs are shown one by one.
    let private = fs_rules.is_private(&real);
    for entry in tree::entries(folder) {
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        if (is_link || private) && is_program(&entry.path()) {
            expose_program(fs_rules, &entry.path());
        }
    }
}

/// Shows a program, the installation that it is part of, and its interpreter's.
pub fn expose_program(fs_rules: &mut FsRules, program: &Path) {
    let Ok(real) = program.canonicalize() else { return };
    let was_hidden = fs_rules.access(&real) == Access::Hidden;
    fs_rules.show(program);
    if !was_hidden {
        return;
    }
    // Both folders count: the link is in a virtual environment, and its target in the Python that made it.
    for folder in [program.parent(), real.parent()].into_iter().flatten() {
        expose_installation(fs_rules, folder);
    }
    if let Some(interpreter) = Shebang::of(&real).as_ref().and_then(Shebang::launcher).map(Path::new) {
        if let Some(folder) = interpreter.parent().filter(|folder| folder.with_file_name("pyvenv.cfg").exists()) {
            expose_installation(fs_rules, folder);
        }
        expose_program(fs_rules, interpreter);
    }
}

/// Shows what the programs in `folder` were installed with.
fn expose_installation(fs_rules: &mut FsRules, folder: &Path) {
    if let Some(packages) = folder.ancestors().filter(|path| path.ends_with("node_modules")).last() {
        return fs_rules.show(packages);
    }
    let holds_programs = ["bin", "sbin", "shims", "condabin", "libexec"].iter().any(|name| folder.ends_with(name));
    if !holds_programs {
        return;
    }
    let Some(prefix) = folder.parent() else { return };
    let Ok(real) = prefix.canonicalize() else { return };
    if fs_rules.is_private(&real) || fs_rules.access(&real) != Access::Hidden {
        return;
    }
    // Go is shown whole, because its standard library is in `src` and `pkg`, which elsewhere may be someone's project.
    if prefix.join("pkg/tool").is_dir() {
        return fs_rules.show(prefix);
    }
    // `~/.local/share` stays hidden, because it holds the data of every desktop program, keyrings included.
    for part in INSTALLED.iter().filter(|&&part| part != "share" || !prefix.ends_with(".local")) {
        fs_rules.show(&prefix.join(part));
    }
}

pub fn is_program(path: &Path) -> bool {
    path.is_file() && nix::unistd::access(path, nix::unistd::AccessFlags::X_OK).is_ok()
}
