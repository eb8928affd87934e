//! Files that zstd has compressed. They no longer grow, and are streamed from start to end.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use kit::files;
use plugins_api::{Line, Span};
use ruzstd::decoding::StreamingDecoder;

use super::line::LONGEST_LINE;

const EXTENSION: &str = ".zst";

pub fn is_compressed(path: &Path) -> bool {
    path.as_os_str()
        .as_encoded_bytes()
        .ends_with(EXTENSION.as_bytes())
}

/// A file's name as it was before any compression.
pub fn plain_name(name: &str) -> &str {
    name.strip_suffix(EXTENSION).unwrap_or(name)
}

/// A file's content, compressed or not.
pub fn open_unpacked(path: &Path) -> io::Result<Box<dyn Read>> {
    let file = files::open(path)?;
    if !is_compressed(path) {
        return Ok(Box::new(file));
    }
    Ok(Box::new(
        StreamingDecoder::new(BufReader::new(file)).map_err(not_zstd)?,
    ))
}

/// The decoder's own messages are dumps of its types.
fn not_zstd<E>(_: E) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        "it is cut short, or is not zstd data",
    )
}

/// A line that is too long is passed with its true length, and not whole.
pub fn for_each_line(path: &Path, mut take: impl FnMut(&Line<'_>)) -> io::Result<()> {
    let (file, mut content) = (
        files::open(path)?,
        BufReader::with_capacity(64 << 10, open_unpacked(path)?),
    );
    let (mut bytes, mut offset) = (Vec::new(), 0);
    loop {
        bytes.clear();
        let mut length = (&mut content)
            .take(LONGEST_LINE + 1)
            .read_until(b'\n', &mut bytes)
            .map_err(not_zstd)? as u64;
        let is_whole = bytes.ends_with(b"\n");
        if !is_whole && length <= LONGEST_LINE {
            return Ok(());
        }
        if !is_whole {
            length += content.skip_until(b'\n').map_err(not_zstd)? as u64;
        }
        take(&Line {
            bytes: bytes.trim_ascii(),
            is_whole,
            span: Span {
                offset,
                length: length - 1,
            },
            file: &file,
        });
        offset += length;
    }
}
