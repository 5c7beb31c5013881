//! The command line: one thin file per command.

mod accept;
mod bisect;
mod check;
mod clean;
mod compare;
mod completions;
mod diff;
mod doctor;
mod exports;
mod import;
mod init;
mod install_toolchains;
mod isa;
mod list;
mod merge;

mod output;
mod plot;
mod profile;
mod record;
mod report;
mod run;
mod shared;
mod stale;
mod sweep;

use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::build::tools::{self, Tools};
use crate::schema::Exit;
use crate::worker;

const EXIT_CODES: &str = "\
Exit codes, the first that applies:
  2  could not do the job        3  a kernel was wrong, crashed or hung
  1  a regression or a lost case  4  inconclusive, under --strict or --rule-out
  0  pass";

#[derive(Parser)]
#[command(name = "harness", version, about, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Compare(compare::Args),
    Run(run::Args),
    Check(check::Args),
    List(list::Args),
    Record(record::Args),
    Report(report::Args),
    Plot(plot::Args),
    Merge(merge::Args),
    Accept(accept::Args),
    Diff(diff::Args),
    Bisect(bisect::Args),
    Sweep(sweep::Args),
    Profile(profile::Args),
    Import(import::Args),
    Isa(isa::Args),
    Init(init::Args),
    Doctor(doctor::Args),
    InstallToolchains(install_toolchains::Args),
    Clean(clean::Args),
    Completions(completions::Args),
    #[command(name = worker::COMMAND, hide = true)]
    Worker,
    #[command(name = tools::COMMAND, hide = true)]
    Tools {
        question: String,
    },
    #[command(name = worker::calls::COMMAND, hide = true)]
    Calls {
        count: usize,
        #[arg(env = worker::protocol::CALLS_VARIABLE)]
        what: String,
    },
}

/// Runs the command named by the process's arguments.
pub fn main() -> ExitCode {
    let (matches, started) = (Cli::command().get_matches(), SystemTime::now());
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // Rust's own code for a panic is 101, which no CI job is written for.
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(cli.command)));
    crate::progress::finish();
    let exit = outcome
        .unwrap_or_else(|_| {
            Err(anyhow!("the harness itself failed; please report the message above"))
        })
        .unwrap_or_else(|error| {
            anstream::eprintln!("error: {error:#}");
            stale::set_aside(&matches, started);
            Exit::CouldNotRun
        });
    stale::remember_outputs(&matches, started);
    ExitCode::from(exit as u8)
}

fn run(command: Command) -> Result<Exit> {
    match command {
        Command::Compare(args) => compare::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Check(args) => check::run(&args),
        Command::List(args) => list::run(&args),
        Command::Record(args) => record::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Plot(args) => plot::run(&args),
        Command::Merge(args) => merge::run(&args),
        Command::Accept(args) => accept::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Bisect(args) => bisect::run(&args),
        Command::Sweep(args) => sweep::run(&args),
        Command::Profile(args) => profile::run(&args),
        Command::Import(args) => import::run(&args),
        Command::Isa(args) => isa::run(&args),
        Command::Init(args) => init::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::InstallToolchains(args) => install_toolchains::run(&args),
        Command::Clean(args) => clean::run(&args),
        Command::Completions(args) => completions::run(&args, &Cli::command()),
        Command::Tools { question } => {
            Tools::search(&question).map(|found| output::print(&found)).map(|()| Exit::Pass)
        }
        Command::Worker => worker::serve().map(|()| Exit::Pass),
        Command::Calls { count, what } => worker::calls::make(count, &what).map(|()| Exit::Pass),
    }
}
