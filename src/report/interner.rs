//! Numbers for values that many results share.

use std::{collections::HashMap, hash::Hash, ops::Index};

/// Gives equal values the same number, counting from 0.
#[derive(Debug)]
pub struct Interner<T> {
    numbers: HashMap<T, u32>,
    /// In the order of their numbers.
    pub values: Vec<T>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Interner { numbers: HashMap::new(), values: Vec::new() }
    }
}

impl<T: Clone + Eq + Hash> Interner<T> {
    pub fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }
}

impl<T> Index<u32> for Interner<T> {
    type Output = T;

    fn index(&self, number: u32) -> &T {
        &self.values[number as usize]
    }
}
