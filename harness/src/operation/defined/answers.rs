//! The right results at one size, as files that every worker of a run can read.
//!
//! A reference is so run once, and a base's outputs reach the patch without sharing its process.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::spec::Defined;
use super::tolerance::{self, Expected};
use crate::operation::contract::{Draw, Input};
use crate::os::write;
use crate::schema::{Oracle, Shape};
use crate::suite::operation::SizedBuffer;

pub const AS_THE_BASE_GIVES: &str = " as the base gives";

pub struct Answers {
    /// The buffers that are results, in the order that they are given in.
    judged: Vec<SizedBuffer>,
    /// The first is where its own are kept.
    folders: Vec<(PathBuf, Oracle)>,
    stem: String,
    known: RefCell<HashMap<Input, (Oracle, Vec<Expected>)>>,
}

impl Answers {
    pub fn new(defined: &Defined, judged: Vec<SizedBuffer>, shape: Shape, draw: Draw) -> Self {
        let own = if defined.has_reference { Oracle::Reference } else { Oracle::Itself };
        let of_base = defined.held_to.iter().map(|folder| (folder.clone(), Oracle::Base));
        let folders = [(defined.answers.clone(), own)].into_iter().chain(of_base).collect();
        Self { judged, folders, stem: format!("{shape}-{draw:?}"), known: RefCell::default() }
    }

    fn file(&self, folder: &Path, input: Input) -> PathBuf {
        folder.join(format!("{}-{input:?}", self.stem))
    }

    pub fn has(&self, input: Input) -> bool {
        self.file(&self.folders[0].0, input).exists()
    }

    pub fn keep(&self, input: Input, results: &[&[u8]]) -> Result<()> {
        write::file(&self.file(&self.folders[0].0, input), &results.concat())
    }

    pub fn first_nan(&self, results: &[&[u8]]) -> Option<String> {
        self.judged
            .iter()
            .zip(results)
            .find_map(|(buffer, bytes)| tolerance::first_nan(buffer, bytes))
    }

    /// Where there is no answer yet, these results become it.
    pub fn mistake(&self, input: Input, results: &[Vec<u8>]) -> Result<Option<String>> {
        let mut known = self.known.borrow_mut();
        if let Entry::Vacant(place) = known.entry(input) {
            let (oracle, right) = match self.read(input)? {
                Some(found) => found,
                None => {
                    ensure!(results.len() == self.judged.len(), "the kernel has not been checked");
                    if let Some(fault) =
                        self.first_nan(&Vec::from_iter(results.iter().map(Vec::as_slice)))
                    {
                        return Ok(Some(fault));
                    }
                    (Oracle::Itself, results.to_vec())
                }
            };
            let expected =
                |(buffer, bytes): (&SizedBuffer, _)| Expected::new(buffer.config.element, bytes);
            place.insert((oracle, self.judged.iter().zip(right).map(expected).collect()));
        }
        let (oracle, expected) = &known[&input];
        let whose = match oracle {
            Oracle::Reference => "",
            Oracle::Base => AS_THE_BASE_GIVES,
            Oracle::Itself => " as an earlier call gave",
        };
        let mut buffers = self.judged.iter().zip(expected).zip(results);
        Ok(buffers.find_map(|((buffer, expected), actual)| expected.mistake(buffer, actual, whose)))
    }

    fn read(&self, input: Input) -> Result<Option<(Oracle, Vec<Vec<u8>>)>> {
        let mut files =
            self.folders.iter().rev().map(|(folder, oracle)| (self.file(folder, input), *oracle));
        let Some((file, oracle)) = files.find(|(file, _)| file.exists()) else { return Ok(None) };
        let bytes = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let length: usize = self.judged.iter().map(|buffer| buffer.bytes).sum();
        ensure!(bytes.len() == length, "{} is damaged; run the command again", file.display());
        let mut rest = &bytes[..];
        let part =
            |buffer: &SizedBuffer| rest.split_off(..buffer.bytes).unwrap_or_default().to_vec();
        Ok(Some((oracle, self.judged.iter().map(part).collect())))
    }

    /// Keeps a kernel's own first results, now that it has passed. Those of one that has not must
    /// judge nobody. Gives what it was held to.
    pub fn passed(&self) -> Result<Option<Oracle>> {
        let known = self.known.borrow();
        for (&input, (oracle, expected)) in known.iter() {
            if *oracle == Oracle::Itself && !self.has(input) {
                self.keep(input, &Vec::from_iter(expected.iter().map(|one| &one.bytes[..])))?;
            }
        }
        Ok(known.get(&Input::First).map(|(oracle, _)| *oracle))
    }
}
