//! A checked reordering of rows or columns.

use crate::error::{Error, Result, check_length};

/// A reordering of `0..len`: the new index `i` takes the element at `order[i]`.
///
/// ```
/// use segsparse::Permutation;
///
/// let p = Permutation::new(vec![2, 0, 1])?;
/// assert_eq!(p.apply(&['a', 'b', 'c'])?, ['c', 'a', 'b']);
/// assert_eq!(p.inverse().apply(&['c', 'a', 'b'])?, ['a', 'b', 'c']);
/// # Ok::<(), segsparse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permutation {
    order: Vec<usize>,
}

impl Permutation {
    /// Takes the old index of each new position, after checking them in O(len).
    ///
    /// # Errors
    /// Unless `order` holds each number below its length once.
    pub fn new(order: Vec<usize>) -> Result<Self> {
        let mut is_used = vec![false; order.len()];
        for (position, &index) in order.iter().enumerate() {
            let cause = match is_used.get_mut(index).map(|is_used| std::mem::replace(is_used, true))
            {
                Some(false) => continue,
                Some(true) => "is repeated",
                None => "is out of range",
            };
            let len = order.len();
            return Err(Error::InvalidArgument(format!(
                "not a permutation of 0..{len}: {index}, at position {position}, {cause}"
            )));
        }
        Ok(Self { order })
    }

    /// The order that sorts `0..len` by `key`. Equal keys keep their order.
    pub fn sorting<K: Ord>(len: usize, mut key: impl FnMut(usize) -> K) -> Self {
        let mut order: Vec<_> = (0..len).collect();
        order.sort_by_cached_key(|&index| key(index));
        Self { order }
    }

    /// The old index of each new position.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// The permutation that undoes this one.
    #[must_use]
    pub fn inverse(&self) -> Self {
        let mut order = vec![0; self.order.len()];
        self.order.iter().enumerate().for_each(|(position, &index)| order[index] = position);
        Self { order }
    }

    /// `values` in the new order.
    ///
    /// # Errors
    /// If there is not one value per index.
    pub fn apply<E: Clone>(&self, values: &[E]) -> Result<Vec<E>> {
        check_length("the array to permute", values.len(), self.order.len())?;
        Ok(self.order.iter().map(|&index| values[index].clone()).collect())
    }
}
