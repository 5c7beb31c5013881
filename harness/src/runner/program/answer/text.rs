//! An answer that is the matches of a pattern in a program's output.

use regex::{Captures, Regex};

use crate::runner::program::flaw::Flaw;

/// How many characters are shown on each side of a difference.
const CONTEXT_CHARS: usize = 30;
const MAX_MATCHES: usize = 1_000_000;

/// Each match's groups, or the whole match where the pattern has none.
pub fn find(pattern: &Regex, output: &str) -> Result<Vec<String>, Flaw> {
    let text = |found: Captures| {
        let groups = found.iter().skip(usize::from(found.len() > 1)).flatten();
        Vec::from_iter(groups.map(|group| group.as_str())).join("\t")
    };
    let matches = Vec::from_iter(pattern.captures_iter(output).take(MAX_MATCHES + 1).map(text));
    let cause = if matches.is_empty() {
        format!("its output has no answer: nothing matches '{pattern}'")
    } else if matches.len() > MAX_MATCHES {
        format!("its answer is over the limit of {MAX_MATCHES} matches; write it to {{answer}}")
    } else if matches.iter().all(|text| text.trim().is_empty()) {
        format!("its answer is empty: '{pattern}' matches no text")
    } else {
        return Ok(matches);
    };
    Err(Flaw::Unreadable(cause))
}

pub fn first_difference(old: &[String], new: &[String]) -> Option<String> {
    let index = (0..old.len().max(new.len())).find(|&index| old.get(index) != new.get(index))?;
    let number = index + 1;
    Some(match (old.get(index), new.get(index)) {
        (Some(old), Some(new)) => {
            let at = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
            let [old, new] = [old, new].map(|text| excerpt(text, at));
            format!("at character {} of match {number}, {old} became {new}", at + 1)
        }
        (Some(lost), None) => format!("match {number}, {}, is gone", excerpt(lost, 0)),
        (None, added) => format!("match {number}, {}, is new", excerpt(added?, 0)),
    })
}

/// The text around the character at index `at`, in quotes.
pub fn excerpt(text: &str, at: usize) -> String {
    let start = at.saturating_sub(CONTEXT_CHARS);
    let mut rest = text.chars().skip(start);
    let shown: String = rest.by_ref().take(at - start + CONTEXT_CHARS).collect();
    let dots = |is_cut: bool| if is_cut { "..." } else { "" };
    format!("{}{shown:?}{}", dots(start > 0), dots(rest.next().is_some()))
}
