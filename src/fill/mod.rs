//! YAML scenarios to fixtures.
