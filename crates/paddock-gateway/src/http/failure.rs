//! What a client gets in place of its server's reply.

use http::{HeaderValue, Response, StatusCode, header};
use paddock_policy::{Action, Decider, Refusal, Rule};
use serde_json::json;

use super::{Body, full};
use crate::account::errors::Xml;

/// Why a request got no reply from its server.
pub(crate) struct Failure {
    pub status: StatusCode,
    pub refusal: Refusal,
    /// The gateway itself has refused, and the session is yet to hear of it.
    is_unrecorded: bool,
    /// Set if the client reads no JSON.
    xml: Option<Box<Xml>>,
}

impl Failure {
    /// The gateway refuses.
    pub fn new(status: StatusCode, rule: Rule, reason: impl ToString) -> Self {
        Self { status, refusal: Refusal::new(rule, reason), is_unrecorded: true, xml: None }
    }

    pub fn ambiguous(why: &str) -> Self {
        let reason = format!("The request can be read in more than one way: {why}.");
        Self::new(StatusCode::BAD_REQUEST, Rule::AmbiguousRequest, reason)
    }

    pub fn vault(reason: impl ToString) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, Rule::Vault, reason)
    }

    /// An account's keys are missing or of no use. Clients would retry after a status of 502.
    pub fn login(reason: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, Rule::Account, reason)
    }

    pub fn in_form(self, xml: Option<Xml>) -> Self {
        Self { xml: xml.map(Box::new), ..self }
    }

    /// The server has failed, which is no refusal.
    pub fn upstream(reason: impl ToString) -> Self {
        Self { is_unrecorded: false, ..Self::new(StatusCode::BAD_GATEWAY, Rule::Upstream, reason) }
    }

    /// Every failure ends here, so none of the gateway's own refusals goes unrecorded.
    pub fn into_response(
        self,
        decider: &dyn Decider,
        action: &Action,
        caller: Option<i32>,
    ) -> Response<Body> {
        if self.is_unrecorded {
            decider.record_refusal(action, caller, &self.refusal);
        }
        let Refusal { rule, reason, hint, retry_after } = self.refusal;
        let mut response =
            json_response(self.status, explanation(rule.id(), &reason, hint.as_deref()));
        if let Some(xml) = self.xml {
            *response.body_mut() = full(xml.error(&message(&reason, hint.as_deref())));
            response
                .headers_mut()
                .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/xml"));
        }
        if rule == Rule::Ceiling {
            response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
        }
        if let Some(wait) = retry_after {
            response.headers_mut().insert(header::RETRY_AFTER, (wait.as_secs() + 1).into());
        }
        response
    }
}

/// The session has refused, and recorded that.
impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal.rule {
            Rule::Budget => StatusCode::TOO_MANY_REQUESTS,
            // Agents retry after 429, and take 403 for a login that has expired.
            Rule::Ceiling => StatusCode::BAD_REQUEST,
            Rule::Abandoned => StatusCode::REQUEST_TIMEOUT,
            _ => StatusCode::FORBIDDEN,
        };
        Self { status, refusal, is_unrecorded: false, xml: None }
    }
}

/// A refusal of this `kind`, in the form that the gateway's own have.
pub fn refusal(status: StatusCode, kind: &str, reason: &str) -> Response<Body> {
    json_response(status, explanation(kind, reason, None))
}

pub(super) fn json_response(status: StatusCode, json: String) -> Response<Body> {
    let mut response = Response::new(full(json));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub(super) fn explanation(kind: &str, reason: &str, hint: Option<&str>) -> String {
    // Docker's client and `gh` show only `message`, and those of model vendors `error.message`.
    let message = message(reason, hint);
    let explanation = json!({
        "reason": reason, "hint": hint, "message": message,
        "error": { "type": kind, "message": message },
        // Without these, kubectl and AWS's clients show nothing of it.
        "kind": "Status", "apiVersion": "v1", "status": "Failure", "__type": "AccessDeniedException",
    });
    format!("{explanation}\n")
}

fn message(reason: &str, hint: Option<&str>) -> String {
    let hinted = hint.map(|hint| format!(" {hint}")).unwrap_or_default();
    format!("Paddock: {reason}{hinted}")
}
