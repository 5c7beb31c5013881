//! `harness isa`, on a suite's kernels or on a file.

mod file;
mod options;
mod survey;

pub use file::survey_file;
pub use options::SurveyOptions;
pub use survey::survey_suite;
