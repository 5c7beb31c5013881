//! What `harness isa` finds.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::IsaKernel;

/// One function's assembly, with labels and names in place of addresses.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    pub name: String,
    pub symbol: String,
    pub text: String,
}

/// One kernel or file, for one target, from one compiler.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Inspection {
    /// The suite's kernel, or the file.
    pub source: String,
    pub arch: String,
    pub compiler: Option<String>,
    /// Null for the working tree or a file.
    pub revision: Option<String>,
    #[serde(skip)]
    pub functions: Vec<IsaKernel>,
    /// Also of the functions that GPU kernels call.
    #[serde(skip)]
    pub listings: Vec<Listing>,
    /// Whether kernel.toml has a table for this target.
    pub has_expectations: bool,
    pub violations: Vec<String>,
}

/// Two inspections side by side.
#[derive(Clone, Debug, Serialize)]
pub struct Contrast {
    pub old: Inspection,
    pub new: Inspection,
    pub functions: Vec<FunctionPair>,
    /// What `compare` would fail. Empty between different compilers.
    pub regressions: Vec<String>,
    /// A unified diff, empty where the code is the same. Null where there was no disassembler.
    pub assembly_diff: Option<String>,
}

/// A side is null for a function that was added or removed.
#[derive(Clone, Debug, Serialize)]
pub struct FunctionPair {
    pub old: Option<IsaKernel>,
    pub new: Option<IsaKernel>,
}

#[derive(Clone, Debug, Default)]
pub struct IsaReport {
    /// Without the old side of a `--diff`.
    pub inspections: Vec<Inspection>,
    pub contrasts: Vec<Contrast>,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

impl IsaReport {
    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn has_violations(&self) -> bool {
        self.inspections.iter().any(|inspection| !inspection.violations.is_empty())
    }
}

#[derive(Serialize)]
struct Row<'a> {
    source: &'a str,
    compiler: Option<&'a str>,
    #[serde(flatten)]
    function: &'a IsaKernel,
}

/// Functions are written as one flat list, `kernels`.
impl Serialize for IsaReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rows = self.inspections.iter().flat_map(
            |Inspection { source, compiler, functions, .. }| {
                functions.iter().map(|function| Row {
                    source,
                    compiler: compiler.as_deref(),
                    function,
                })
            },
        );
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("format", &crate::schema::FORMAT)?;
        map.serialize_entry("kernels", &rows.collect::<Vec<Row>>())?;
        map.serialize_entry("targets", &self.inspections)?;
        map.serialize_entry("comparisons", &self.contrasts)?;
        map.serialize_entry("notes", &self.notes)?;
        map.end()
    }
}

/// How a patch's machine code differs from the base's. Each item is a line for the user.
#[derive(Clone, Debug, Default)]
pub struct IsaChanges {
    /// New scratch or spills, lower occupancy, or no dot products any more. Timing on that very
    /// target can excuse these.
    pub regressions: Vec<String>,
    /// Expectations in kernel.toml that do not hold. Nothing excuses these.
    pub violations: Vec<String>,
    /// Shown, never gated.
    pub changes: Vec<String>,
    /// What changed and could not be checked here, and why.
    pub unchecked: Vec<String>,
}

impl IsaChanges {
    pub fn add(&mut self, other: Self) {
        self.regressions.extend(other.regressions);
        self.violations.extend(other.violations);
        self.changes.extend(other.changes);
        self.unchecked.extend(other.unchecked);
    }

    pub fn of_change(text: String) -> Self {
        Self { changes: vec![text], ..Self::default() }
    }
}
