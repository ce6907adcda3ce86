//! Finds the code that a program is made of: the files of code near its scripts that those scripts name.
//!
//! The less surely a name is loaded, the more of the suite's own files it gives way to. An import gives way to none, a
//! path to those that the suite names, and a bare word also to whatever those load.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::claims::Claims;
use super::script::{ENDINGS, Import, Script, Word, is_code, is_shell, source_of};
use super::{existing, is_python};

/// How many folders one after another a path is followed through, as in `join(here, "..", "vendor", "lib")`.
const MOST_STEPS: usize = 3;
const DEEPEST: usize = 8;

#[derive(Default)]
pub struct Found {
    pub files: BTreeSet<PathBuf>,
    /// The folders in which a Python module was found.
    pub searched: BTreeSet<PathBuf>,
    /// The files and folders that the code names, if it was searched by [`find_with_data`].
    pub data: BTreeSet<PathBuf>,
}

/// Where a script looks for code. It hands this on to what it loads.
#[derive(Clone, Default)]
struct Reach {
    /// The folders of the script and of those that loaded it.
    homes: BTreeSet<PathBuf>,
    /// Those, and the folders that any of them names.
    folders: BTreeSet<PathBuf>,
    knows_its_folder: bool,
    /// In a shell script an import is code for another program, which may be meant for the workspace.
    is_shell: bool,
}

struct Search<'a> {
    suite: &'a Path,
    claims: &'a Claims,
    /// The variable that tells code where the suite is, if it may read all of it.
    variable: Option<&'a str>,
    found: Found,
    pending: Vec<(PathBuf, Reach)>,
}

/// The named files, with all that they and the `inline` code of a command line load.
pub fn find(named: &[PathBuf], inline: &str, suite: &Path, claims: &Claims) -> Found {
    let mut search = Search { suite, claims, variable: None, found: Found::default(), pending: Vec::new() };
    search.add(named.iter().cloned(), &Reach::default());
    let beside = named.iter().filter_map(|file| file.parent()).map(Path::to_owned).collect();
    search.read(inline, Reach { folders: beside, ..Reach::default() });
    search.finish()
}

/// The same for a shell `command` that may read the whole suite, which it finds in `variable`.
pub fn find_with_data(named: &[PathBuf], command: &str, variable: &str, suite: &Path) -> Found {
    let claims = &Claims::default();
    let mut search = Search { suite, claims, variable: Some(variable), found: Found::default(), pending: Vec::new() };
    // Code that is handed one of the suite's folders, or started in one, need not look for its own.
    let is_handed_over = |rest: &str| {
        !rest.trim_start_matches(['}', '"']).strip_prefix('/').is_some_and(|rest| rest.starts_with(is_in_name))
    };
    let has_suite = command.split(variable).skip(1).any(is_handed_over);
    let (folders, files): (Vec<_>, Vec<_>) = named.iter().cloned().partition(|path| path.is_dir());
    let scripts = files.into_iter().filter(|file| is_code(file) || file.extension().is_none());
    let scripts = Vec::from_iter(scripts.chain(folders.iter().flat_map(|folder| sources_in(folder))));
    let folders = BTreeSet::from_iter(folders.into_iter().chain(has_suite.then(|| suite.to_owned())));
    let reach = Reach { knows_its_folder: !folders.is_empty(), folders, ..Reach::default() };
    search.add(scripts, &reach);
    for import in Script::new(command).imports() {
        search.import(&import, &reach);
    }
    search.finish()
}

fn is_in_name(c: char) -> bool {
    !c.is_whitespace() && !"\"';|&)".contains(c)
}

impl Search<'_> {
    fn finish(mut self) -> Found {
        while let Some((file, mut reach)) = self.pending.pop() {
            if let (Some(source), Ok(real)) = (source_of(&file), file.canonicalize()) {
                reach.homes.extend(real.parent().map(Path::to_owned));
                reach.folders.extend(real.parent().map(Path::to_owned));
                self.read(&source, Reach { is_shell: is_shell(&file), ..reach });
            }
        }
        self.found
    }

    fn add(&mut self, files: impl IntoIterator<Item = PathBuf>, reach: &Reach) {
        let new = files.into_iter().filter(|file| self.found.files.insert(file.clone()));
        self.pending.extend(new.map(|file| (file, reach.clone())));
    }

    fn read(&mut self, text: &str, mut reach: Reach) {
        let (script, claims) = (Script::new(text), self.claims);
        let (paths, computes_names) = (BTreeSet::from_iter(script.paths()), script.computes_names());
        reach.knows_its_folder |= script.finds_itself() || computes_names;
        if self.variable.is_some_and(|variable| script.text().contains(variable)) {
            reach.knows_its_folder = true;
            reach.folders.insert(self.suite.to_owned());
        }
        if reach.knows_its_folder && script.climbs() {
            reach.folders.extend(reach.homes.iter().filter_map(|home| home.parent()).map(Path::to_owned));
        }
        for step in 0..MOST_STEPS {
            // A path that leads up is followed once, or it would climb a folder with each step.
            let paths = paths.iter().filter(|path| step == 0 || !path.contains(".."));
            let places = paths.flat_map(|path| self.places(path, &reach)).filter(|place| place.is_dir());
            let folders = Vec::from_iter(places.filter_map(|place| place.canonicalize().ok()));
            reach.folders.extend(folders.into_iter().filter(|folder| !claims.names(folder)));
        }

        for import in script.imports() {
            self.import(&import, &reach);
        }
        let scripts = paths.iter().flat_map(|path| self.places(path, &reach)).filter(|place| is_code(place));
        let scripts = Vec::from_iter(scripts.filter_map(|place| existing(&place)).filter(|file| !claims.names(file)));
        self.add(scripts, &reach);
        if computes_names {
            paths.iter().for_each(|word| self.guess(word, &reach));
        }
        if self.variable.is_some() {
            script.words().for_each(|word| self.add_data(&word, &reach));
        }
    }

    /// A folder counts only where it stands as a path, since any word may happen to be a folder's name.
    fn add_data(&mut self, word: &Word, reach: &Reach) {
        let places = self.places(word.text, reach).into_iter().filter(|place| place.exists());
        let is_data = |path: &PathBuf| path.is_file() || word.is_path && !self.holds_the_program(path, reach);
        let data = Vec::from_iter(places.filter_map(|place| existing(&place)).filter(is_data));
        self.found.data.extend(data);
    }

    fn holds_the_program(&self, folder: &Path, reach: &Reach) -> bool {
        self.suite.starts_with(folder) || reach.homes.iter().any(|home| home.starts_with(folder))
    }

    /// Takes a word for a module's name, or for a folder of modules.
    fn guess(&mut self, word: &str, reach: &Reach) {
        let places = [word, &word.replace('.', "/")].map(|path| self.places(path, reach)).concat();
        let folders = places.iter().filter_map(|place| place.canonicalize().ok());
        let folders = folders.filter(|folder| folder.is_dir() && !self.holds_the_program(folder, reach));
        let files = places
            .iter()
            .filter_map(|stem| with_any_of(stem, ENDINGS))
            .chain(folders.flat_map(|folder| sources_in(&folder)));
        let files = Vec::from_iter(files.filter(|file| !self.claims.needs(file)));
        let holds_a_module = |folder: &&PathBuf| files.iter().any(|file| is_python(file) && file.starts_with(folder));
        self.found.searched.extend(reach.folders.iter().filter(holds_a_module).cloned());
        self.add(files, reach);
    }

    /// Where a path may lead. An absolute one counts only inside the suite.
    fn places(&self, path: &str, reach: &Reach) -> Vec<PathBuf> {
        let real = Path::new(path).is_absolute().then(|| existing(Path::new(path))).flatten();
        match real.filter(|real| real.starts_with(self.suite)) {
            Some(real) => vec![real],
            // The `/` of `here + "/lib.py"` only joins.
            None if reach.knows_its_folder => {
                reach.folders.iter().map(|folder| folder.join(path.trim_start_matches('/'))).collect()
            }
            None => Vec::new(),
        }
    }

    fn import(&mut self, import: &Import, reach: &Reach) {
        let claims = self.claims;
        for folder in if import.is_python { &reach.folders } else { &reach.homes } {
            let (mut files, package) = if import.is_python {
                python_modules(folder, &import.path)
            } else {
                (Vec::from_iter(javascript_module(&folder.join(&import.path))), None)
            };
            let is_sure = !import.is_quoted && !reach.is_shell && reach.homes.contains(folder);
            files.retain(|file| is_sure || !claims.names(file));
            // A package comes whole, since it may load its parts by any means.
            let parts = package.iter().flat_map(|package| sources_in(package));
            files.extend(parts.filter(|file| is_python(file) && !claims.names(file)));
            if import.is_python && !files.is_empty() {
                self.found.searched.insert(folder.clone());
            }
            self.add(files, reach);
        }
    }
}

/// The files that Python loads on its way to a module, and the package that they are in.
fn python_modules(folder: &Path, path: &str) -> (Vec<PathBuf>, Option<PathBuf>) {
    let steps = Path::new(path).ancestors().filter(|step| step.file_name().is_some()).map(|step| folder.join(step));
    let steps = Vec::from_iter(steps);
    let files = steps.iter().flat_map(|step| [step.with_extension("py"), step.join("__init__.py")]);
    let package = steps.last().filter(|top| top.is_dir()).and_then(|top| existing(top));
    (files.filter_map(|file| existing(&file)).collect(), package)
}

/// TypeScript names a module by the `.js` file that it would become, so that ending may stand for another.
fn javascript_module(path: &Path) -> Option<PathBuf> {
    let file = |path: PathBuf| existing(&path).filter(|path| path.is_file());
    let tried = |stem: PathBuf| with_any_of(&stem, &["js", "mjs", "cjs", "ts", "mts", "cts", "tsx", "jsx", "json"]);
    file(path.to_owned())
        .or_else(|| [path.to_owned(), path.join("index"), path.with_extension("")].into_iter().find_map(tried))
}

fn with_any_of(stem: &Path, endings: &[&str]) -> Option<PathBuf> {
    let mut files = endings.iter().map(|ending| PathBuf::from(format!("{}.{ending}", stem.display())));
    files.find(|file| file.is_file()).and_then(|file| existing(&file))
}

/// The files of code under a folder, without those that were installed there.
pub fn sources_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_own = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules" || name == "site-packages")
    };
    let entries = WalkDir::new(folder).max_depth(DEEPEST).sort_by_file_name().into_iter().filter_entry(is_own);
    entries.flatten().map(DirEntry::into_path).filter(|path| is_code(path))
}
