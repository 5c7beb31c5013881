//! The rule on bytes read, for cases, captures and histories alike.

use crate::schema::{BytesRead, Fraction, Verdict};

#[derive(Clone, Copy)]
pub struct Count<'a> {
    pub bytes: f64,
    pub source: &'a str,
    /// The source's own relative noise.
    pub noise: f64,
}

#[derive(Clone, Copy)]
pub struct BytesChange {
    /// 0.05 is 5% more.
    pub size: f64,
    /// As applied: the noise of the source where that is more than the suite's limit.
    pub limit: Fraction,
    /// `Regressed`, `Faster` or `Same`.
    pub verdict: Verdict,
}

impl<'a> From<&'a BytesRead> for Count<'a> {
    fn from(read: &'a BytesRead) -> Self {
        Self { bytes: read.value.0 as f64, source: &read.source, noise: read.noise }
    }
}

/// `None` for counts from two sources, which are never compared.
pub fn compare(old: Count, new: Count, limit: Fraction) -> Option<BytesChange> {
    let ratio = new.bytes / old.bytes.max(1.0);
    let limit = Fraction(limit.0.max(old.noise).max(new.noise));
    let verdict = if ratio - 1.0 > limit.0 {
        Verdict::Regressed
    } else if 1.0 / ratio - 1.0 > limit.0 {
        Verdict::Faster
    } else {
        Verdict::Same
    };
    (old.source == new.source).then_some(BytesChange { size: ratio - 1.0, limit, verdict })
}
