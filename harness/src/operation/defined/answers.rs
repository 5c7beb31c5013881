//! The right results at one size, as files that every worker of a run can read.
//!
//! A reference is so run once, and a base's outputs reach the patch without sharing its process.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::spec::Defined;
use super::tolerance::Expected;
use crate::cache::hash;
use crate::operation::trial::{Draw, Input};
use crate::os::write;
use crate::schema::{Oracle, Shape};

const MOST_LASTING_BYTES: usize = 16 << 20;

/// Which call an answer is to.
pub type Key = (Draw, Input);

pub struct Answers {
    shape: Shape,
    own: (PathBuf, Oracle),
    of_base: Option<PathBuf>,
    lasting: PathBuf,
}

impl Answers {
    pub fn new(defined: &Defined, shape: Shape) -> Self {
        let oracle = if defined.has_reference { Oracle::Reference } else { Oracle::Itself };
        let (own, of_base) = ((defined.answers.clone(), oracle), defined.held_to.clone());
        Self { shape, own, of_base, lasting: defined.lasting_answers.clone() }
    }

    fn file(&self, folder: &Path, key: Key) -> PathBuf {
        folder.join(hash::text(&format!("{} {key:?}", self.shape)))
    }

    fn fingerprint_file(&self) -> PathBuf {
        self.own.0.join(format!("{}-fingerprint", self.shape))
    }

    /// Whether this run has asked the reference anything at this size.
    pub fn has_fingerprint(&self) -> bool {
        self.fingerprint_file().exists()
    }

    /// The hooks may read files that no hash covers. So earlier runs' answers count only if the
    /// reference gave them the same first `results` as it gives now.
    pub fn set_fingerprint(&self, results: &[Vec<u8>]) -> Result<()> {
        let mut hasher = blake3::Hasher::new();
        for bytes in results {
            hasher.update(bytes);
        }
        write::file(&self.fingerprint_file(), hash::short(hasher.finalize()).as_bytes())
    }

    fn lasting_file(&self, key: Key) -> Option<PathBuf> {
        let fingerprint = fs::read_to_string(self.fingerprint_file()).ok()?;
        Some(self.file(&self.lasting.join(fingerprint), key))
    }

    pub fn find(&self, key: Key) -> Option<(PathBuf, Oracle)> {
        let of_base = self.of_base.iter().map(|folder| (self.file(folder, key), Oracle::Base));
        let own = [(self.file(&self.own.0, key), self.own.1)];
        let lasting = self.lasting_file(key).map(|file| (file, Oracle::Reference));
        of_base.chain(own).chain(lasting).find(|(file, _)| file.exists())
    }

    /// `is_costly` keeps it for later runs too.
    pub fn keep(&self, key: Key, answer: &[Expected], is_costly: bool) -> Result<()> {
        let mut bytes = Vec::new();
        for Expected { bytes: right, scales, jumps } in answer {
            let [scales, jumps] = [scales, jumps]
                .map(|moves| Vec::from_iter(moves.iter().flat_map(|one| one.to_ne_bytes())));
            for part in [right, &scales, &jumps] {
                bytes.extend(part.len().to_ne_bytes());
                bytes.extend(part);
            }
        }
        let lasting =
            self.lasting_file(key).filter(|_| is_costly && bytes.len() <= MOST_LASTING_BYTES);
        write::file(&lasting.unwrap_or_else(|| self.file(&self.own.0, key)), &bytes)
    }

    pub fn read(&self, key: Key, buffers: usize) -> Result<Option<(Oracle, Vec<Expected>)>> {
        let Some((file, oracle)) = self.find(key) else { return Ok(None) };
        let bytes = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let mut rest = &bytes[..];
        let mut part = || {
            let (length, after) = rest.split_first_chunk()?;
            rest = after;
            rest.split_off(..usize::from_ne_bytes(*length))
        };
        let floats =
            |part: &[u8]| part.as_chunks().0.iter().map(|&one| f32::from_ne_bytes(one)).collect();
        let next = |_| {
            Some(Expected {
                bytes: part()?.to_vec(),
                scales: floats(part()?),
                jumps: floats(part()?),
            })
        };
        let answer = (0..buffers).map(next).collect::<Option<_>>();
        let damaged = || format!("{} is damaged; run `harness clean`", file.display());
        Ok(Some((oracle, answer.with_context(damaged)?)))
    }
}
