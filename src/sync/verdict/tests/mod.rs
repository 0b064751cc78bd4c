//! The judge against made-up clients, on made-up time. Times are in milliseconds.

use alloy_primitives::{B256, U64};
use std::sync::Arc;

use super::*;
use crate::client::rpc::types::ErrorObject;
use crate::corpus::chain::sample::{self, BY_HASH, DEFAULT_RULES, hash};
use crate::util::text::Excerpt;

type Reply = Result<Answer, RpcError>;

fn status(status: Status) -> Reply {
    Ok(Answer::Status(PayloadStatus { status, latest_valid_hash: None, validation_error: None }))
}

fn invalid(latest_valid_hash: B256) -> Reply {
    let (latest_valid_hash, validation_error) = (Some(latest_valid_hash), Some(Excerpt::of("why")));
    Ok(Answer::Status(PayloadStatus {
        status: Status::Invalid,
        latest_valid_hash,
        validation_error,
    }))
}

fn block(hash: B256, state_root: B256) -> Reply {
    Ok(Answer::Block(Some(BlockSummary { hash, number: U64::ZERO, state_root: Some(state_root) })))
}

fn error(code: i64, text: &str) -> Reply {
    Err(RpcError::Refused(ErrorObject { code, text: Excerpt::of(text) }))
}

/// A correct client that fetches everything at `serves_at`, and has its verdict at `knows_at`.
struct Play {
    path: ChainPath,
    genesis: Arc<Block>,
    timing: Timing,
    asks_at: u64,
    serves_at: u64,
    serves_bodies: bool,
    knows_at: u64,
    /// How long each call takes.
    latency: u64,
    fetches_heads: bool,
    condition: Condition,
    hangs_up_at: u64,
}

const NEVER: u64 = u64::MAX;

struct Played {
    verdict: Result<(), Failure>,
    ended: u64,
    calls: Vec<(u64, Call)>,
    redials: Vec<u64>,
    notes: String,
    phases: Vec<&'static str>,
}

fn play(shape: &str) -> Play {
    Play {
        path: sample::path(1, shape, DEFAULT_RULES),
        genesis: sample::genesis(),
        timing: crate::sync::options::Options::default().timing(),
        asks_at: 2,
        serves_at: 2,
        serves_bodies: true,
        knows_at: 4,
        latency: 0,
        fetches_heads: false,
        condition: Condition::Plain,
        hangs_up_at: NEVER,
    }
}

fn by_hash(shape: &str) -> Play {
    Play { path: sample::path(1, shape, BY_HASH), ..play(shape) }
}

fn proof_of_work(shape: &str) -> Play {
    Play { path: sample::rlp_path(shape, true), ..play(shape) }
}

/// A post-merge RLP fixture.
fn plain(shape: &str) -> Play {
    Play { path: sample::rlp_path(shape, false), ..play(shape) }
}

impl Play {
    fn honest(&self, now: u64, call: Call) -> Reply {
        let blocks = self.path.blocks();
        let valid = blocks.iter().take_while(|block| !block.is_invalid()).count();
        let knows = now >= self.knows_at;
        match call {
            Call::NewPayload(_) | Call::Forkchoice(_) if !knows => status(Status::Syncing),
            Call::NewPayload(index) | Call::Forkchoice(index) if index < valid => {
                status(Status::Valid)
            }
            Call::NewPayload(_) | Call::Forkchoice(_) => invalid(hash(1, valid as u64)),
            Call::BlockByHash(index) | Call::BlockByNumber(index) if knows && index < valid => {
                block(blocks[index].wire.hash, B256::ZERO)
            }
            Call::Latest if knows => block(hash(1, valid as u64), B256::ZERO),
            Call::UnservedHead => status(Status::Syncing),
            Call::BadBlocks => Ok(Answer::Hashes(Vec::new())),
            _ => Ok(Answer::Block(None)),
        }
    }

    fn honestly(self) -> Played {
        self.with(|_, _| None)
    }

    /// `fault` replaces the answers for which it has one.
    fn with(self, fault: impl Fn(u64, Call) -> Option<Reply>) -> Played {
        let mut judge = Judge::new(&self.path, &self.genesis, self.timing, self.fetches_heads)
            .under(self.condition);
        let (mut now, mut answer, mut served) = (0, None, Served::default());
        let (mut calls, mut redials, mut phases) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..100_000 {
            if now >= self.serves_at {
                served.headers.extend(self.path.blocks().iter().map(|block| block.wire.hash));
                served.bodies.extend(served.headers.iter().filter(|_| self.serves_bodies));
            }
            let wire = Wire {
                served: &served,
                has_asked: now >= self.asks_at,
                has_asked_in_vain: false,
                has_hung_up: now >= self.hangs_up_at,
            };
            let millis = |at: Duration| at.as_nanos().div_ceil(1_000_000) as u64;
            match judge.step(Duration::from_millis(now), answer.take(), wire) {
                Action::Done(verdict) => {
                    phases.dedup();
                    return Played {
                        verdict,
                        ended: now,
                        calls,
                        redials,
                        notes: judge.notes.join("\n"),

                        phases,
                    };
                }
                Action::Redial => redials.push(now),
                Action::Wait(until) => {
                    now = millis(until)
                        .min(if now < self.serves_at { self.serves_at } else { NEVER })
                        .max(now)
                }
                Action::Call(call, at) => {
                    now = now.max(millis(at));
                    calls.push((now, call));
                    answer = Some(fault(now, call).unwrap_or_else(|| self.honest(now, call)));
                    now += self.latency;
                }
            }
            phases.push(judge.phase());
        }
        panic!("the judge never ends");
    }
}

impl Played {
    #[track_caller]
    fn passes(self) -> Played {
        assert_eq!(self.verdict, Ok(()));
        self
    }

    #[track_caller]
    fn fails(self, cause: Cause, text: &str) -> Played {
        let failure = self.verdict.as_ref().expect_err("it passed");
        assert_eq!(failure.cause, cause, "{}", failure.message);
        assert!(failure.message.contains(text), "{}", failure.message);
        self
    }

    #[track_caller]
    fn at(self, ended: u64) -> Played {
        assert_eq!(self.ended, ended);
        self
    }

    fn times(&self, wanted: Call) -> Vec<u64> {
        self.calls.iter().filter(|&&(_, call)| call == wanted).map(|&(at, _)| at).collect()
    }
}

/// A fault that gives `reply` to one kind of call, during a span of time.
fn answering(
    wanted: Call,
    span: std::ops::Range<u64>,
    reply: Reply,
) -> impl Fn(u64, Call) -> Option<Reply> {
    move |now, call| (call == wanted && span.contains(&now)).then(|| reply.clone())
}

mod by_name;
mod conditions;
mod rejections;
mod steps;
mod valid;
