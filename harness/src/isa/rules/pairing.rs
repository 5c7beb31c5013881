//! Which function of one build became which of another.

use std::collections::BTreeMap;

use crate::schema::isa::IsaKernel;

/// A template's arguments are at the end of its name, and comparing names costs their product.
const COMPARED_CHARS: usize = 120;
/// With more ways than this to pair what is left, the builds are unrelated and nothing is tried.
const MOST_CANDIDATES: usize = 1 << 16;

pub type Pair<'a> = (Option<&'a IsaKernel>, Option<&'a IsaKernel>);

/// Each new function in order, with the old one that it came from; then the removed ones.
///
/// Equal symbols pair first, then equal names. Of the rest, one whose instructions are the same is
/// a plain rename, and the others pair by likeness of name.
pub fn pair<'a>(old: &'a [IsaKernel], new: &'a [IsaKernel]) -> Vec<Pair<'a>> {
    let mut origins = vec![None; new.len()];
    let mut unclaimed: Vec<usize> = (0..old.len()).collect();
    let keys: [fn(&IsaKernel) -> &str; 2] = [|f| &f.symbol, |f| &f.name];
    for key in keys {
        for (origin, function) in origins.iter_mut().zip(new).filter(|(origin, _)| origin.is_none())
        {
            let place = unclaimed.iter().position(|&i| key(&old[i]) == key(function));
            *origin = place.map(|place| unclaimed.remove(place));
        }
    }
    let mut candidates = Vec::new();
    let unpaired: Vec<usize> = (0..new.len()).filter(|&to| origins[to].is_none()).collect();
    if unpaired.len() * unclaimed.len() <= MOST_CANDIDATES {
        for &to in &unpaired {
            candidates
                .extend(unclaimed.iter().map(|&from| (distance(&old[from], &new[to]), from, to)));
        }
    }
    candidates.sort_unstable();
    for (_, from, to) in candidates {
        if origins[to].is_none()
            && let Ok(place) = unclaimed.binary_search(&from)
        {
            origins[to] = Some(unclaimed.remove(place));
        }
    }
    let kept =
        origins.iter().zip(new).map(|(origin, to)| (origin.map(|from| &old[from]), Some(to)));
    kept.chain(unclaimed.iter().map(|&from| (Some(&old[from]), None))).collect()
}

/// The part of a mix that every record has.
fn instructions(function: &IsaKernel) -> Option<&BTreeMap<String, u64>> {
    function.mix.as_ref().map(|mix| &mix.instructions)
}

/// Whether the code differs, then by how much the names do, then the sizes.
type Distance = (bool, usize, u64);

fn distance(old: &IsaKernel, new: &IsaKernel) -> Distance {
    let end = |name: &str| -> String { name.chars().rev().take(COMPARED_CHARS).collect() };
    (
        (old.code_bytes, old.vgprs, instructions(old))
            != (new.code_bytes, new.vgprs, instructions(new)),
        strsim::levenshtein(&end(&old.name), &end(&new.name)),
        old.code_bytes.unwrap_or(0).abs_diff(new.code_bytes.unwrap_or(0)),
    )
}
