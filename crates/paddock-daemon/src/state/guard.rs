//! The API's token, and how often it may be used.

use std::time::Instant;

use axum::http::StatusCode;
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::secret::is_same;

/// The routes that programs call for each of their actions.
const BUSY_ROUTES: [&str; 3] = ["/api/proxy/evaluate", "/api/reputation/", "/api/ipc/"];
const BUSY_RATE: f64 = 10_000.0;
const OTHER_RATE: f64 = 1_000.0;

pub struct Guard {
    token: String,
    busy: Bucket,
    other: Bucket,
}

impl Guard {
    pub fn new(token: String) -> Self {
        Self { token, busy: Bucket::new(BUSY_RATE), other: Bucket::new(OTHER_RATE) }
    }

    pub fn accepts(&self, token: &str) -> bool {
        is_same(token, &self.token)
    }

    /// Counts a request for `path` against its rate.
    pub fn count(&self, path: &str) -> Result<()> {
        let is_busy = BUSY_ROUTES.iter().any(|route| path.starts_with(route));
        let bucket = if is_busy { &self.busy } else { &self.other };
        if !bucket.take(Instant::now()) {
            let message = format!("these routes take {} requests a second", bucket.rate);
            return Err(Error::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", message));
        }
        Ok(())
    }
}

/// Holds one second's worth of requests, and fills evenly.
struct Bucket {
    rate: f64,
    level: Mutex<(f64, Instant)>,
}

impl Bucket {
    fn new(rate: f64) -> Self {
        Self { rate, level: Mutex::new((rate, Instant::now())) }
    }

    fn take(&self, now: Instant) -> bool {
        let (left, at) = &mut *self.level.lock();
        *left =
            (*left + now.saturating_duration_since(*at).as_secs_f64() * self.rate).min(self.rate);
        *at = now.max(*at);
        let fits = *left >= 1.0;
        *left -= f64::from(fits);
        fits
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_bucket_gives_its_rate_and_saves_up_one_second() {
        let bucket = Bucket::new(BUSY_RATE);
        let start = Instant::now();
        let granted = |after| (0..30_000).filter(|_| bucket.take(start + after)).count();
        assert_eq!(granted(Duration::ZERO), 10_000);
        assert_eq!(granted(Duration::from_millis(500)), 5_000);
        assert_eq!(granted(Duration::from_secs(60)), 10_000);
    }
}
