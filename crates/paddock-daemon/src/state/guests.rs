//! The seats that the daemon holds for sessions that another program runs.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use paddock_base::Trace;
use paddock_store::audit::{Log, SessionInfo, Writer};
use paddock_store::seats::Seat;
use parking_lot::Mutex;
use serde_json::json;

use crate::error::Result;

pub const RESERVED_FOR: Duration = Duration::from_secs(30);
/// Without a heartbeat.
pub const ACTIVE_FOR: Duration = Duration::from_secs(90);
/// The status on record for a session that did not say goodbye.
pub const ENDED_FROM_OUTSIDE: i32 = 128 + libc::SIGKILL;

#[derive(Default)]
pub struct Guests(Mutex<HashMap<String, Guest>>);

struct Guest {
    seat: Seat,
    info: SessionInfo,
    /// Once it is active.
    record: Option<Writer>,
    until: Instant,
}

impl Guests {
    pub fn reserve(&self, seat: Seat, info: SessionInfo) {
        let guest = Guest { seat, info, record: None, until: Instant::now() + RESERVED_FOR };
        self.0.lock().insert(guest.info.id.clone(), guest);
    }

    /// Puts a reserved session on record as `fill` describes it, and says whether there is one.
    pub fn activate(
        &self,
        id: &str,
        state: &Path,
        fill: impl FnOnce(&mut SessionInfo),
    ) -> Result<bool> {
        let mut guests = self.0.lock();
        let Some(guest) = guests.get_mut(id) else { return Ok(false) };
        // A caller that missed the reply may ask again.
        if guest.record.is_none() {
            fill(&mut guest.info);
            guest.seat.update(&guest.info)?;
            guest.record = Some(Log::open(state)?.begin(&guest.info)?);
        }
        guest.until = Instant::now() + ACTIVE_FOR;
        Ok(true)
    }

    pub fn is_reserved(&self, id: &str) -> bool {
        self.0.lock().get(id).is_some_and(|guest| guest.record.is_none())
    }

    pub fn heartbeat(&self, id: &str) {
        if let Some(guest) = self.0.lock().get_mut(id).filter(|guest| guest.record.is_some()) {
            guest.until = Instant::now() + ACTIVE_FOR;
        }
    }

    /// Frees a seat, and says whether it was one of these.
    pub fn end(&self, id: &str, status: i32) -> bool {
        let Some(guest) = self.0.lock().remove(id) else { return false };
        guest.end(status);
        true
    }

    /// Frees the seats whose time is up.
    pub fn sweep(&self) {
        let now = Instant::now();
        let lapsed: Vec<_> = self.0.lock().extract_if(|_, guest| guest.until <= now).collect();
        lapsed.into_iter().for_each(|(_, guest)| guest.end(ENDED_FROM_OUTSIDE));
    }

    pub fn end_all(&self) {
        self.0.lock().drain().for_each(|(_, guest)| guest.end(ENDED_FROM_OUTSIDE));
    }
}

impl Guest {
    fn end(self, status: i32) {
        // A log that cannot be written must not keep the seat taken.
        if let Some(mut record) = self.record {
            record.end(status, json!({})).or_trace("ending a session's record");
        }
    }
}
