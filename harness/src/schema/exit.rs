/// The process's exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Pass = 0,
    Regression = 1,
    CouldNotRun = 2,
    BrokenKernel = 3,
    Inconclusive = 4,
}
