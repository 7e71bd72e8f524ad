//! What a client does with her messages: it splits them into packets, and sends those among cover.

use std::collections::VecDeque;
use std::ops::Range;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::blocks::Streams;
use super::draws::exponential;
use super::{Packet, Purpose};
use crate::experiment::{Clients, Idle};

/// Makes `count` packets of each message, a mean `gap` apart. Each of the `senders` finishes one
/// message before the next, so a trace shows which packets belong together.
pub(super) fn split(
    messages: Vec<Packet>,
    count: u32,
    gap: f64,
    senders: usize,
    rng: &mut ChaCha8Rng,
) -> Vec<Packet> {
    if count == 1 {
        return messages;
    }
    let mut packets = Vec::with_capacity(messages.len() * count as usize);
    let mut free = vec![0.0; senders];
    for message in messages {
        let next = &mut free[message.sender as usize];
        *next = message.time.max(*next);
        for _ in 0..count {
            packets.push(Packet { time: *next, ..message });
            *next += gap * exponential(rng);
        }
    }
    packets.sort_by(|a, b| a.time.total_cmp(&b.time));
    packets
}

/// The `real` packets among the streams of `senders` clients, which run for `span` and then until no
/// packet waits for a slot. Senders are numbered as in the population.
pub(super) fn stream(
    real: Vec<Packet>,
    clients: Clients,
    [senders, receivers]: [u32; 2],
    span: Range<f64>,
    streams: &mut Streams,
) -> Vec<Packet> {
    let slots = clients.slots.unwrap_or(0.0);
    let (mut packets, queued) = if slots > 0.0 { (Vec::new(), real) } else { (real, Vec::new()) };
    let mut unsent = queued.len();
    let mut queued = queued.into_iter().peekable();
    let mut waiting = vec![VecDeque::new(); if slots > 0.0 { senders as usize } else { 0 }];
    let mut time = span.start;
    let rate = clients.total() * f64::from(senders);
    while let Some(next) = streams.next_event(time, rate, if unsent == 0 { span.end } else { f64::INFINITY })
    {
        time = next;
        while let Some(packet) = queued.next_if(|packet| packet.time <= time) {
            waiting[packet.sender as usize].push_back(packet);
        }
        let rng = streams.at(time);
        let (sender, point) = (rng.random_range(0..senders), rng.random::<f64>() * clients.total());
        let returns =
            if point < slots { clients.idle != Some(Idle::Drop) } else { point < slots + clients.loops };
        // Cover is drawn even for a slot that is taken, so that later draws do not depend on the queue.
        let cover = if returns {
            Packet::new(time, sender, sender, Purpose::Loop)
        } else {
            Packet::new(time, sender, rng.random_range(0..receivers), Purpose::Drop)
        };
        let taken = waiting.get_mut(sender as usize).filter(|_| point < slots).and_then(VecDeque::pop_front);
        unsent -= usize::from(taken.is_some());
        packets.push(taken.map_or(cover, |packet| Packet { time, ..packet }));
    }
    packets.sort_by(|a, b| a.time.total_cmp(&b.time));
    packets
}
