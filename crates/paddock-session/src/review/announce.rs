//! Telling the user of a question elsewhere: by a desktop notification, and through the webhook.

use std::sync::Arc;
use std::time::Duration;

use paddock_base::text::escape;
use paddock_gateway::Uplink;
use paddock_policy::Engine;
use paddock_review::Item;
use paddock_store::audit::Severity;

use crate::audit::Audit;
use crate::outside::desktop::{self, Desktop};
use crate::outside::helper::Helper;
use crate::outside::trusted;

/// The seconds before each try at the webhook.
const WEBHOOK_PAUSES: [u64; 3] = [0, 2, 10];

pub struct Announcer {
    pub desktop: Option<Arc<Desktop>>,
    /// Runs `review.command`.
    pub reviewer: Option<Helper>,
    pub uplink: Arc<Uplink>,
    pub audit: Arc<Audit>,
}

impl Announcer {
    /// Posts a new question to the webhook, and shows it on the desktop if it `notifies`.
    pub fn announce(&self, engine: Arc<Engine>, item: Item, notifies: bool) {
        let places = engine.places();
        let text = without_markup(&escape(&format!("{} wants to {}", item.who, item.wants)));
        if notifies
            && engine.settings().review.notify
            && desktop::has_notifications(places.site())
            && let Some(program) = trusted(places, "notify-send")
        {
            // `notify-send` reads backslashes.
            let body = text.replace('\\', "\\\\");
            let arguments = ["--app-name=Paddock", "--", "Paddock has a question", &body];
            desktop::launch(
                self.desktop.as_deref(),
                &program,
                arguments.map(String::from).into(),
                places,
            );
        }
        let Some(url) = engine.settings().review.webhook.clone() else { return };
        let uplink = Arc::clone(&self.uplink);
        let audit = Arc::clone(&self.audit);
        std::thread::spawn(move || {
            let mut json = serde_json::to_value(&item).unwrap_or_default();
            // The field that chat services show.
            json["text"] = format!("Paddock {}: {text}", item.id).into();
            for pause in WEBHOOK_PAUSES.map(Duration::from_secs) {
                std::thread::sleep(pause);
                let Err(error) = uplink.fetch(&engine, &url, Some(json.to_string())) else {
                    return;
                };
                let summary = format!("the webhook was not told of {}: {error}", item.id);
                audit.event("webhook_failed", Severity::Low, &summary);
            }
        });
    }
}

/// Notification servers and chat services would make links and mentions of the agent's text.
fn without_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
