//! Holds every run of a base and a patch to the base's first answer, and settles who is to blame.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use super::answer::{Answer, Likeness};
use super::launch::{Launch, Launcher};
use crate::progress;
use crate::schema::CaseId;
use crate::suite::checks::AnswerRule;

/// Two sides that vary alike would seldom put this many differences all on the patch's side.
const DIFFERENCES_TO_BLAME: usize = 5;
/// A rare difference is blamed on the patch once the base has repeated itself this often.
const MOST_REPEATS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Base,
    Patch,
}

#[derive(Clone)]
pub enum Agreement {
    /// It holds how close the patch's answer is, where that is not the very same.
    Agrees(Option<String>),
    /// The base does not repeat its own answer. It holds where two of its answers part.
    Unsteady(String),
    Differs(String),
}

pub struct Referee {
    pub(super) run: CaseId,
    pub(super) rule: AnswerRule,
    pub(super) reference: Arc<Answer>,
    pub(super) base: Launcher,
    pub(super) patch: Launcher,
    pub(super) agreement: Mutex<Agreement>,
}

impl Referee {
    pub fn agreement(&self) -> Agreement {
        self.agreement.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Once the two have parted, further answers change nothing.
    pub fn hear(&self, side: Side, answer: &Answer) -> Result<Agreement> {
        let Agreement::Agrees(closeness) = self.agreement() else { return Ok(self.agreement()) };
        let agreement = match (side, answer.compare(&self.reference, &self.rule)?) {
            (Side::Base, Likeness::Agrees(_)) => Agreement::Agrees(closeness),
            (Side::Patch, Likeness::Agrees(now)) => Agreement::Agrees(closeness.or(now)),
            (Side::Base, Likeness::Differs(place)) => Agreement::Unsteady(place),
            (Side::Patch, Likeness::Differs(place)) => self.blame(place)?,
        };
        *self.agreement.lock().unwrap_or_else(PoisonError::into_inner) = agreement.clone();
        Ok(agreement)
    }

    /// The patch is to blame for the difference at `place` only if the base repeats itself.
    fn blame(&self, place: String) -> Result<Agreement> {
        let (mut differences, mut runs) = (1, 1);
        while differences < DIFFERENCES_TO_BLAME && runs <= MOST_REPEATS {
            progress::show(format!("running {} again, since its answer differs", self.run));
            if let Some(Likeness::Differs(own)) = self.ask(&self.base)? {
                return Ok(Agreement::Unsteady(own));
            }
            let agrees = matches!(self.ask(&self.patch)?, Some(Likeness::Agrees(_)));
            (differences, runs) = (differences + usize::from(!agrees), runs + 1);
        }
        let how_often = match differences == runs {
            true => String::new(),
            false => format!(" in {differences} of {runs} runs"),
        };
        Ok(Agreement::Differs(format!("its answer is not the base's{how_often}: {place}")))
    }

    /// Gives `None` for a run that ends with no answer.
    fn ask(&self, side: &Launcher) -> Result<Option<Likeness>> {
        let Launch::Read(read) = side.launch(&self.run)? else { return Ok(None) };
        let answer = read.answer.and_then(Result::ok);
        answer.map(|answer| answer.compare(&self.reference, &self.rule)).transpose()
    }
}
