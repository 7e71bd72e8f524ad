//! The gRPC protocol and journal records of mixtrace.

mod join;

pub use join::{JOIN_FILE, Join, Token};
pub use prost::Message;
pub use prost::bytes::Bytes;
use tonic::body::Body;
use tonic::codegen::http;

/// Version 1 of the messages and the service.
#[allow(missing_docs, clippy::all)]
pub mod v1 {
    tonic::include_proto!("mixtrace.v1");
}

/// A way to the coordinator's service: a TLS connection, or a call within the process.
pub type Transport =
    tower::util::BoxCloneSyncService<http::Request<Body>, http::Response<Body>, tonic::Status>;

/// The release. A coordinator takes workers of its own release only.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The size at which a message is sent and the next one begun, well under gRPC's limit of 4 MiB.
pub const CHUNK_BYTES: usize = 256 << 10;

/// The largest input or answer.
pub const MAX_CONTENT_BYTES: usize = 2 << 30;

/// The most threads of one worker.
pub const MAX_THREADS: usize = 4096;

/// The most tasks that one worker holds at a time.
pub const MAX_HELD: usize = 32_768;

/// The name of this machine, for logs and addresses.
pub fn host_name() -> String {
    hostname::get().map_or_else(|_| "localhost".to_owned(), |name| name.to_string_lossy().into_owned())
}
