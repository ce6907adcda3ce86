//! Reads revisions with the user's `git`, and gives a workspace a fresh history.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};

use crate::area::link_target;
use crate::tree::{self, MOST_LINKS};
use crate::{FileData, with_last_words};

const LFS_POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:";
const MISSING: &str = "cannot run `git`; install it";

/// A file or link in a revision.
#[derive(Clone, Debug)]
pub(super) struct Tracked {
    pub path: PathBuf,
    pub mode: u32,
    pub object: String,
    /// The folder of the submodule that has the object. It is empty for the repository's own.
    pub submodule: PathBuf,
}

impl Tracked {
    pub fn is_link(&self) -> bool {
        self.mode == 0o120_000
    }
}

/// The regular files of a file or folder as it was at a revision, by path relative to the folder. A file has its own
/// name. A path that did not exist then has no files. One in Git LFS must have been fetched.
pub fn export(path: &Path, rev: &str) -> Result<Vec<(String, FileData)>> {
    let Listing { folder, wanted, mut files } = Listing::of(path, rev)?;
    files.retain(|file| !file.is_link());
    let mut exported = Vec::new();
    read(&folder, &files, |file, content| {
        let name =
            if file.path == wanted { path.file_name().map(Path::new) } else { file.path.strip_prefix(&wanted).ok() };
        let mut bytes = Vec::new();
        content.read_to_end(&mut bytes)?;
        let name = name.unwrap_or(&file.path).to_string_lossy().into_owned();
        if bytes.starts_with(LFS_POINTER.as_bytes()) {
            let unfetched = || format!("git has only a Git LFS pointer for {name}; run `git lfs fetch --all`");
            bytes = fs::read(large_file(&folder.join(&file.submodule), &bytes).with_context(unfetched)?)?;
        }
        exported.push((name, FileData::new(bytes, file.mode)));
        Ok(())
    })?;
    Ok(exported)
}

/// The symbolic links in a folder at a revision, each with where it led. Both are relative to the folder, unless the
/// link led out of it.
pub fn links(path: &Path, rev: &str) -> Result<Vec<(String, PathBuf)>> {
    let listing = Listing::of(path, rev)?;
    let root = listing.folder.join(&listing.wanted);
    let relative = |path: &Path| path.strip_prefix(&root).unwrap_or(path).to_owned();
    let links = listing.links()?.into_iter();
    Ok(links.map(|(link, target)| (relative(&link).to_string_lossy().into_owned(), relative(&target))).collect())
}

/// The id of the commit that a revision names in the folder's repository.
pub fn commit_of(folder: &Path, rev: &str) -> Result<String> {
    rev_parse(folder, &["--verify", "--end-of-options", &format!("{rev}^{{commit}}")])
}

/// Whether a revision has a file at or below this path.
pub fn has(path: &Path, rev: &str) -> bool {
    Listing::of(path, rev).is_ok_and(|listing| !listing.files.is_empty())
}

/// Whether a path is in the repository of this commit, and has a file that git does not ignore.
pub fn can_track(path: &Path, commit: &str) -> bool {
    let Some(folder) = path.parent().filter(|folder| commit_of(folder, commit).is_ok()) else { return false };
    let listed = output(git(folder).args(["ls-files", "--cached", "--others", "--exclude-standard", "--"]).arg(path));
    listed.is_ok_and(|names| !names.is_empty())
}

/// A link or submodule on the way to a path, which is no longer as it was in this commit.
pub fn changed_on_the_way<'a>(path: &'a Path, commit: &str) -> Option<&'a Path> {
    path.ancestors().skip(1).filter(|step| step.is_symlink() || step.join(".git").exists()).find(|step| {
        let Some((folder, name)) = step.parent().zip(step.file_name()) else { return false };
        output(git(folder).args(["diff", "--name-only", commit, "--"]).arg(name)).is_ok_and(|names| !names.is_empty())
    })
}

/// The files in a folder that git is told to ignore, relative to it.
pub fn ignored(folder: &Path) -> Result<Vec<String>> {
    let names = output(git(folder).args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard"]))?;
    Ok(String::from_utf8_lossy(&names).split_terminator('\0').map(String::from).collect())
}

/// What a revision tracks at or below `wanted`, which like the files' paths is relative to `folder`.
struct Listing {
    folder: PathBuf,
    wanted: PathBuf,
    files: Vec<Tracked>,
}

impl Listing {
    /// If the path itself was a link at the revision, it is followed to where it led then.
    fn of(path: &Path, rev: &str) -> Result<Self> {
        let listed = |(folder, wanted): (PathBuf, PathBuf)| {
            list(&folder, rev, &wanted).map(|files| Self { folder, wanted, files })
        };
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            // Today's link is followed only if the revision has nothing under its name.
            let link = tree::in_real_folder(&path).filter(|path| path.is_symlink());
            let unfollowed = link.and_then(|link| listed((link.parent()?.into(), link.file_name()?.into())).ok());
            let listing = match unfollowed {
                Some(listing) if !listing.files.is_empty() => listing,
                _ => listed(locate(&path)?)?,
            };
            match &listing.files[..] {
                [file] if file.is_link() && file.path == listing.wanted => path = listing.links()?.remove(0).1,
                _ => return Ok(listing),
            }
        }
        bail!("at {rev} it is a loop of symbolic links")
    }

    /// The whole path of each link, and of its target.
    fn links(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let mut links = Vec::new();
        read(
            &self.folder,
            &Vec::from_iter(self.files.iter().filter(|file| file.is_link()).cloned()),
            |file, content| {
                let (link, mut written) = (self.folder.join(&file.path), Vec::new());
                content.read_to_end(&mut written)?;
                let target = link_target(&link, OsStr::from_bytes(&written).as_ref());
                links.push((link, target));
                Ok(())
            },
        )?;
        Ok(links)
    }
}

/// The commit that is checked out, if it tracks anything under `folder`.
pub fn head(folder: &Path) -> Option<String> {
    list(folder, "HEAD", Path::new("")).ok()?.first()?;
    rev_parse(folder, &["HEAD"]).ok()
}

/// The top folder of the repository's first worktree.
pub fn main_worktree(folder: &Path) -> Option<PathBuf> {
    let history = rev_parse(folder, &["--path-format=absolute", "--git-common-dir"]).ok()?;
    history.strip_suffix("/.git").map(PathBuf::from)
}

fn rev_parse(folder: &Path, arguments: &[&str]) -> Result<String> {
    let line = output(git(folder).arg("rev-parse").args(arguments))?;
    Ok(String::from_utf8_lossy(&line).trim_end().to_owned())
}

/// The latest commits, at most `limit`, that changed a file or folder: newest first, following first parents.
pub fn changes_to(path: &Path, limit: usize) -> Result<Vec<String>> {
    let (folder, wanted) = locate(path)?;
    let arguments = ["rev-list", "--first-parent", &format!("--max-count={limit}"), "HEAD", "--"];
    let commits = output(git(&folder).args(arguments).arg(pathspec(&wanted)))?;
    Ok(String::from_utf8_lossy(&commits).lines().map(String::from).collect())
}

/// Whether any commit, or the index, has one of these files.
pub(super) fn has_ever_tracked<'a>(folder: &Path, paths: impl Iterator<Item = &'a PathBuf>) -> bool {
    let paths: Vec<_> = paths.filter(|path| !path.iter().any(|part| part == ".git")).collect();
    let finds =
        |query: &[&str]| output(git(folder).args(query).arg("--").args(&paths)).is_ok_and(|found| !found.is_empty());
    !paths.is_empty() && (finds(&["ls-files"]) || finds(&["rev-list", "--all", "--max-count=1"]))
}

/// Splits a path into the nearest folder that exists and the rest, since the path itself may have been deleted.
fn locate(path: &Path) -> Result<(PathBuf, PathBuf)> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.ancestors().find(|folder| folder.is_dir()).context("no folder above it exists")?;
    Ok((folder.to_owned(), path.strip_prefix(folder)?.to_owned()))
}

/// Starts the path with `./`, because git refuses an empty pathspec.
fn pathspec(relative: &Path) -> PathBuf {
    Path::new(".").join(relative)
}

/// What a revision tracks at or below `within`. All paths are relative to `folder`. A submodule is included
/// if it is checked out.
pub(super) fn list(folder: &Path, rev: &str, within: &Path) -> Result<Vec<Tracked>> {
    let listing = output(git(folder).args(["ls-tree", "-r", "-z", "--end-of-options", rev]).arg(pathspec(within)))
        .with_context(|| format!("cannot read revision `{rev}` of {}", folder.display()))?;
    let mut files = Vec::new();
    for row in listing.split(|&byte| byte == 0) {
        let Some(tab) = row.iter().position(|&byte| byte == b'\t') else { continue };
        let (about, path) = (String::from_utf8_lossy(&row[..tab]), PathBuf::from(OsStr::from_bytes(&row[tab + 1..])));
        let stays_inside = path.iter().all(|part| part != ".." && !part.eq_ignore_ascii_case(".git"));
        match about.split(' ').collect::<Vec<_>>()[..] {
            [mode, "blob", object] if stays_inside => {
                let mode = u32::from_str_radix(mode, 8)?;
                files.push(Tracked { path, mode, object: object.to_owned(), submodule: PathBuf::new() });
            }
            [_, "commit", commit] if stays_inside && folder.join(&path).join(".git").exists() => {
                let inner = list(&folder.join(&path), commit, Path::new("")).context("run `git submodule update`")?;
                let outer = |file: Tracked| Tracked {
                    path: path.join(&file.path),
                    submodule: path.join(&file.submodule),
                    ..file
                };
                files.extend(inner.into_iter().map(outer));
            }
            _ => {}
        }
    }
    Ok(files)
}

/// The file that Git LFS has fetched for a pointer, if these bytes are one.
pub(super) fn large_file(folder: &Path, pointer: &[u8]) -> Option<PathBuf> {
    let id = str::from_utf8(pointer).ok()?.strip_prefix(LFS_POINTER)?.lines().next()?;
    let objects =
        Path::new(&rev_parse(folder, &["--path-format=absolute", "--git-common-dir"]).ok()?).join("lfs/objects");
    let file = objects.join(id.get(..2)?).join(id.get(2..4)?).join(id);
    (id.bytes().all(|digit| digit.is_ascii_hexdigit()) && file.is_file()).then_some(file)
}

/// Streams the content of each file, exactly as committed, to `take`, which must read all of it.
pub(super) fn read(
    folder: &Path,
    files: &[Tracked],
    mut take: impl FnMut(&Tracked, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let mut by_repository = files.chunk_by(|one, next| one.submodule == next.submodule);
    by_repository.try_for_each(|files| read_from(&folder.join(&files[0].submodule), files, &mut take))
}

fn read_from(
    folder: &Path,
    files: &[Tracked],
    mut take: impl FnMut(&Tracked, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let mut command = git(folder);
    command.args(["cat-file", "--batch", "--buffer"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::null()).spawn().context(MISSING)?;
    let (mut requests, answers) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    let objects: String = files.iter().flat_map(|file| [&file.object, "\n"]).collect();
    let result = thread::scope(|scope| {
        scope.spawn(move || requests.write_all(objects.as_bytes()));
        let mut answers = BufReader::new(answers);
        files.iter().try_for_each(|file| {
            let mut header = String::new();
            answers.read_line(&mut header)?;
            let size = header.split_whitespace().nth(2).and_then(|size| size.parse().ok());
            let size = size.with_context(|| format!("git has no content for {}; fetch it", file.path.display()))?;
            take(file, &mut answers.by_ref().take(size))?;
            Ok(answers.read_exact(&mut [0])?)
        })
    });
    child.wait()?;
    result
}

/// Makes `folder` a repository with one commit, the same one for the same files. With `ignored_too`, that commit
/// holds even what `.gitignore` names.
pub(super) fn start_history(folder: &Path, ignored_too: bool) -> Result<()> {
    const FIXED: [(&str, &str); 5] = [
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("XDG_CONFIG_HOME", "/dev/null"),
        ("GIT_AUTHOR_DATE", "2020-01-01T00:00:00Z"),
        ("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z"),
    ];
    let run = |arguments: &[&str]| {
        output(git(folder).envs(FIXED).args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"]).args(arguments))
    };
    run(&["-c", "init.defaultBranch=main", "init", "--quiet", "--template="])?;
    run(&["config", "user.name", "Developer"])?;
    run(&["config", "user.email", "developer@example.com"])?;
    // Git must ignore inodes and ctimes, or it would hash every file again in each copy.
    run(&["config", "core.checkStat", "minimal"])?;
    run(&["config", "core.trustctime", "false"])?;
    // The threshold sends all content to one pack, which is quicker to copy than a file for each object.
    run(&["-c", "core.bigFileThreshold=1", "add", "--all", if ignored_too { "--force" } else { "--no-force" }])?;
    run(&["commit", "--quiet", "--allow-empty", "--message", "Initial commit"]).map(drop)
}

/// `git` in a folder, without the variables that would point it at another repository, as they do inside a hook.
fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    for (name, _) in env::vars_os() {
        if name.as_bytes().starts_with(b"GIT_") && !name.as_bytes().starts_with(b"GIT_CONFIG_") {
            command.env_remove(name);
        }
    }
    command.args(["--literal-pathspecs", "-C"]).arg(folder).stdin(Stdio::null());
    command
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().context(MISSING)?;
    ensure!(output.status.success(), with_last_words("git says", &output.stderr));
    Ok(output.stdout)
}
