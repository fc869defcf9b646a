//! Paddock's own small requests, to URLs that the user has set: a webhook, a registry's index,
//! an account's issuer of tokens.

use std::io;
use std::time::Duration;

use http::{Method, Request, header};
use http_body_util::BodyExt;
use paddock_policy::{Engine, Origin};

use crate::dial::{CONNECT_TIMEOUT, resolve};
use crate::http::full;
use crate::http::upstream::{Sender, handshake};
use crate::uplink::Uplink;

const FETCH_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_BODY: usize = 32 << 10;

impl Uplink {
    /// Gets `url`, or posts `json` to it. Gives the reply's content type and how its body begins.
    /// A post fails unless the reply's status says that it was taken.
    ///
    /// It blocks, so it must not be called from the gateway's own threads.
    pub fn fetch(
        &self,
        engine: &Engine,
        url: &str,
        json: Option<String>,
    ) -> io::Result<(String, Vec<u8>)> {
        let posts = json.is_some();
        let body = json.map(|json| ("application/json", json));
        let (head, start) = self.request(engine, url, body, FETCH_TIMEOUT)?;
        if posts && !head.status.is_success() {
            return Err(io::Error::other(format!("it answered {}", head.status)));
        }
        let content_type =
            head.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        Ok((content_type.unwrap_or_default().to_owned(), start))
    }

    /// Posts a form, and gives the reply's body whatever its status. It blocks too.
    pub fn post_form(
        &self,
        engine: &Engine,
        url: &str,
        fields: &[(&str, &str)],
    ) -> io::Result<Vec<u8>> {
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let body = Some(("application/x-www-form-urlencoded", form));
        Ok(self.request(engine, url, body, CONNECT_TIMEOUT)?.1)
    }

    /// With a `body`, which comes after its type, it is a POST.
    fn request(
        &self,
        engine: &Engine,
        url: &str,
        body: Option<(&str, String)>,
        timeout: Duration,
    ) -> io::Result<(http::response::Parts, Vec<u8>)> {
        let origin = Origin::parse(url).ok_or(io::ErrorKind::InvalidInput)?;
        let uri: http::Uri = url.parse().map_err(io::Error::other)?;
        let authority = uri.authority().and_then(|authority| authority.as_str().rsplit('@').next());
        let request = Request::builder()
            .uri(uri.path_and_query().map_or("/", |target| target.as_str()))
            .header(header::HOST, authority.unwrap_or_default())
            .header(header::USER_AGENT, "paddock");
        let request = match body {
            Some((kind, body)) => {
                request.method(Method::POST).header(header::CONTENT_TYPE, kind).body(full(body))
            }
            None => request.body(full("")),
        };
        let request = request.map_err(io::Error::other)?;
        let exchange = async {
            let addresses = async { Ok(resolve(engine, &origin.host, origin.port).await?.0) };
            let stream = self.dial(&origin.host, origin.port, addresses).await?;
            let sender = match origin.scheme.as_str() {
                "http" => handshake(stream, false).await?,
                _ => {
                    handshake(
                        self.tls.connect(stream, &origin.host, false, crate::Trust::Users).await?,
                        false,
                    )
                    .await?
                }
            };
            let Sender::H1(mut sender) = sender else {
                return Err(io::ErrorKind::Unsupported.into());
            };
            let (head, mut body) =
                sender.send_request(request).await.map_err(io::Error::other)?.into_parts();
            let mut start = Vec::new();
            while start.len() < MAX_BODY
                && let Some(Ok(frame)) = body.frame().await
            {
                start.extend_from_slice(&frame.into_data().unwrap_or_default());
            }
            Ok((head, start))
        };
        self.runtime()?.block_on(async { tokio::time::timeout(timeout, exchange).await? })
    }
}
