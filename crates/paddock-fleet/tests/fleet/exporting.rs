//! The audit log on its way to a collector.

use std::time::Duration;

use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::logs::v1::{LogRecord, SeverityNumber};
use paddock_fleet::{Config, Error, Exported, Result, export, stop_export};
use paddock_store::audit::{Log, Policy, Record, SessionInfo, Severity};
use serde_json::json;
use tempfile::TempDir;

use crate::collector::{Collector, Reply};

struct Machine {
    state: TempDir,
    log: Log,
    collector: Collector,
    config: Config,
}

impl Machine {
    fn new() -> Self {
        let (state, collector) = (TempDir::new().unwrap(), Collector::start());
        let config = Config { otlp_endpoint: Some(collector.url.clone()), ..Config::default() };
        Self { log: Log::open(state.path()).unwrap(), state, collector, config }
    }

    /// Starts a session, which takes one position, and adds `count` records, all dated 1970.
    fn record(&self, count: usize, summary: &str) {
        let record = Record {
            time: 42,
            summary: summary.into(),
            severity: Severity::High,
            policy: Policy::Deny,
            ..Record::default()
        };
        let session =
            SessionInfo { id: "s".into(), command: "claude".into(), ..SessionInfo::default() };
        self.log.begin(&session).unwrap().append(&vec![record; count]).unwrap();
    }

    fn export(&self, script: impl IntoIterator<Item = Reply>) -> Result<Exported> {
        self.collector.state().script.extend(script);
        export(self.state.path(), &self.config, None, &[])
    }

    /// The collector has each position up to `last` once and in order, and then the head.
    fn assert_delivered(&self, last: i64) {
        let events = &self.collector.state().accepted;
        let positions: Vec<_> =
            events.iter().map(|event| find(&event.attributes, "paddock.position")).collect();
        let expected: Vec<_> = (1..=last).chain([last]).map(Value::IntValue).collect();
        assert_eq!(positions, expected);
        assert_eq!(events.last().unwrap().event_name, "paddock.head");
    }
}

fn find(attributes: &[KeyValue], key: &str) -> Value {
    attributes.iter().find(|pair| pair.key == key).unwrap().value.clone().unwrap().value.unwrap()
}

fn body(event: &LogRecord) -> serde_json::Value {
    let Some(Value::StringValue(text)) = event.body.clone().unwrap().value else { panic!() };
    serde_json::from_str(&text).unwrap()
}

#[test]
fn sessions_records_and_the_head_arrive_once() {
    let machine = Machine::new();
    assert_eq!(machine.export([]).unwrap(), Exported::default());
    machine.record(1, "read ~/.ssh/é");
    assert_eq!(machine.export([]).unwrap().sent, 3);
    assert_eq!(machine.export([]).unwrap(), Exported { position: 2, ..Exported::default() });

    let seen = machine.collector.state();
    let [(request, _)] = &seen.requests[..] else { panic!("{:?}", seen.requests) };
    assert!(request.starts_with("post /v1/logs ") && request.contains("application/x-protobuf"));
    let [session, record, head] = &seen.accepted[..] else { panic!("{:?}", seen.accepted) };
    assert_eq!(body(session)["command"], "claude");
    assert_eq!(body(record)["summary"], "read ~/.ssh/é");
    assert_eq!((record.time_unix_nano, record.severity_number()), (42_000, SeverityNumber::Error));
    assert_eq!(find(&record.attributes, "paddock.policy"), Value::StringValue("deny".into()));
    let signed = machine.log.signed_head().unwrap().unwrap();
    assert_eq!(body(head), json!(signed));
    assert_eq!(find(&seen.resource, "paddock.log.key"), Value::StringValue(signed.public_key));
}

#[test]
fn an_outage_loses_nothing() {
    let machine = Machine::new();
    machine.record(1200, "x");
    for failure in [
        Reply::HangUp,
        Reply::Refuse("503 Busy", ""),
        Reply::Refuse("401 Unknown", ""),
        Reply::Refuse("200 OK", "<html>Sign in</html>"),
    ] {
        assert!(matches!(machine.export([Reply::Accept, failure]), Err(Error::NotExported { .. })));
    }
    assert!(machine.export([Reply::Refuse("307 Moved\r\nLocation: /other", "")]).is_err());
    machine.record(10, "y");
    machine.export([]).unwrap();
    machine.assert_delivered(1212);
}

#[test]
fn a_batch_that_is_refused_as_malformed_leaves_a_gap_on_record() {
    let machine = Machine::new();
    let refusals = || std::array::from_fn::<_, 1, _>(|_| Reply::Refuse("400 Bad", ""));
    machine.record(300, "x");
    let exported = machine.export(refusals()).unwrap();
    assert_eq!((exported.rejected, machine.collector.state().accepted.len()), (257, 45));

    let reader = machine.log.reader().unwrap();
    let last = reader.last_position().unwrap();
    let newest = reader.page(&Default::default(), paddock_store::audit::Cursor::NEWEST, 1).unwrap();
    let gap = &newest.entries[0].record;
    assert_eq!(gap.summary, "the collector refused the rows 1 to 257 with status 400");
    machine.export(refusals()).unwrap();
    assert_eq!(reader.last_position().unwrap(), last, "a gap's own record makes no further one");
}

#[test]
fn retention_waits_for_the_export_until_it_is_stopped() {
    let machine = Machine::new();
    machine.record(5, "x");
    assert!(machine.export([Reply::HangUp]).is_err());
    let log = machine.log.clone().retain_days(1);
    assert_eq!(log.compact().unwrap().removed, 0);
    stop_export(machine.state.path()).unwrap();
    assert_eq!(log.compact().unwrap().removed, 6);
}

#[test]
fn a_head_that_failed_alone_is_sent_later() {
    let machine = Machine::new();
    machine.record(0, "");
    assert!(machine.export([Reply::Refuse("413 Big", ""), Reply::Accept, Reply::HangUp]).is_err());
    machine.export([]).unwrap();
    assert_eq!(machine.collector.state().accepted.last().unwrap().event_name, "paddock.head");
}

#[test]
fn many_sessions_without_records_arrive_in_order() {
    let machine = Machine::new();
    (0..300).for_each(|number| machine.record(usize::from(number % 100 == 0), "x"));
    machine.export([]).unwrap();
    machine.assert_delivered(303);
    assert_eq!(machine.collector.state().requests.len(), 2);
}

#[test]
fn requests_are_bounded_whatever_the_records_hold() {
    let machine = Machine::new();
    machine.record(4, &"é".repeat(400_000));
    machine.export([]).unwrap();
    machine.assert_delivered(5);
    let seen = machine.collector.state();
    assert!(seen.requests.iter().all(|(_, size)| *size < 513 * 1024));
    assert_eq!(find(&seen.accepted[1].attributes, "paddock.truncated"), Value::BoolValue(true));
}

#[test]
fn a_request_that_is_too_large_is_halved_and_nothing_is_skipped() {
    let machine = Machine::new();
    machine.record(2, "x");
    let too_large = || Reply::Refuse("413 Big", "");
    assert!(machine.export([too_large(), too_large(), too_large()]).is_err());
    machine.export([too_large()]).unwrap();
    machine.assert_delivered(3);
}

#[test]
fn a_partial_success_is_reported_and_not_sent_again() {
    let machine = Machine::new();
    machine.record(3, "x");
    let expected =
        Exported { sent: 5, rejected: 2, warning: Some(r"too old\u{1b}[2J".into()), position: 4 };
    assert_eq!(machine.export([Reply::Partial(2)]).unwrap(), expected);
    assert_eq!(machine.export([]).unwrap().sent, 0);

    machine.record(300, "x");
    let outcome = machine.export([Reply::Partial(7), Reply::HangUp]);
    assert!(matches!(outcome, Err(Error::Dropped { rejected: 7, .. })), "{outcome:?}");
}

#[test]
fn retry_after_keeps_later_exports_away() {
    for (status, seconds) in [
        ("429 Slow\r\nRetry-After: 1800", 1800),
        ("503 Busy\r\nRetry-After: Fri, 31 Dec 2100 00:00:00 GMT", 3600),
    ] {
        let machine = Machine::new();
        machine.record(1, "x");
        let error = machine.export([Reply::Refuse(status, "")]).unwrap_err();
        let Error::NotExported { retry_after, .. } = error else { panic!("{error}") };
        assert_eq!(retry_after, Some(Duration::from_secs(seconds)));
        assert!(matches!(machine.export([]), Err(Error::NotExported { retry_after: Some(_), .. })));
        assert_eq!(machine.collector.state().requests.len(), 1);
    }
    let machine = Machine::new();
    machine.record(1, "x");
    assert!(machine.export([Reply::Refuse("429 Slow\r\nRetry-After: 0", "")]).is_err());
    machine.export([]).unwrap();
    machine.assert_delivered(2);
}

#[test]
fn the_credential_goes_in_its_header_and_in_no_message() {
    let mut machine = Machine::new();
    machine.record(1, "x");
    machine.config.otlp_endpoint = Some(format!("{}/team/v1/logs", machine.collector.url));
    machine.config.otlp_header = "X-Api-Key".into();
    machine.config.otlp_header_secret = Some("collector".into());
    machine.collector.state().script.push_back(Reply::Refuse("401 No", "bad key hush"));
    for header in [None, Some("hush\r\nX: y"), Some("hush")] {
        let error = export(machine.state.path(), &machine.config, header, &[]).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hush"));
    }
    let seen = machine.collector.state();
    let [(request, _)] = &seen.requests[..] else { panic!("{:?}", seen.requests) };
    assert!(request.starts_with("post /team/v1/logs ") && request.contains("x-api-key: hush\r\n"));
}
