//! The expressions of `-k` and `-m`: words joined by `and`, `or`, `not` and parentheses.

use std::iter::Peekable;

const MAX_NESTING: usize = 64;

/// A parsed expression.
#[derive(Debug, Clone)]
pub enum Expression {
    /// In lower case.
    Word(String),
    Not(Box<Expression>),
    All(Vec<Expression>),
    Any(Vec<Expression>),
}

type Tokens<'a> = Peekable<std::str::SplitWhitespace<'a>>;
type Parsed = Result<Expression, String>;

impl std::str::FromStr for Expression {
    type Err = String;

    /// An empty expression selects everything.
    fn from_str(text: &str) -> Parsed {
        let spaced = text.replace('(', " ( ").replace(')', " ) ");
        let mut tokens = spaced.split_whitespace().peekable();
        if tokens.peek().is_none() {
            return Ok(Expression::All(Vec::new()));
        }
        let expression = any(&mut tokens, 0)?;
        tokens
            .next()
            .map_or(Ok(expression), |extra| Err(format!("expected `and` or `or` before {extra:?}")))
    }
}

fn any(tokens: &mut Tokens, depth: usize) -> Parsed {
    let all = |tokens: &mut Tokens| {
        joined(tokens, "and", |tokens| operand(tokens, depth)).map(Expression::All)
    };
    joined(tokens, "or", all).map(Expression::Any)
}

fn joined(
    tokens: &mut Tokens,
    by: &str,
    part: impl Fn(&mut Tokens) -> Parsed,
) -> Result<Vec<Expression>, String> {
    let mut parts = vec![part(tokens)?];
    while tokens.next_if_eq(&by).is_some() {
        parts.push(part(tokens)?);
    }
    Ok(parts)
}

fn operand(tokens: &mut Tokens, depth: usize) -> Parsed {
    match tokens.next() {
        _ if depth > MAX_NESTING => Err(format!("nested deeper than {MAX_NESTING}, the limit")),
        Some("not") => Ok(Expression::Not(Box::new(operand(tokens, depth + 1)?))),
        Some("(") => {
            let inner = any(tokens, depth + 1)?;
            tokens.next_if_eq(&")").map(|_| inner).ok_or_else(|| "expected `)`".into())
        }
        Some(token @ ("and" | "or" | ")")) => Err(format!("expected a word before `{token}`")),
        Some(word) => Ok(Expression::Word(word.to_lowercase())),
        None => Err("expected a word at the end".into()),
    }
}

impl Expression {
    pub fn holds(&self, is_true: &impl Fn(&str) -> bool) -> bool {
        match self {
            Expression::Word(word) => is_true(word),
            Expression::Not(inner) => !inner.holds(is_true),
            Expression::All(parts) => parts.iter().all(|part| part.holds(is_true)),
            Expression::Any(parts) => parts.iter().any(|part| part.holds(is_true)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn evaluate(text: &str) -> Result<bool, String> {
        text.parse::<Expression>().map(|expression| expression.holds(&|word| word == "t"))
    }

    #[test]
    fn not_binds_tighter_than_and_than_or() {
        for (text, expected) in [
            ("", true),
            ("T or f and f", true),
            ("(t or f) and f", false),
            ("not f and f", false),
            ("not(f and f)", true),
        ] {
            assert_eq!(evaluate(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn mistakes_and_deep_nesting_are_refused() {
        let nested = |depth| format!("{}t{}", "(".repeat(depth), ")".repeat(depth));
        for text in [
            "t t",
            "t and",
            "(t",
            "t)",
            "or t",
            "and",
            "or",
            ")",
            &nested(65),
            &("not ".repeat(65) + "t"),
        ] {
            assert!(evaluate(text).is_err(), "{text}");
        }
        assert_eq!(evaluate(&nested(64)), Ok(true));
    }

    proptest! {
        #![proptest_config(crate::seeded_proptest())]

        #[test]
        fn negation_inverts_whatever_parses(text in r"((t|f|not|and|or|\(|\)) ){1,6}") {
            if let Ok(value) = evaluate(&text) {
                prop_assert_eq!(evaluate(&format!("not ({text})")), Ok(!value));
            }
        }
    }
}
