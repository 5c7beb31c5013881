//! Two inspections side by side, down to their assembly.

use similar::TextDiff;

use super::pairing::{self, Pair};
use crate::schema::isa::{Contrast, FunctionPair, Inspection, IsaKernel, Listing};

pub fn contrast(old: &Inspection, new: &Inspection) -> Contrast {
    let pairs = pairing::pair(&old.functions, &new.functions);
    let is_gated = old.compiler == new.compiler && !old.functions.is_empty();
    let has_assembly = |side: &Inspection| side.functions.is_empty() || !side.listings.is_empty();
    let owned = |&(old, new): &Pair| FunctionPair { old: old.cloned(), new: new.cloned() };
    Contrast {
        functions: pairs.iter().map(owned).collect(),
        regressions: match is_gated {
            true => super::compare_functions(&old.functions, &new.functions).regressions,
            false => Vec::new(),
        },
        assembly_diff: (has_assembly(old) && has_assembly(new))
            .then(|| assembly_diff(old, new, &pairs)),
        old: old.clone(),
        new: new.clone(),
    }
}

fn assembly_diff(old: &Inspection, new: &Inspection, pairs: &[Pair]) -> String {
    let (old_helpers, new_helpers) = (helpers(old), helpers(new));
    let diff = |&(before, after): &Pair| -> String {
        let [(from, old_text), (to, new_text)] = [listed(old, before), listed(new, after)];
        TextDiff::from_lines(old_text, new_text).unified_diff().header(from, to).to_string()
    };
    pairs.iter().chain(&pairing::pair(&old_helpers, &new_helpers)).map(diff).collect()
}

/// A function's name and text.
fn listed<'a>(side: &'a Inspection, function: Option<&IsaKernel>) -> (&'a str, &'a str) {
    let listing = function.and_then(|function| {
        // Static functions of different source files may share a symbol, so they go by order.
        let earlier = side.functions.iter().take_while(|other| !std::ptr::eq(*other, function));
        let place = earlier.filter(|other| other.symbol == function.symbol).count();
        side.listings.iter().filter(|listing| listing.symbol == function.symbol).nth(place)
    });
    listing.map_or(("/dev/null", ""), |listing| (&listing.name, &listing.text))
}

/// The functions that GPU kernels call, which have a listing but no figures.
fn helpers(side: &Inspection) -> Vec<IsaKernel> {
    let is_helper = |listing: &&Listing| side.functions.iter().all(|f| f.symbol != listing.symbol);
    let bare = |listing: &Listing| IsaKernel {
        name: listing.name.clone(),
        symbol: listing.symbol.clone(),
        ..IsaKernel::default()
    };
    side.listings.iter().filter(is_helper).map(bare).collect()
}
