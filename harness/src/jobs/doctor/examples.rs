//! Suites of the example kernels, in folders of their own.

use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use crate::history::Baselines;
use crate::schema::ComparedCase;
use crate::session::{self, CompareOptions, Host, Plan, Revision, Variant};
use crate::suite::{Kernel, SUITE_FILE, Selection, Suite, example};

/// Of the size of one of BitNet's matrices.
pub const SHAPE: &str = "2560x2560";

/// The suite lasts as long as the folder does. `settings` is the rest of its harness.toml.
pub fn suite(host: &Host, shape: &str, settings: &str) -> Result<(TempDir, Suite)> {
    let folder = host.cache.scratch()?;
    let config = format!("kernels = ['kernels/*']\nshapes = ['{shape}']\n{settings}");
    for (name, text) in
        [example::CPU_KERNEL, example::HIP_KERNEL, &[(SUITE_FILE, &config)]].concat()
    {
        let file = folder.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap_or(Path::new("")))?;
        std::fs::write(file, text)?;
    }
    let suite = Suite::load(folder.path(), &Selection::default())?;
    Ok((folder, suite))
}

/// The same code in another library. One library would share its code with itself, which two
/// revisions never do.
pub fn make_second_build(kernel: &mut Kernel) {
    kernel.config.flags.extend(["-Xlinker", "-soname=second"].map(str::to_owned));
}

/// As `compare` would, with no records.
pub fn compare(
    host: &Host,
    old: &mut Revision,
    new: &mut Revision,
    options: &CompareOptions,
) -> Result<Vec<ComparedCase>> {
    let baselines = Baselines::default();
    let plan = Plan::new(old, new, &baselines, options);
    Ok(session::compare(host, &plan, old, new, &[], &|source| Variant::build(host, source))?.cases)
}

/// Why an example did not build or run, where its tools are there.
pub fn fault(variant: &Variant) -> Option<&str> {
    let broken = variant.cases.iter().find(|case| case.status.is_broken());
    let of_build = variant.compile_error().map(|error| error.first_error());
    of_build.or(broken.and_then(|case| case.detail.as_deref()))
}
