//! Where results go: the terminal, and the files that flags name.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::os::write;
use crate::progress;
use crate::render::Width;

#[derive(clap::Args)]
pub struct Json {
    /// Also write the result to this file as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

impl Json {
    pub fn write(&self, value: &impl Serialize) -> Result<()> {
        self.json.as_deref().map_or(Ok(()), |path| write::json(path, value))
    }
}

/// Prints to stdout, with colour only on a terminal and not under `NO_COLOR`.
pub fn print(text: &str) {
    progress::finish();
    // A closed pipe (`| head`) must not change the exit code.
    let _ = anstream::stdout().write_all(text.as_bytes());
}

/// What `COLUMNS` says, or else the terminal.
pub fn width() -> Width {
    const NARROWEST: u16 = 40;
    let named = std::env::var("COLUMNS").ok().and_then(|text| text.trim().parse().ok());
    let columns =
        named.or_else(|| comfy_table::Table::new().width()).filter(|&columns| columns > 0);
    Width(columns.map(|columns: u16| columns.max(NARROWEST)))
}

/// Makes the text only where a file was asked for.
pub fn write_if(path: &Option<PathBuf>, text: impl FnOnce() -> Result<String>) -> Result<()> {
    path.as_deref().map_or(Ok(()), |path| write::file(path, text()?.as_bytes()))
}
