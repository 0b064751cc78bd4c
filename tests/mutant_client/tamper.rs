//! The faults that change answers.

use alloy_primitives::B256;
use serde_json::{Value, json};

use crate::{
    call::{Answer, Call, error},
    fault::{Fault, Test},
};

/// An answer that is given without asking the backend.
pub fn intercept(fault: Fault, call: &Call, test: &Test) -> Option<Answer> {
    call.announced()?;
    let is_forkchoice = matches!(call, Call::Forkchoice(_));
    let is_first = test.forkchoice_updates == 0;
    Some(match fault {
        Fault::RejectsUnseen => Ok(call.status("INVALID", None)),
        Fault::IgnoresHeads => Ok(call.status("SYNCING", None)),
        Fault::IgnoresFirstAnnouncement if is_first => Ok(call.status("SYNCING", None)),
        Fault::BusyOnce if is_forkchoice && is_first => error(-32000, "beacon syncer reorging"),
        Fault::FailsForkchoice if is_forkchoice => error(-32603, "database closed"),
        _ => return None,
    })
}

/// The status in the answer to an Engine API call.
pub fn status_of(answer: &Answer) -> Option<&str> {
    let result = answer.as_ref().ok()?;
    result.get("payloadStatus").unwrap_or(result)["status"].as_str()
}

/// What becomes of the backend's answer.
pub fn alter(fault: Fault, call: &Call, test: &Test, answer: Answer) -> Answer {
    match (fault, call, answer) {
        (Fault::WrongErrorCode, Call::NewPayload(_), Err(_)) => error(-32603, "internal error"),
        (Fault::NoErrorCode, Call::NewPayload(_), Err(_)) => Ok(call.status("INVALID", None)),
        (Fault::StaysSyncing | Fault::RejectsAfterSync, Call::BlockByHash(_), _) => Ok(Value::Null),
        (Fault::BuildsNothing, Call::GetPayload, _) => error(-38001, "Unknown payload"),
        (Fault::HasNoTestingApi, Call::BuildBlock, _) => error(-32601, "no such method"),
        (Fault::HasNoLatest, Call::BlockByNumber(None), _) => Ok(Value::Null),
        (Fault::WrongStateRoot, Call::BlockByNumber(_), Ok(mut block)) => {
            block["stateRoot"] = json!(B256::repeat_byte(0x11));
            Ok(block)
        }
        (Fault::WrongReceipts, Call::Receipts, Ok(mut receipts)) => {
            let all = receipts.as_array_mut().into_iter().flatten();
            all.for_each(|receipt| receipt["logs"] = json!([]));
            Ok(receipts)
        }
        (_, _, answer) => {
            let changed = status_of(&answer).and_then(|it| wrong_status(fault, call, test, it));
            changed.map_or(answer, |(status, latest_valid)| Ok(call.status(status, latest_valid)))
        }
    }
}

fn wrong_status(
    fault: Fault,
    call: &Call,
    test: &Test,
    status: &str,
) -> Option<(&'static str, Option<B256>)> {
    let is_forkchoice = matches!(call, Call::Forkchoice(_));
    let carries_verdict = is_forkchoice != test.has_payload;
    Some(match (fault, status) {
        (Fault::AcceptsAtOnce, _) if carries_verdict => ("VALID", None),
        (Fault::AcceptsAfterSync, "INVALID") => ("VALID", None),
        (Fault::AcceptsInForkchoice, _) if is_forkchoice => ("VALID", None),
        (Fault::RejectsAfterSync, "VALID") if test.was_syncing => ("INVALID", None),
        (Fault::RejectsBeforeFetching, "SYNCING")
            if carries_verdict && test.forkchoice_updates == usize::from(is_forkchoice) =>
        {
            ("INVALID", None)
        }
        (Fault::RejectsTarget, "VALID")
            if let Call::NewPayload(it) = call
                && it.block_hash == test.head =>
        {
            ("INVALID", Some(it.parent_hash))
        }
        (Fault::RejectsFarHeads, "SYNCING") if matches!(call, Call::NewPayload(it) if it.block_number > 32) => {
            ("INVALID", None)
        }
        (Fault::RejectsWhatItHolds, "VALID") => ("INVALID", None),
        (Fault::RefusesOnlyUpdates, "INVALID") if !is_forkchoice => ("ACCEPTED", None),
        (Fault::RejectsParent, _) if test.is_on_parent => ("INVALID", None),
        (Fault::ForeignLatestValidHash, "INVALID") => ("INVALID", Some(B256::repeat_byte(0x11))),
        (Fault::ZeroLatestValidHash, "INVALID") => ("INVALID", Some(B256::ZERO)),
        (Fault::NullLatestValidHash, "INVALID") => ("INVALID", None),
        (Fault::InvalidBlockHash, "INVALID") => ("INVALID_BLOCK_HASH", None),
        (Fault::NeverConfirms, "VALID") if is_forkchoice => ("SYNCING", None),
        (Fault::StaysSyncing, _) => ("SYNCING", None),
        _ => return None,
    })
}
