//! What the sandbox adds to a trial, and how soon a large workspace is ready. `DREAMCHECK_SANDBOX` picks the kind.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, future, process};

use criterion::Criterion;
use dreamcheck_sandbox::{Area, CellFiles, Command, LeaveOut, Policy, Sandbox, Workspace, init};
use tempfile::TempDir;
use tokio::runtime::Runtime;

const SCRIPTS: [&str; 2] = ["cat config.env", "echo REGION=eu-west-1 > result.txt"];
const CONFIG: &str = "REGION=eu-west-1\n";
const FILES: usize = 50_000;

async fn sandboxed_trial(sandbox: &Sandbox, workspace: &Workspace) {
    let cell = sandbox.open(workspace).await.unwrap();
    cell.with_files(CellFiles::mark).await;
    for script in SCRIPTS {
        cell.run(Command::shell(script).merged(), future::pending()).await.unwrap();
    }
    cell.stop_processes().await.unwrap();
    assert_eq!(&*cell.read(Area::Workspace, "result.txt").unwrap().unwrap(), CONFIG.as_bytes());
    assert_eq!(cell.with_files(CellFiles::changes).await.files.len(), 1);
    cell.close().await;
}

fn bare_trial(folder: &Path) {
    fs::create_dir(folder).unwrap();
    fs::write(folder.join("config.env"), CONFIG).unwrap();
    for script in SCRIPTS {
        process::Command::new("/bin/bash").args(["-c", script]).current_dir(folder).output().unwrap();
    }
    assert_eq!(fs::read_to_string(folder.join("result.txt")).unwrap(), CONFIG);
    fs::remove_dir_all(folder).unwrap();
}

fn trials(criterion: &mut Criterion, runtime: &Runtime, sandbox: &Sandbox) {
    let suite = TempDir::new().unwrap();
    fs::write(suite.path().join("config.env"), CONFIG).unwrap();
    let workspace = Workspace::folder(suite.path(), &LeaveOut::default()).unwrap();
    let start =
        || runtime.block_on(Sandbox::start(Policy { suite: suite.path().into(), ..Policy::default() })).unwrap();
    criterion.bench_function("start, probe and stop", |bencher| bencher.iter(start));
    criterion.bench_function("trial/bare", |bencher| bencher.iter(|| bare_trial(&suite.path().join("trial"))));
    criterion.bench_function("trial/sandboxed", |bencher| {
        bencher.iter(|| runtime.block_on(sandboxed_trial(sandbox, &workspace)));
    });
}

fn large_workspace(criterion: &mut Criterion, runtime: &Runtime, sandbox: &Sandbox) {
    let site = TempDir::new().unwrap();
    let (original, copy) = (site.path().join("original"), site.path().join("copy"));
    for number in 0..FILES {
        let folder = original.join((number / 100).to_string());
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(number.to_string()), CONFIG.repeat(60)).unwrap();
    }
    let workspace = Workspace::folder(&original, &LeaveOut::default()).unwrap();
    let copy_once = |_| {
        let start = Instant::now();
        assert!(process::Command::new("cp").arg("-r").args([&original, &copy]).status().unwrap().success());
        let took = start.elapsed();
        fs::remove_dir_all(&copy).unwrap();
        took
    };
    let open_once = async || {
        let start = Instant::now();
        let cell = sandbox.open(&workspace).await.unwrap();
        let took = start.elapsed();
        cell.run(Command::shell("echo edited > 0/0; rm -r 1"), future::pending()).await.unwrap();
        cell.close().await;
        took
    };
    println!("50,000 files, first trial of a run: {:.2?}", runtime.block_on(open_once()));
    criterion.bench_function("50,000 files/cp -r", |bencher| bencher.iter_custom(|n| (0..n).map(copy_once).sum()));
    criterion.bench_function("50,000 files/next trial", |bencher| {
        bencher.iter_custom(|n| (0..n).map(|_| runtime.block_on(open_once())).sum());
    });
}

fn main() {
    init();
    let criterion = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300));
    let mut criterion = criterion.measurement_time(Duration::from_secs(2)).configure_from_args();
    let (runtime, suite) = (Runtime::new().unwrap(), TempDir::new().unwrap());
    let sandbox = runtime.block_on(Sandbox::start(Policy { suite: suite.path().into(), ..Policy::default() })).unwrap();
    trials(&mut criterion, &runtime, &sandbox);
    large_workspace(&mut criterion, &runtime, &sandbox);
}
