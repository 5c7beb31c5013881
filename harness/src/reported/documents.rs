//! Every JSON document of one kind in a program's output, whatever lies between them.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::reading::{damaged, regex};

/// How deep a document may lie in a script's own JSON.
const MAX_WRAPPERS: usize = 8;

static OPENING: LazyLock<Regex> = LazyLock::new(|| regex(r#"\{\s*""#));
static OPENS_A_LINE: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?m)^[\[ \t]*\{\s*""#));
/// C++ tools write bare `NaN` or `inf`, which is not JSON.
const NOT_FINITE: &str = r"([:,\[] *)-?(?:NaN|nan|Infinity|inf)\b";
static ANY_NOT_FINITE: LazyLock<Regex> = LazyLock::new(|| regex(NOT_FINITE));
/// Strings are matched to be kept.
static STRING_OR_NOT_FINITE: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r#""(?:[^"\\\n]|\\.)*"|{NOT_FINITE}"#)));

/// Sound JSON that has some of a tool's keys, in a file that holds none of its results.
#[derive(Debug)]
pub struct OtherJson(String);

impl fmt::Display for OtherJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for OtherJson {}

/// Whether JSON stands in `text` as a tool prints it, and not only within code or a sentence.
pub fn any_in(text: &str) -> bool {
    OPENS_A_LINE.is_match(text)
}

/// Each document with its line. `keys` matches what only such a document holds, so that a match
/// outside of one is a result that would be lost.
pub fn read<T: DeserializeOwned>(
    output: &str,
    what: &str,
    keys: &Regex,
) -> Result<Vec<(usize, T)>> {
    let text = finite(output);
    let mut search = Search { text: &text, what, keys, found: Vec::new(), other: None };
    search.within(0..text.len(), 0)?;
    match search.other {
        Some(why) if search.found.is_empty() => return Err(OtherJson(why).into()),
        Some(why) => anyhow::bail!(why),
        None => {}
    }
    let (mut line, mut counted) = (1, 0);
    let numbered = |(start, document)| {
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count();
        (line, document)
    };
    Ok(search.found.into_iter().map(numbered).collect())
}

fn finite(output: &str) -> Cow<'_, str> {
    if !ANY_NOT_FINITE.is_match(output) {
        return output.into();
    }
    STRING_OR_NOT_FINITE.replace_all(output, |found: &Captures| {
        found.get(1).map_or_else(|| found[0].to_owned(), |lead| format!("{}null", lead.as_str()))
    })
}

struct Search<'a, T> {
    text: &'a str,
    what: &'a str,
    keys: &'a Regex,
    /// With where each starts.
    found: Vec<(usize, T)>,
    /// What is wrong with the first sound object that has the keys, and yet is no document.
    other: Option<String>,
}

impl<T: DeserializeOwned> Search<'_, T> {
    fn within(&mut self, Range { start: mut at, end }: Range<usize>, depth: usize) -> Result<()> {
        // Where an object that is not JSON starts, and how many lines further on it breaks.
        let mut broken: Option<(usize, usize)> = None;
        let text = self.text;
        loop {
            let start = OPENING.find(&text[at..end]).map_or(end, |opening| at + opening.start());
            if let Some(key) = self.keys.find(&text[at..start]).filter(|_| depth == 0) {
                return Err(self.damage(broken.unwrap_or((at + key.start(), 0))));
            }
            if start == end {
                return Ok(());
            }
            let mut values =
                serde_json::Deserializer::from_str(&text[start..end]).into_iter::<IgnoredAny>();
            if let Some(Err(error)) = values.next() {
                let place = (start, error.line().saturating_sub(1));
                if error.is_eof() {
                    return Err(self.damage(place));
                }
                (at, broken) = (start + 1, broken.or(Some(place)));
                continue;
            }
            at = start + values.byte_offset();
            if !self.keys.is_match(&text[start..at]) {
                continue;
            }
            match (serde_json::from_str(&text[start..at]), broken.take()) {
                (Ok(document), _) => self.found.push((start, document)),
                (Err(_), Some(place)) => return Err(self.damage(place)),
                (Err(error), None) => self.unwrap(start..at, depth, &error)?,
            }
        }
    }

    /// Looks for documents within an object that is none itself.
    fn unwrap(
        &mut self,
        object: Range<usize>,
        depth: usize,
        error: &serde_json::Error,
    ) -> Result<()> {
        let count = self.found.len();
        let is_first = self.other.is_none();
        if depth < MAX_WRAPPERS {
            self.within(object.start + 1..object.end, depth + 1)?;
        }
        if is_first && self.found.len() == count {
            let line = self.line((object.start, error.line().saturating_sub(1)));
            // serde's own place counts from the start of the object.
            let cause = error.to_string();
            let cause = cause.split(" at line").next().unwrap_or_default();
            self.other = Some(format!(
                "line {line} does not fit the layout of the {} ({cause:.200}); use the tool's own file",
                self.what
            ));
        }
        Ok(())
    }

    fn line(&self, (start, further): (usize, usize)) -> usize {
        self.text[..start].matches('\n').count() + 1 + further
    }

    fn damage(&self, place: (usize, usize)) -> anyhow::Error {
        damaged(self.what, self.line(place))
    }
}
