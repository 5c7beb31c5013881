//! The built-in operation: `y = x_scale * row_scales * (W x)`, with W of -1, 0 and +1.

#[allow(non_camel_case_types, dead_code, clippy::undocumented_unsafe_blocks)]
mod abi;
mod entry_points;
mod problem;

use std::rc::Rc;

use anyhow::Result;

pub use abi::{HK_ABI_VERSION, hk_gemv_args};
pub use entry_points::blank_args;

use super::contract::{BufferSpec, Buffers, EntryPoints, FunctionNames, Operation, Problem};
use super::hard::Form;
use super::trial::{Draw, Input, Trial};
use crate::os::library::SharedLibrary;
use crate::schema::Shape;
use crate::suite::{Interface, Scales, WeightKind};
use entry_points::GemvFunctions;
use problem::GemvProblem;

const FORMS: [Form; 10] = [
    Form::Extreme,
    Form::Highest,
    Form::Ends,
    Form::Positive,
    Form::Zeros,
    Form::Sparse,
    Form::First,
    Form::Last,
    Form::Tiny,
    Form::Large,
];

pub struct TernaryGemv(pub Interface);

impl Operation for TernaryGemv {
    fn function_names(&self) -> FunctionNames {
        FunctionNames { packed_size: "hk_packed_size", pack: "hk_pack", run: "hk_gemv" }
    }

    fn bind(&self, library: &SharedLibrary) -> Result<Box<dyn EntryPoints>, String> {
        Ok(Box::new(GemvFunctions::find(library)?))
    }

    fn buffers(&self, shape: Shape) -> Result<Buffers, String> {
        if self.0.weights == WeightKind::ThreeOfFour && !shape.cols().is_multiple_of(4) {
            return Err("3:4 weights need cols in fours".to_owned());
        }
        let (rows, cols) = (shape.rows() as usize, shape.cols() as usize);
        let buffer = |name: &str, bytes| BufferSpec {
            name: name.to_owned(),
            bytes,
            is_read: true,
            ..BufferSpec::default()
        };
        // Random ternary weights cannot be told apart in less than a bit each.
        let weights =
            BufferSpec { least_read: (rows * cols / 8).max(1), ..buffer("weights", rows * cols) };
        let is_read = self.0.scales == Scales::Separate;
        Ok(Buffers {
            cold: vec![weights, BufferSpec { is_read, ..buffer("row_scales", 4 * rows) }],
            inputs: vec![buffer("x", cols)],
            outputs: vec![BufferSpec {
                is_read: false,
                ..buffer("y", rows * self.0.output.element().size())
            }],
            scratch: Vec::new(),
        })
    }

    fn trials(&self, _: Shape) -> Vec<Trial> {
        let ordinary = [
            Trial::ordinary(Draw::First, Input::First, ""),
            Trial::ordinary(
                Draw::First,
                Input::Second,
                " with a second x at the same address; is an answer cached?",
            ),
            Trial::ordinary(Draw::Second, Input::First, " with a second set of weights"),
        ];
        let hard = FORMS.map(|form| {
            let name = match form {
                Form::Extreme => "every x at -128".to_owned(),
                Form::Highest => "every x at 127".to_owned(),
                Form::Tiny | Form::Large => form.describe("x_scale"),
                _ => form.describe("x"),
            };
            Trial::hard(Draw::First, form.everywhere(), name, None)
        });
        ordinary.into_iter().chain(hard).collect()
    }

    fn problem(&self, shape: Shape, draw: Draw) -> Result<Rc<dyn Problem>> {
        Ok(Rc::new(GemvProblem::new(shape, self.0.weights, self.0.output, draw)?))
    }

    fn reads_private_copy(&self) -> bool {
        self.0.private_weights
    }
}
