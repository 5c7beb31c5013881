//! `harness import`.

mod counters;
mod damage;
mod formats;
mod results;
mod samples;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/captures").join(name)
}

fn text(name: &str) -> String {
    std::fs::read_to_string(fixture(name)).unwrap()
}

/// The JSON, or the message of a refusal. No fixture's "private" details may reach either output.
fn import(paths: &[&Path]) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    let json = folder.path().join("out.json");
    let mut command = Command::new(env!("CARGO_BIN_EXE_harness"));
    let output = command.arg("import").args(paths).arg("--json").arg(&json).output().unwrap();
    if !output.status.success() {
        assert_eq!((output.status.code(), json.exists()), (Some(2), false), "{output:?}");
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    let json = std::fs::read_to_string(json).unwrap();
    for written in [&json, &String::from_utf8(output.stdout).unwrap()] {
        assert!(!written.contains("private-") && !written.contains("/home/"), "{written}");
    }
    Ok(serde_json::from_str(&json).unwrap())
}

/// Imports a folder of these contents, or the file itself if there is one. Names give no hint.
fn import_bytes(contents: &[impl AsRef<[u8]>]) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    for (index, content) in contents.iter().enumerate() {
        std::fs::write(folder.path().join(index.to_string()), content).unwrap();
    }
    import(&[&folder.path().join(if contents.len() == 1 { "0" } else { "" })])
}
