//! What a green run covers: what each client was seen to do, and what no test made it do.

use std::collections::{BTreeMap, BTreeSet};

use crate::run::event::TestResult;
use crate::sync::{
    condition::Condition,
    exercised::{Exercised, ServedItems},
    variant::BalMode,
};
use crate::util::text::{counted, one_line};

/// The sum over one client's tests that were judged.
#[derive(Debug, Default)]
pub struct Coverage {
    tests: BTreeMap<Condition, usize>,
    bal_modes: BTreeSet<BalMode>,
    sum: Exercised,
}

impl Coverage {
    pub fn add(&mut self, result: &TestResult, exercised: &Exercised) {
        *self.tests.entry(result.variant.condition).or_default() += 1;
        self.bal_modes.extend(result.variant.bal);
        self.sum.add(exercised);
    }

    /// One line for what was exercised, and one for what was not.
    pub fn lines(&self, client: &str) -> impl Iterator<Item = String> {
        let parts = [("Exercised", self.seen()), ("Not exercised", self.missing())];
        let parts = parts.into_iter().filter(|(_, facts)| !facts.is_empty());
        parts.map(move |(title, facts)| {
            format!("{title} on {}: {}.", one_line(client), facts.join("; "))
        })
    }

    fn seen(&self) -> Vec<String> {
        let sum = &self.sum;
        let tests = self.tests.iter().map(|(condition, count)| format!("{count} {condition}"));
        let versions = sum.eth.iter().map(|version| format!("eth/{version}"));
        let reorgs = format!("{}, up to {} deep", count(sum.reorgs, "reorg"), sum.reorg_depth);
        let facts = [
            (true, format!("tests: {}", Vec::from_iter(tests).join(", "))),
            (true, format!("chains of up to {}", count(sum.blocks, "block"))),
            (sum.batch > 0, format!("batches of up to {}", count(sum.batch, "block"))),
            (sum.reorgs > 0, reorgs),
            (sum.redials > 0, count(sum.redials, "redial")),
            (!sum.eth.is_empty(), Vec::from_iter(versions).join(", ")),
            (sum.asked_for_bals, "it asked for access lists".into()),
            (sum.served.headers > 0, format!("it served {}", items(sum.served))),
            (
                sum.withheld != ServedItems::default(),
                format!("it withheld {}", items(sum.withheld)),
            ),
        ];
        facts.into_iter().filter_map(|(holds, fact)| holds.then_some(fact)).collect()
    }

    fn missing(&self) -> Vec<String> {
        let sum = &self.sum;
        let absent = Condition::ALL.into_iter().filter(|it| !self.tests.contains_key(it));
        let conditions = Vec::from_iter(absent.map(Condition::name)).join(",");
        let access_lists = match self.bal_modes.last() {
            None => "access lists (tests from Amsterdam on)",
            _ if !sum.asked_for_bals => "access lists, which it never asked for",
            _ => "served access lists (--wirex-bals served)",
        };
        let got_lists = sum.asked_for_bals && self.bal_modes.contains(&BalMode::Served);
        let facts = [
            (!conditions.is_empty(), format!("other conditions (--condition {conditions})")),
            (sum.served.headers == 0, "serving the chain (--verify-serving)".into()),
            (sum.reorgs == 0, "reorgs (a scenario with steps, as in --input bundled)".into()),
            (!got_lists, access_lists.into()),
        ];
        facts.into_iter().filter_map(|(holds, fact)| holds.then_some(fact)).collect()
    }
}

fn count(number: u64, noun: &str) -> String {
    counted(number.try_into().unwrap_or(usize::MAX), noun)
}

fn items(ServedItems { headers, bodies, receipts, bals }: ServedItems) -> String {
    let kinds =
        [(headers, "headers"), (bodies, "bodies"), (receipts, "receipts"), (bals, "access lists")];
    let present = kinds.into_iter().filter(|&(blocks, _)| blocks > 0);
    Vec::from_iter(present.map(|(blocks, kind)| format!("{kind} of {}", count(blocks, "block"))))
        .join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(tests: &[Condition], bal_modes: &[BalMode], sum: Exercised) -> Vec<String> {
        let tests = tests.iter().map(|&condition| (condition, 2)).collect();
        let coverage = Coverage { tests, bal_modes: bal_modes.iter().copied().collect(), sum };
        coverage.lines("besu").collect()
    }

    #[test]
    fn a_plain_run_names_the_options_that_would_cover_more() {
        let sum = Exercised { blocks: 2, batch: 1, eth: vec![71], ..Exercised::default() };
        assert_eq!(
            lines(&[Condition::Plain], &[BalMode::Withheld, BalMode::Served], sum),
            [
                "Exercised on besu: tests: 2 plain; chains of up to 2 blocks; batches of up to 1 block; eth/71.",
                "Not exercised on besu: other conditions (--condition catch-up,trickle,dropout,new-head); \
                 serving the chain (--verify-serving); reorgs (a scenario with steps, as in --input bundled); \
                 access lists, which it never asked for."
            ]
        );
    }

    #[test]
    fn a_run_of_everything_lacks_nothing() {
        let served = ServedItems { headers: 3, bodies: 3, receipts: 2, bals: 0 };
        let withheld = ServedItems { receipts: 1, ..ServedItems::default() };
        let sum = Exercised {
            blocks: 40,
            batch: 39,
            reorgs: 5,
            reorg_depth: 33,
            redials: 1,
            eth: vec![68, 72],
            asked_for_bals: true,
            served,
            withheld,
        };
        assert_eq!(
            lines(&Condition::ALL, &[BalMode::Served], sum),
            [
                "Exercised on besu: tests: 2 plain, 2 catch-up, 2 trickle, 2 dropout, 2 new-head; chains of up to 40 blocks; \
              batches of up to 39 blocks; 5 reorgs, up to 33 deep; 1 redial; eth/68, eth/72; it asked for access lists; \
              it served headers of 3 blocks, bodies of 3 blocks, receipts of 2 blocks; it withheld receipts of 1 block."
            ]
        );
    }
}
