//! What a benchmark's result is of, whatever name it is shown under.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// As the tool calls it, such as `tg128`.
    pub test: Option<String>,
    pub settings: Settings,
}

pub type Settings = BTreeMap<String, Setting>;

/// A value, and what it means if the other side does not state one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Setting {
    /// Someone asked for it, so a result without it is of something else.
    Chosen(String),
    /// Another version or format of the tool may leave it out.
    Stated(String),
    /// The tool's default, which is what leaving it out means.
    Default(String),
    /// A build, a program or a machine. It tells one side's results apart, but the other side may
    /// well have another.
    Context(String),
}

impl Setting {
    /// For a path or a host's name, which must not enter a result.
    pub fn private(text: &str) -> Self {
        Self::Context(blake3::hash(text.as_bytes()).to_hex()[..8].to_owned())
    }

    pub fn value(&self) -> &str {
        let (Self::Chosen(value)
        | Self::Stated(value)
        | Self::Default(value)
        | Self::Context(value)) = self;
        value
    }

    pub fn is_context(&self) -> bool {
        matches!(self, Self::Context(_))
    }
}

impl Identity {
    pub fn value(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(Setting::value)
    }

    /// Equal for repeats of one thing.
    pub fn key(&self) -> (Option<&str>, Vec<(&str, &str)>) {
        let values = self.settings.iter().map(|(key, setting)| (key.as_str(), setting.value()));
        (self.test.as_deref(), values.collect())
    }

    /// Each setting that the two do not share, with this one's and the other's.
    pub fn differences<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a str, [Option<&'a Setting>; 2])> {
        let only_other = other.settings.keys().filter(|key| !self.settings.contains_key(*key));
        (self.settings.keys().chain(only_other))
            .map(|key| (key.as_str(), [self.settings.get(key), other.settings.get(key)]))
            .filter(|(_, [own, theirs])| own.map(Setting::value) != theirs.map(Setting::value))
    }
}
