use anyhow::Result;
use serde_json::json;

use super::output::{self, Json};
use super::shared;
use crate::render;
use crate::schema::{Exit, FORMAT};
use crate::suite::Selection;

/// List the suite's cases, without building anything
#[derive(clap::Args)]
#[command(after_help = "Example:\n  harness list -k 'cpu-*' --model bitnet-3b")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    json: Json,
}

pub fn run(args: &Args) -> Result<Exit> {
    let suite = shared::load_suite(&args.selection)?;
    let mut rows = render::table(&["case", "backend", "description"]);
    let mut cases = Vec::new();
    for kernel in &suite.kernels {
        let mut description = kernel.config.description.as_deref();
        let backend = kernel.config.backend.name();
        for id in suite.cases(kernel) {
            rows.add_row(
                [&id.to_string(), backend, description.take().unwrap_or_default()]
                    .map(render::printable),
            );
            cases.push(json!({"kernel": id.kernel, "shape": kernel.takes_shape().then_some(id.shape), "threads": id.threads, "backend": backend}));
        }
    }
    output::print(&render::finish(&rows));
    args.json.write(&json!({"format": FORMAT, "cases": cases})).map(|()| Exit::Pass)
}
