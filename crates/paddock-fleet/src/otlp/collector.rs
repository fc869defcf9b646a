//! One request to the collector, and what its answer means.

use std::path::PathBuf;
use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use paddock_base::Trace;
use ureq::http::{HeaderName, HeaderValue};

use super::{protobuf, stopped};
use crate::Config;
use crate::error::{Error, Result};
use crate::excerpt;
use crate::files::Folder;
use crate::http::Client;

/// The note that holds the time until which the collector wants to be left alone.
const PAUSE_NOTE: &str = "export-pause";
const MAX_PAUSE: Duration = Duration::from_secs(3600);
const ANSWER_BYTES: u64 = 64 * 1024;

pub struct Collector<'a> {
    client: Client,
    header: Option<(HeaderName, HeaderValue)>,
    folder: &'a Folder,
}

pub enum Answer {
    Accepted {
        rejected: u64,
        warning: Option<String>,
    },
    TooLarge,
    /// It cannot read the request, which so must not be sent again.
    Malformed,
}

impl<'a> Collector<'a> {
    /// Fails during a pause that the collector asked for, whichever process it told.
    pub fn new(
        endpoint: &str,
        config: &Config,
        header: Option<&str>,
        extra_ca: &[PathBuf],
        folder: &'a Folder,
    ) -> Result<Self> {
        let until =
            folder.read_note(PAUSE_NOTE).or_trace("reading the pause").flatten().unwrap_or(0);
        // A longer pause than we ever grant means that the clock was set back.
        if let Some(pause) = time_until(until).filter(|&pause| pause <= MAX_PAUSE) {
            return Err(paused("the collector is resting", pause));
        }
        // No redirects: they would take the credential and the records to another host.
        let client = Client::new("otlp_endpoint", &logs_url(endpoint), extra_ca, 0)?;
        Ok(Self { client, header: credential(config, header)?, folder })
    }

    pub fn send(&self, body: &[u8]) -> Result<Answer> {
        let failed = |error| stopped(self.client.blame(error));
        let mut request =
            self.client.agent.post(&self.client.url).content_type("application/x-protobuf");
        if let Some((name, value)) = &self.header {
            request = request.header(name, value);
        }
        let mut response = request.send(body).map_err(failed)?;
        let status = response.status();
        let answer = response.body_mut().with_config().limit(ANSWER_BYTES).read_to_vec();
        if status.is_success() {
            // A login page also says 200, and must not move the cursor.
            return accepted(&answer.map_err(failed)?)
                .ok_or_else(|| stopped(self.client.blame("the answer is not OTLP")));
        }
        if status == 413 {
            return Ok(Answer::TooLarge);
        }
        if status == 400 {
            return Ok(Answer::Malformed);
        }
        // The body is left out, since a refusal may quote the credential.
        let problem = self.client.blame(status);
        let retry_after = response.headers().get("Retry-After");
        let Some(pause) = retry_after.and_then(parse_pause) else { return Err(stopped(problem)) };
        self.folder.write_note(PAUSE_NOTE, &(paddock_store::now() + pause.as_micros() as i64))?;
        Err(paused(&problem, pause))
    }
}

fn logs_url(endpoint: &str) -> String {
    let (base, query) = endpoint.split_at(endpoint.find('?').unwrap_or(endpoint.len()));
    format!("{}/v1/logs{query}", base.trim_end_matches('/').trim_end_matches("/v1/logs"))
}

fn credential(config: &Config, value: Option<&str>) -> Result<Option<(HeaderName, HeaderValue)>> {
    let bad_secret = |problem| Error::Setting { key: "otlp_header_secret", problem };
    let value = match (value, &config.otlp_header_secret) {
        (None, None) => return Ok(None),
        (None, Some(_)) => return Err(bad_secret("names an entry that is not in the vault")),
        (Some(value), _) => value.trim(),
    };
    let name = HeaderName::try_from(&config.otlp_header)
        .map_err(|_| Error::Setting { key: "otlp_header", problem: "is not a header's name" })?;
    let mut value = HeaderValue::try_from(value)
        .map_err(|_| bad_secret("names an entry that is not one line of text"))?;
    value.set_sensitive(true);
    Ok(Some((name, value)))
}

/// Reads an `ExportLogsServiceResponse`, which is empty unless it reports a partial success.
fn accepted(answer: &[u8]) -> Option<Answer> {
    let partial = protobuf::field(answer, 1)?.bytes;
    let rejected = protobuf::field(partial, 1)?.number;
    let message = String::from_utf8_lossy(protobuf::field(partial, 2)?.bytes);
    Some(Answer::Accepted { rejected, warning: (!message.is_empty()).then(|| excerpt(&message)) })
}

/// `Retry-After` is a number of seconds or a date.
fn parse_pause(value: &HeaderValue) -> Option<Duration> {
    let text = value.to_str().ok()?;
    let pause = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => time_until(DateTimeParser::new().parse_timestamp(text).ok()?.as_microsecond())?,
    };
    Some(pause.min(MAX_PAUSE))
}

fn time_until(time: i64) -> Option<Duration> {
    Some(Duration::from_micros(time.checked_sub(paddock_store::now())?.try_into().ok()?))
}

fn paused(problem: &str, pause: Duration) -> Error {
    let problem = format!("{problem}; try again in {:.0} s", pause.as_secs_f64().ceil());
    Error::NotExported { problem, retry_after: Some(pause) }
}
