//! Generates the protocol's code, with no need for `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=mixtrace");
    let files = protox::compile(["mixtrace/v1/coordinator.proto", "mixtrace/v1/journal.proto"], ["."])?;
    tonic_prost_build::configure().bytes(".").build_transport(false).compile_fds(files)?;
    Ok(())
}
