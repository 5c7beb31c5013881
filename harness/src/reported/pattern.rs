//! Results picked out by the user's regular expression.

use anyhow::{Context, Result, bail, ensure};
use regex::{Captures, Regex};

use super::reading::Reading;
use super::unit;

/// The number's group may have any of these names.
const NUMBER_GROUPS: [&str; 3] = ["time", "value", "rate"];

#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Regex,
    /// For a pattern with no `unit` group.
    unit: Option<String>,
}

impl Pattern {
    pub fn new(regex: Regex, unit: Option<String>) -> Result<Self> {
        let groups: Vec<&str> = regex.capture_names().flatten().collect();
        ensure!(
            NUMBER_GROUPS.iter().any(|name| groups.contains(name)),
            r"the pattern has no group for the number; add (?<time>[\d.]+)"
        );
        match &unit {
            Some(unit) => drop(unit::meaning(unit)?),
            None if groups.contains(&"unit") => {}
            None => bail!(r#"the pattern has no unit; add (?<unit>\S+) to it, or set unit = "us""#),
        }
        Ok(Self { regex, unit })
    }

    pub fn read(&self, output: &str) -> Result<Vec<Reading>> {
        let read = |found: Captures| -> Result<Reading> {
            let group = |name: &str| found.name(name).map(|group| group.as_str().trim());
            let number: &str = NUMBER_GROUPS.into_iter().find_map(group).unwrap_or_default();
            let unit: &str = group("unit").or(self.unit.as_deref()).unwrap_or_default();
            let origin: String = found[0].trim().chars().take(200).collect();
            let figure = unit::figure(number, unit).with_context(|| format!("in {origin:?}"))?;
            Ok(Reading::new(group("name").filter(|name| !name.is_empty()), figure, origin))
        };
        self.regex.captures_iter(output).map(read).collect()
    }
}
