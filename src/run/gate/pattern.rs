//! Entries that stand for many tests: a folder, or a name in which `*` is any text.

/// Test IDs have stars of their own, as in `2**256`. So stars between two letters or digits do
/// not make an entry a pattern.
pub fn is_pattern(entry: &str) -> bool {
    let is_wildcard = |(at, _)| {
        !(entry[..at].trim_end_matches('*').ends_with(char::is_alphanumeric)
            && entry[at..].trim_start_matches('*').starts_with(char::is_alphanumeric))
    };
    let starts_a_run = |&(at, _): &(usize, &str)| !entry[..at].ends_with('*');
    entry.ends_with('/') || entry.match_indices('*').filter(starts_a_run).any(is_wildcard)
}

/// Whether the pattern stands for all of `name`. A folder stands for everything below it.
pub fn matches(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(rest) = name.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let last = if pattern.ends_with('/') { Some("") } else { pieces.next_back() };
    let rest = pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1));
    rest.is_some_and(|rest| last.map_or(rest.is_empty(), |last| rest.ends_with(last)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn stars_of_a_test_id_make_no_pattern() {
        assert!(["tests/", "t::a*", "*-reth", "t::a[*]", "t/**/a"].into_iter().all(is_pattern));
        assert!(!["tests", "t::a[2**256]", "t::a[3*x]"].into_iter().any(is_pattern));
    }

    proptest! {
        #![proptest_config(crate::seeded_proptest())]

        #[test]
        fn a_pattern_means_what_its_regex_does(pattern in "[ab/*]{1,5}", name in "[ab/]{0,5}") {
            let end = if pattern.ends_with('/') { "" } else { "$" };
            let regex = fancy_regex::Regex::new(&format!("^{}{end}", pattern.replace('*', ".*")));
            prop_assert_eq!(matches(&pattern, &name), regex.unwrap().is_match(&*name).unwrap());
        }
    }
}
