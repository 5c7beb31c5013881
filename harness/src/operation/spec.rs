//! An operation as plain data, which can be sent to a worker.

use serde::{Deserialize, Serialize};

use super::contract::{Input, Operation, Trial};
use super::defined::Defined;
use super::ternary_gemv::TernaryGemv;
use crate::schema::Unhandled;
use crate::suite::Interface;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OperationSpec {
    pub kind: OperationKind,
    pub cannot_handle: Vec<Unhandled>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum OperationKind {
    TernaryGemv(Interface),
    Defined(Defined),
}

impl OperationSpec {
    pub fn operation(&self) -> Box<dyn Operation> {
        match &self.kind {
            OperationKind::TernaryGemv(interface) => Box::new(TernaryGemv(*interface)),
            OperationKind::Defined(defined) => Box::new(defined.clone()),
        }
    }

    pub fn trials(&self) -> Vec<Trial> {
        let skips_extreme = self.cannot_handle.contains(&Unhandled::Extreme);
        let mut trials = self.operation().trials();
        trials.retain(|trial| !(skips_extreme && trial.input == Input::Extreme));
        trials
    }

    /// Whether two kernels' cold buffers hold the same values before any packing.
    pub fn shares_cold_with(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (OperationKind::Defined(one), OperationKind::Defined(other)) => {
                (&one.signature, &one.hooks_hash) == (&other.signature, &other.hooks_hash)
            }
            _ => self.shares_problem_with(other),
        }
    }

    /// Whether two kernels get the same inputs and are judged alike.
    pub fn shares_problem_with(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (OperationKind::TernaryGemv(one), OperationKind::TernaryGemv(other)) => {
                (one.weights, one.output) == (other.weights, other.output)
            }
            (one, other) => one == other,
        }
    }
}
