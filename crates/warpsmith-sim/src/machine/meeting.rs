//! Lets the lanes that a `.sync` instruction names meet, even from different places in the code.
//!
//! Lanes that come early leave their operands in the warp's mailbox and park. Once all have come, the scheduler runs
//! each parked op again, and this time the op finds everyone's operands in the mailbox.

use super::{Context, Event, LANES, Lanes, each_lane, has_lane};

/// Only instructions of the same kind meet.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    WarpBarrier,
    BlockBarrier,
    Shuffle,
    Vote,
    Match,
    Reduce,
    Elect,
}

#[derive(Default)]
pub struct Mailbox {
    purposes: Lanes<Purpose>,
    members: Lanes<u32>,
    values: Lanes<u64>,
}

impl Mailbox {
    /// The parked lanes that nobody is missing for.
    pub fn complete(&self, parked: u32, alive: u32) -> u32 {
        let is_complete = |&lane: &usize| self.missing(lane, parked, alive) == 0;
        each_lane(parked).filter(is_complete).fold(0, |mask, lane| mask | 1 << lane)
    }

    /// The lanes that a parked one still waits for.
    pub fn missing(&self, lane: usize, parked: u32, alive: u32) -> u32 {
        let agrees = |other| (self.purposes[other], self.members[other]) == (self.purposes[lane], self.members[lane]);
        let is_missing = |&other: &usize| !has_lane(parked, other) || !agrees(other);
        each_lane(self.members[lane] & alive).filter(is_missing).fold(0, |mask, other| mask | 1 << other)
    }
}

impl Context<'_> {
    /// Waits for the living lanes in each active lane's `members`, and then replaces `values` with everyone's.
    #[inline]
    pub fn meet(&mut self, purpose: Purpose, members: &Lanes<u32>, values: &mut Lanes<u64>) -> Result<(), Event> {
        let absent = self.threads.alive & !self.active;
        if absent != 0 {
            self.meet_absent(absent, purpose, members, values)?;
        }
        if purpose != Purpose::BlockBarrier && self.cluster.monitor.is_some() {
            self.note_meeting(members)
        } else {
            Ok(())
        }
    }

    fn meet_absent(
        &mut self,
        absent: u32,
        purpose: Purpose,
        members: &Lanes<u32>,
        values: &mut Lanes<u64>,
    ) -> Result<(), Event> {
        let mailbox = &mut self.threads.mailbox;
        if self.meeting != 0 {
            (0..LANES)
                .filter(|&lane| has_lane(self.meeting, lane))
                .for_each(|lane| values[lane] = mailbox.values[lane]);
        } else if each_lane(self.active).any(|lane| members[lane] & absent != 0) {
            for lane in each_lane(self.active) {
                mailbox.purposes[lane] = purpose;
                mailbox.members[lane] = members[lane];
                mailbox.values[lane] = values[lane];
            }
            return Err(Event::Meet);
        }
        Ok(())
    }
}
