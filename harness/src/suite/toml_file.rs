//! Reads a TOML file as people save it, with errors that say where and what to write.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use toml::de::DeTable;

use crate::os::read;

const MAX_BYTES: u64 = 1 << 20;

/// Messages name `file` alone, since `root` may be a folder in the cache.
pub fn read<T: DeserializeOwned>(root: &Path, file: &Path) -> Result<T> {
    let name = file.display().to_string();
    let input =
        std::fs::File::open(root.join(file)).with_context(|| format!("cannot read {name}"))?;
    parse(&name, input)
}

pub fn parse<T: DeserializeOwned>(name: &str, input: impl Read) -> Result<T> {
    let bytes = read::bounded(read::decoded(input), MAX_BYTES)
        .with_context(|| format!("cannot read {name}"))?
        .with_context(|| format!("{name} is over the limit of 1 MiB for a TOML file"))?;
    let line_at = |offset: usize| 1 + bytes.iter().take(offset).filter(|&&b| b == b'\n').count();
    let text = std::str::from_utf8(&bytes).map_err(|error| {
        anyhow!("{name}:{}: this is not UTF-8; save it as UTF-8", line_at(error.valid_up_to()))
    })?;
    toml::from_str(text).map_err(|error| {
        let line = error.span().map_or(1, |span| line_at(span.start));
        let source: &str = text.lines().nth(line - 1).unwrap_or_default();
        let shown: String = source.chars().filter(|c| !c.is_control()).take(200).collect();
        let is_in_table = text.lines().take(line - 1).any(|above| above.starts_with('['));
        let advice: String = advice(error.message(), source, is_in_table).unwrap_or_default();
        anyhow!("{name}:{line}: {}{advice}\n    {shown}", error.message().trim_end())
    })
}

/// `FILE:LINE` of the line that sets `key`, for a fault that shows only after parsing. A key in a
/// table is written `TABLE.KEY`.
pub fn place(root: &Path, file: &Path, key: &str) -> String {
    let line = || {
        let input = std::fs::File::open(root.join(file)).ok()?;
        let text = String::from_utf8(read::bounded(read::decoded(input), MAX_BYTES).ok()??).ok()?;
        let whole = DeTable::parse(&text).ok()?;
        let mut table = whole.get_ref();
        let (outer, last) = key.split_once('.').map_or((None, key), |(a, b)| (Some(a), b));
        if let Some(outer) = outer {
            table = table.get(outer)?.get_ref().as_table()?;
        }
        let start = table.get_key_value(last)?.0.span().start;
        Some(1 + text[..start].matches('\n').count())
    };
    line().map_or_else(|| file.display().to_string(), |line| format!("{}:{line}", file.display()))
}

fn advice(message: &str, line: &str, is_in_table: bool) -> Option<String> {
    if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker)) {
        return Some("; this is a merge conflict marker, so resolve the conflict".to_owned());
    }
    if line.contains(['“', '”', '‘', '’', '\u{a0}']) {
        return Some("; replace curly quotes and no-break spaces with plain ones".to_owned());
    }
    if message.ends_with("expected a sequence") {
        return Some("; write it in brackets, even if there is only one".to_owned());
    }
    if ["inout", "in_out", "in-out", "in_place", "in-place", "inplace"]
        .iter()
        .any(|role| message.starts_with(&format!("unknown variant `{role}`")))
    {
        return Some("; for a buffer that is read and written, add in_place = true".to_owned());
    }
    let value = line.split_once('=').map_or("", |(_, value)| value);
    let is_bare = value.contains(['x', 'X', '×', '%']) && !value.contains(['"', '\'']);
    if is_bare && !message.contains("quote") {
        return Some("; put shapes, shares and other text in quotes".to_owned());
    }
    // serde writes: unknown field `typo`, expected one of `a`, `b`
    let mut quoted = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    let typed = quoted.next()?;
    let misplaced = "; a key of the whole file goes above the first [table]";
    (nearest(typed, quoted).map(|name| format!("; did you mean `{name}`?")))
        .or_else(|| (is_in_table && !line.starts_with('[')).then(|| misplaced.to_owned()))
}

/// The candidate that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    candidates
        .map(|name| (strsim::jaro_winkler(&typed, name), name))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::super::SuiteConfig;
    use super::*;

    fn error(bytes: &[u8]) -> String {
        parse::<SuiteConfig>("harness.toml", bytes).err().unwrap().to_string()
    }

    #[test]
    fn a_bom_crlf_and_utf16_read_like_a_clean_file() {
        let text = b"\xef\xbb\xbfkernels = [\"k/*\"]\r\nshapes = [\"8 X 16\"]\r\n";
        let wide: Vec<u8> =
            str::from_utf8(text).unwrap().encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [&text[..], &wide] {
            let config: SuiteConfig = parse("harness.toml", saved).unwrap();
            assert_eq!(config.shapes[0].0.to_string(), "8x16");
        }
    }

    #[test]
    fn errors_give_the_line_and_what_to_write() {
        for (text, expected) in [
            (&b"kernels = []\nshaeps = []"[..], "harness.toml:2: unknown field `shaeps`"),
            (b"kernels = []\nshaeps = []", "did you mean `shapes`?"),
            (b"kernels = []\n\nthreads = [0]", "harness.toml:3: threads are 1 to 1024"),
            (b"kernels = []\n[limits]\ntime = 2", "write \"2%\""),
            (b"kernels = []\n<<<<<<< HEAD\n", "merge conflict"),
            ("kernels = [“k”]".as_bytes(), "curly quotes"),
            (b"# a\n# caf\xe9\n", "harness.toml:2: this is not UTF-8"),
            (&vec![b'#'; 2 << 20], "over the limit"),
        ] {
            assert!(error(text).contains(expected), "{} lacks {expected}", error(text));
        }
    }
}
