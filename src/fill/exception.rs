//! The names by which fixtures say why a block is invalid.

use serde::Deserialize;

/// Those that ethereum/execution-specs defines. Its consumers refuse a fixture with any other.
const DEFINED: &str = include_str!("exceptions.txt");

/// One or more names, joined by `|`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Exceptions(pub String);

fn defined(given: &str) -> Result<&'static str, String> {
    let given = format!("{:.200}", given.trim());
    DEFINED.lines().find(|name| name.eq_ignore_ascii_case(&given)).ok_or_else(|| {
        // The class is compared apart, so that a right name in the wrong class is found.
        let word = |name: &str| name.rsplit('.').next().unwrap_or(name).to_uppercase();
        let nearest =
            DEFINED.lines().min_by_key(|name| strsim::levenshtein(&word(name), &word(&given)));
        format!(
            "`{given}` is not an exception that upstream defines; the nearest is {}",
            nearest.unwrap_or_default()
        )
    })
}

impl TryFrom<String> for Exceptions {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let names = text.split('|').map(defined).collect::<Result<Vec<_>, _>>()?;
        Ok(Exceptions(names.join("|")))
    }
}
