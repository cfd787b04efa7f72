//! serde: matrices as structs of their arrays. Deserialising validates them.
//!
//! Each struct starts with a format version and the name of its value type, so that a binary
//! format cannot read one type's bytes as another's. `tests/interop.rs` pins the format.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::{Error, Result};
use crate::matrix::{Coo, Csr, Csr5, CsrView, Permutation};
use crate::scalar::{ElementType, Value};

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Csr", deny_unknown_fields)]
struct CsrRecord<'a, T: Clone> {
    version: u32,
    value_type: Cow<'a, str>,
    rows: usize,
    cols: usize,
    offsets: Cow<'a, [usize]>,
    indices: Cow<'a, [u32]>,
    values: Cow<'a, [T]>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Coo", deny_unknown_fields)]
struct CooRecord<'a, T: Clone> {
    version: u32,
    value_type: Cow<'a, str>,
    rows: usize,
    cols: usize,
    row_indices: Cow<'a, [u32]>,
    col_indices: Cow<'a, [u32]>,
    values: Cow<'a, [T]>,
}

/// These names are stored, so they do not follow `Display`.
fn get_type_name<T: Value>() -> &'static str {
    match T::TYPE {
        ElementType::Bool => "bool",
        ElementType::U32 => "u32",
        ElementType::I32 => "i32",
        ElementType::U64 => "u64",
        ElementType::I64 => "i64",
        ElementType::F32 => "f32",
        ElementType::F64 => "f64",
        ElementType::Complex32 => "complex_f32",
        ElementType::Complex64 => "complex_f64",
    }
}

fn check_header<T: Value>(version: u32, value_type: &str) -> Result<()> {
    let expected_type = get_type_name::<T>();
    let reason = if version != FORMAT_VERSION {
        format!("the format version is {version}, but this release reads {FORMAT_VERSION}")
    } else if value_type != expected_type {
        format!("the stored value_type is {value_type}, but {expected_type} was requested")
    } else {
        return Ok(());
    };
    Err(Error::InvalidFile(reason))
}

impl<T: Value + Serialize> Serialize for CsrView<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let record = CsrRecord {
            version: FORMAT_VERSION,
            value_type: get_type_name::<T>().into(),
            rows: self.rows(),
            cols: self.cols(),
            offsets: self.offsets().into(),
            indices: self.indices().into(),
            values: self.values().into(),
        };
        record.serialize(serializer)
    }
}

impl<T: Value + Serialize> Serialize for Csr<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.view().serialize(serializer)
    }
}

impl<'de, T: Value + Deserialize<'de>> Deserialize<'de> for Csr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let CsrRecord { version, value_type, rows, cols, offsets, indices, values } =
            CsrRecord::<T>::deserialize(deserializer)?;
        check_header::<T>(version, &value_type)
            .and_then(|()| Self::new(rows, cols, offsets.into(), indices.into(), values.into()))
            .map_err(D::Error::custom)
    }
}

/// As [`Csr`], so that stored data does not depend on the tile layout.
impl<T: Value + Serialize> Serialize for Csr5<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_csr().map_err(S::Error::custom)?.serialize(serializer)
    }
}

impl<'de, T: Value + Deserialize<'de>> Deserialize<'de> for Csr5<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_csr(&Csr::<T>::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl<T: Value + Serialize> Serialize for Coo<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let record = CooRecord {
            version: FORMAT_VERSION,
            value_type: get_type_name::<T>().into(),
            rows: self.shape().0,
            cols: self.shape().1,
            row_indices: self.row_indices().into(),
            col_indices: self.col_indices().into(),
            values: self.values().into(),
        };
        record.serialize(serializer)
    }
}

impl<'de, T: Value + Deserialize<'de>> Deserialize<'de> for Coo<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let CooRecord { version, value_type, rows, cols, row_indices, col_indices, values } =
            CooRecord::<T>::deserialize(deserializer)?;
        check_header::<T>(version, &value_type).map_err(D::Error::custom)?;
        Self::from_arrays(rows, cols, row_indices.into(), col_indices.into(), values.into())
            .map_err(D::Error::custom)
    }
}

/// The sequence [`order`](Permutation::order).
impl Serialize for Permutation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.order().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Permutation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Vec::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
