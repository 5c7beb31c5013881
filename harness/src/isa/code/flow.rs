//! Finds the loop that does a function's work.

use std::collections::BTreeSet;

use super::listing::{self, Instruction};
use super::trips;
use crate::schema::isa::{Class, Mix, Processor};

/// Instructions after which the next one does not run.
const ENDS: [&str; 6] = ["s_branch", "s_endpgm", "s_setpc_b64", "jmp", "ret", "ud2"];

struct Loop {
    body: BTreeSet<usize>,
    mix: Mix,
    dots: u64,
}

/// Of the innermost loops that have dot products, the one with the most. Failing that, of those
/// that load, the one that loads the most.
pub fn inner_loop(code: &[Instruction], processor: Processor) -> Option<Mix> {
    let Walk { order, bodies } = walk(code);
    let mut loops: Vec<Loop> = bodies
        .into_iter()
        .map(|body| {
            let mix = listing::mix(body.iter().map(|&index| &code[index]));
            Loop { dots: mix.count(Class::Dot), body, mix }
        })
        .collect();
    let has_dots = loops.iter().any(|found| found.dots > 0);
    loops.retain(|found| if has_dots { found.dots > 0 } else { !found.mix.loads.is_empty() });
    let is_innermost = |outer: &&Loop| {
        !loops
            .iter()
            .any(|other| other.body.len() < outer.body.len() && other.body.is_subset(&outer.body))
    };
    let work = |found: &&Loop| -> (u64, u64) {
        (found.dots, found.mix.load_widths().iter().map(|(bits, count)| bits * count).sum())
    };
    let Loop { body, mix, .. } = loops.iter().filter(is_innermost).max_by_key(work)?;
    let pass = order.into_iter().filter(|index| body.contains(index));
    let load_trips = (processor == Processor::Gpu).then(|| trips_along(code, pass));
    Some(Mix { load_trips, ..mix.clone() })
}

/// With one pass of each loop.
pub fn load_trips(code: &[Instruction]) -> u64 {
    trips_along(code, walk(code).order.into_iter())
}

fn trips_along(code: &[Instruction], order: impl Iterator<Item = usize>) -> u64 {
    trips::most(code, order.map(|index| (index, successors(code, index))))
}

fn successors(code: &[Instruction], index: usize) -> Vec<usize> {
    let ends = code[index].mnemonics.iter().any(|name| ENDS.contains(&name.as_str()));
    let next = Some(index + 1).filter(|&next| !ends && next < code.len());
    next.into_iter().chain(code[index].target).collect()
}

struct Walk {
    /// Each instruction comes before those that can follow it, except where a loop closes.
    order: Vec<usize>,
    /// Of each loop.
    bodies: Vec<BTreeSet<usize>>,
}

/// Compilers also branch backwards to code that they have moved out of line, so a branch closes a
/// loop only if its target is an ancestor of it in a depth-first walk.
fn walk(code: &[Instruction]) -> Walk {
    let mut order = Vec::new();
    let mut predecessors = vec![Vec::new(); code.len()];
    let mut closers = vec![Vec::new(); code.len()];
    let (mut seen, mut on_path) = (vec![false; code.len()], vec![false; code.len()]);
    let mut path = Vec::new();
    let mut entered = (!code.is_empty()).then_some(0);
    loop {
        if let Some(index) = entered.take() {
            (seen[index], on_path[index]) = (true, true);
            path.push((index, successors(code, index)));
        }
        let Some((from, untried)) = path.last_mut() else { break };
        let Some(to) = untried.pop() else {
            on_path[*from] = false;
            order.push(*from);
            path.pop();
            continue;
        };
        predecessors[to].push(*from);
        if on_path[to] {
            closers[to].push(*from);
        }
        entered = (!seen[to]).then_some(to);
    }
    let body = |(head, mut waiting): (usize, Vec<usize>)| -> BTreeSet<usize> {
        let mut body: BTreeSet<usize> = [head].into();
        while let Some(index) = waiting.pop() {
            if body.insert(index) {
                waiting.extend(&predecessors[index]);
            }
        }
        body
    };
    let heads = closers.into_iter().enumerate().filter(|(_, closers)| !closers.is_empty());
    order.reverse();
    Walk { order, bodies: heads.map(body).collect() }
}
