use anyhow::Result;
use serde_json::json;

use super::output::{self, Json};
use super::shared;
use crate::render;
use crate::schema::{Exit, FORMAT, Shape};
use crate::suite::{Selection, Suite};

/// List the suite's cases, without building anything
#[derive(clap::Args)]
#[command(after_help = "Example:\n  harness list -k 'cpu-*' --model bitnet-3b")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Print the harness_op.h of this operation instead, for an editor or a build of your own
    #[arg(long, value_name = "OPERATION")]
    header: Option<String>,
    #[command(flatten)]
    json: Json,
}

pub fn run(args: &Args) -> Result<Exit> {
    if let Some(name) = &args.header {
        let suite = Suite::load(&shared::suite_root()?, &args.selection)?;
        output::print(&suite.operations.find(name, || "--header".to_owned())?.signature.header());
        return Ok(Exit::Pass);
    }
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
            let (shape, operation) = (
                (id.shape != Shape::NONE).then_some(id.shape),
                suite.case(kernel, id.clone()).work.operation,
            );
            cases.push(json!({"kernel": id.kernel, "shape": shape, "threads": id.threads, "backend": backend, "operation": operation}));
        }
    }
    output::print(&render::finish(&rows));
    args.json.write(&json!({"format": FORMAT, "cases": cases})).map(|()| Exit::Pass)
}
