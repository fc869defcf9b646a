//! A refusal in the form that AWS's clients show. They read only their own service's kind of error.

use http::request::Parts;
use http::{HeaderMap, header};

use super::sigv4::Claim;

/// The elements around an error, for the services that answer in XML.
#[derive(Clone, Copy)]
pub struct Xml(&'static str, &'static str);

impl Xml {
    /// The form that the sender of a request expects, if that is XML.
    pub fn expected_by(head: &Parts, target: &str) -> Option<Self> {
        let claim = Claim::of(text(&head.headers, header::AUTHORIZATION), target)?;
        let is_form =
            text(&head.headers, header::CONTENT_TYPE).is_some_and(|kind| kind.contains("form"));
        match claim.service.as_str() {
            _ if claim.is_s3() => Some(Self("", "")),
            "ec2" => Some(Self("<Response><Errors>", "</Errors></Response>")),
            service if is_form || matches!(service, "route53" | "cloudfront") => {
                Some(Self("<ErrorResponse>", "</ErrorResponse>"))
            }
            _ => None,
        }
    }

    pub fn error(self, message: &str) -> String {
        let Self(opening, closing) = self;
        let message = message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        format!(
            "{opening}<Error><Code>AccessDenied</Code><Message>{message}</Message></Error>{closing}"
        )
    }
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
