/// The process's exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Pass = 0,
    Regression = 1,
    CouldNotRun = 2,
    BrokenKernel = 3,
    Inconclusive = 4,
}

/// What a whole run comes to. Its exit code, its closing word and its colour all follow from this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    NothingChecked,
    BrokenKernel,
    Regression,
    /// A case is less sure than the user asked for.
    TooUnsure,
    /// A case is inconclusive, which the user allows.
    Unsettled,
    /// This machine could not check something that changed.
    NotChecked,
    /// Nothing failed, but some GPU code was only emulated.
    Emulated,
    Pass,
}

impl Conclusion {
    pub fn exit(self) -> Exit {
        match self {
            Self::NothingChecked => Exit::CouldNotRun,
            Self::BrokenKernel => Exit::BrokenKernel,
            Self::Regression => Exit::Regression,
            Self::TooUnsure => Exit::Inconclusive,
            Self::Unsettled | Self::NotChecked | Self::Emulated | Self::Pass => Exit::Pass,
        }
    }
}
