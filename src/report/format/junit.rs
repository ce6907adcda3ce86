//! The report for a CI system's test view.
//!
//! A failed trial is a measurement and not a broken build, so only gates fail, and only errors are errors.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::record::Mode;
use crate::report::{ArmTotals, Report, words};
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
    let name = format!("{}.verdict", report.suite);
    let state = words::caveats(report).into_iter().chain(words::problems(report)).collect::<Vec<_>>().join("\n");
    let mut cases = vec![case(
        &name,
        "complete",
        (!report.complete).then_some(NonSuccessKind::Error),
        &format!("{}\n{state}", words::title(report)),
    )];
    let comparisons = report
        .comparisons
        .iter()
        .map(|comparison| (format!("{} against {}", comparison.arm, comparison.against), words::verdict(comparison)));
    let facts = report.facts.iter().map(|fact| (format!("fact {}", words::fact_name(report, fact)), words::fact(fact)));
    cases.extend(comparisons.chain(facts).map(|(title, detail)| case(&name, &title, None, &detail)));
    let failures = report.gates.iter().map(|gate| (gate, (!gate.passed).then_some(NonSuccessKind::Failure)));
    cases.extend(failures.map(|(gate, failure)| case(&name, &format!("gate {}", gate.name), failure, &gate.because)));
    let mut suite = TestSuite::new(xml(&name));
    suite.add_test_cases(cases);
    suite
}

fn tasks(report: &Report, arm: &ArmTotals) -> TestSuite {
    let name = format!("{}.{}", report.suite, arm.name);
    let baseline = report.baseline.as_ref().filter(|baseline| baseline.arm == arm.name);
    let fallen: Vec<_> = baseline
        .iter()
        .flat_map(|baseline| &baseline.tasks)
        .filter(|task| task.dropped)
        .map(|task| &task.name)
        .collect();
    let mut suite = TestSuite::new(xml(&name));
    let counts = [
        ("planned", arm.planned),
        ("passed", arm.passed),
        ("failed", arm.failed),
        ("errors", arm.errors),
        ("not_run", arm.not_run),
    ];
    suite.add_properties(counts.map(|(name, count)| quick_junit::Property::new(name, count.to_string())));
    suite.add_test_cases(report.tasks.iter().map(|task| {
        let cell = &task.arms[&arm.name];
        let failure = fallen.contains(&&task.name).then_some(NonSuccessKind::Failure);
        let detail = format!("{} passed, {} failed, {} ended in error", cell.passed, cell.failed, cell.errors);
        case(&name, &task.name, failure.or((cell.errors > 0).then_some(NonSuccessKind::Error)), &detail)
    }));
    suite
}

fn case(suite: &str, name: &str, trouble: Option<NonSuccessKind>, detail: &str) -> TestCase {
    let mut status = trouble.map_or_else(TestCaseStatus::success, TestCaseStatus::non_success);
    status.set_message(xml(detail));
    let mut case = TestCase::new(xml(name), status);
    case.set_classname(xml(suite)).set_system_out(xml(detail));
    case
}

/// Without the characters that XML has no way to write.
fn xml(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
