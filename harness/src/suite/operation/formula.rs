//! Whole-number arithmetic over an operation's axes, as in `rows * (cols + 127) / 128`.

use serde::{Deserialize, Serialize};

use crate::suite::toml_file;

/// Also bounds how deep brackets can nest.
const MAX_CHARS: usize = 256;
const TOO_LARGE: &str = "it is too large to count";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Formula(String);

impl TryFrom<toml::Value> for Formula {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::Integer(number) => Ok(Self(number.to_string())),
            toml::Value::String(text) if text.len() <= MAX_CHARS => Ok(Self(text)),
            toml::Value::String(_) => Err(format!("a formula has at most {MAX_CHARS} characters")),
            _ => Err("write a whole number, or a formula in quotes such as \"rows * cols\"".into()),
        }
    }
}

impl Formula {
    pub fn value(&self, names: &[(&str, i64)]) -> Result<i64, String> {
        let mut parser = Parser { rest: &self.0, names };
        let whole = parser.sum().and_then(|value| match parser.rest.trim() {
            "" => Ok(value),
            rest => Err(format!("{rest:?} needs one of + - * / % before it")),
        });
        whole.map_err(|why| format!("in {:?}, {why}", self.0))
    }
}

struct Parser<'a> {
    rest: &'a str,
    names: &'a [(&'a str, i64)],
}

impl Parser<'_> {
    fn take(&mut self, signs: &[char]) -> Option<char> {
        let text = self.rest.trim_start();
        self.rest = text.strip_prefix(signs)?;
        text.chars().next()
    }

    fn sum(&mut self) -> Result<i64, String> {
        let mut value = self.product()?;
        while let Some(sign) = self.take(&['+', '-']) {
            let other = self.product()?;
            let next =
                if sign == '+' { value.checked_add(other) } else { value.checked_sub(other) };
            value = next.ok_or(TOO_LARGE)?;
        }
        Ok(value)
    }

    fn product(&mut self) -> Result<i64, String> {
        let mut value = self.factor()?;
        while let Some(sign) = self.take(&['*', '×', '/', '%']) {
            let next = match (sign, self.factor()?) {
                ('/' | '%', 0) => return Err("it divides by zero".to_owned()),
                ('/', other) => value.checked_div(other),
                ('%', other) => value.checked_rem(other),
                (_, other) => value.checked_mul(other),
            };
            value = next.ok_or(TOO_LARGE)?;
        }
        Ok(value)
    }

    fn factor(&mut self) -> Result<i64, String> {
        match self.take(&['(', '-']) {
            Some('-') => return Ok(self.factor()?.checked_neg().ok_or(TOO_LARGE)?),
            Some(_) => {
                let value = self.sum()?;
                return self.take(&[')']).map(|_| value).ok_or("a ( is not closed".to_owned());
            }
            None => {}
        }
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let word;
        (word, self.rest) = text.split_at(end.unwrap_or(text.len()));
        if word.is_empty() {
            return Err(
                "a number or a name is missing; the signs are + - * / % and brackets".into()
            );
        }
        if word.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(word.parse().map_err(|_| TOO_LARGE)?);
        }
        let known = || self.names.iter().map(|(name, _)| *name);
        let found = self.names.iter().find(|(name, _)| *name == word);
        found.map(|(_, value)| *value).ok_or_else(|| match toml_file::nearest(word, known()) {
            Some(name) => format!("there is no `{word}`; did you mean `{name}`?"),
            None => format!("there is no `{word}`; use {}", Vec::from_iter(known()).join(", ")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Result<i64, String> {
        Formula::try_from(toml::Value::from(text))?.value(&[("rows", 5), ("cols", 300)])
    }

    #[test]
    fn products_bind_before_sums_and_division_rounds_down() {
        for (text, expected) in [
            ("rows * ((cols + 127) / 128)", 15),
            ("1 + rows*cols - 2", 1499),
            ("cols % 7 × -rows", -30),
            ("100 - 10 - 1", 89),
        ] {
            assert_eq!(value(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn slips_and_overflows_are_named() {
        for (text, cause) in [
            ("row * 2", "did you mean `rows`?"),
            ("rows cols", "needs one of"),
            ("(rows", "not closed"),
            ("rows *", "is missing"),
            ("rows / (cols - 300)", "by zero"),
            ("4294967296 * 4294967296", "too large"),
            ("99999999999999999999", "too large"),
            (&"(".repeat(100_000), "at most 256"),
        ] {
            assert!(value(text).unwrap_err().contains(cause), "{text:.20}");
        }
    }
}
