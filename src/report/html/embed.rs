//! JSON inside a `<script>` element.

use serde::Serialize;
use serde_json::{Serializer, ser::Formatter};
use std::io::{self, Write};

/// Only `<` can end such an element, or open a comment in it.
struct WithoutTags;

impl Formatter for WithoutTags {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        mut text: &str,
    ) -> io::Result<()> {
        while let Some((before, after)) = text.split_once('<') {
            write!(out, r"{before}\u003c")?;
            text = after;
        }
        out.write_all(text.as_bytes())
    }
}

pub fn element(out: &mut dyn Write, id: &str, value: &impl Serialize) -> io::Result<()> {
    write!(out, r#"<script type="application/json" id="{id}">"#)?;
    json(out, value)?;
    writeln!(out, "</script>")
}

fn json(out: &mut dyn Write, value: &impl Serialize) -> serde_json::Result<()> {
    value.serialize(&mut Serializer::with_formatter(out, WithoutTags))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn text_survives_and_opens_no_tag() {
        let (value, mut out) = (json!({"<key": "</script><!--<<\"\\\0 é<"}), Vec::new());
        super::json(&mut out, &value).unwrap();
        assert!(!out.contains(&b'<') && !out.contains(&0));
        assert_eq!(serde_json::from_slice::<Value>(&out).unwrap(), value);
    }
}
