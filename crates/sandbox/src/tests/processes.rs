use std::future;

use super::*;

/// Starts a child in a session of its own that appends to `beat`, for ten seconds at most.
#[cfg(target_os = "linux")]
const DAEMON: &str = "perl -MPOSIX -e 'fork and exit; setsid; for (1..1000) {
                          open my $file, q(>>), q(beat); print $file 1; close $file; print 1; select undef, undef, undef, 0.01 }'
                      until [ -s beat ]; do sleep 0.01; done";

#[cfg(target_os = "linux")]
async fn is_beating(cell: &Cell) -> bool {
    let size = || cell.read(Area::Workspace, "beat").unwrap().unwrap().len();
    let before = size();
    tokio::time::sleep(Duration::from_millis(300)).await;
    size() > before
}

async fn confined_and_not(site: &Site) -> [Cell; 2] {
    [site.cell().await, cell_under(Policy { unconfined: true, ..site.policy() }).await]
}

/// Completes once the daemon runs.
async fn started(cell: &Cell) {
    while cell.read(Area::Workspace, "beat").unwrap().is_none() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_daemon_lives_between_commands_until_it_is_stopped() {
    let site = Site::new(&[]);
    for cell in confined_and_not(&site).await {
        shell(&cell, DAEMON).await;
        assert_eq!(shell(&cell, "echo next").await, "next\n");
        assert!(is_beating(&cell).await);
        cell.stop_processes().await.unwrap();
        assert!(!is_beating(&cell).await);
        assert_eq!(shell(&cell, "echo still").await, "still\n");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn running_out_of_time_ends_everything_and_keeps_the_output() {
    let site = Site::new(&[]);
    for cell in confined_and_not(&site).await {
        let script = format!("echo -n early >&2; trap '' TERM; {DAEMON}; sleep 30");
        let output = cell.run(Command::shell(&script), started(&cell)).await.unwrap();
        assert_eq!((output.exit, output.stderr), (Exit::TimedOut, b"early".to_vec()));
        assert!(!is_beating(&cell).await);
    }
}

#[tokio::test]
async fn a_command_that_is_dropped_does_not_answer_for_the_next() {
    let site = Site::new(&[]);
    let cell = site.cell().await;
    tokio::select! {
        _ = cell.run(Command::shell("echo first | tee beat; sleep 30"), future::pending()) => unreachable!(),
        () = started(&cell) => {}
    }
    assert_eq!(shell(&cell, "echo second").await, "second\n");
}

#[tokio::test]
async fn exits_streams_and_input_arrive_as_they_were() {
    let site = Site::new(&[]);
    for cell in confined_and_not(&site).await {
        let output = run(&cell, Command::shell("echo -n out; echo -n err >&2; exit 75")).await;
        assert_eq!((output.exit, &*output.stdout, &*output.stderr), (Exit::Code(75), &b"out"[..], &b"err"[..]));
        assert_eq!(printed(&cell, Command::shell("echo 1; echo 2 >&2; echo 3").merged()).await, "1\n2\n3\n");
        assert_eq!(run(&cell, Command::shell("kill -TERM $$")).await.exit, Exit::Signal(15));
        assert_eq!(run(&cell, Command::shell("echo \0")).await.exit, Exit::Code(126));
        assert_eq!(run(&cell, Command::shell("--version")).await.exit, Exit::Code(127));
        let input = "x".repeat(3 << 20);
        assert!(printed(&cell, Command::shell("cat").stdin(input.clone())).await == input);
        assert_eq!(printed(&cell, Command::shell("echo unread").stdin(input)).await, "unread\n");
        shell(&cell, "rm -r $PWD").await;
        assert_eq!(shell(&cell, "ls").await, "");
    }
}

#[tokio::test]
async fn long_output_keeps_its_ends_and_endless_output_is_stopped() {
    let site = Site::new(&[]);
    let cell = site.cell().await;
    let script = "long() { echo start; head -c 50000000 /dev/zero; echo end; }; long >&2 & long; wait";
    let output = run(&cell, Command::shell(script)).await;
    assert_eq!(output.exit, Exit::Code(0));
    for stream in [output.stdout, output.stderr] {
        assert!(stream.starts_with(b"start") && stream.ends_with(b"end\n") && stream.len() < 9 << 20);
    }
    let output = run(&cell, Command::shell("head -c 700000000 /dev/zero")).await;
    assert_eq!(output.exit, Exit::OverLimit("printed more than 512 MiB".into()));
}

#[tokio::test]
async fn the_scratch_folder_goes_with_the_sandbox() {
    let site = Site::new(&[]);
    let sandbox = start(site.policy()).await;
    let scratch = sandbox.scratch().to_owned();
    let cell = empty_cell(&sandbox).await;
    shell(&cell, "mkdir -p a/b; touch a/b/c; chmod 500 a/b; chmod 0 a").await;
    cell.close().await;
    drop(sandbox);
    assert!(!scratch.exists());
}
