//! What a reader finds in a session's log. One fold makes claims of these, and usage is summed from the same.

use jiff::Timestamp;

use crate::{Activity, Failure, Limits, PlanSignal, Response, Tier};

/// Takes each event as it is found.
pub type Emit<'a> = &'a mut dyn FnMut(Event<'_>);

/// Text is passed as the log has it. The fold cleans and shortens it.
#[derive(Clone, Debug, PartialEq)]
pub enum Event<'a> {
    /// The session was created.
    Began(Timestamp),
    /// It works in this folder from now on. A relative path in a later call starts here.
    Folder(&'a str),
    /// The log is a subagent's, and counts for the session with this id. Needed only if its path does not tell.
    PartOf(&'a str),
    Title(&'a str),
    /// The model that the session itself uses from now on.
    Model(&'a str),
    Effort(Option<&'a str>),
    Tier(Tier),

    /// The user has sent a prompt.
    TurnBegan(Timestamp),
    /// What it does while no call is pending. A subagent that is `Kind::Idle` counts until its session's turn ends.
    Doing(Activity, Timestamp),
    /// It is still at work, on whatever it was doing between calls.
    Continued(Timestamp),
    /// A call whose activity is `Kind::Waiting` is a question for the user.
    CallBegan(CallId<'a>, Activity, Timestamp),
    CallEnded(CallId<'a>, Timestamp),
    /// A call has returned while its command goes on running.
    CallLeftRunning(CallId<'a>, Timestamp),
    /// A call that waits for the command that was last left running.
    CallWaits(CallId<'a>, Timestamp),
    /// The pending calls will get no result.
    CallsDropped,
    /// The user is asked for a permission. It ends with `ApprovalEnded`, or with the turn.
    ApprovalAsked(Timestamp),
    ApprovalEnded(Timestamp),
    /// A reply that finishes the turn unless more follows, in a log that does not mark the ends of turns.
    Replied(Timestamp),
    /// The agent has finished the turn.
    TurnEnded(Timestamp),
    /// The user has interrupted the turn, refused a call or left. It is neither done nor failed.
    TurnStopped(Timestamp),
    /// The turn has ended in an error or at a limit.
    TurnFailed(Failure, Timestamp),
    /// Something else happened that counts as activity.
    Active(Timestamp),

    Billed(Billed<'a>),
    /// A response that seems to be copied from another session's log, under the same id. It is not this session's.
    Copied(Billed<'a>),
    /// The tokens in the context; `None` once that is no longer known.
    ContextUsed(Option<u64>),
    /// Without this, the window is the catalog's for the model.
    ContextWindow(u64),
    /// The model has several windows, and the log does not prove which is in use.
    ContextWindowUnknown,
    Limits(Box<Limits>),
    Plan(PlanSignal),

    /// The log was rewritten. All that was told is void, and is about to be told again.
    Restarted,
}

/// Pairs a call with its end, within one log.
pub type CallId<'a> = &'a str;

/// One response of a model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Billed<'a> {
    /// The same in every log that holds this response, and in no other response of this agent. A later event with
    /// the same id replaces the earlier one. Without an id, each event counts.
    pub id: Option<&'a str>,
    pub at: Timestamp,
    pub model: Option<&'a str>,
    pub response: Response,
}
