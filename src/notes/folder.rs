//! Reads a store's files from disk.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dreamcheck_sandbox::FileData;
use walkdir::WalkDir;

use super::{Files, Tree, classify};

pub(super) const MAX_FILES: usize = 100_000;
pub(super) const MAX_BYTES: u64 = 1 << 30;

/// Gathers files, within the limits on one store.
#[derive(Default)]
pub(super) struct Collector {
    pub files: Files,
    bytes: u64,
}

impl Collector {
    /// `size` is known beforehand, so that too much is refused without being read.
    pub fn add(&mut self, path: String, size: u64, mode: u32, content: impl Read) -> Result<()> {
        self.bytes = self.bytes.saturating_add(size);
        ensure!(
            self.files.len() < MAX_FILES && self.bytes <= MAX_BYTES,
            "a store holds at most {MAX_FILES} files and {} GiB; name only the folder that holds the notes",
            MAX_BYTES >> 30
        );
        let mut bytes = Vec::with_capacity(size as usize);
        content.take(size).read_to_end(&mut bytes).with_context(|| format!("cannot read {path}"))?;
        self.files.insert(path, FileData::new(bytes, mode));
        Ok(())
    }

    fn add_file(&mut self, name: &str, path: &Path) -> Result<()> {
        let file = fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let metadata = file.metadata()?;
        self.add(name.to_owned(), metadata.len(), metadata.permissions().mode(), file)
    }
}

pub(super) fn read_file(path: &Path) -> Result<FileData> {
    ensure!(fs::metadata(path)?.is_file(), "it is neither a file nor a folder");
    let mut collector = Collector::default();
    collector.add_file("it", path)?;
    Ok(collector.files.into_values().next().expect("one was added"))
}

fn is_ignored(path: &Path) -> bool {
    path.file_name().is_some_and(|name| classify::is_ignored(&name.to_string_lossy()))
}

/// All that is under `root`. What a symbolic link leads to must be under `root` too.
pub(super) fn read(root: &Path) -> Result<Tree> {
    let root = root.canonicalize()?;
    let (mut collector, mut tree) = (Collector::default(), Tree::default());
    let walk = WalkDir::new(&root).min_depth(1).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(|entry| !is_ignored(entry.path())) {
        let entry = match entry {
            // Editors mark an open file with a link to nothing.
            Err(error) if error.path().is_some_and(is_ignored) => continue,
            entry => entry.context("a file cannot be read, or a symbolic link leads nowhere")?,
        };
        let relative = entry.path().strip_prefix(&root)?;
        let name = relative.to_str().with_context(|| format!("the name {relative:?} is not UTF-8; rename it"))?;
        if entry.path_is_symlink() {
            let outside =
                || format!("{name} is a symbolic link to something outside the folder; put a copy in its place");
            let target = target_of(entry.path(), &root)?;
            tree.links
                .insert(name.into(), target.strip_prefix(&root).ok().with_context(outside)?.to_string_lossy().into());
        } else if entry.file_type().is_dir() {
            tree.folders.insert(name.into());
        }
        if entry.file_type().is_file() {
            collector.add_file(name, entry.path())?;
        }
    }
    Ok(Tree { files: collector.files, ..tree })
}

/// What a link names, which may be another link. If that way passes outside `root`, it is where the link ends.
fn target_of(link: &Path, root: &Path) -> io::Result<PathBuf> {
    let (real, next) = (link.canonicalize()?, link.with_file_name("").join(fs::read_link(link)?));
    let named =
        next.parent().zip(next.file_name()).and_then(|(folder, name)| Some(folder.canonicalize().ok()?.join(name)));
    Ok(named.filter(|named| real.starts_with(root) && named.starts_with(root)).unwrap_or(real))
}
