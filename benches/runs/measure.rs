//! The time and memory that one command takes.

use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};

pub const ROLE: &str = "--measure";
const RSS_UNITS_PER_MIB: f64 = if cfg!(target_os = "macos") { 1024.0 * 1024.0 } else { 1024.0 };

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Measured {
    pub seconds: f64,
    /// With every process that it started.
    pub cpu_seconds: f64,
    /// Of the largest of those processes.
    pub peak_mib: f64,
    code: Option<i32>,
}

impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} s, {:.0} MiB", self.seconds, self.peak_mib)
    }
}

/// A child inherits its parent's peak memory, so each is started by a fresh, small copy of this program.
pub fn launcher() -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.arg(ROLE);
    Ok(command)
}

/// Runs a [`launcher`] whose arguments name a command, which must exit with `code`.
pub fn measure(launcher: &mut Command, code: i32) -> Result<Measured> {
    let output = launcher.output()?;
    let failed = || format!("{launcher:?} did not exit with {code}:\n{}", String::from_utf8_lossy(&output.stderr));
    let measured: Measured = serde_json::from_slice(&output.stdout).with_context(failed)?;
    ensure!(measured.code == Some(code), failed());
    Ok(measured)
}

/// The launcher's side.
pub fn launch(argv: &[String]) -> Result<()> {
    let started = Instant::now();
    let status = Command::new(&argv[0]).args(&argv[1..]).stdout(Stdio::null()).status()?;
    let seconds = started.elapsed().as_secs_f64();
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let measured = Measured {
        seconds,
        cpu_seconds: (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6,
        peak_mib: usage.max_rss() as f64 / RSS_UNITS_PER_MIB,
        code: status.code(),
    };
    Ok(serde_json::to_writer(std::io::stdout(), &measured)?)
}

/// The median of each time, and the highest peak.
pub fn typical(samples: &[Measured]) -> Measured {
    let median = |figure: fn(&Measured) -> f64| {
        let mut figures: Vec<_> = samples.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    Measured {
        seconds: median(|sample| sample.seconds),
        cpu_seconds: median(|sample| sample.cpu_seconds),
        peak_mib: samples.iter().map(|sample| sample.peak_mib).fold(0.0, f64::max),
        ..samples[0]
    }
}
