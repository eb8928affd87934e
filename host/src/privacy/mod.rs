//! The folder rules of `privacy.projects`, and what they let through.

mod credentials;
mod disk;
mod examiner;
mod path;
mod rule;
mod spelling;

pub use examiner::Examiner;
pub use path::ComparablePath;
pub use rule::{Rule, digest_of};
pub use spelling::{listed_paths, readings, rule_path_for};

#[cfg(test)]
mod tests;
