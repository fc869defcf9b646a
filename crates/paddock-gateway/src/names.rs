//! Local answers to DNS. Each name gets an address of its own, and no query leaves the machine.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};

use paddock_policy::{Action, Attempt, Host, Reach};
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

use crate::gateway::Gateway;

/// 198.18.0.0/15 is set aside for benchmarks, and is routed nowhere.
const FIRST: u32 = u32::from_be_bytes([198, 18, 0, 1]);
const MAX_NAMES: usize = 50_000;
const TIME_TO_LIVE: u32 = 3600;

#[derive(Default)]
pub struct Names {
    numbers: HashMap<String, u32>,
    names: Vec<String>,
}

impl Names {
    pub fn name_of(&self, address: IpAddr) -> Option<String> {
        let IpAddr::V4(address) = address else { return None };
        self.names.get(u32::from(address).checked_sub(FIRST)? as usize).cloned()
    }

    fn address_of(&mut self, name: String) -> Option<Ipv4Addr> {
        if !self.numbers.contains_key(&name) && self.names.len() < MAX_NAMES {
            self.numbers.insert(name.clone(), self.names.len() as u32);
            self.names.push(name.clone());
        }
        self.numbers.get(&name).map(|number| (FIRST + number).into())
    }
}

impl Gateway {
    /// The reply to a query. Only IPv4 addresses exist, which lead to hosts of either kind.
    pub(crate) fn answer(&self, query: &[u8]) -> Option<Vec<u8>> {
        let query =
            Packet::parse(query).ok().filter(|query| !query.has_flags(PacketFlag::RESPONSE))?;
        let question = query.questions.first()?;
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        reply.questions.push(question.clone());

        let host = Host::parse(&question.qname.to_string()).filter(|host| !host.is_within("arpa"));
        match host {
            Some(Host::Name(_)) if question.qtype != QTYPE::TYPE(TYPE::A) => {}
            Some(Host::Name(name)) => match self.look_up(name) {
                Ok(address) => {
                    let record = RData::A(address.into());
                    reply.answers.push(ResourceRecord::new(
                        question.qname.clone(),
                        CLASS::IN,
                        TIME_TO_LIVE,
                        record,
                    ));
                }
                Err(code) => *reply.rcode_mut() = code,
            },
            _ => *reply.rcode_mut() = RCODE::NameError,
        }
        reply.build_bytes_vec_compressed().ok()
    }

    fn look_up(&self, name: String) -> Result<Ipv4Addr, RCODE> {
        if Host::Name(name.clone()).reach() == Reach::Loopback {
            return Ok(Ipv4Addr::LOCALHOST);
        }
        let action = Action::DnsQuery { domain: name.clone() };
        match self.hooks.decider.decide(&[Attempt::bare(&action)]) {
            Ok(_permit) => self.names.lock().address_of(name).ok_or(RCODE::ServerFailure),
            _ => Err(RCODE::NameError),
        }
    }
}
