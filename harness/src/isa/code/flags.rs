//! The GPU that an ELF header's flags name. The numbers are those of LLVM's AMDGPU guide.

const PROCESSOR_MASK: u32 = 0xff;
/// The header's ABI version for code object version 3, where a feature is one bit.
const ABI_OF_VERSION_3: u8 = 1;

#[rustfmt::skip]
const PROCESSORS: [(u32, &str); 55] = [
    (0x20, "600"), (0x21, "601"), (0x3a, "602"), (0x22, "700"), (0x23, "701"), (0x24, "702"),
    (0x25, "703"), (0x26, "704"), (0x3b, "705"), (0x28, "801"), (0x29, "802"), (0x2a, "803"),
    (0x3c, "805"), (0x2b, "810"), (0x2c, "900"), (0x2d, "902"), (0x2e, "904"), (0x2f, "906"),
    (0x30, "908"), (0x31, "909"), (0x3f, "90a"), (0x32, "90c"), (0x40, "940"), (0x4b, "941"),
    (0x4c, "942"), (0x4f, "950"), (0x33, "1010"), (0x34, "1011"), (0x35, "1012"), (0x42, "1013"),
    (0x36, "1030"), (0x37, "1031"), (0x38, "1032"), (0x39, "1033"), (0x3e, "1034"), (0x3d, "1035"),
    (0x45, "1036"), (0x41, "1100"), (0x46, "1101"), (0x47, "1102"), (0x44, "1103"), (0x43, "1150"),
    (0x4a, "1151"), (0x55, "1152"), (0x58, "1153"), (0x48, "1200"), (0x4e, "1201"), (0x49, "1250"),
    (0x5a, "1251"), (0x51, "9-generic"), (0x5f, "9-4-generic"), (0x52, "10-1-generic"),
    (0x53, "10-3-generic"), (0x54, "11-generic"), (0x59, "12-generic"),
];

/// As the metadata would have it, such as `gfx942:sramecc+:xnack-`.
pub fn target(flags: u32, abi_version: u8) -> Option<String> {
    let (_, processor) = PROCESSORS.iter().find(|(number, _)| *number == flags & PROCESSOR_MASK)?;
    // Two bits each: unsupported, either way, off and on.
    let feature = |name: &str, shift: u32| match flags >> shift & 3 {
        _ if abi_version <= ABI_OF_VERSION_3 => String::new(),
        2 => format!(":{name}-"),
        3 => format!(":{name}+"),
        _ => String::new(),
    };
    Some(format!("gfx{processor}{}{}", feature("sramecc", 10), feature("xnack", 8)))
}
