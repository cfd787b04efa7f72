//! Reference results from serial loops in complex f64 and from sprs, each with a rounding bound.

use segsparse::{Complex64, Csr, Scalar};
use sprs::CsMatI;

use super::devices::SpmvOperands;

pub fn to_complex64<T: Scalar>(value: T) -> Complex64 {
    let (re, im) = value.to_parts();
    Complex64::new(re, im)
}

/// A sum, with the quantities that bound its rounding error.
#[derive(Clone, Copy, Default)]
pub struct ReferenceSum {
    value: Complex64,
    magnitude: f64,
    term_count: usize,
}

impl ReferenceSum {
    pub fn plus(self, term: Complex64) -> Self {
        Self {
            value: self.value + term,
            magnitude: self.magnitude + term.l1_norm(),
            term_count: self.term_count + 1,
        }
    }

    fn is_within_tolerance<T: Scalar>(self, actual: T) -> bool {
        let epsilon = <T::Real as num_traits::Float>::epsilon().to_parts().0;
        // Rounding errors add up like a random walk, far below the linear worst case.
        (to_complex64(actual) - self.value).norm()
            <= epsilon * (8.0 + (self.term_count as f64).sqrt()) * self.magnitude
    }
}

#[track_caller]
pub fn assert_sums<T: Scalar>(actual: &[T], expected: &[ReferenceSum], context: &str) {
    assert_eq!(actual.len(), expected.len(), "{context}");
    if let Some(index) =
        (0..actual.len()).find(|&index| !expected[index].is_within_tolerance(actual[index]))
    {
        panic!("{context}: value {index} is {}, expected {}", actual[index], expected[index].value);
    }
}

pub fn compute_spmv<T: Scalar>(
    a: &Csr<T>,
    SpmvOperands { alpha, x, beta, y }: &SpmvOperands<T>,
) -> Vec<ReferenceSum> {
    let mut sums: Vec<_> = y
        .iter()
        .map(|&y| {
            ReferenceSum::default().plus(if *beta == T::ZERO {
                Complex64::ZERO
            } else {
                to_complex64(*beta) * to_complex64(y)
            })
        })
        .collect();
    for (row, col, value) in a.entries() {
        sums[row] =
            sums[row].plus(to_complex64(*alpha) * to_complex64(value) * to_complex64(x[col]));
    }
    sums
}

pub type SprsMatrix<N> = CsMatI<N, u32, usize>;

pub fn to_sprs<T: Scalar, N>(a: &Csr<T>, convert: impl Fn(T) -> N) -> SprsMatrix<N> {
    SprsMatrix::new(
        a.shape(),
        a.offsets().to_vec(),
        a.indices().to_vec(),
        a.values().iter().map(|&value| convert(value)).collect(),
    )
}

/// The expected pattern and values of a matrix.
pub struct ExpectedMatrix {
    shape: (usize, usize),
    offsets: Vec<usize>,
    indices: Vec<u32>,
    sums: Vec<ReferenceSum>,
}

impl ExpectedMatrix {
    /// A·B by sorting each row's products, which works for any number of columns.
    pub fn from_product<T: Scalar>(a: &Csr<T>, b: &Csr<T>) -> Self {
        let mut expected = Self {
            shape: (a.rows(), b.cols()),
            offsets: vec![0],
            indices: Vec::new(),
            sums: Vec::new(),
        };
        for row in 0..a.rows() {
            let mut products = Vec::new();
            for (&inner, &factor) in a.row(row).0.iter().zip(a.row(row).1) {
                let (columns, values) = b.row(inner as usize);
                products.extend(
                    columns
                        .iter()
                        .zip(values)
                        .map(|(&col, &value)| (col, to_complex64(factor) * to_complex64(value))),
                );
            }
            products.sort_by_key(|&(col, _)| col);
            for group in products.chunk_by(|left, right| left.0 == right.0) {
                expected.indices.push(group[0].0);
                expected.sums.push(
                    group.iter().fold(ReferenceSum::default(), |sum, &(_, term)| sum.plus(term)),
                );
            }
            expected.offsets.push(expected.indices.len());
        }
        expected
    }

    pub fn from_sprs_product<T: Scalar>(a: &Csr<T>, b: &Csr<T>) -> Self {
        let product = &to_sprs(a, to_complex64) * &to_sprs(b, to_complex64);
        // sprs adds one term after another, so its error may reach the worst case.
        let term_count =
            a.offsets().windows(2).map(|row| (row[1] - row[0]).pow(2)).max().unwrap_or(0);
        let magnitudes = &to_sprs(a, T::magnitude) * &to_sprs(b, T::magnitude);
        let sums = product
            .data()
            .iter()
            .zip(magnitudes.data())
            .map(|(&value, &magnitude)| ReferenceSum { value, magnitude, term_count });
        Self {
            shape: product.shape(),
            offsets: product.proper_indptr().into(),
            indices: product.indices().into(),
            sums: sums.collect(),
        }
    }

    /// The entries for which `predicate(row, col)` is true.
    pub fn filter(self, predicate: impl Fn(usize, usize) -> bool) -> Self {
        let mut filtered =
            Self { shape: self.shape, offsets: vec![0], indices: Vec::new(), sums: Vec::new() };
        for (row, bounds) in self.offsets.windows(2).enumerate() {
            for index in
                (bounds[0]..bounds[1]).filter(|&index| predicate(row, self.indices[index] as usize))
            {
                filtered.indices.push(self.indices[index]);
                filtered.sums.push(self.sums[index]);
            }
            filtered.offsets.push(filtered.indices.len());
        }
        filtered
    }

    #[track_caller]
    pub fn assert_matches<T: Scalar>(&self, actual: &Csr<T>, context: &str) {
        assert_eq!(actual.shape(), self.shape, "{context}");
        assert!(
            actual.offsets() == self.offsets && actual.indices() == self.indices,
            "{context}: the pattern is wrong in {actual:?}"
        );
        assert_sums(actual.values(), &self.sums, context);
    }
}

pub fn compute_transpose<T: Scalar>(a: &Csr<T>) -> Csr<T> {
    let (offsets, indices, values) = to_sprs(a, Some).to_other_storage().into_raw_storage();
    Csr::new(a.cols(), a.rows(), offsets, indices, values.into_iter().flatten().collect()).unwrap()
}
