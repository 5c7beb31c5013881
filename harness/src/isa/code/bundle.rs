//! clang's offload bundles, plain or compressed, which hold a code object for each GPU.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};

use super::elf::{self, DAMAGED};

/// For a file, and for all that it unpacks to.
pub const MAX_BYTES: u64 = 1 << 30;
const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const ZLIB: u64 = 0;
const ZSTD: u64 = 1;

pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(PLAIN) || bytes.starts_with(COMPRESSED)
}

/// The ELF files in a run of bundles. A library has one bundle for each source file.
pub fn code_objects(mut bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut found = Found { objects: Vec::new(), room: MAX_BYTES };
    while !bytes.is_empty() {
        let rest = &bytes[found.bundle(bytes)?..];
        // The linker pads between bundles, with zeros or with the processor's no-op.
        bytes = &rest[(0..rest.len()).find(|&at| is_bundle(&rest[at..])).unwrap_or(rest.len())..];
    }
    Ok(found.objects)
}

/// Those of the one bundle that `bytes` start with, whatever follows it.
pub fn first_code_objects(bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut found = Found { objects: Vec::new(), room: MAX_BYTES };
    found.bundle(bytes).map(|_| found.objects)
}

struct Found {
    objects: Vec<Vec<u8>>,
    /// Bytes that may still be unpacked.
    room: u64,
}

impl Found {
    /// Gives the bundle's length, as `plain` and `compressed` do.
    fn bundle(&mut self, bytes: &[u8]) -> Result<usize> {
        if bytes.starts_with(COMPRESSED) { self.compressed(bytes) } else { self.plain(bytes) }
    }

    fn plain(&mut self, bytes: &[u8]) -> Result<usize> {
        let mut header = bytes.strip_prefix(PLAIN).context(DAMAGED)?;
        let mut end = 0;
        for _ in 0..number(&mut header, 8)? {
            let (offset, size) = (number(&mut header, 8)?, number(&mut header, 8)?);
            let name_length = number(&mut header, 8)?;
            take(&mut header, name_length)?;
            let mut rest = bytes;
            take(&mut rest, offset)?;
            let entry = take(&mut rest, size)?;
            end = end.max(bytes.len() - rest.len());
            // The others are the host's empty entry, bitcode and SPIR-V.
            if entry.starts_with(elf::MAGIC) {
                self.require_room(size)?;
                self.room -= size;
                self.objects.push(entry.to_vec());
            }
        }
        Ok(end.max(bytes.len() - header.len()))
    }

    fn compressed(&mut self, bytes: &[u8]) -> Result<usize> {
        let mut rest: &[u8] = &bytes[COMPRESSED.len()..];
        let (version, method) = (number(&mut rest, 2)?, number(&mut rest, 2)?);
        // The widths of the packed size, which the stream's own end also gives, and the unpacked.
        let (packed_width, size_width) = match version {
            1 => (0, 4),
            2 => (4, 4),
            3 => (8, 8),
            _ => bail!(
                "it is a compressed bundle of unknown version {version}; build it without --offload-compress"
            ),
        };
        take(&mut rest, packed_width)?;
        let size = number(&mut rest, size_width)?;
        let _hash = number(&mut rest, 8)?;
        self.require_room(size)?;
        let mut unpacked = Vec::new();
        let decoder: Box<dyn Read> = match method {
            ZLIB => Box::new(flate2::bufread::ZlibDecoder::new(&mut rest)),
            ZSTD => Box::new(ruzstd::decoding::StreamingDecoder::new(&mut rest).context(DAMAGED)?),
            _ => bail!(
                "it is compressed by unknown method {method}; build it without --offload-compress"
            ),
        };
        decoder.take(size + 1).read_to_end(&mut unpacked).context(DAMAGED)?;
        ensure!(unpacked.len() as u64 == size, DAMAGED);
        self.plain(&unpacked)?;
        Ok(bytes.len() - rest.len())
    }

    fn require_room(&self, size: u64) -> Result<()> {
        ensure!(size <= self.room, "its GPU code unpacks to more than the limit of 1 GiB");
        Ok(())
    }
}

fn take<'a>(bytes: &mut &'a [u8], length: u64) -> Result<&'a [u8]> {
    bytes.split_off(..usize::try_from(length)?).context(DAMAGED)
}

/// Little-endian, `width` bytes long.
fn number(bytes: &mut &[u8], width: u64) -> Result<u64> {
    Ok(take(bytes, width)?.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte)))
}
