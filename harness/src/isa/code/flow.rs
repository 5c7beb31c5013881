//! Finds the loop that does a function's work.

use std::collections::BTreeSet;

use super::listing::{self, Instruction};
use crate::schema::isa::{Class, Mix};

/// Instructions after which the next one does not run.
const ENDS: [&str; 6] = ["s_branch", "s_endpgm", "s_setpc_b64", "jmp", "ret", "ud2"];

struct Loop {
    body: BTreeSet<usize>,
    mix: Mix,
    dots: u64,
}

/// Of the innermost loops that have dot products, the one with the most. Failing that, of those
/// that load, the one that loads the most.
pub fn inner_loop(code: &[Instruction]) -> Option<Mix> {
    let mut loops: Vec<Loop> = bodies(code)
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
    loops.iter().filter(is_innermost).max_by_key(work).map(|found| found.mix.clone())
}

/// Compilers also branch backwards to code that they have moved out of line, so a branch closes a
/// loop only if its target is an ancestor of it in a depth-first walk.
fn bodies(code: &[Instruction]) -> Vec<BTreeSet<usize>> {
    let successors = |index: usize| -> Vec<usize> {
        let ends = code[index].mnemonics.iter().any(|name| ENDS.contains(&name.as_str()));
        let next = Some(index + 1).filter(|&next| !ends && next < code.len());
        next.into_iter().chain(code[index].target).collect()
    };
    let mut predecessors = vec![Vec::new(); code.len()];
    let mut closers = vec![Vec::new(); code.len()];
    let (mut seen, mut on_path) = (vec![false; code.len()], vec![false; code.len()]);
    let mut path = Vec::new();
    let mut entered = (!code.is_empty()).then_some(0);
    loop {
        if let Some(index) = entered.take() {
            (seen[index], on_path[index]) = (true, true);
            path.push((index, successors(index)));
        }
        let Some((from, untried)) = path.last_mut() else { break };
        let Some(to) = untried.pop() else {
            on_path[*from] = false;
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
    closers.into_iter().enumerate().filter(|(_, closers)| !closers.is_empty()).map(body).collect()
}
