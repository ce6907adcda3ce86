//! Connections that drop and replies that stall.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::{RUN, assert_unharmed, healthy, reviewed_run};
use crate::gateway::shell_agent;
use crate::support::project::counts;
use crate::support::server::{Server, answer, hang_up};

const FOR_EVER: Duration = Duration::from_secs(600);

#[test]
fn dropped_and_stalled_replies_change_no_figure() {
    let server = Server::start(|request| match request.serial {
        2 | 11 => hang_up(),
        5 | 16 => healthy(request).break_stream(Duration::ZERO),
        8 => healthy(request).break_stream(FOR_EVER),
        _ => healthy(request),
    });
    let project = reviewed_run(&server, "timeout = '5s'");
    assert_unharmed(&project, &project.dreamcheck(RUN).exits(0).json());
}

#[test]
fn a_stream_that_stalls_half_way_is_an_error_until_a_resume_cures_it() {
    let stalls = Arc::new(AtomicBool::new(true));
    let server = Server::start({
        let stalls = Arc::clone(&stalls);
        move |_| if stalls.load(SeqCst) { answer("eu-west-1").break_stream(FOR_EVER) } else { answer("eu-west-1") }
    });
    let project =
        shell_agent(&server, "timeout = '2s'", "ask | grep -q message_stop && echo REGION=eu-west-1 > staging.env");
    let report = project.dreamcheck("run suite --out out --json --rounds 1").exits(3).json();
    assert_eq!([counts(&report, "old"), counts(&report, "reviewed")], [[0, 0, 1]; 2]);

    stalls.store(false, SeqCst);
    let report = project.run("--rounds 1");
    assert_eq!([counts(&report, "old"), counts(&report, "reviewed")], [[1, 0, 0]; 2]);
}
