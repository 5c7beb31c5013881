//! The suite that `init` writes and `doctor` measures with. Paths are from the suite's root.

macro_rules! example {
    ($($path:literal),*) => { &[$(($path, include_str!(concat!("../../assets/init/", $path)))),*] };
}

pub const SUITE: &[(&str, &str)] = example!["harness.toml"];
pub const CPU_KERNEL: &[(&str, &str)] =
    example!["kernels/example/gemv.cpp", "kernels/example/kernel.toml"];
pub const HIP_KERNEL: &[(&str, &str)] =
    example!["kernels/example-hip/gemv.hip", "kernels/example-hip/kernel.toml"];
const OPERATION: &[(&str, &str)] = example![
    "operations/NAME/operation.toml",
    "operations/NAME/reference.cpp",
    "kernels/NAME/kernel.toml",
    "kernels/NAME/run.cpp"
];
const OPERATION_ON_GPU: &[(&str, &str)] =
    example!["kernels/NAME-hip/kernel.toml", "kernels/NAME-hip/run.hip"];

/// An RMSNorm and its kernels, under this name.
pub fn operation(name: &str, with_hip: bool) -> Vec<(String, String)> {
    let files = OPERATION.iter().chain(OPERATION_ON_GPU.iter().filter(|_| with_hip));
    files.map(|(path, text)| (path.replace("NAME", name), text.replace("@NAME@", name))).collect()
}

/// For the command line. The name goes into paths, TOML and case names as it is.
pub fn operation_name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    match text {
        crate::schema::TERNARY_GEMV => {
            Err("that one is built in; `harness init` gives its example")
        }
        _ if is_plain => Ok(text.to_owned()),
        _ => Err("use letters, digits, - and _, as in rms-norm"),
    }
}
