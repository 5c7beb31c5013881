use std::io::Write;

use proptest::prelude::*;

use super::elf::Symbol;
use super::listing::{self, Function};
use super::{bundle, flow, names, read};
use crate::schema::isa::{IsaKernel, Processor};

const OBJECT: &[u8] = include_bytes!("../../../tests/fixtures/isa/sample.co");
const ZSTD_BUNDLE: &[u8] = include_bytes!("../../../tests/fixtures/isa/sample.hipfb");

fn plain_bundle() -> Vec<u8> {
    let name = b"hipv4-amdgcn-amd-amdhsa--gfx1151";
    let header = [1, 56 + name.len(), OBJECT.len(), name.len()].map(|n| (n as u64).to_le_bytes());
    [b"__CLANG_OFFLOAD_BUNDLE__", header.as_flattened(), name, OBJECT].concat()
}

/// The first version of the format, which does not give its own length.
fn zlib_bundle(claimed_size: usize) -> Vec<u8> {
    let header = [&b"CCOB\x01\0\0\0"[..], &(claimed_size as u32).to_le_bytes(), &[0; 8]].concat();
    let mut encoder = flate2::write::ZlibEncoder::new(header, flate2::Compression::fast());
    encoder.write_all(&plain_bundle()).unwrap();
    encoder.finish().unwrap()
}

fn samples() -> [Vec<u8>; 4] {
    [OBJECT.to_vec(), plain_bundle(), ZSTD_BUNDLE.to_vec(), zlib_bundle(plain_bundle().len())]
}

#[test]
fn a_run_of_bundles_gives_every_code_object() {
    let run = samples()[1..].join(&[0; 13][..]);
    let arches: Vec<String> = read(&run, None).unwrap().into_iter().map(|o| o.arch).collect();
    assert_eq!(arches, ["gfx1151", "gfx1151", "gfx942", "gfx1151"]);
    let error = bundle::code_objects(&zlib_bundle(3 << 30)).unwrap_err();
    assert!(error.to_string().contains("limit of 1 GiB"));
}

#[test]
fn an_elf_cut_at_any_byte_is_refused() {
    for length in 4..OBJECT.len() {
        let error = read(&OBJECT[..length], None).unwrap_err();
        assert!(error.to_string().contains("cut off"), "{length}: {error}");
    }
}

proptest! {
    #![proptest_config(crate::properties::seeded(256))]

    #[test]
    fn a_cut_file_is_refused(sample in 0..4_usize, cut: prop::sample::Index) {
        let bytes = &samples()[sample];
        let error = read(&bytes[..cut.index(bytes.len())], None).unwrap_err().to_string();
        prop_assert!(["cut off", "neither an ELF", "empty"].iter().any(|s| error.contains(s)), "{error}");
    }

    #[test]
    fn a_foreign_elf_is_refused(machine in any::<u16>().prop_filter("ours", |m| ![62, 224, 264].contains(m))) {
        let bytes = [&OBJECT[..18], &machine.to_le_bytes(), &OBJECT[20..]].concat();
        prop_assert!(read(&bytes, None).unwrap_err().to_string().contains("give an AMD GPU code object"));
    }

    #[test]
    fn damage_never_panics(
        sample in 0..4_usize,
        edits in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![Just(0), Just(255), any::<u8>()], 1..9_usize), 1..12),
    ) {
        let mut bytes = samples()[sample].clone();
        for (place, byte, length) in edits {
            let start = place.index(bytes.len());
            bytes.iter_mut().skip(start).take(length).for_each(|old| *old = byte);
        }
        for function in read(&bytes, None).iter().flatten().flat_map(|object| &object.functions) {
            prop_assert!(function.occupancy.is_none_or(|waves| (1..=20).contains(&waves)));
        }
    }
}

#[test]
fn names_are_short_and_c_names_stay() {
    assert_eq!(names::readable("_ZN12_GLOBAL__N_14gemvILj4EEEvPi"), "gemv<4>");
    assert_eq!(names::readable("_ZL3sumPii.cold"), "sum.cold");
    assert_eq!(names::readable("f"), "f");
    let name = format!("{0}::gemv<{0}::tile::Shape<4>, int>", "space".repeat(8));
    assert_eq!(IsaKernel { name, ..Default::default() }.brief_name(), "gemv<Shape<4>, int>");
}

fn parse_cpu(output: &str, symbols: &[Symbol]) -> Function {
    listing::parse(output, Processor::Cpu, symbols).remove(0)
}

#[test]
fn both_x86_disassemblers_read_alike_wherever_the_code_lies() {
    let llvm = "0000000000001100 <sum>:
    1100:      \tvmovdqa\tymm1, ymmword ptr [rip + 0xe57] # 0x2120 <_ZL1t+0x120>
    1108:      \tnop\tword ptr [rax + rax]
    1110:      \t{vex}\tvpdpbusd\tymm0, ymm1, ymmword ptr [rdi]
    1115:      \tvmovdqu\txmmword ptr [rsi], xmm0
    1119:      \tjne\t0x1110 <sum+0x10>
    111b:      \tjmp\t0x1030 <memset@plt>";
    let gnu = "0000000000005200 <sum@@Base>:
    5200:\tvmovdqa ymm1,YMMWORD PTR [rip+0x1e57]        # 7120 <_ZL1t+0x20>
    5208:\t{vex} vpdpbusd ymm0,ymm1,YMMWORD PTR [rdi]
    520d:\tvmovdqu XMMWORD PTR [rsi],xmm0
    5211:\tjne    5208 <sum+0x8>
    5213:\tjmp    5030 <memset@plt>";
    for (output, start) in [(llvm, 0x1100), (gnu, 0x5200)] {
        let function = parse_cpu(
            output,
            &[Symbol {
                name: "sum".into(),
                address: start,
                size: 32,
                is_function: true,
                section: 1,
            }],
        );
        let text = function.text();
        assert!(
            text.contains("[rip + <data>]\nL0:\n") && text.ends_with("jne L0\n    jmp <memset>\n"),
            "{text}"
        );
        let inner = flow::inner_loop(&function.instructions, Processor::Cpu).unwrap();
        assert_eq!((inner.total(), inner.instructions["vpdpbusd"]), (3, 1));
        assert_eq!(inner.loads_in_words(), "1x256");
    }
}

/// `code` has an instruction on each line, and a branch names a line, from 0.
fn inner_loop(code: &[&str]) -> Option<u64> {
    let line = |(at, text): (usize, &&str)| match text.split_once(" to ") {
        Some((jump, target)) => {
            format!("{at:x}: {jump} {:x} <f+0x1>\n", target.parse::<u8>().unwrap())
        }
        None => format!("{at:x}: {text}\n"),
    };
    let output = "0 <f>:\n".to_owned() + &code.iter().enumerate().map(line).collect::<String>();
    flow::inner_loop(&parse_cpu(&output, &[]).instructions, Processor::Cpu).map(|mix| mix.total())
}

#[test]
fn the_inner_loop_is_the_innermost_that_multiplies_and_a_jump_back_is_not_always_one() {
    let (dot, load) = ("vpdpbusd", "add eax, dword ptr [rdi]");
    assert_eq!(inner_loop(&[dot, dot, "jne to 1", dot, "jne to 0", "ret"]), Some(2));
    assert_eq!(inner_loop(&[dot, load, "jne to 1", "jne to 0", "ret"]), Some(4));
    assert_eq!(inner_loop(&["je to 3", dot, "ret", load, "jmp to 1"]), None);
}
