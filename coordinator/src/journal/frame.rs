//! How records lie in a journal file, so that each can be found and checked on its own.
//!
//! A frame is a marker, the payload's length, the payload's CRC-32 and the CRC-32 of those twelve
//! bytes, all little-endian, and then the payload.

use std::io::{self, BufReader, Read, Seek};

use mixtrace_proto::v1::Record;
use mixtrace_proto::{Bytes, Message};

const MARKER: [u8; 4] = *b"MXJ1";
pub(super) const HEADER: usize = 16;

/// Where a record's payload is, and its checksum.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Extent {
    pub offset: u64,
    pub length: u32,
    pub checksum: u32,
}

/// Appends the frame of `record` to `buffer`, whose first byte will lie at `base` in the file.
pub(super) fn encode(record: &Record, base: u64, buffer: &mut Vec<u8>) -> Extent {
    let start = buffer.len();
    buffer.reserve(HEADER + record.encoded_len());
    buffer.extend([0; HEADER]);
    record.encode(buffer).expect("a vector grows as needed");
    let (header, payload) = buffer[start..].split_at_mut(HEADER);
    let (length, checksum) = (payload.len() as u32, crc32fast::hash(payload));
    header[..12].copy_from_slice([MARKER, length.to_le_bytes(), checksum.to_le_bytes()].as_flattened());
    let seal = crc32fast::hash(&header[..12]);
    header[12..].copy_from_slice(&seal.to_le_bytes());
    Extent { offset: base + (start + HEADER) as u64, length, checksum }
}

/// The record in `payload`, unless it is damaged.
pub(super) fn decode(payload: Vec<u8>, checksum: u32) -> Option<Record> {
    (crc32fast::hash(&payload) == checksum).then(|| Record::decode(Bytes::from(payload)).ok())?
}

/// Visits every intact record among the first `size` bytes of `file`, and counts the other bytes.
pub(super) fn scan(
    file: impl Read + Seek,
    size: u64,
    mut visit: impl FnMut(Record, Extent),
) -> io::Result<u64> {
    let mut reader = BufReader::with_capacity(1 << 16, file);
    let (mut position, mut intact) = (0, 0);
    while position + HEADER as u64 <= size {
        let mut header = [0; HEADER];
        reader.read_exact(&mut header)?;
        let offset = position + HEADER as u64;
        let mut consumed = HEADER as i64;
        if let Some(extent) =
            parse(&header, offset).filter(|extent| offset + u64::from(extent.length) <= size)
        {
            let mut payload = vec![0; extent.length as usize];
            reader.read_exact(&mut payload)?;
            consumed += i64::from(extent.length);
            if let Some(record) = decode(payload, extent.checksum) {
                visit(record, extent);
                position += consumed as u64;
                intact += consumed as u64;
                continue;
            }
        }
        // The next frame may begin anywhere, even inside what this one claimed as its payload.
        let skip = header[1..].iter().position(|&byte| byte == MARKER[0]).map_or(HEADER, |at| at + 1);
        reader.seek_relative(skip as i64 - consumed)?;
        position += skip as u64;
    }
    Ok(size - intact)
}

fn parse(header: &[u8; HEADER], offset: u64) -> Option<Extent> {
    let word = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]);
    let is_sealed = header.starts_with(&MARKER) && crc32fast::hash(&header[..12]) == word(3);
    is_sealed.then(|| Extent { offset, length: word(1), checksum: word(2) })
}
