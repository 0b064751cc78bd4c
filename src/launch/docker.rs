//! Hive client images, run straight on Docker.
