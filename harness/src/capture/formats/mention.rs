//! Files that speak of a format without being a capture. They lie beside captures in many a folder.

use std::sync::LazyLock;

use regex::Regex;

/// A log may quote code further down, as in a traceback.
const LINES_READ: usize = 30;

static CODE: LazyLock<Regex> = LazyLock::new(|| {
    let python = r"import [\w., ]+$|from [\w.]+ import |(async )?def \w+\(|class \w+.*:$";
    let others = r#"#include [<"]|use \w+::|(pub )?fn \w+\(|(const|let|var) \w+ = |set -e|import .* from ['"]"#;
    Regex::new(&format!("^({python}|{others})")).expect("the pattern is valid")
});

pub fn is_source_code(head: &str) -> bool {
    let mut above_fence = head.lines().take(LINES_READ).take_while(|line| !is_fence(line));
    head.starts_with("#!") || above_fence.any(|line| CODE.is_match(line.trim_end()))
}

/// Markdown with a block of code, which may be shortened or made up.
pub fn has_example(head: &str) -> bool {
    let mut lines = head.trim_start().lines();
    lines.next().is_some_and(|first| !is_fence(first)) && lines.any(is_fence)
}

fn is_fence(line: &str) -> bool {
    line.trim_start().starts_with("```")
}
