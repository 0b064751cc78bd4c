//! From an `--input` value to a folder of fixtures.
