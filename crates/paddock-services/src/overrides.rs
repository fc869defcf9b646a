//! Refuses the ways in which frameworks let a request claim another method or path.

use http::Method;
use http::header::CONTENT_TYPE;

use crate::json;
use crate::request::{Refusal, Request, decode, pairs, refuse};

const HEADERS: &[&str] = &[
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-method",
    "x-original-url",
    "x-rewrite-url",
];

/// PHP reads a dot in a parameter's name as an underscore.
const PARAMETERS: &[&str] =
    &["_method", ".method", "_httpmethod", "$httpmethod", "x-http-method-override"];

const OVERRIDE: &str = "method overrides are refused; send the real method and path";

pub(crate) fn check_head(request: &Request) -> Result<(), Refusal> {
    if !request.method.as_str().bytes().all(|byte| byte.is_ascii_uppercase()) {
        return refuse("the method must be in capital letters");
    }
    if request.headers.get_all(CONTENT_TYPE).iter().count() > 1 {
        return refuse("the request has two Content-Type headers");
    }
    // CGI gives `x_a` and `x-a` the same variable.
    let mut names =
        request.headers.keys().map(|name| name.as_str()).filter(|name| name.starts_with('x'));
    if names.any(|name| HEADERS.contains(&name.replace('_', "-").as_str()))
        || form_overrides(request.query())
    {
        return refuse(OVERRIDE);
    }
    Ok(())
}

/// Frameworks look for `_method` in the forms and JSON of a POST.
pub(crate) fn body_can_override(request: &Request) -> bool {
    posts_form(request)
        || (*request.method == Method::POST && request.content_type().contains("json"))
}

/// Rack takes a body without a type for a form.
pub(crate) fn posts_form(request: &Request) -> bool {
    *request.method == Method::POST && {
        let content_type = request.content_type();
        content_type.is_empty()
            || content_type.contains("form-")
            || content_type.contains("multipart")
    }
}

pub(crate) fn check_body(request: &Request) -> Result<(), Refusal> {
    if !body_can_override(request) {
        return Ok(());
    }
    let body = request.plain_body()?;
    let content_type = request.content_type();
    let is_form = content_type.is_empty() || content_type.contains("form-urlencoded");
    let mut overrides = is_form && form_overrides(&String::from_utf8_lossy(body));
    if content_type.contains("multipart") {
        overrides |= String::from_utf8_lossy(body).lines().any(part_overrides);
    }
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    if (media_type.ends_with("/json") || media_type.ends_with("+json")) && !body.is_empty() {
        overrides |= !json::any_case(&json::parse(body, &[])?, "_method").is_null();
    }
    if overrides { refuse(OVERRIDE) } else { Ok(()) }
}

fn form_overrides(form: &str) -> bool {
    pairs(form).any(|(name, _)| is_override(&name))
}

/// Looks at any line that could be, or continue, a part's `Content-Disposition`.
fn part_overrides(line: &str) -> bool {
    let is_header = line.starts_with([' ', '\t'])
        || line.get(..8).is_some_and(|start| start.eq_ignore_ascii_case("content-"));
    is_header
        && line.split([';', ':']).filter_map(|parameter| parameter.split_once('=')).any(
            |(key, value)| {
                let value = decode(value).replace(['\\', '"'], "");
                key.trim().to_ascii_lowercase().starts_with("name")
                    && value.split('\'').any(is_override)
            },
        )
}

fn is_override(name: &str) -> bool {
    let name =
        name.trim_matches([' ', '+', '[']).split(['[', ']', '\0']).next().unwrap_or_default();
    PARAMETERS.iter().any(|parameter| parameter.eq_ignore_ascii_case(name))
}
