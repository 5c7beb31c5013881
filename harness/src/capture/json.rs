//! Walking a JSON document that is too large to hold.
//!
//! serde_json parses a slice several times faster than a reader. So this steps through the outer
//! objects and arrays itself, and hands each value inside them to serde_json as a slice.

use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::table::CUT_OFF;

const BLOCK_BYTES: usize = 1 << 16;
const MAX_VALUE_BYTES: usize = 64 << 20;
/// Below this depth, unwanted objects are small enough to pass over whole.
const WALKED_DEPTH: usize = 4;

pub struct Json<R> {
    input: R,
    buffer: Vec<u8>,
    /// The next byte in `buffer`, and how many bytes came before `buffer`.
    at: usize,
    dropped: usize,
}

impl<R: Read> Json<R> {
    pub fn new(input: R) -> Self {
        Self { input, buffer: Vec::new(), at: 0, dropped: 0 }
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        loop {
            let rest = &self.buffer[self.at..];
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<T>();
            match values.next() {
                // A number that ends with the buffer may go on in the next block.
                Some(Ok(value)) if values.byte_offset() < rest.len() => {
                    self.at += values.byte_offset();
                    return Ok(value);
                }
                Some(Err(error)) if !error.is_eof() => {
                    // Its line and column count from this value, so they would mislead.
                    let error = error.to_string();
                    return Err(self.edited(error.split(" at line ").next().unwrap_or_default()));
                }
                _ => ensure!(self.fill()?, "the JSON ends early: {CUT_OFF}"),
            }
        }
    }

    /// Calls `member` with each key. It must take that key's value.
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        self.sequence(*b"{}", |json| {
            let key: String = json.value()?;
            json.expect(b':')?;
            member(json, &key)
        })
    }

    pub fn array(&mut self, element: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.sequence(*b"[]", element)
    }

    pub fn list<T: DeserializeOwned>(&mut self) -> Result<Vec<T>> {
        let mut values = Vec::new();
        self.array(|json| json.value().map(|value| values.push(value)))?;
        Ok(values)
    }

    pub fn skip(&mut self) -> Result<()> {
        self.skip_within(WALKED_DEPTH)
    }

    /// Checks that nothing follows the document.
    pub fn end(&mut self) -> Result<()> {
        ensure!(self.peek()?.is_none(), self.edited("more text follows the document"));
        Ok(())
    }

    fn skip_within(&mut self, depth: usize) -> Result<()> {
        match self.peek()? {
            Some(b'{') if depth > 0 => self.object(|json, _| json.skip_within(depth - 1)),
            Some(b'[') => self.array(|json| json.value::<IgnoredAny>().map(drop)),
            _ => self.value::<IgnoredAny>().map(drop),
        }
    }

    fn sequence(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        let mut first = true;
        while self.peek()? != Some(close) {
            if !std::mem::take(&mut first) {
                self.expect(b',')?;
            }
            item(self)?;
        }
        self.expect(close)
    }

    fn expect(&mut self, wanted: u8) -> Result<()> {
        match self.peek()? {
            Some(found) if found == wanted => self.at += 1,
            Some(_) => bail!(self.edited(&format!("expected `{}`", char::from(wanted)))),
            None => bail!("the JSON ends early: {CUT_OFF}"),
        }
        Ok(())
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            self.at = self.buffer.len() - self.buffer[self.at..].trim_ascii_start().len();
            if self.at < self.buffer.len() || !self.fill()? {
                return Ok(self.buffer.get(self.at).copied());
            }
        }
    }

    /// At least doubles what is held, so that a large value is parsed only a few times over.
    fn fill(&mut self) -> Result<bool> {
        self.buffer.drain(..self.at);
        self.dropped += std::mem::take(&mut self.at);
        ensure!(self.buffer.len() < MAX_VALUE_BYTES, "one JSON value is over the 64 MiB limit");
        let more = self.buffer.len().max(BLOCK_BYTES) as u64;
        Ok(self.input.by_ref().take(more).read_to_end(&mut self.buffer).context(CUT_OFF)? > 0)
    }

    fn edited(&self, what: &str) -> anyhow::Error {
        let byte = self.dropped + self.at;
        anyhow!(
            "near byte {byte}: {what}; the JSON was edited or rounded, so use the profiler's own"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_survive_every_block_boundary() {
        for padding in BLOCK_BYTES - 70..BLOCK_BYTES {
            let text = " ".repeat(padding)
                + r#"{"a": {"é": [true, "\"]"]}, "b": [123456, -7.25e+3], "c": null}"#;
            let mut json = Json::new(text.as_bytes());
            let mut found: Vec<f64> = Vec::new();
            json.object(|json, key| match key {
                "b" => json.list().map(|values| found = values),
                _ => json.skip(),
            })
            .unwrap();
            json.end().unwrap();
            assert_eq!(found, [123_456.0, -7250.0]);
        }
    }
}
