use super::*;
use Call::*;

#[test]
fn the_unserved_head_comes_first_and_must_leave_the_client_syncing() {
    let new_head =
        || Play { condition: Condition::NewHead, serves_at: 202, knows_at: 204, ..play("vS") };
    assert_eq!(
        new_head().honestly().passes().calls[..2],
        [(0, UnservedHead), (200, NewPayload(1))]
    );
    for wrong in [Status::Valid, Status::Invalid] {
        new_head()
            .with(answering(UnservedHead, 0..1, status(wrong)))
            .fails(Cause::UnknownHeadJudged, "not SYNCING");
    }
}

#[test]
fn a_hang_up_is_followed_by_one_quick_redial_and_doubles_the_timeout() {
    let dropout = |serves_at| Play {
        condition: Condition::Dropout,
        hangs_up_at: 5,
        serves_at,
        knows_at: serves_at,
        ..play("vS")
    };
    assert_eq!(dropout(4000).honestly().passes().redials, [105, 3105]);
    dropout(90_000).honestly().passes();
    dropout(NEVER).honestly().fails(Cause::NoVerdict, "sync timeout of 120s");
}
