//! WireX's own environment variables.

/// Its value, unless that is blank: CI systems give what is not set as an empty variable.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}
