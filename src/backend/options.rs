//! The enumerations that select a kernel's variant.

/// Whether a scan's output includes the value at its own position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scan {
    /// `output[i]` is the sum of the values up to and including `i`.
    Inclusive,
    /// `output[i]` is the sum of the values before `i`.
    Exclusive,
}

/// The layout in which a plan holds its matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// The device chooses from the matrix's structure, and may compress it without loss.
    #[default]
    Auto,
    /// Compressed sparse rows.
    Csr,
    /// [CSR5](crate::Csr5) tiles.
    Csr5,
}

/// How SpGEMM and transposition bring entries into order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strategy {
    /// The fastest known method for the structure at hand.
    #[default]
    Auto,
    /// Segmented merge throughout.
    Merge,
}
