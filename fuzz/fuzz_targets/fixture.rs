//! A fixture file from its scan to its paths, and a group file.
#![no_main]

use wirex::corpus::{
    chain::{self, Announce, PathRules},
    entry::Reading,
    fixture::{Format, genesis::Genesis},
    load,
    scan::scan,
};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let rules = PathRules { min_blocks: 1, announce: Announce::Payload };
    let _ = Genesis::parse(file);
    for member in scan(file, rules, |_| None, None).unwrap_or_default() {
        let format = member.format_name.as_deref().and_then(Format::named);
        if let (Reading::Found(found), Some(format)) = (member.reading, format) {
            let text = file[found.bytes.start as usize..found.bytes.end as usize].to_vec();
            let _ =
                load::parse(&text.into(), format).and_then(|fixture| chain::paths(&fixture, rules));
        }
    }
});
