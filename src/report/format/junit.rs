//! The report for a CI system's test view.
//!
//! A failed trial is a measurement and not a broken build, so only gates fail, and only errors are errors.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::record::Mode;
use crate::report::{ArmTotals, Comparison, Report, words};
use crate::text::printable;

pub fn render(report: &Report) -> quick_junit::Report {
    let mut junit = quick_junit::Report::new(xml(&report.suite));
    junit.add_test_suite(verdict(report));
    if report.mode == Mode::Trials {
        junit.add_test_suites(report.arms.iter().map(|arm| tasks(report, arm)));
    }
    junit
}

fn verdict(report: &Report) -> TestSuite {
    let mut suite = TestSuite::new(xml(&format!("{}.verdict", report.suite)));
    let state = [words::caveats(report), words::problems(report)].concat().join("\n");
    let incomplete = (!report.complete).then_some(NonSuccessKind::Error);
    add_case(&mut suite, "complete", incomplete, &format!("{}\n{state}", words::title(report)));
    for comparison @ Comparison { arm, against, .. } in &report.comparisons {
        add_case(&mut suite, &format!("{arm} against {against}"), None, &words::verdict(comparison));
    }
    for fact in &report.facts {
        add_case(&mut suite, &format!("fact {}", words::fact_name(report, fact)), None, &words::fact(fact));
    }
    for gate in &report.gates {
        let failure = (!gate.passed).then_some(NonSuccessKind::Failure);
        add_case(&mut suite, &format!("gate {}", gate.name), failure, &gate.because);
    }
    suite
}

fn tasks(report: &Report, arm: &ArmTotals) -> TestSuite {
    let mut suite = TestSuite::new(xml(&format!("{}.{}", report.suite, arm.name)));
    let gated = report.baseline.iter().filter(|baseline| baseline.arm == arm.name).flat_map(|baseline| &baseline.tasks);
    let fallen: Vec<_> = gated.filter(|task| task.dropped).map(|task| &task.name).collect();
    let counts = [
        ("planned", arm.planned),
        ("passed", arm.passed),
        ("failed", arm.failed),
        ("errors", arm.errors),
        ("not_run", arm.not_run),
    ];
    suite.add_properties(counts.map(|(name, count)| quick_junit::Property::new(name, count.to_string())));
    for task in &report.tasks {
        let cell = &task.arms[&arm.name];
        let failure = fallen.contains(&&task.name).then_some(NonSuccessKind::Failure);
        let detail = format!("{} passed, {} failed, {} ended in error", cell.passed, cell.failed, cell.errors);
        add_case(&mut suite, &task.name, failure.or((cell.errors > 0).then_some(NonSuccessKind::Error)), &detail);
    }
    suite
}

fn add_case(suite: &mut TestSuite, name: &str, trouble: Option<NonSuccessKind>, detail: &str) {
    let mut status = trouble.map_or_else(TestCaseStatus::success, TestCaseStatus::non_success);
    status.set_message(xml(detail));
    let mut case = TestCase::new(xml(name), status);
    case.set_classname(suite.name.clone()).set_system_out(xml(detail));
    suite.add_test_case(case);
}

/// Without the characters that XML has no way to write.
fn xml(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
