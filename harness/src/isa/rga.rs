//! Runs Radeon GPU Analyzer in binary mode, for its live-register report.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::code::CodeObject;
use crate::os::child::{self, End};
use crate::os::read;
use crate::profilers::Toolbox;
use crate::schema::isa::IsaKernel;

pub const MISSING: &str =
    "no live-register report: install Radeon GPU Analyzer, and put its rga on PATH";

/// RGA writes `DEVICE_KERNEL_isa.txt` and `DEVICE_KERNEL_livereg.txt` for each kernel.
const LISTING: &str = "isa.txt";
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
            ["kernel.co", LISTING, REPORT].map(|name| work.path().join(name));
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
            let kernel = kernel_of(work.path(), stem, &object.arch);
            if let Some(function) = named(&mut object.functions, &kernel) {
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

/// The kernel that the files which start with `stem` are of.
///
/// Where a path would be over 256 bytes, RGA puts `amdgpu_kernel_N` for the name. The first line
/// of the listing still has it, in quotes.
fn kernel_of(folder: &Path, stem: &str, arch: &str) -> String {
    let start = read::start(&folder.join(format!("{stem}{LISTING}")), 1 << 20);
    let start = String::from_utf8_lossy(&start);
    let quoted = start.lines().next().and_then(|line| line.split('"').nth(1));
    let in_stem = stem.strip_prefix(&format!("{arch}_")).and_then(|rest| rest.strip_suffix('_'));
    quoted.or(in_stem).unwrap_or(stem).to_owned()
}

fn named<'a>(functions: &'a mut [IsaKernel], name: &str) -> Option<&'a mut IsaKernel> {
    functions.iter_mut().find(|function| function.symbol == name || function.name == name)
}

/// From the report's closing line: `Maximum # VGPR used  48, VGPRs allocated by HW: ...`
fn most_live(report: &str) -> Option<u64> {
    report.rsplit_once("Maximum # VGPR used")?.1.split(',').next()?.trim().parse().ok()
}
