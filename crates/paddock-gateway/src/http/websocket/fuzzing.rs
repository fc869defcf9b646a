//! The entry for the fuzz target, which needs no socket.

use std::task::{Context, Waker};

use super::Messages;

impl crate::Gateway {
    /// The messages that are sent on must be those that were scanned.
    pub fn fuzz_frames(bytes: &[u8]) {
        let relay = async |bytes: &[u8]| {
            let mut messages = Messages::new(bytes);
            let mut scanned = vec![];
            let mut sent = vec![];
            while let Ok(Some(message)) = messages.next().await {
                scanned.push((message.kind, message.payload.clone()));
                assert!(message.write(&mut sent).await.is_ok());
            }
            (scanned, sent)
        };
        let check = std::pin::pin!(async {
            let (scanned, sent) = relay(bytes).await;
            assert_eq!(relay(&sent).await.0, scanned);
        });
        assert!(check.poll(&mut Context::from_waker(Waker::noop())).is_ready());
    }
}
