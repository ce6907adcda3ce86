//! Which of the machine's files a trial can see. Every kind of sandbox enforces this one description.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Policy;
use super::tree::{self, MOST_LINKS};

/// Where systems keep programs and what those need.
const SYSTEM: &[&str] = &[
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/usr",
    "/etc",
    "/opt",
    "/nix/store",
    "/gnu/store",
    "/snap",
    "/sys/devices/system/cpu",
    "/etc/resolv.conf",
    "/System/Library",
    "/System/Cryptexes",
    "/System/Volumes/Preboot",
    "/Library",
    "/Applications/Xcode.app",
    "/private/var/db/timezone",
    "/private/var/select",
];
/// The secrets in those folders. They are hidden because a trial that runs as root could read them.
const SYSTEM_KEYS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/environment",
    "/etc/ssh",
    "/etc/ssl/private",
    "/etc/pki/tls/private",
    "/etc/kubernetes",
    "/etc/claude-code",
    "/etc/codex",
    "/Library/Application Support/ClaudeCode",
    "/Library/Keychains",
];
/// Files that hold keys. They are hidden at the top of a folder that is shown only because a program needs it.
const KEY_FILES: &[&str] =
    &[".env", ".envrc", ".git", ".netrc", ".npmrc", ".pypirc", "credentials", "credentials.toml"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

/// Access by real path. The deepest rule at or above a file decides, and a file under no rule is hidden.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FsRules {
    rules: BTreeMap<PathBuf, Access>,
    /// The links on the way to what is shown, and their targets.
    links: BTreeMap<PathBuf, PathBuf>,
    /// Folders whose names must be readable even though some of their contents are not.
    listed: BTreeSet<PathBuf>,
    home: Option<PathBuf>,
}

impl FsRules {
    pub fn for_policy(policy: &Policy, suite: &Path, scratch: &Path) -> Result<Self> {
        let home = env::home_dir().and_then(|home| home.canonicalize().ok()).filter(|home| home.parent().is_some());
        let mut fs_rules = Self { home, ..Self::default() };
        for private in SYSTEM_KEYS.iter().map(PathBuf::from).chain(fs_rules.home.clone()).chain([suite.to_owned()]) {
            fs_rules.hide(&private);
        }
        // The project around the suite is hidden too, since in a container it often lies in a system folder.
        suite.ancestors().skip(1).for_each(|folder| fs_rules.hide_keys(folder));
        if let Ok(project) = env::current_dir()
            && suite.starts_with(&project)
            && !is_part_of_system(&project)
        {
            fs_rules.hide(&project);
        }
        for (paths, access) in [(&policy.read, Access::Read), (&policy.write, Access::Write)] {
            for path in paths {
                ensure!(path.exists(), "`[sandbox]` lists {}, which does not exist", path.display());
                let real = fs_rules.follow(path);
                ensure!(real.parent().is_some(), "`[sandbox]` lists /; list the folders that trials need");
                fs_rules.rules.insert(real, access);
            }
        }
        // These stay hidden even when the user lists a folder that holds them.
        policy.hidden.iter().for_each(|path| fs_rules.hide(path));
        fs_rules.hide(&suite.join("suite.toml"));
        fs_rules.rules.insert(scratch.to_owned(), Access::Hidden);
        SYSTEM.iter().for_each(|path| fs_rules.show(path.as_ref()));
        policy.programs.iter().for_each(|program| program.expose(&mut fs_rules));
        Ok(fs_rules)
    }

    /// The rules for checks and setup scripts, which can also read the suite.
    pub fn with_suite(&self, suite: &Path) -> Self {
        let mut fs_rules = self.clone();
        let access = fs_rules.access(suite).max(Access::Read);
        fs_rules.rules.insert(suite.to_owned(), access);
        fs_rules.rules.remove(&suite.join("suite.toml"));
        fs_rules.list(suite);
        fs_rules
    }

    pub fn home(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    pub fn access(&self, real: &Path) -> Access {
        real.ancestors().find_map(|path| self.rules.get(path)).copied().unwrap_or(Access::Hidden)
    }

    /// Whether this very path was hidden on purpose.
    pub fn is_private(&self, real: &Path) -> bool {
        self.rules.get(real) == Some(&Access::Hidden)
    }

    /// The rules that differ from their parent folder's access, each folder before those inside it.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, Access)> {
        let rules = self.rules.iter().map(|(path, &access)| (path.as_path(), access));
        rules.filter(|&(path, access)| access != path.parent().map_or(Access::Hidden, |parent| self.access(parent)))
    }

    /// Whether something that exists inside the folder is less open than `access`.
    #[cfg(target_os = "linux")]
    pub fn has_less_within(&self, folder: &Path, access: Access) -> bool {
        let mut within = self.rules.range(folder.to_owned()..).take_while(|(path, _)| path.starts_with(folder));
        within.any(|(path, &inner)| inner < access && path.exists())
    }

    /// The links that lie in hidden folders, and so have to be made again for a path through them to work.
    #[cfg(target_os = "linux")]
    pub fn hidden_links(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.links.iter().filter(|(link, _)| self.access(link) == Access::Hidden)
    }

    /// What the suite and the user's toolchains need, beyond the system's own folders.
    pub fn extras(&self, wanted: Access) -> impl Iterator<Item = &Path> {
        self.rules().filter(move |&(path, access)| access == wanted && !is_system(path)).map(|(path, _)| path)
    }

    /// Lets trials read a path that exists, unless that very path is private.
    pub fn show(&mut self, path: &Path) {
        if !path.exists() {
            return;
        }
        let real = self.follow(path);
        if self.access(&real) == Access::Hidden && real.parent().is_some() && real.to_str().is_some() {
            self.rules.entry(real).or_insert(Access::Read);
        }
    }

    /// As [`FsRules::show`], for a project's folder, which may have keys lying in it.
    pub fn show_without_keys(&mut self, folder: &Path) {
        let was_hidden = folder.canonicalize().is_ok_and(|real| self.access(&real) == Access::Hidden);
        self.show(folder);
        if was_hidden {
            self.hide_keys(folder);
        }
    }

    /// Lets trials list a folder, as Python does to find a module. Mounts allow that anyway, and show no hidden name.
    pub fn list(&mut self, folder: &Path) {
        self.listed.extend(folder.to_str().map(PathBuf::from));
    }

    pub fn listed(&self) -> impl Iterator<Item = &PathBuf> {
        self.listed.iter()
    }

    fn hide_keys(&mut self, folder: &Path) {
        let names = tree::entries(folder).map(|entry| entry.file_name());
        let per_environment = names.filter(|name| name.as_encoded_bytes().starts_with(b".env."));
        let keys = KEY_FILES.iter().map(|name| folder.join(name)).chain(per_environment.map(|name| folder.join(name)));
        keys.filter(|key| key.exists()).for_each(|key| self.hide(&key));
    }

    fn hide(&mut self, path: &Path) {
        let real = Self::default().follow(path);
        if real.to_str().is_some() {
            self.rules.insert(real, Access::Hidden);
        }
    }

    /// The real path, as far as it exists, noting each link on the way.
    fn follow(&mut self, path: &Path) -> PathBuf {
        let mut rest = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let mut real = PathBuf::new();
        let mut links_left = MOST_LINKS;
        loop {
            let mut parts = rest.components();
            let Some(part) = parts.next() else { return real };
            let mut after = parts.as_path().to_owned();
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                _ => real.push(part),
            }
            if let Ok(target) = fs::read_link(&real)
                && links_left > 0
            {
                links_left -= 1;
                after = target.join(after);
                if real.to_str().is_some() && target.to_str().is_some() {
                    self.links.insert(real.clone(), target);
                }
                real.pop();
            }
            rest = after;
        }
    }
}

fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|system| path == Path::new(system))
}

/// A folder such as `/opt` or `/usr/local`, which programs need whole.
fn is_part_of_system(folder: &Path) -> bool {
    is_system(folder) || folder.parent().is_none_or(|parent| parent == Path::new("/usr"))
}
