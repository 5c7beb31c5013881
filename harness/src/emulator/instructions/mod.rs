//! What each instruction does, by the families of AMD's RDNA 3.5 manual.
//!
//! Each family turns a statement into a step. It gives `None` for whatever it has no model of.

mod alu;
mod atomic;
mod cross_lane;
mod float;
mod formula;
mod global;
mod integer;
mod matrix;
mod scalar;
mod shared;
mod transfer;

use super::machine::Machine;
use super::program::Listing;
use super::stop::{Done, Stop};
use super::syntax::Statement;
use super::wave::Wave;

pub type Step = Box<dyn Fn(&mut Wave, &mut Machine) -> Done + Send + Sync>;

fn step(action: impl Fn(&mut Wave, &mut Machine) -> Done + Send + Sync + 'static) -> Option<Step> {
    Some(Box::new(action))
}

/// For an instruction that touches only registers, and so cannot fail.
fn on_registers(action: impl Fn(&mut Wave) + Send + Sync + 'static) -> Option<Step> {
    step(move |wave, _| {
        action(wave);
        Ok(())
    })
}

pub fn decode(listing: &Listing, index: usize) -> Step {
    let line = &listing.lines[index];
    let statements: Vec<Statement> = line.text.split("::").map(Statement::parse).collect();
    let found = match &statements[..] {
        [x, y] => alu::dual(x, y),
        [one] => match one.name.split('_').next() {
            Some("s") => {
                global::scalar_load(one).or_else(|| scalar::decode(one, listing, line.address))
            }
            Some("v") if one.name.starts_with("v_wmma") => matrix::decode(one),
            Some("v") => cross_lane::decode(one).or_else(|| alu::decode(one)),
            Some("ds") => cross_lane::decode(one).or_else(|| shared::decode(one)),
            _ => global::decode(one),
        },
        _ => None,
    };
    let text = format!("`{}`", line.text);
    found
        .filter(|_| statements.iter().all(Statement::is_understood))
        .unwrap_or_else(|| Box::new(move |_, _| Stop::no_model(&text)))
}
