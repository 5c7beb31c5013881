//! A part of a suite, for one runner of several.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::CaseId;

const MAX_SHARDS: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    /// From 1.
    pub index: u32,
    pub count: u32,
}

/// A result, and under `--shard` what `merge` needs to know of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sharded<T> {
    #[serde(flatten)]
    pub result: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<ShardLabel>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShardLabel {
    pub part: Shard,
    /// The options that chose what was shared out.
    pub selection: String,
    /// The working tree's edits, from the suite's root.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub edits: BTreeMap<PathBuf, Edit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// It is null for a file that is deleted.
    pub hash: Option<String>,
    /// The file is untracked and outside every kernel's own files, as a log or a result may be. It
    /// counts only if a build has read it.
    pub is_stray: bool,
}

impl Shard {
    /// By kernel and shape alone, so that every revision agrees, and so do runners for which
    /// `threads = "all"` is a different number.
    pub fn holds(self, case: &CaseId) -> bool {
        let hash = blake3::hash(format!("{}/{}", case.kernel, case.shape).as_bytes());
        let [a, b, c, d, ..] = *hash.as_bytes();
        u32::from_le_bytes([a, b, c, d]) % self.count + 1 == self.index
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |part: &str| part.trim().parse::<u32>().ok();
        match text.split_once('/').and_then(|(index, count)| number(index).zip(number(count))) {
            Some((index, count @ ..=MAX_SHARDS)) if (1..=count).contains(&index) => {
                Ok(Self { index, count })
            }
            _ => Err(format!(
                "write I/N, as in 2/4: I counts from 1 to N, and N is at most {MAX_SHARDS}"
            )),
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::Shape;

    #[test]
    fn each_case_has_one_shard_whatever_its_threads_and_the_shares_are_even() {
        let mut sizes = [0; 4];
        for rows in 1..=1000 {
            let holders = |threads| {
                let case = CaseId::new("k", Shape::of(rows, 8), threads);
                Vec::from_iter((1..=4).filter(|&index| Shard { index, count: 4 }.holds(&case)))
            };
            assert_eq!((holders(1).len(), holders(1)), (1, holders(32)));
            sizes[holders(1)[0] as usize - 1] += 1;
        }
        assert!(sizes.iter().all(|size| (200..300).contains(size)), "{sizes:?}");
    }

    #[test]
    fn a_shard_counts_from_one() {
        assert_eq!(" 2 / 4".parse(), Ok(Shard { index: 2, count: 4 }));
        for bad in ["0/4", "5/4", "1/0", "2", "1/2/3", "-1/2", "1/99999"] {
            assert!(bad.parse::<Shard>().is_err(), "{bad}");
        }
    }
}
