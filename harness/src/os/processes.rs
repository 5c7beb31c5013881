//! Finds the processes that another one left running.

use std::path::Path;

use rustix::process::Pid;

use super::read;

/// A variable that marks all that one run starts.
pub const MARKER: &str = "HARNESS_RUN";

/// The names of the live processes, `group`'s leader aside, that are in that process group, or
/// whose [`MARKER`] is `marker`. A daemon leaves its group, but keeps its environment.
pub fn left_running(group: Pid, marker: &str) -> Vec<String> {
    let (folder, marker) = (Path::new("/proc"), format!("{MARKER}={marker}"));
    let group = group.as_raw_nonzero().to_string();
    let Some(leader) = Process::of(&folder.join(&group)) else { return Vec::new() };
    let mut names = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let is_other =
            entry.file_name().to_str().is_some_and(|id| id != group && id.parse::<u32>().is_ok());
        let Some(process) = is_other.then(|| Process::of(&entry.path())).flatten() else {
            continue;
        };
        let is_marked = || {
            let environment = std::fs::read(entry.path().join("environ")).unwrap_or_default();
            environment.split(|&byte| byte == 0).any(|variable| variable == marker.as_bytes())
        };
        if !process.has_ended
            && process.started >= leader.started
            && (process.group == group || is_marked())
        {
            names.push(process.name);
        }
    }
    names.sort();
    names
}

struct Process {
    name: String,
    has_ended: bool,
    group: String,
    /// In clock ticks since boot.
    started: u64,
}

impl Process {
    /// From `PID (NAME) STATE PARENT GROUP ...`, in which the start is the 22nd field.
    fn of(folder: &Path) -> Option<Self> {
        let status = read::system_file(folder.join("stat"))?;
        let (name, rest) = status.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        Some(Self {
            name: name.to_owned(),
            has_ended: matches!(fields[0], "Z" | "X"),
            group: (*fields.get(2)?).to_owned(),
            started: fields.get(19)?.parse().ok()?,
        })
    }
}
