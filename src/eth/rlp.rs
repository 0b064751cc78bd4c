//! RLP lists whose items are already encoded, and stay as they are: tests hold malformed ones.

use alloy_rlp::{Header, PayloadView};

/// Wraps encoded items in a list.
pub fn list<T: AsRef<[u8]>>(items: &[T]) -> Vec<u8> {
    let mut out = open_list(items.iter().map(|item| item.as_ref().len()).sum());
    for item in items {
        out.extend_from_slice(item.as_ref());
    }
    out
}

/// A list's prefix, with room for the items that the caller appends.
pub fn open_list(payload_length: usize) -> Vec<u8> {
    let header = Header { list: true, payload_length };
    let mut out = Vec::with_capacity(header.length_with_payload());
    header.encode(&mut out);
    out
}

/// The encoded items of the list that fills `bytes`.
pub fn items(mut bytes: &[u8]) -> alloy_rlp::Result<Vec<&[u8]>> {
    match Header::decode_raw(&mut bytes)? {
        PayloadView::List(items) if bytes.is_empty() => Ok(items),
        PayloadView::List(_) => Err(alloy_rlp::Error::UnexpectedLength),
        PayloadView::String(_) => Err(alloy_rlp::Error::UnexpectedString),
    }
}

/// Whether an encoded item is a list, going by its first byte.
pub fn is_list(item: &[u8]) -> bool {
    item.first().is_some_and(|&first| first >= alloy_rlp::EMPTY_LIST_CODE)
}
