#[global_allocator]
static ALLOCATOR: kernel_harness::Allocator = kernel_harness::Allocator;

fn main() -> std::process::ExitCode {
    kernel_harness::main()
}
