use anyhow::Result;

use crate::jobs::toolchains::{self, Installable};
use crate::schema::Exit;

/// Install pinned toolchains where the harness looks for them; it needs no root
///
/// They are fetched with micromamba, pip and cargo, into ~/.cache/harness/toolchains or
/// HARNESS_TOOLCHAINS. Your own ROCm or SDK is always used first.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  harness install-toolchains\n  harness install-toolchains hip ck"
)]
pub struct Args {
    /// [default: hip ck zendnn ggml]
    #[arg(value_enum, value_name = "NAME")]
    names: Vec<Installable>,
}

pub fn run(args: &Args) -> Result<Exit> {
    toolchains::install(&args.names).map(|()| Exit::Pass)
}
