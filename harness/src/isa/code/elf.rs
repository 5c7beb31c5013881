//! The parts of an ELF file that every processor's reader needs.

use anyhow::{Context, Result, bail, ensure};
use object::read::elf::{ElfFile, FileHeader, SectionHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SymbolKind, elf};

pub const MAGIC: &[u8] = b"\x7fELF";
pub const DAMAGED: &str = "it is cut off or damaged; build or copy it again";

const CLASS_32: u8 = 1;
const CLASS_64: u8 = 2;

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub address: u64,
    pub size: u64,
    pub is_function: bool,
    pub section: usize,
}

pub struct Section<'a> {
    pub name: String,
    pub data: &'a [u8],
    address: u64,
    index: usize,
}

pub struct Note<'a> {
    pub owner: &'a [u8],
    pub kind: u32,
    pub data: &'a [u8],
}

pub struct Elf<'a> {
    pub machine: u16,
    pub flags: u32,
    pub abi_version: u8,
    pub sections: Vec<Section<'a>>,
    pub notes: Vec<Note<'a>>,
    /// Those defined here that have a size, in order of address.
    pub symbols: Vec<Symbol>,
    /// Labels, and the functions of assembly that was written without `.size`.
    pub sizeless: Vec<Symbol>,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let parsed = match bytes.get(MAGIC.len()) {
            Some(&CLASS_32) => Self::parse_as::<elf::FileHeader32<Endianness>>(bytes),
            Some(&CLASS_64) => Self::parse_as::<elf::FileHeader64<Endianness>>(bytes),
            _ => bail!(DAMAGED),
        };
        parsed.context(DAMAGED)
    }

    fn parse_as<Header: FileHeader<Endian = Endianness>>(bytes: &'a [u8]) -> Result<Self> {
        let file: ElfFile<Header> = ElfFile::parse(bytes)?;
        let (header, endian) = (file.elf_header(), file.endian());
        let (mut sections, mut notes): (Vec<Section>, Vec<Note>) = Default::default();
        for section in file.sections() {
            sections.push(Section {
                name: String::from_utf8_lossy(section.name_bytes()?).into_owned(),
                data: section.data()?,
                address: section.address(),
                index: section.index().0,
            });
            for note in section.elf_section_header().notes(endian, bytes)?.into_iter().flatten() {
                let note = note?;
                notes.push(Note {
                    owner: note.name(),
                    kind: note.n_type(endian).0,
                    data: note.desc(),
                });
            }
        }
        let mut symbols = Vec::new();
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            if let Some(section) = symbol.section_index() {
                symbols.push(Symbol {
                    name: String::from_utf8_lossy(symbol.name_bytes()?).into_owned(),
                    address: symbol.address(),
                    size: symbol.size(),
                    is_function: symbol.kind() == SymbolKind::Text,
                    section: section.0,
                });
            }
        }
        let fits = |symbol: &Symbol| !symbol.is_function || symbol.size <= bytes.len() as u64;
        ensure!(symbols.iter().all(fits), "a function is larger than the file");
        symbols
            .sort_by(|a, b| (a.section, a.address, &a.name).cmp(&(b.section, b.address, &b.name)));
        symbols.dedup_by(|a, b| (a.section, a.address, &a.name) == (b.section, b.address, &b.name));
        let (machine, flags) = (header.e_machine(endian).0, header.e_flags(endian).0);
        let (symbols, sizeless) = symbols.into_iter().partition(|symbol| symbol.size > 0);
        let abi_version = header.e_ident().abi_version;
        Ok(Self { machine, flags, abi_version, sections, notes, symbols, sizeless })
    }

    pub fn section(&self, name: &str) -> Option<&'a [u8]> {
        self.sections.iter().find(|section| section.name == name).map(|section| section.data)
    }

    pub fn contents(&self, symbol: &Symbol) -> Option<&'a [u8]> {
        let section: &Section = self.sections.iter().find(|s| s.index == symbol.section)?;
        let start = symbol.address.checked_sub(section.address)?.try_into().ok()?;
        section.data.get(start..)?.get(..symbol.size.try_into().ok()?)
    }

    /// The compiler's own line in `.comment`. Libraries leave theirs too: gcc's start-up code, and
    /// device bitcode, whose clang is never newer than the one that reads it.
    pub fn compiler(&self) -> Option<String> {
        let comment = String::from_utf8_lossy(self.section(".comment")?);
        let lines =
            comment.split('\0').filter(|line| line.contains("clang") || line.contains("GCC"));
        // Of equals, one that does not name its repository is more likely the system's own.
        let rank = |line: &&str| (clang_version(line), std::cmp::Reverse(line.len()));
        lines.max_by_key(rank).map(|line| line.trim().to_owned())
    }
}

/// Such as `[19, 1, 7]`. Empty for another compiler.
pub fn clang_version(compiler: &str) -> Vec<u32> {
    let version = compiler.split_once("clang version ").map_or("", |(_, rest)| rest);
    version.split(|c: char| !c.is_ascii_digit()).map_while(|n| n.parse().ok()).collect()
}
