//! A command line from a config file: split into words first, then filled in. No shell reads it.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

/// Known before anything runs.
pub const PLACES: [&str; 2] = ["build", CHECKOUT];
pub const CHECKOUT: &str = "checkout";
pub const OF_HIP: [&str; 4] = ["hip_compiler", "hip_flags", "hip_link_flags", "gpu_arch"];
pub const OF_SHAPE: [&str; 3] = ["rows", "cols", "shape"];
pub const THREADS: &str = "threads";
pub const ANSWER: &str = "answer";
const SHELL_WORDS: [&str; 9] = ["&&", "||", "|", ";", ">", ">>", "<", "2>&1", "cd"];

/// `${NAME}` is a shell's, and is matched only to be left alone.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{\w+\}|\{(\w+)\}").expect("the pattern is valid"));

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Words(Vec<String>);

impl TryFrom<String> for Words {
    type Error = String;

    fn try_from(line: String) -> Result<Self, String> {
        let words = shlex::split(&line).ok_or("a quote is not closed")?;
        if words.is_empty() {
            return Err("the command is empty".to_owned());
        }
        let known = || PLACES.into_iter().chain(OF_HIP).chain(OF_SHAPE).chain([THREADS, ANSWER]);
        // Other braces belong to the program, as in awk '{print}'.
        for typed in placeholders(&line).filter(|typed| known().all(|name| name != *typed)) {
            let is_slip = |name: &&str| strsim::osa_distance(&typed.to_lowercase(), name) <= 1;
            if let Some(name) = known().find(is_slip) {
                return Err(format!("there is no {{{typed}}}; did you mean {{{name}}}?"));
            }
        }
        Ok(Self(words))
    }
}

impl Words {
    pub fn iter(&self) -> impl Iterator<Item = &String> {
        self.0.iter()
    }

    /// For the message when it fails.
    pub fn shell_advice(&self) -> &'static str {
        let is_shells =
            |word: &String| SHELL_WORDS.contains(&word.as_str()) || word.contains(['$', '*']);
        match self.0.iter().any(is_shells) && !self.0[0].ends_with("sh") {
            true => " (no shell reads this line; for &&, pipes, * or $VAR, write sh -c '...')",
            false => "",
        }
    }
}

pub fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    PLACEHOLDER.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// In one pass, so that braces in a value stay text.
pub fn fill(text: &str, values: &[(&str, String)]) -> String {
    let value = |found: &Captures| -> String {
        let name = found.get(1).map(|name| name.as_str());
        let known = values.iter().find(|(known, _)| Some(*known) == name);
        known.map_or(&found[0], |(_, value)| value).to_owned()
    };
    PLACEHOLDER.replace_all(text, value).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_one_word_and_is_filled_once() {
        let words = Words::try_from("{build}/b '{print} ${rows}' {rows}".to_owned()).unwrap();
        let values = [("build", "/a b/{rows}".to_owned()), ("rows", "8".to_owned())];
        let filled: Vec<_> = words.iter().map(|word| fill(word, &values)).collect();
        assert_eq!(filled, ["/a b/{rows}/b", "{print} ${rows}", "8"]);
    }

    #[test]
    fn slips_are_named() {
        for (line, cause) in [("b {row}", "{rows}?"), ("b 'a", "not closed"), (" ", "empty")] {
            assert!(Words::try_from(line.to_owned()).unwrap_err().contains(cause), "{line}");
        }
    }
}
