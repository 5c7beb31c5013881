//! The calls that check a kernel of a defined operation.
//!
//! Their inputs are fixed. A tolerance that is only just met would else fail now and then.

use crate::operation::contract::{Draw, Input, Trial};
use crate::suite::operation::{Role, Signature};

const TRIALS: [Trial; 5] = [
    Trial::new(Draw::First, Input::First, ""),
    Trial::new(
        Draw::First,
        Input::Second,
        " with other inputs at the same addresses; is an answer cached?",
    ),
    Trial {
        is_poisoned: false,
        ..Trial::new(
            Draw::First,
            Input::First,
            " over an earlier call's outputs; is an answer cached, or added to?",
        )
    },
    Trial::new(
        Draw::First,
        Input::Extreme,
        " with every 8-bit input at its extreme; does a partial sum overflow?",
    ),
    Trial::new(Draw::Second, Input::First, " with a second set of cold buffers"),
];

pub fn list(signature: &Signature) -> Vec<Trial> {
    let has_extreme = signature.with_role(Role::Input).any(|(_, input)| input.element.size() == 1);
    let has_cold = signature.with_role(Role::Cold).next().is_some();
    let applies = |trial: &Trial| {
        (has_extreme || trial.input != Input::Extreme) && (has_cold || trial.draw == Draw::First)
    };
    TRIALS.into_iter().filter(applies).collect()
}
