//! The faults, and when they apply.

use alloy_primitives::B256;
use clap::{Args, ValueEnum};
use std::{
    fs::File,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
};

use crate::{call::Call, verdicts::Verdicts};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Fault {
    // In answers, on either backend.
    AcceptsAtOnce,
    AcceptsAfterSync,
    AcceptsInForkchoice,
    RejectsUnseen,
    /// Answers the first call with `INVALID`, and syncs all the same
    RejectsBeforeFetching,
    /// Answers `INVALID` for every head that it holds
    RejectsWhatItHolds,
    /// Answers `INVALID` for the head, and truly for the blocks below it
    RejectsTarget,
    RejectsAfterSync,
    RejectsParent,
    ForeignLatestValidHash,
    ZeroLatestValidHash,
    NullLatestValidHash,
    InvalidBlockHash,
    WrongErrorCode,
    NoErrorCode,
    StaysAtGenesis,
    WrongStateRoot,
    WrongReceipts,
    NeverConfirms,
    StaysSyncing,
    /// Stays `SYNCING` in every later test too
    Wedges,
    IgnoresHeads,
    RefusesOnlyUpdates,
    IgnoresFirstAnnouncement,
    BusyOnce,
    FailsForkchoice,
    HasNoLatest,
    /// Rejects a head that is more than 32 blocks above its own
    RejectsFarHeads,
    BuildsNothing,
    HasNoTestingApi,
    // In ports, HTTP and the process, on either backend.
    Hangs,
    Crashes,
    AnswersEndlessly,
    AnswersHtml,
    OpensEnginePortLate,
    RefusesFirstCalls,
    // geth only.
    OpensPeerPortLate,
    DropsPeerOnce,
    /// Between a passed sync and the next test
    DropsIdlePeer,
    RefusesRedials,
    WrongGenesis,
    // In what geth serves.
    ServesNoHeaders,
    ServesWrongHeaders,
    ServesOnlyUpwards,
    ServesWrongBodies,
    ServesWrongReceipts,
    /// Leaves out the flag that eth/70 added
    ServesOldReceipts,
    IgnoresReceiptIndex,
    /// Rightly serves one receipt in each response
    PagesReceipts,
    ServesWrongBals,
    WithholdsBals,
    // Scripted only.
    ExpectsWholeResponses,
    GivesUpAfterHangUp,
    SticksToFirstHead,
    FetchesNothing,
    SkipsBodies,
    RefetchesBodies,
    HasAnotherNetworkId,
    TrustsServedBals,
    HangsUpWithoutBals,
    AsksForReceipts,
    AsksAbsurdly,
    SendsBadMac,
    SendsSnappyBomb,
    SendsBrokenRequest,
}

#[derive(Args)]
pub struct Script {
    /// A fault to commit; repeatable
    #[arg(long = "fault", value_name = "FAULT")]
    faults: Vec<Fault>,
    /// Commit faults only in the test with this head
    #[arg(long, value_name = "HASH")]
    on_head: Option<B256>,
    /// Commit faults only in each client's n-th test, from 1
    #[arg(long, value_name = "N")]
    on_test: Option<usize>,
    /// Commit faults only while this file is missing; the first client makes it
    #[arg(long, value_name = "FILE")]
    once: Option<PathBuf>,
}

/// The current test, as far as a client can tell.
#[derive(Debug, Clone, Copy, Default)]
pub struct Test {
    number: usize,
    pub head: B256,
    pub is_on_parent: bool,
    pub has_payload: bool,
    /// Those that came before the current call.
    pub forkchoice_updates: usize,
    pub reads_of_latest: usize,
    pub was_syncing: bool,
    pub was_refused: bool,
    has_dropped_peer: bool,
    pub is_wedged: bool,
}

pub struct Faults {
    script: Script,
    verdicts: Arc<Verdicts>,
    test: Mutex<Test>,
    pub drops_idle_peer: tokio::sync::Notify,
}

impl Faults {
    pub fn new(mut script: Script, verdicts: Arc<Verdicts>) -> Faults {
        if script.once.as_ref().is_some_and(|file| File::create_new(file).is_err()) {
            script.faults.clear();
        }
        Faults { script, verdicts, test: Mutex::default(), drops_idle_peer: Default::default() }
    }

    pub fn test(&self) -> MutexGuard<'_, Test> {
        wirex::util::lock::lock(&self.test)
    }

    /// A new head begins a test, unless it is the invalid block or its parent, after a rejection.
    pub fn follow(&self, call: &Call) {
        let Some(head) = call.announced() else { return };
        let test = &mut *self.test();
        if head != test.head {
            if test.was_refused && self.verdicts.parents_of_invalid.contains(&head) {
                test.is_on_parent = true;
            } else if !(test.was_refused && self.verdicts.invalid.contains(&head)) {
                let (number, is_wedged) = (test.number + 1, test.is_wedged);
                *test = Test { number, head, is_wedged, ..Test::default() };
            }
        }
        test.has_payload |= matches!(call, Call::NewPayload(_));
        test.is_wedged |= self.applies(test) && self.script.faults.contains(&Fault::Wedges);
    }

    fn applies(&self, test: &Test) -> bool {
        self.script.on_head.is_none_or(|head| head == test.head)
            && self.script.on_test.is_none_or(|number| number == test.number)
    }

    /// The faults to commit now.
    pub fn active(&self) -> &[Fault] {
        let test = *self.test();
        match (test.is_wedged, self.applies(&test)) {
            (true, _) => &[Fault::StaysSyncing],
            (_, true) => &self.script.faults,
            _ => &[],
        }
    }

    /// True once in a test, after its announcement.
    pub fn drops_peer_now(&self) -> bool {
        self.has(Fault::DropsPeerOnce) && {
            let mut test = self.test();
            test.number > 0 && !std::mem::replace(&mut test.has_dropped_peer, true)
        }
    }

    pub fn has(&self, fault: Fault) -> bool {
        self.active().contains(&fault)
    }
}
