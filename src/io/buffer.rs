//! Reads a whole stream into memory, within the memory limit.

use std::io::Read;

use crate::error::Result;
use crate::host::alloc;
use crate::memory;

const MIN_GROWTH: usize = 1 << 15;

/// `description` names the content in the error for the memory limit.
pub(super) fn read_to_memory(stream: &mut dyn Read, description: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let additional = MIN_GROWTH.max(bytes.len() / 2);
        let capacity = bytes.len() + additional;
        memory::check_growth(bytes.len() as u64, capacity as u64, description)?;
        alloc::reserve(&mut bytes, additional)?;
        if stream.take(additional as u64).read_to_end(&mut bytes)? < additional {
            return Ok(bytes);
        }
    }
}
