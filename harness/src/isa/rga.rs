//! Runs Radeon GPU Analyzer in binary mode, for its live-register report.

use std::fs::{self};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::code::CodeObject;
use crate::os::child::{self, End};
use crate::profilers::Toolbox;
use crate::schema::isa::IsaKernel;

pub const MISSING: &str =
    "no live-register report: install Radeon GPU Analyzer, and put its rga on PATH";

/// RGA writes `DEVICE_KERNEL_livereg.txt` for each kernel.
const REPORT: &str = "livereg.txt";

pub struct Rga {
    program: PathBuf,
    timeout: Duration,
    /// Where its reports are to be kept.
    folder: Option<PathBuf>,
    failure: OnceLock<String>,
}

impl Rga {
    pub fn find(folder: Option<&Path>) -> Option<Self> {
        let toolbox = Toolbox::installed();
        // ripgrep-all installs a program of the same name.
        let is_analyzer = |program: &PathBuf| {
            let version =
                child::output(Command::new(program).arg("--version"), child::QUESTION_TIME);
            version.is_ok_and(|output| !String::from_utf8_lossy(&output.stdout).contains("ripgrep"))
        };
        let program: PathBuf = toolbox.find_all("rga").find(is_analyzer)?;
        Some(Self {
            program,
            timeout: toolbox.timeout,
            folder: folder.map(Path::to_owned),
            failure: OnceLock::new(),
        })
    }

    pub fn failure(&self) -> Option<String> {
        self.failure.get().map(|cause| format!("no live-register report: {cause}"))
    }

    /// Fills in `live_vgprs`. A failure costs only that figure.
    pub fn analyse(&self, object: &mut CodeObject) {
        if let Err(error) = self.try_analyse(object) {
            let _ = self.failure.set(format!("{error:#}"));
        }
    }

    fn try_analyse(&self, object: &mut CodeObject) -> Result<()> {
        let work = tempfile::tempdir()?;
        let [input, isa, report] =
            ["kernel.co", "isa.txt", REPORT].map(|name| work.path().join(name));
        fs::write(&input, &object.bytes)?;
        let mut command = Command::new(&self.program);
        command
            .args(["-s", "bin", "--co"])
            .arg(input)
            .arg("--isa")
            .arg(isa)
            .arg("--livereg")
            .arg(report);
        let log = tempfile::tempfile()?;
        let End::Exited { status, .. } = child::run(&mut command, [&log, &log], self.timeout)?
        else {
            bail!("rga did not finish in {} s; --no-rga leaves it out", self.timeout.as_secs());
        };
        let printed = child::tail(&log, 4096)?;
        let last_words: &str = printed.trim().lines().last().unwrap_or_default();
        ensure!(status.success(), "rga failed ({status}): {last_words}");
        for file in fs::read_dir(work.path())? {
            let file = file?;
            let name = file.file_name().to_string_lossy().into_owned();
            let Some(stem) = name.strip_suffix(REPORT) else { continue };
            let text = String::from_utf8_lossy(&fs::read(file.path())?).into_owned();
            if let Some(function) = named(&mut object.functions, stem, &object.arch) {
                function.live_vgprs = most_live(&text);
            }
            if let Some(folder) = &self.folder {
                (fs::create_dir_all(folder).and_then(|()| fs::write(folder.join(&name), text)))
                    .with_context(|| format!("cannot write in {}", folder.display()))?;
            }
        }
        let lacking = object.functions.iter().find(|f| f.live_vgprs.is_none());
        lacking.map_or(Ok(()), |f| bail!("rga gave no figure for {}: {last_words}", f.brief_name()))
    }
}

/// The function that a report's file is named after. RGA cuts long names short.
fn named<'a>(functions: &'a mut [IsaKernel], stem: &str, arch: &str) -> Option<&'a mut IsaKernel> {
    let name = stem.strip_prefix(&format!("{arch}_")).unwrap_or(stem);
    let name = name.strip_suffix('_').unwrap_or(name);
    let fitting = |fits: &dyn Fn(&IsaKernel) -> bool| -> Option<usize> {
        let mut places = (0..functions.len()).filter(|&index| fits(&functions[index]));
        places.next().filter(|_| places.next().is_none())
    };
    let index = fitting(&|function| function.symbol == name || function.name == name)
        .or_else(|| fitting(&|function| function.symbol.starts_with(name)))
        .or_else(|| (functions.len() == 1).then_some(0))?;
    functions.get_mut(index)
}

/// From the report's closing line: `Maximum # VGPR used  48, VGPRs allocated by HW: ...`
fn most_live(report: &str) -> Option<u64> {
    report.rsplit_once("Maximum # VGPR used")?.1.split(',').next()?.trim().parse().ok()
}
