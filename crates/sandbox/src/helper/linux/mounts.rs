//! Builds a trial's file system: an empty root, with what its `FsRules` show and its own folders mounted into it.

use std::cell::Cell;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::NixPath;
use nix::errno::Errno;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::unistd::{chdir, pivot_root};

use crate::Area;
use crate::fs_rules::Access;
use crate::helper::confinement::FIXED_SUITE;
use crate::wire::{Setup, SpawnSupervisor, WorkerPaths};

const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const LINKS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/var/tmp", "/tmp"),
];
const NONE: Option<&str> = None;

pub fn change_root(setup: &Setup, spawn: &SpawnSupervisor) -> Result<()> {
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).context("this system denies mounts")?;
    let root = Root::new(setup.scratch.join("root"))?;
    for (path, access) in setup.fs_rules.rules() {
        root.apply(path, path, access)?;
    }
    for (link, target) in setup.fs_rules.hidden_links() {
        root.link(link, target)?;
    }
    root.add_covered_suite(setup)?;
    root.add_devices()?;
    root.add_trial(&spawn.paths)?;
    if let Some(lower) = &spawn.overlay {
        root.add_overlay(lower, &spawn.paths)?;
    }
    // `/proc` is read-only, since even without capabilities root may write the kernel's settings.
    let flags = MsFlags::MS_RDONLY | MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some("proc"), &root.folder("/proc")?, Some("proc"), flags, NONE).context("cannot mount /proc")?;
    root.enter()
}

/// The new root while it is being built. Every folder that only leads to a mount, and every cover over something
/// hidden, is part of one small tmpfs, which turns read-only at the end.
struct Root {
    tmpfs: PathBuf,
    path: PathBuf,
    covers: Cell<usize>,
}

impl Root {
    fn new(tmpfs: PathBuf) -> Result<Self> {
        fs::create_dir_all(&tmpfs)?;
        mount(Some("tmpfs"), &tmpfs, Some("tmpfs"), MsFlags::MS_NOSUID, Some("mode=755"))
            .context("cannot mount a tmpfs")?;
        let path = tmpfs.join("root");
        fs::create_dir(&path)?;
        bind(&path, &path, MsFlags::empty())?;
        Ok(Self { tmpfs, path, covers: Cell::new(0) })
    }

    fn at(&self, inside: impl AsRef<Path>) -> PathBuf {
        self.path.join(inside.as_ref().strip_prefix("/").unwrap_or(inside.as_ref()))
    }

    fn folder(&self, inside: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.at(inside);
        fs::create_dir_all(&path)?;
        Ok(path)
    }

    fn link(&self, link: &Path, target: &Path) -> Result<()> {
        let path = self.at(link);
        if path.symlink_metadata().is_err() {
            self.folder(link.parent().unwrap_or(link))?;
            symlink(target, path)?;
        }
        Ok(())
    }

    /// Shows or hides `real` at the path `inside`.
    fn apply(&self, real: &Path, inside: &Path, access: Access) -> Result<()> {
        let Ok(metadata) = fs::metadata(real) else { return Ok(()) };
        let target = self.at(inside);
        let applied = match access {
            Access::Hidden => self.cover(&target, metadata.is_dir()),
            _ => make_mount_point(&target, metadata.is_dir()).and_then(|()| bind(real, &target, MsFlags::MS_REC)),
        };
        let applied = applied.and_then(|()| if access == Access::Read { make_read_only(&target) } else { Ok(()) });
        applied.with_context(|| format!("cannot mount {}", real.display()))
    }

    /// Lays an empty folder or file over the target.
    fn cover(&self, target: &Path, is_folder: bool) -> Result<()> {
        let cover = self.tmpfs.join(self.covers.replace(self.covers.get() + 1).to_string());
        make_mount_point(&cover, is_folder)?;
        bind(&cover, target, MsFlags::empty())
    }

    /// Mounts the suite under an empty cover, which is unmounted only for checks.
    fn add_covered_suite(&self, setup: &Setup) -> Result<()> {
        let fixed = Path::new(FIXED_SUITE);
        let fs_rules = setup.fs_rules.with_suite(&setup.suite);
        self.apply(&setup.suite, fixed, Access::Read)?;
        for (path, access) in fs_rules.rules().filter(|&(path, _)| path != setup.suite) {
            if let Ok(relative) = path.strip_prefix(&setup.suite) {
                self.apply(path, &fixed.join(relative), access)?;
            }
        }
        self.cover(&self.at(fixed), true)
    }

    fn add_devices(&self) -> Result<()> {
        // Devices are mounted read-only, which still lets them be written but protects their modes.
        for device in DEVICES.iter().map(Path::new) {
            self.apply(device, device, Access::Read)?;
        }
        let options = Some("newinstance,ptmxmode=0666,mode=620");
        mount(Some("devpts"), &self.folder("/dev/pts")?, Some("devpts"), MsFlags::MS_NOSUID, options)?;
        LINKS.iter().try_for_each(|(link, target)| self.link(link.as_ref(), target.as_ref()))
    }

    fn add_trial(&self, paths: &WorkerPaths) -> Result<()> {
        let trial = paths.trial();
        bind(&trial, &self.folder(WorkerPaths::FIXED_PATH)?, MsFlags::empty())?;
        for (name, inside) in [(WorkerPaths::TMP, "/tmp"), (WorkerPaths::SHARED_MEMORY, "/dev/shm")] {
            let (own, target) = (trial.join(name), self.folder(inside)?);
            // Whatever the rules show there is first mounted into the trial's own folder, which will cover it.
            for entry in fs::read_dir(&target)? {
                let entry = entry?;
                let (shown, moved) = (entry.path(), own.join(entry.file_name()));
                if let Ok(link_target) = fs::read_link(&shown) {
                    symlink(link_target, moved)?;
                } else {
                    make_mount_point(&moved, shown.is_dir())?;
                    bind(&shown, &moved, MsFlags::MS_REC)?;
                }
            }
            bind(&own, &target, MsFlags::MS_REC)?;
        }
        Ok(())
    }

    fn add_overlay(&self, lower: &Path, paths: &WorkerPaths) -> Result<()> {
        // The options use relative names, so that the scratch folder's path needs no escaping.
        chdir(&paths.base)?;
        symlink(lower, "lower")?;
        fs::create_dir(paths.upper())?;
        fs::create_dir("work")?;
        let target = self.at(WorkerPaths::FIXED_PATH).join(Area::Workspace.name());
        // Without `volatile`, unmounting would wait for the whole disk to be written out.
        let options = Some("lowerdir=lower,upperdir=upper,workdir=work,userxattr,volatile");
        Ok(mount(Some("overlay"), &target, Some("overlay"), MsFlags::empty(), options)?)
    }

    fn enter(self) -> Result<()> {
        mount(NONE, &self.tmpfs, NONE, MsFlags::MS_REMOUNT | MsFlags::MS_RDONLY | MsFlags::MS_NOSUID, NONE)?;
        chdir(&self.path)?;
        pivot_root(".", ".").context("cannot change the root")?;
        umount2(".", MntFlags::MNT_DETACH)?;
        Ok(chdir("/")?)
    }
}

fn make_mount_point(path: &Path, is_folder: bool) -> Result<()> {
    if is_folder {
        fs::create_dir_all(path)?;
    } else if !path.exists() {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        File::create_new(path)?;
    }
    Ok(())
}

fn bind(source: &Path, target: &Path, flags: MsFlags) -> Result<()> {
    Ok(mount(Some(source), target, NONE, MsFlags::MS_BIND | flags, NONE)?)
}

/// Uses `mount_setattr`, because a remount would not reach the mounts below the target.
fn make_read_only(target: &Path) -> Result<()> {
    let change = libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: the path ends in NUL, the size is the structure's own, and both outlive the call.
    let result = target.with_nix_path(|path| unsafe {
        let size = size_of_val(&change);
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), libc::AT_RECURSIVE, &change, size)
    })?;
    Errno::result(result)?;
    Ok(())
}
