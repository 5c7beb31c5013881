//! The worker's main loop: one request, one reply.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use anyhow::{Context, Result};
use rustix::process::{self, Resource, Rlimit, Signal};

use super::device::{Device, Gpu};
use super::heartbeat::Heartbeat;
use super::protocol::{Fault, NoGpu, Reply, Request};
use super::server::Server;

/// The hidden subcommand that starts a worker.
pub const COMMAND: &str = "__worker";

pub fn serve() -> Result<()> {
    let (mut channel, heartbeat) = take_over_descriptors()?;
    super::abort::prepare(channel.try_clone()?);
    crate::os::allocator::act_as_worker();
    let mut server = None;
    for line in BufReader::new(channel.try_clone()?).lines() {
        let reply = match answer(serde_json::from_str(&line?)?, &mut server, &heartbeat) {
            Ok(reply) => reply,
            Err(error) => match error.downcast::<Fault>() {
                Ok(fault) => Reply::Fault(fault),
                Err(other) if other.is::<NoGpu>() => Reply::NoGpu,
                Err(other) => Reply::Error(format!("{other:#}")),
            },
        };
        channel.write_all((serde_json::to_string(&reply)? + "\n").as_bytes())?;
    }
    // The harness is gone, and no kernel's destructor is worth the risk of hanging as an orphan.
    Ok(process::kill_process(process::getpid(), Signal::KILL)?)
}

fn answer(
    request: Request,
    server: &mut Option<Server>,
    heartbeat: &Rc<Heartbeat>,
) -> Result<Reply> {
    match request {
        Request::ProbeGpu(runtime) => Ok(Reply::Gpu(Gpu::open(&runtime)?.info()?)),
        Request::TryGpu(runtime) => {
            Device::open(Some(&runtime))?.copy_a_page().map(|()| Reply::Done)
        }
        Request::Start(platform) => {
            *server = Some(Server::new(platform, Rc::clone(heartbeat))?);
            Ok(Reply::Done)
        }
        request => server.as_mut().context("not started")?.answer(request),
    }
}

/// Moves the channel and the heartbeat out of the way of a kernel that reads stdin or prints.
fn take_over_descriptors() -> Result<(UnixStream, Rc<Heartbeat>)> {
    let channel: UnixStream = std::io::stdin().as_fd().try_clone_to_owned()?.into();
    channel.local_addr().context("only the harness itself starts a worker")?;
    let heartbeat = Heartbeat::map(&std::io::stdout().as_fd().try_clone_to_owned()?.into())?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(std::io::stderr())?;
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    Ok((channel, Rc::new(heartbeat)))
}
