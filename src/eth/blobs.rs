//! Blob parameters, and the price of blob gas that follows from them (EIP-4844, EIP-7918).

use alloy_primitives::U256;

const GAS_PER_BLOB: u64 = 1 << 17;
/// A blob costs at least as much as this much execution gas.
const BLOB_BASE_COST: u64 = 1 << 13;

/// One entry of the blob schedule.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Blobs {
    pub target: u64,
    pub max: u64,
    pub update_fraction: u64,
}

impl Blobs {
    /// The price of one unit of blob gas, unless it is too high to work out.
    pub fn price(self, excess: U256) -> Option<U256> {
        let fraction = U256::from(self.update_fraction);
        let (mut sum, mut term, mut divisor) = (U256::ZERO, fraction, fraction);
        while !term.is_zero() {
            sum = sum.checked_add(term)?;
            term = term.checked_mul(excess)? / divisor;
            divisor += fraction;
        }
        sum.checked_div(fraction)
    }

    /// An excess that gives exactly `price`. High prices rise in steps, so there may be none.
    pub fn excess_at(self, price: U256) -> Option<U256> {
        let (mut low, mut high) = (U256::ZERO, U256::from(u64::MAX));
        while low < high {
            let middle = (low + high) >> 1;
            if self.price(middle).is_some_and(|found| found < price) {
                low = middle + U256::ONE;
            } else {
                high = middle;
            }
        }
        (self.price(low) == Some(price)).then_some(low)
    }

    /// The excess blob gas after a block with this `excess` and `used` blob gas. `base_fee` is
    /// that block's, on forks where it sets a floor for the price of blobs.
    pub fn next_excess(self, excess: U256, used: U256, base_fee: Option<U256>) -> Option<U256> {
        let (target, max) = (U256::from(self.target), U256::from(self.max));
        let total = excess.checked_add(used)?;
        let Some(above_target) = total.checked_sub(target * U256::from(GAS_PER_BLOB)) else {
            return Some(U256::ZERO);
        };
        let floor = base_fee.unwrap_or_default().saturating_mul(U256::from(BLOB_BASE_COST));
        if floor <= self.price(excess)?.saturating_mul(U256::from(GAS_PER_BLOB)) {
            return Some(above_target);
        }
        excess.checked_add(used.checked_mul(max.checked_sub(target)?)?.checked_div(max)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const CANCUN: Blobs = Blobs { target: 3, max: 6, update_fraction: 3_338_477 };

    #[test]
    fn the_price_is_e_to_the_excess_over_the_fraction() {
        let price = |times: u64| CANCUN.price(U256::from(times * CANCUN.update_fraction));
        assert_eq!([0, 1, 10].map(price), [1, 2, 22026].map(|it| Some(U256::from(it))));
        assert_eq!(price(1024), None);
    }

    #[test]
    fn the_excess_falls_by_the_target_unless_the_price_is_below_its_floor() {
        let gas = |blobs: u64| U256::from(blobs * GAS_PER_BLOB);
        let next = |excess, used, base_fee: u64| {
            CANCUN.next_excess(gas(excess), gas(used), Some(U256::from(base_fee)))
        };
        assert_eq!([next(1, 1, 17), next(5, 2, 16), next(5, 2, 17)], [0, 4, 6].map(gas).map(Some));
    }

    proptest! {
        #![proptest_config(crate::seeded_proptest())]

        #[test]
        fn an_excess_is_found_for_every_price_that_occurs(excess in 0..200_000_000u64) {
            let price = CANCUN.price(U256::from(excess)).unwrap();
            prop_assert_eq!(CANCUN.price(CANCUN.excess_at(price).unwrap()), Some(price));
        }
    }
}
