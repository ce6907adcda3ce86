//! A disk that fills up, under the run's folder or under its trials.

use super::{RUN, assert_unharmed, healthy, in_script, reviewed_run};
use crate::support::project::{Project, counts};
use crate::support::server::Server;

/// Mounts made under this are private to the test, and go when it ends.
const OWN_MOUNTS: [&str; 3] = ["unshare", "--map-root-user", "--mount"];

#[test]
fn a_log_that_cannot_grow_stops_the_run_and_resumes_whole() {
    let server = Server::start(healthy);
    let project = reviewed_run(&server, "");
    for kibibytes in [3, 8, 13, 20] {
        let script = format!("trap '' XFSZ; ulimit -f {kibibytes}; exec \"$@\"");
        let report = in_script(&project, &[], &script, RUN).exits(3).says("cannot write the log").json();
        assert_eq!(report["complete"], false);
        let log = project.read("out/log.jsonl");
        assert!(log.ends_with('\n') && log.lines().all(|line| line.parse::<serde_json::Value>().is_ok()));
    }
    assert_unharmed(&project, &project.dreamcheck(RUN).exits(0).json());
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk"]
fn a_full_disk_still_shows_what_was_paid_for_and_resumes_elsewhere() {
    let server = Server::start(healthy);
    let project = reviewed_run(&server, "");
    let script = r#"mkdir out saved && mount -t tmpfs -o size=16k none out && "$@"; code=$?
                    cp out/* saved && umount out && cp saved/* out && exit $code"#;
    let report = in_script(&project, &OWN_MOUNTS, script, RUN).exits(3).says("No space left on device").json();
    let shown = ["old", "reviewed"].iter().flat_map(|arm| counts(&report, arm)).sum::<u64>();
    assert!(shown > 0 && shown == project.logged("trial").len() as u64);
    assert_unharmed(&project, &project.dreamcheck(RUN).exits(0).json());
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk"]
fn a_trial_that_finds_the_disk_full_is_an_error_and_no_failure() {
    let task =
        "[tasks.t]\nprompt = 'x'\nchecks = [{ file = 'result', contains = 'done' }]\n[sandbox]\nwrite = ['../signals']";
    let project = Project::with_regions(task).file("signals/keep", "");
    let signals = project.path("signals").display().to_string();
    let agent =
        format!("touch {signals}/begun; until [ -e {signals}/full ]; do sleep 0.01; done; echo done > result; true");
    let project = project.script("suite/agent.sh", &agent);
    // Something else fills the disk while the first trial is under way.
    let script = r#"mount -t tmpfs -o size=8m none "$TMPDIR" || exit
                    "$@" & run=$!
                    until [ -e signals/begun ] || ! kill -0 $run; do sleep 0.01; done
                    head -c 9M /dev/zero > "$TMPDIR/filler" 2> /dev/null; touch signals/full; wait $run"#;
    let args = "run suite --out out --json --rounds 1 --jobs 1";
    let report = in_script(&project, &OWN_MOUNTS, script, args).exits(3).says("the disk is full").json();
    assert_eq!([counts(&report, "old")[1], counts(&report, "reviewed")[1]], [0, 0]);
    assert_eq!(counts(&project.dreamcheck(args).exits(0).json(), "old"), [1, 0, 0]);
}

#[test]
fn a_report_that_cannot_be_written_is_never_a_success() {
    let server = Server::start(healthy);
    let project = reviewed_run(&server, "");
    project.dreamcheck(RUN).exits(0);
    for format in ["text", "json", "md", "html", "csv", "parquet", "junit"] {
        let args = format!("report out --format {format}");
        in_script(&project, &[], "\"$@\" > /dev/full", &args).exits(2).says("No space left on device");
    }
}
