//! Claude Code's permission requests, which its `PermissionRequest` hook brings us and takes the answer to.
//!
//! One hook process is one request. It [describes](description) the request, offers it to the [source] in the running
//! instance, and waits for an answer for as long as Claude Code's own [dialog] is open. Three rules keep us harmless:
//! 1. The [hook] waits only while that dialog is proven to be open, and ends by itself when it closes.
//! 2. Only the hook words a [reply], and it has no way to say a lasting grant or an interrupt.
//! 3. A request's text is in memory alone.

mod call;
mod description;
mod dialog;
mod hook;
mod message;
mod payload;
mod reply;
mod source;
