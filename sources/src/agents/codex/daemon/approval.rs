//! A pending request, and the only two answers that we give.

use kit::system::digest;
use plugins_api::{Approval, Decision};
use serde_json::{Value, json};

use super::description::describe;
use super::protocol::{Change, FILE_APPROVAL, PERMISSIONS_APPROVAL};
use crate::agents::codex;
use crate::engine::description::Description;

pub struct Request {
    /// The daemon's own id, which starts again at 0 in each daemon process.
    pub id: Value,
    daemon_identity: String,
    method: String,
    params: Value,
    has_changes: bool,
    pub description: Description,
    /// Names this request of this daemon process, and changes if anything shown does.
    pub approval_id: String,
    pub answered: bool,
}

impl Request {
    pub fn new(daemon_identity: &str, id: Value, method: String, params: Value) -> Self {
        let mut request = Self {
            id,
            daemon_identity: daemon_identity.into(),
            description: describe(&method, &params, &[]),
            method,
            params,
            has_changes: false,
            approval_id: String::new(),
            answered: false,
        };
        request.update_approval_id();
        request
    }

    /// A request to change files names neither paths nor diff. They come in another message.
    pub fn lacks_changes(&self) -> bool {
        self.method == FILE_APPROVAL && !self.has_changes
    }

    pub fn is_about(&self, item: &str) -> bool {
        self.params["itemId"] == item
    }

    pub fn set_changes(&mut self, changes: &[Change]) {
        self.has_changes = true;
        self.description = describe(&self.method, &self.params, changes);
        self.update_approval_id();
    }

    fn update_approval_id(&mut self) {
        let named = json!([
            self.daemon_identity,
            self.id,
            self.params["threadId"],
            self.params["turnId"],
            self.params["itemId"],
            self.description.details
        ]);
        self.approval_id = digest(named.to_string().as_bytes());
    }

    pub fn approval(&self, session_id: String) -> Approval {
        Approval {
            id: self.approval_id.clone(),
            provider: codex::ID,
            session_id,
            ..self.description.clone().into()
        }
    }

    /// An approval holds once, or for this turn. We have no way to say a lasting grant.
    pub fn answer(&self, decision: &Decision) -> Value {
        let result = match (self.method.as_str(), decision) {
            (PERMISSIONS_APPROVAL, Decision::Approve) => {
                json!({"permissions": self.params["permissions"], "scope": "turn"})
            }
            (PERMISSIONS_APPROVAL, _) => {
                json!({"permissions": {}, "scope": "turn"})
            }
            (_, Decision::Approve) => json!({"decision": "accept"}),
            _ => json!({"decision": "decline"}),
        };
        json!({"id": self.id, "result": result})
    }
}
