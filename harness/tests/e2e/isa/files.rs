//! Code objects that are built already. These need no GPU compiler.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{fixture, function, functions, has};
use crate::project::{Outcome, Project};

/// A folder with both samples, and no suite.
fn samples() -> Project {
    let project = Project::empty();
    for name in ["sample.co", "sample.hipfb"] {
        project.write(name, std::fs::read(fixture("isa").join(name)).unwrap());
    }
    project
}

/// With no programs but those in the project's `bin`.
fn isolated(project: &Project, line: &str) -> Command {
    let mut command = project.command(line);
    command.env("PATH", project.root.join("bin"));
    command.env_remove("ROCM_PATH").env_remove("HIP_PATH").env_remove("PEANO_INSTALL_DIR");
    command
}

fn install(project: &Project, program: &Path, path: &str) {
    let path = project.root.join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let _ = std::fs::remove_file(&path);
    std::os::unix::fs::symlink(program, path).unwrap();
}

#[test]
fn resources_need_no_llvm() {
    let project = samples();
    let outcome = project.json_of(&mut isolated(&project, "isa sample.co")).exits(0);
    // As clang's remarks gave them when the sample was built.
    let expected = json!({
        "arch": "gfx1151", "vgprs": 97, "sgprs": 7, "vgpr_spills": 0, "sgpr_spills": 0,
        "lds_bytes": 16384, "scratch_bytes": 0, "occupancy": 12, "occupancy_limit": "vgprs",
        "wave_size": 32, "workgroup_size": 256, "code_bytes": 232,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&function(&outcome, "wide")[field], value, "{field}");
    }
    assert_eq!(function(&outcome, "indexed<100, int>")["scratch_bytes"], 416);
    if !Path::new("/opt/rocm").exists() {
        assert!(function(&outcome.says("install llvm-objdump"), "wide")["mix"].is_null());
        Outcome::of(&mut isolated(&project, "isa sample.co --asm")).exits(2).says("install llvm");
    }
}

#[test]
fn a_bundle_reads_the_same_alone_and_in_a_library_or_program() {
    let project = samples();
    let embed =
        ".section .hip_fatbin,\\\"a\\\"\\n.balign 4096\\n.incbin \\\"sample.hipfb\\\"\\n.text";
    project.write("host.cpp", format!("asm(\"{embed}\");\nint main() {{}}\n"));
    let figures = |line: &str| -> Vec<String> {
        let outcome = project.json(line).exits(0);
        let row = |f: &serde_json::Value| format!("{} {} {}", f["arch"], f["name"], f["occupancy"]);
        functions(&outcome).iter().map(row).collect()
    };
    let bundled = figures("isa sample.hipfb");
    assert_eq!((bundled.len(), &bundled[2][..]), (4, "\"gfx942\" \"wide\" 4"));
    assert_eq!(figures("isa sample.hipfb --arch gfx1151"), figures("isa sample.co"));
    for flags in [&["-shared", "-fPIC"][..], &["-s"], &["-c"]] {
        let mut compile = Command::new("c++");
        Outcome::of(
            compile.args(flags).args(["host.cpp", "-o", "host"]).current_dir(&project.root),
        )
        .exits(0);
        assert_eq!(figures("isa host"), bundled, "{flags:?}");
    }
    project.run("isa sample.hipfb --arch gfx1201").exits(2).says("only for gfx1151, gfx942");
}

#[test]
fn builds_for_one_gpu_with_different_features_stay_apart() {
    if !has(&["clang++-19"]) {
        return;
    }
    let project = samples();
    let mut compile = Command::new("clang++-19");
    compile.args("-xhip -O1 -nogpuinc -nogpulib --cuda-device-only -o both.hipfb".split(' '));
    compile.args(["--offload-arch=gfx942:xnack+", "--offload-arch=gfx942:xnack-"]);
    Outcome::of(compile.arg(fixture("isa/sample.hip")).current_dir(&project.root)).exits(0);
    project
        .run("isa both.hipfb --arch gfx942")
        .exits(0)
        .says("gfx942:xnack+,")
        .says("gfx942:xnack-,");
    let one = project.json("isa both.hipfb --arch gfx942:xnack-").exits(0);
    assert_eq!(
        (functions(&one).len(), &function(&one, "wide")["arch"]),
        (2, &json!("gfx942:xnack-"))
    );
    project.run("isa sample.co --diff sample.hipfb").exits(0).says("the assembly is the same");
}

#[test]
fn a_kernels_mix_covers_what_it_calls_and_its_assembly_has_no_addresses() {
    if !has(&["llvm-objdump-19"]) {
        return;
    }
    let outcome = samples().json("isa sample.co --asm").exits(0);
    assert_eq!(function(&outcome, "indexed<100, int>")["mix"]["instructions"]["v_bfrev_b32"], 1);
    assert_eq!(function(&outcome, "wide")["inner_loop"]["loads"], json!({"32": 3}));
    outcome
        .says("s_cbranch_vccz L0")
        .says(", <mixed>")
        .says("\nmixed:\n")
        .omits("//")
        .omits("s_code_end");
}

#[test]
fn the_csv_has_rgas_columns_and_import_reads_it_back() {
    let project = samples();
    let outcome = project.json("isa sample.hipfb --csv stats.csv").exits(0);
    let csv = project.read("stats.csv");
    assert!(csv.starts_with("DEVICE,SCRATCH_MEM,THREADS_PER_WORKGROUP,WAVEFRONT_SIZE,"));
    assert_eq!(project.command("isa sample.hipfb --csv").output().unwrap().stdout, csv.as_bytes());
    let imported = project.json("import stats.csv").exits(0);
    assert_eq!(functions(&imported).len(), 4);
    for ours in functions(&outcome) {
        let is_same =
            |k: &&serde_json::Value| k["name"] == ours["name"] && k["arch"] == ours["arch"];
        let theirs = functions(&imported).iter().find(is_same).unwrap();
        let fields = "vgprs sgprs vgpr_spills sgpr_spills lds_bytes scratch_bytes wave_size occupancy code_bytes";
        for field in fields.split(' ') {
            assert!(ours[field].is_u64() && theirs[field] == ours[field], "{field}");
        }
    }
}

#[test]
fn other_files_are_refused_by_name_and_nothing_is_overwritten() {
    let project = samples();
    let sample = std::fs::read(fixture("isa/sample.co")).unwrap();
    project.write("cut.co", &sample[..sample.len() / 2]);
    project.write("arm.o", [&sample[..18], &[183, 0], &sample[20..]].concat());
    project.write("empty.co", "");
    project.write("k.hip", "__global__ void k() {}");
    for (line, message) in [
        ("isa cut.co", "cut.co: it is cut off or damaged"),
        ("isa arm.o", "arm.o: it is an ELF file for another processor (machine 183)"),
        ("isa empty.co", "it is empty"),
        ("isa k.hip", "neither an ELF file nor an offload bundle"),
        ("isa /dev/zero", "neither an ELF file"),
        ("isa build/gone.co", "build/gone.co: cannot open it"),
        ("isa gone.co", "gone.co is no file"),
        ("isa sample.co --compiler clang++", "is built already"),
        ("isa sample.co --arch znver5", "holds no x86-64 code"),
        ("isa --csv sample.co", "would overwrite"),
        ("isa sample.co --json sample.co", "would overwrite"),
    ] {
        project.run(line).exits(2).says(message);
    }
    assert_eq!(std::fs::read(project.root.join("sample.co")).unwrap(), sample);
    if cfg!(target_arch = "x86_64") {
        project.run("isa /bin/sh").exits(2).says("holds no AMD GPU code");
    }
}

#[test]
fn rga_gives_live_registers_and_its_failure_costs_only_those() {
    let project = samples();
    let run = |line: &str| project.json_of(&mut isolated(&project, line));
    install(&project, &fixture("stand-ins/rga"), "bin/rga");
    let outcome = run("isa sample.co --livereg reports").exits(0).omits("live-register");
    assert_eq!(function(&outcome, "wide")["live_vgprs"], 5);
    assert_eq!(function(&outcome, "indexed<100, int>")["live_vgprs"], 4);
    assert!(project.read("reports/gfx1151_wide_livereg.txt").contains("Maximum # VGPR used"));
    assert!(function(&run("isa sample.co --no-rga"), "wide")["live_vgprs"].is_null());

    install(&project, Path::new("/bin/false"), "bin/rga");
    run("isa sample.co").exits(0).says("rga failed");
    run("isa sample.co --livereg reports").exits(2).says("rga failed");

    if !Path::new("/opt/rocm/bin/rga").exists() {
        std::fs::remove_file(project.root.join("bin/rga")).unwrap();
        run("isa sample.co --livereg reports").exits(2).says("install Radeon GPU Analyzer");
    }
}

#[test]
fn an_aie2p_file_goes_to_peano() {
    let project = Project::empty();
    let mut header = [0; 52];
    header[..7].copy_from_slice(b"\x7fELF\x01\x01\x01");
    // e_type, e_machine, e_version, e_flags and e_ehsize.
    for (at, value) in [(16, 2_u16), (18, 264), (20, 1), (36, 3), (40, 52)] {
        header[at..at + 2].copy_from_slice(&value.to_le_bytes());
    }
    project.write("core.elf", header);
    Outcome::of(&mut isolated(&project, "isa core.elf")).exits(2).says("install Peano");

    install(&project, &fixture("stand-ins/peano-objdump"), "peano/bin/llvm-objdump");
    let mut command = isolated(&project, "isa core.elf --asm");
    let outcome =
        project.json_of(command.env("PEANO_INSTALL_DIR", "peano")).exits(0).says("ret lr");
    assert_eq!(function(&outcome, "matvec")["arch"], "aie2p");
    assert_eq!(
        function(&outcome, "matvec")["mix"]["instructions"],
        json!({"vldb": 1, "vmac": 1, "ret": 1})
    );
}

#[test]
fn assembly_needs_no_target_in_its_metadata_and_no_size() {
    let project = Project::empty();
    for name in ["no-target.co", "no-size.co"] {
        project.write("k.co", std::fs::read(fixture("isa").join(name)).unwrap());
        let outcome = project.json("isa k.co --no-rga").exits(0);
        let toy = function(&outcome, "toy");
        assert_eq!(
            json!([toy["arch"], toy["vgprs"], toy["code_bytes"]]),
            json!(["gfx1151", 8, null])
        );
    }
    let mut bytes = std::fs::read(fixture("isa/no-target.co")).unwrap();
    let mut with_flags = |flags: u32| {
        bytes[48..52].copy_from_slice(&flags.to_le_bytes());
        project.write("k.co", &bytes);
    };
    with_flags(0xe4c);
    project
        .run("isa k.co --no-rga --arch gfx1151")
        .exits(2)
        .says("only for gfx942:sramecc+:xnack-");
    with_flags(0xfe);
    project.run("isa k.co").exits(2).says("ELF flags (0xfe)").says("amdhsa.target");
}

#[test]
fn a_function_with_no_size_runs_past_its_labels_to_the_next() {
    if !has(&["clang-19"]) {
        return;
    }
    let project = Project::empty();
    let source = std::fs::read_to_string(fixture("isa/no-target.s")).unwrap();
    let rest = "again:\n  v_dot4_i32_iu8 v0, v1, v2, v0\n  s_cbranch_scc1 again\n  s_endpgm\n\
                .type other,@function\nother:\n  v_dot4_i32_iu8 v0, v1, v2, v0\n  s_endpgm";
    project.write("k.s", source.replace("  s_endpgm", rest));
    let mut assemble = Command::new("clang-19");
    assemble.args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1151", "-c", "k.s", "-o", "k.o"]);
    Outcome::of(assemble.current_dir(&project.root)).exits(0);
    let outcome = project.json("isa k.o --no-rga").exits(0);
    if outcome.text.contains("no disassembler") {
        return crate::skip::skip("llvm-objdump 19");
    }
    assert_eq!(function(&outcome, "toy")["mix"]["instructions"]["v_dot4_i32_iu8"], 2);
}
