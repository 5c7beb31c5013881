use anyhow::Result;
use clap::Command;
use clap_complete::Shell;

use super::output;
use crate::schema::Exit;

/// Print the script that completes commands and options in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  echo 'source <(harness completions bash)' >> ~/.bashrc\n  \
                        echo 'source <(harness completions zsh)' >> ~/.zshrc\n  \
                        harness completions fish > ~/.config/fish/completions/harness.fish")]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args, whole: &Command) -> Result<Exit> {
    // The generator would offer the hidden ones too.
    let public = whole.get_subcommands().filter(|command| !command.is_hide_set());
    let mut offered =
        Command::new("harness").version(env!("CARGO_PKG_VERSION")).subcommands(public.cloned());
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut offered, "harness", &mut script);
    output::print(&String::from_utf8_lossy(&script));
    Ok(Exit::Pass)
}
