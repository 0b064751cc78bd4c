//! The single values of a scenario. Each is read from its text, so quotes make no difference.

use alloy_primitives::{Bytes, U256, hex};
use serde::Deserialize;

use crate::eth::{
    fork::{Fork, Network},
    header::Quantity,
};

/// An unsigned number: decimal or hex, with an optional unit, or a sum of such.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Number(pub U256);

pub const GWEI: u64 = 1_000_000_000;
pub const ETHER: u64 = GWEI * GWEI;

impl TryFrom<String> for Number {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let lower = text.to_ascii_lowercase();
        let sum = lower.split('+').try_fold(U256::ZERO, |sum, next| sum.checked_add(term(next)?));
        sum.map(Number).ok_or_else(|| {
            format!(
                "`{text:.80}` is not a whole number below 2^256; \
                 write it like 21000, 0x5208, 3 gwei or 1 ether + 5"
            )
        })
    }
}

fn term(text: &str) -> Option<U256> {
    let text = text.trim();
    let (digits, unit) = [("ether", ETHER), ("gwei", GWEI), ("wei", 1)]
        .into_iter()
        .find_map(|(name, unit)| Some((text.strip_suffix(name)?.trim_end(), unit)))
        .unwrap_or((text, 1));
    let (digits, radix) = digits.strip_prefix("0x").map_or((digits, 10), |digits| (digits, 16));
    digits.starts_with(|first: char| first.is_ascii_hexdigit()).then_some(())?;
    U256::from_str_radix(digits, radix).ok()?.checked_mul(U256::from(unit))
}

impl From<Number> for Quantity {
    fn from(number: Number) -> Quantity {
        Quantity(number.0)
    }
}

/// A [`Number`] that fits 64 bits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Small(pub u64);

impl TryFrom<String> for Small {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let Number(wide) = text.try_into()?;
        wide.try_into().map(Small).map_err(|_| format!("{wide} is too large; keep it below 2^64"))
    }
}

/// Bytes in hex. Spaces and line breaks may set the parts of a program apart.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Hex(pub Bytes);

impl TryFrom<String> for Hex {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let digits = text.to_ascii_lowercase().split_whitespace().collect::<String>();
        hex::decode(digits).map(|bytes| Hex(bytes.into())).map_err(|why| {
            format!("`{text:.80}` is not hex ({why}); write two digits a byte, like 0x6001")
        })
    }
}

/// The name of an account or a block, or an address. Letter case does not count.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "String")]
pub struct Name(pub String);

impl From<String> for Name {
    fn from(text: String) -> Name {
        Name(text.trim().to_lowercase())
    }
}

/// The one network with the DAO fork.
pub const DAO_NETWORK: &str = "HomesteadToDaoAt5";

/// A fork or a transition.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct ForkName(pub Network);

impl TryFrom<String> for ForkName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // Transition tools know the DAO fork only at block 5, and no merge by difficulty.
        let can_be_filled = |network: &Network| {
            !network.merges_by_difficulty()
                && (network.last != Fork::Dao || network.to_string() == DAO_NETWORK)
        };
        text.trim().parse().ok().filter(can_be_filled).map(ForkName).ok_or_else(|| {
            let known: Vec<_> =
                Fork::ALL.iter().filter(|&&it| it != Fork::Dao).map(|fork| fork.name()).collect();
            format!(
                "unknown fork `{text:.80}`; use one of {}, or a transition like \
                 CancunToPragueAtTime15k, BerlinToLondonAt5 or {DAO_NETWORK}",
                known.join(", ")
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Option<U256> {
        Number::try_from(text.to_owned()).ok().map(|number| number.0)
    }

    #[test]
    fn numbers_have_bases_units_and_sums() {
        for text in ["2000000005", "2_000_000_005", "0X77359405", "2 Gwei + 5", "2gwei+0x5 wei"] {
            assert_eq!(number(text), Some(U256::from(2_000_000_005u64)), "{text}");
        }
    }

    #[test]
    fn what_is_no_256_bit_number_is_refused() {
        let max = U256::MAX;
        let overflows = [format!("{max}0"), format!("{max} + 1"), format!("{max} gwei")];
        let malformed = ["", "0x", "_", "ether", "-1", "1.5", "1e3", "1 +", "1,000", "1 000"];
        for text in overflows.iter().map(String::as_str).chain(malformed) {
            assert_eq!(number(text), None, "{text}");
        }
        assert_eq!(number(&max.to_string()), Some(max));
    }
}
