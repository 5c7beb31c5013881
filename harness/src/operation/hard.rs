//! The forms that a real model's values take, and that uniform random ones never do.

use crate::schema::Unhandled;

/// One form of input, in one buffer while the others stay ordinary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hard {
    /// Its place among the buffers that are read. With none, the form says which it applies to.
    pub buffer: Option<usize>,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Zeros,
    Sparse,
    Positive,
    Negative,
    Tiny,
    Constant,
    First,
    Last,
    Large,
    Outliers,
    /// Outliers of one sign, at the same place in every row.
    Channel,
    /// That channel in every float buffer at once, so that outliers meet.
    Channels,
    /// Every 8-bit input at the end of its range that is furthest from zero.
    Extreme,
    Lowest,
    Highest,
    /// Each element at one end of its range or the other.
    Ends,
    /// One whole number, such as a position at the edge of a tile.
    Exactly(i64),
    /// Ordinary values, whose errors must not all fall on one side.
    Rounding,
    /// Values that ignore their seed, changed here and there.
    Varied,
    /// The tensors at this place in each `from` list.
    Real(usize),
}

impl Form {
    pub fn everywhere(self) -> Hard {
        Hard { buffer: None, form: self }
    }

    /// The word in `cannot_handle` that spares a kernel this form.
    pub fn key(self) -> Option<Unhandled> {
        Some(match self {
            Self::Zeros | Self::Sparse | Self::First | Self::Last => Unhandled::Zeros,
            Self::Positive | Self::Negative => Unhandled::OneSign,
            Self::Tiny => Unhandled::Tiny,
            Self::Constant => Unhandled::Constant,
            Self::Large | Self::Outliers | Self::Channel | Self::Channels => Unhandled::Large,
            Self::Extreme | Self::Lowest | Self::Highest | Self::Ends => Unhandled::Extreme,
            Self::Rounding => Unhandled::Rounding,
            Self::Exactly(_) | Self::Varied | Self::Real(_) => return None,
        })
    }

    /// Names the input, where `buffer` is the one that has this form.
    pub fn describe(self, buffer: &str) -> String {
        match self {
            Self::Zeros => format!("{buffer} all zeros"),
            Self::Sparse => format!("{buffer} mostly runs of zeros"),
            Self::Positive => format!("{buffer} all positive"),
            Self::Negative => format!("{buffer} all far below zero"),
            Self::Tiny => format!("{buffer} tiny"),
            Self::Constant => format!("{buffer} nearly constant"),
            Self::First => format!("only the first element of {buffer} set"),
            Self::Last => format!("only the last element of {buffer} set"),
            Self::Large => format!("{buffer} large"),
            Self::Outliers => format!("outliers in {buffer}"),
            Self::Channel | Self::Channels => format!("a channel of outliers in {buffer}"),
            Self::Extreme => "every 8-bit input at its extreme".to_owned(),
            Self::Lowest => format!("{buffer} all at the low end of its range"),
            Self::Highest => format!("{buffer} all at the high end of its range"),
            Self::Ends => format!("{buffer} at both ends of its range"),
            Self::Exactly(value) => format!("{buffer} at {value}"),
            Self::Rounding => "a test of its rounding".to_owned(),
            Self::Varied => format!("the fixed values of {buffer} varied"),
            Self::Real(_) => buffer.to_owned(),
        }
    }

    /// The cause of a wrong answer, where one is by far the likeliest.
    pub fn question(self) -> Option<&'static str> {
        match self {
            Self::Extreme => Some("does a partial sum overflow?"),
            Self::Varied => Some("is an answer cached?"),
            _ => None,
        }
    }
}
