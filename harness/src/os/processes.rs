//! Finds the processes that another one started.

use std::collections::HashSet;
use std::path::Path;

use rustix::process::Pid;

use super::read;

/// A variable that marks all that one run starts.
pub const MARKER: &str = "HARNESS_RUN";

/// The live processes, the group's leader aside, that are in one process group or have one value
/// of [`MARKER`]. A daemon leaves its group, but keeps its environment.
pub struct Tree {
    group: String,
    marker: String,
    /// These began before the leader, and so need no second look.
    older: HashSet<u32>,
}

impl Tree {
    pub fn new(group: Pid, marker: &str) -> Self {
        let (group, marker) = (group.as_raw_nonzero().to_string(), format!("{MARKER}={marker}"));
        Self { group, marker, older: HashSet::new() }
    }

    /// Each one's id and name.
    pub fn members(&mut self) -> Vec<(u32, String)> {
        let folder = Path::new("/proc");
        let Some(leader) = Process::of(&folder.join(&self.group)) else { return Vec::new() };
        let mut members = Vec::new();
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name();
            let id = name.to_str().filter(|id| *id != self.group).and_then(|id| id.parse().ok());
            let Some(id) = id.filter(|id| !self.older.contains(id)) else { continue };
            let Some(process) = Process::of(&entry.path()) else { continue };
            let is_marked = || {
                let environment = std::fs::read(entry.path().join("environ")).unwrap_or_default();
                environment.split(|&byte| byte == 0).any(|one| one == self.marker.as_bytes())
            };
            if process.started < leader.started {
                self.older.insert(id);
            } else if !process.has_ended && (process.group == self.group || is_marked()) {
                members.push((id, process.name));
            }
        }
        members
    }
}

/// The names of the members of that [`Tree`].
pub fn left_running(group: Pid, marker: &str) -> Vec<String> {
    let members = Tree::new(group, marker).members();
    let mut names = Vec::from_iter(members.into_iter().map(|(_, name)| name));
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
