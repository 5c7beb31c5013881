//! Two answer files that must have the same bytes.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;

use super::Likeness;

const BLOCK_BYTES: u64 = 1 << 18;
const BYTES_SHOWN: usize = 24;

pub fn compare(old: &Path, new: &Path) -> Result<Likeness> {
    let files = [File::open(old)?, File::open(new)?];
    let (mut blocks, mut offset) = ([Vec::new(), Vec::new()], 0);
    loop {
        for (file, block) in files.iter().zip(&mut blocks) {
            block.clear();
            file.take(BLOCK_BYTES).read_to_end(block)?;
        }
        let [before, after] = &blocks;
        if before != after {
            offset += before.iter().zip(after).take_while(|(old, new)| old == new).count() as u64;
            let (old, new) = (excerpt(&files[0], offset)?, excerpt(&files[1], offset)?);
            return Ok(Likeness::Differs(format!(
                "at byte {offset} of the file, {old} became {new}"
            )));
        }
        if before.is_empty() {
            return Ok(Likeness::Agrees(None));
        }
        offset += before.len() as u64;
    }
}

fn excerpt(file: &File, offset: u64) -> io::Result<String> {
    let mut bytes = [0; BYTES_SHOWN];
    Ok(match file.read_at(&mut bytes, offset)? {
        0 => "its end".to_owned(),
        count => format!("\"{}\"", bytes[..count].escape_ascii()),
    })
}
