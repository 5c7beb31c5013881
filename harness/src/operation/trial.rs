//! The calls that check a kernel.
//!
//! Their inputs are fixed. A tolerance that is only just met would else fail now and then.

use super::hard::{Form, Hard};
use crate::schema::Unhandled;

/// Outputs are filled with this byte before a checked call. It is a NaN in every float type.
pub const POISON: u8 = 0xff;
/// An integer can rightly be the first poison, so it is tried over this one too.
pub const OTHER_POISON: u8 = 0x55;

/// A set of cold data. There are several, so that an answer cannot be remembered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Draw {
    First,
    Second,
    Hard(Hard),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    First,
    Second,
    Hard(Hard),
    /// One of endless others, by its seed, so that nothing can be kept from one call for the next.
    /// Its scalars are those of `First`.
    Fresh(u64),
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub draw: Draw,
    pub input: Input,
    /// With none, the outputs still hold the last trial's answer.
    pub poison: Option<u8>,
    /// What the kernel is given, in words. Two kernels' trials are the same if this is.
    pub name: String,
    /// Ends the complaint about a wrong answer.
    pub occasion: String,
    /// The buffer whose `range` could rule it out.
    pub range_of: Option<String>,
}

impl Trial {
    pub fn ordinary(draw: Draw, input: Input, occasion: &str) -> Self {
        let (name, occasion) = ("ordinary inputs".to_owned(), occasion.to_owned());
        Self { draw, input, poison: Some(POISON), name, occasion, range_of: None }
    }

    pub fn hard(draw: Draw, hard: Hard, name: String, range_of: Option<&str>) -> Self {
        let question = hard.form.question().map(|question| format!("; {question}"));
        let occasion = format!(" with {name}{}", question.unwrap_or_default());
        let range_of = range_of.map(str::to_owned);
        Self { draw, input: Input::Hard(hard), poison: Some(POISON), name, occasion, range_of }
    }

    /// The word in `cannot_handle` that leaves it out.
    pub fn key(&self) -> Option<Unhandled> {
        self.form()?.key()
    }

    /// `None` for an ordinary trial.
    pub fn form(&self) -> Option<Form> {
        match self.input {
            Input::Hard(hard) => Some(hard.form),
            _ => None,
        }
    }
}
