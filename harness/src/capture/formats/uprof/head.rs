//! What both reports have at their top.

use crate::reported::cells::SEPARATORS;

/// Whether one of the first lines starts with `title`, in any letter case.
pub fn has_title(head: &str, title: &str) -> bool {
    let starts = |line: &str| line.trim_start_matches(['"', ' ']).to_lowercase().starts_with(title);
    head.lines().take(200).any(starts)
}

/// The separator that follows the `Key:` cells at the top of a report.
pub fn separator(head: &str) -> u8 {
    let text = head.replace('"', "");
    let count = |separator: &u8| text.matches(&format!(":{}", char::from(*separator))).count();
    SEPARATORS.into_iter().rev().max_by_key(count).unwrap_or(b',')
}
