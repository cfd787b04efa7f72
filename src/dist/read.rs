//! Parallel reading of one Matrix Market file: each rank parses a range of it, and sends the entries
//! to the owners of their rows.

use std::path::Path;

use super::all_to_all::allocate_buffer;
use super::assembly::{assemble_balanced, send_to_row_owners};
use super::partition::compute_even_offset;
use super::{DistCsr, Partition, Ranks};
use crate::error::{Error, Result, check_length};
use crate::io::Header;
use crate::io::partition::{PartitionReader, Triplets};
use crate::matrix::{Duplicates, Symmetry};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

impl<T: Scalar> DistCsr<T> {
    /// Reads a Matrix Market file that every rank can open, as [`io::read`](crate::io::read) would.
    /// The rows are partitioned by their numbers of entries. Collective.
    ///
    /// # Errors
    /// As `io::read`, and if the file is in another format.
    pub fn read(ranks: &Ranks, path: impl AsRef<Path>) -> Result<Self> {
        precompiled!(read_matrix::<T>(ranks, path.as_ref()))
    }
}

impl Ranks {
    /// The header of a Matrix Market file. Collective.
    ///
    /// # Errors
    /// If a rank cannot read it.
    pub fn read_header(&self, path: impl AsRef<Path>) -> Result<Header> {
        open_file(self, path.as_ref()).map(|reader| reader.header)
    }

    /// The local part of the vector in a Matrix Market file. Collective.
    ///
    /// # Errors
    /// As [`DistCsr::read`], and unless the file has one column or row, as long as `partition`.
    pub fn read_vector<T: Scalar>(
        &self,
        path: impl AsRef<Path>,
        partition: &Partition,
    ) -> Result<Vec<T>> {
        precompiled!(read_vector::<T>(self, path.as_ref(), partition))
    }
}

fn read_matrix<T: Scalar>(ranks: &Ranks, path: &Path) -> Result<DistCsr<T>> {
    let (header, mut triplets) = read_triplets::<T>(ranks, path)?;
    let shape = (header.rows as u64, header.cols as u64);
    if header.symmetry != Symmetry::General {
        check_no_transposed_pair(ranks, shape, &triplets, path)?;
        ranks.agree(append_transposed_entries(&mut triplets, header.symmetry))?;
    }
    assemble_balanced(ranks, shape, triplets, Duplicates::Sum)
}

fn read_vector<T: Scalar>(ranks: &Ranks, path: &Path, partition: &Partition) -> Result<Vec<T>> {
    let (Header { rows, cols, .. }, mut triplets) = read_triplets::<T>(ranks, path)?;
    ranks.check_equal_on_all_ranks("partition", partition.offsets())?;
    let allocate_vector = || {
        let range_count = partition.offsets().len() - 1;
        check_length("partition (one range per rank)", range_count, ranks.size())?;
        let len = partition.total() as usize;
        if ![(len, 1), (1, len)].contains(&(rows, cols)) {
            let reason = format!("expected a vector of length {len}, got a {rows}x{cols} matrix");
            return Err(Error::InvalidFile(reason).in_file(path));
        }
        allocate_buffer(partition.count_owned(ranks.rank()))
    };
    let mut vector: Vec<T> = ranks.agree(allocate_vector())?;
    // One of the two indices is zero.
    triplets.rows.iter_mut().zip(&triplets.cols).for_each(|(row, col)| *row += col);
    let received = send_to_row_owners(ranks, partition, triplets)?;
    let first_index = partition.range(ranks.rank()).start;
    for (index, value) in received.rows.into_iter().zip(received.values) {
        vector[(index - first_index) as usize] += value;
    }
    Ok(vector)
}

fn open_file(ranks: &Ranks, path: &Path) -> Result<PartitionReader> {
    let reader = ranks.agree(PartitionReader::open(path).map_err(|error| error.in_file(path)))?;
    let Header { rows, cols, entries, symmetry, .. } = reader.header;
    let header_fields = [rows as u64, cols as u64, entries, symmetry as u64];
    ranks.check_equal_on_all_ranks("the file's header", &header_fields)?;
    Ok(reader)
}

/// The header, and the entries in this rank's range of the file.
fn read_triplets<T: Scalar>(ranks: &Ranks, path: &Path) -> Result<(Header, Triplets<T>)> {
    let mut reader = open_file(ranks, path)?;
    let rank = ranks.rank();
    let get_local_range = |len| {
        compute_even_offset(len, rank, ranks.size())
            ..compute_even_offset(len, rank + 1, ranks.size())
    };
    let result = reader.read_partition(&get_local_range, rank + 1 == ranks.size());
    let entry_count = result.as_ref().map_or(0, |triplets| triplets.values.len());
    let entry_partition = Partition::try_from_count(ranks, entry_count)?;
    let line_partition = Partition::try_from_count(ranks, reader.parsed_line_count as usize)?;
    let line_offset = reader.header_line_count + line_partition.range(rank).start;
    let triplets = ranks.agree(result.map_err(|error| match error {
        Error::Parse { line, reason } => {
            Error::Parse { line: line_offset + line, reason }.in_file(path)
        }
        error => error.in_file(path),
    }))?;

    let declared_count = reader.header.entries;
    let actual_count = entry_partition.total();
    let result = if declared_count == actual_count {
        reader.assign_indices(triplets, entry_partition.range(rank).start)
    } else {
        Err(Error::InvalidFile(format!(
            "the header declares {declared_count} entries, but the file has {actual_count}"
        )))
    };
    Ok((reader.header, ranks.agree(result.map_err(|error| error.in_file(path)))?))
}

fn append_transposed_entries<T: Scalar>(
    triplets: &mut Triplets<T>,
    symmetry: Symmetry,
) -> Result<()> {
    for index in 0..triplets.values.len() {
        let row = triplets.rows[index];
        let col = triplets.cols[index];
        if row != col {
            triplets.push((col, row, symmetry.mirror(triplets.values[index])))?;
        }
    }
    Ok(())
}

/// Rejects a file with a symmetry that lists both (i, j) and (j, i). Collective.
fn check_no_transposed_pair<T: Scalar>(
    ranks: &Ranks,
    shape: (u64, u64),
    triplets: &Triplets<T>,
    path: &Path,
) -> Result<()> {
    let coordinates = triplets.rows.iter().copied().zip(triplets.cols.iter().copied());
    let has_lower = ranks.is_true_on_any_rank(coordinates.clone().any(|(row, col)| row > col))?;
    let has_upper = ranks.is_true_on_any_rank(coordinates.clone().any(|(row, col)| row < col))?;
    if !(has_lower && has_upper) {
        return Ok(());
    }
    // Each entry moves to the lower triangle with a flag for its original triangle. The minimum
    // and the maximum flag differ exactly where there is such a pair.
    let reduce_flags = |duplicates| {
        let flags = coordinates
            .clone()
            .map(|(row, col)| Ok((row.max(col), row.min(col), f32::from(row > col))));
        assemble_balanced(ranks, shape, ranks.agree(Triplets::collect(flags))?, duplicates)
    };
    let min_flags = reduce_flags(Duplicates::Min)?;
    let max_flags = reduce_flags(Duplicates::Max)?;
    let mut flag_pairs = min_flags.local_entries().zip(max_flags.local_entries());
    ranks.agree(match flag_pairs.find(|(min, max)| min != max) {
        Some(((row, col, _), _)) => {
            Err(Header::create_both_triangles_error(row, col).in_file(path))
        }
        None => Ok(()),
    })
}
