//! A comparison as JUnit XML: a regression is a failure, and what could not be measured an error.

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::compare::{finding, label, worst_first};
use super::{for_xml, verdict};

use crate::schema::{ComparedCase, Comparison, Conclusion, Status, Verdict};

fn lines<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.map(for_xml).collect::<Vec<String>>().join("\n")
}

/// `is_too_unsure` tells the cases that fail only by the user's own demand for certainty.
pub fn comparison(
    comparison: &Comparison,
    conclusion: Conclusion,
    is_too_unsure: impl Fn(&ComparedCase) -> bool,
) -> Result<String> {
    let mut suite = TestSuite::new(for_xml(&comparison.record.machine.name));
    suite.add_test_cases(
        worst_first(&comparison.record.cases).into_iter().map(|c| case(c, is_too_unsure(c))),
    );
    if conclusion == Conclusion::NothingChecked {
        suite.add_test_case(error("no case was checked, inspected or proven unchanged"));
    }
    suite.set_system_out(lines(verdict::provenance(comparison).iter().map(String::as_str)));
    finish(suite)
}

pub fn failure(message: &str) -> Result<String> {
    let mut suite = TestSuite::new("harness");
    suite.add_test_case(error(message));
    finish(suite)
}

fn finish(suite: TestSuite) -> Result<String> {
    Ok(Report::new("harness").add_test_suite(suite).to_string()?)
}

fn error(message: &str) -> TestCase {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_message(lines(message.lines().take(1))).set_description(lines(message.lines()));
    let mut case = TestCase::new("compare", status);
    case.set_classname("harness");
    case
}

fn case(compared: &ComparedCase, is_too_unsure: bool) -> TestCase {
    let failure = || TestCaseStatus::non_success(NonSuccessKind::Failure);
    let mut status = match (compared.case.status, compared.verdict) {
        (Status::Failed, _) => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ if verdict::fails(compared) => failure(),
        _ if is_too_unsure => failure(),
        (_, Some(Verdict::Inconclusive) | None) => TestCaseStatus::skipped(),
        _ if compared.unchecked => TestCaseStatus::skipped(),
        _ => TestCaseStatus::success(),
    };
    let (summary, why) = (for_xml(&finding(compared)), verdict::why(compared));
    let why = lines(why.iter().flat_map(|text| text.lines()));
    status.set_type(label(compared)).set_message(&summary).set_description(why);
    let mut case = TestCase::new(for_xml(&compared.case.id.to_string()), status);
    case.set_classname(for_xml(&compared.case.id.kernel)).set_system_out(summary);
    case
}
