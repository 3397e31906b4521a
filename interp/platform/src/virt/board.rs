//! The wiring: from an address to its device, and from the devices to each hart's interrupt lines.

use super::device::{CLINT, Device, Now, PLIC, Place, RTC, UART, virtio_places};
use super::wire::Board;
use strata_machine::Tick;

// Bits of `mip`.
pub(super) const MACHINE_SOFTWARE: u16 = 1 << 3;
pub(super) const SUPERVISOR_TIMER: u16 = 1 << 5;
pub(super) const MACHINE_TIMER: u16 = 1 << 7;
pub(super) const SUPERVISOR_EXTERNAL: u16 = 1 << 9;
pub(super) const MACHINE_EXTERNAL: u16 = 1 << 11;

impl Board {
    /// The devices that can interrupt, each with its place.
    fn sources<'a>(
        uart: &'a mut dyn Device,
        rtc: &'a mut dyn Device,
        virtio: &'a mut [impl Device],
    ) -> impl Iterator<Item = (Place, &'a mut dyn Device)> {
        let virtio = virtio.iter_mut().map(|device| device as &mut dyn Device);
        [(UART, uart), (RTC, rtc)].into_iter().chain(virtio_places().zip(virtio))
    }

    /// The device with state that is at an address, and the offset into it.
    pub fn device_at(&mut self, address: u64) -> Option<(&mut dyn Device, u64)> {
        let Self { clint, plic, uart, rtc, virtio, .. } = self;
        Self::sources(uart, rtc, virtio)
            .chain([(CLINT, clint as &mut dyn Device), (PLIC, plic)])
            .find_map(|(place, device)| Some((device, place.offset_of(address)?)))
    }

    /// Passes the devices' requests to the controller, and wakes each hart that waits for one.
    pub fn propagate(&mut self, tick: Tick) {
        let now = self.clint.now(tick);
        for (place, device) in Self::sources(&mut self.uart, &mut self.rtc, &mut self.virtio) {
            self.plic.hear(place.source, device.signal(now));
        }
        for hart in self.schedule.numbers() {
            let lines = self.lines(hart, now);
            self.schedule.harts[hart].waits_for.take_if(|awaited| *awaited & lines != 0);
        }
    }

    /// Each of a hart's timers that is set: its line, and the time from which that is raised.
    fn timers(&self, hart: usize) -> impl Iterator<Item = (u16, u64)> {
        let supervisor = self.schedule.harts[hart].supervisor_timer;
        let supervisor = supervisor.map(|time| (SUPERVISOR_TIMER, time));
        [(MACHINE_TIMER, self.clint.compare[hart])].into_iter().chain(supervisor)
    }

    pub fn lines(&self, hart: usize, now: Now) -> u16 {
        let others = [
            (MACHINE_SOFTWARE, self.clint.software[hart]),
            (MACHINE_EXTERNAL, self.plic.most_urgent(2 * hart).is_some()),
            (SUPERVISOR_EXTERNAL, self.plic.most_urgent(2 * hart + 1).is_some()),
        ];
        let all = self.timers(hart).map(|(line, time)| (line, now.time >= time)).chain(others);
        all.filter(|&(_, is_raised)| is_raised).map(|(line, _)| line).sum()
    }

    /// The next time at which a timer has an effect. All ones is how a guest says never.
    pub fn next_alarm(&self, now: Now) -> Option<u64> {
        let timers = self.schedule.numbers().flat_map(|hart| {
            let heeded = self.schedule.harts[hart].waits_for.unwrap_or(u16::MAX);
            self.timers(hart).filter(move |(line, _)| heeded & line != 0).map(|(_, time)| time)
        });
        let alarms = timers.chain(self.rtc.alarm_time(now));
        alarms.filter(|&time| time > now.time && time != u64::MAX).min()
    }

    /// Whether a key at the console would wake a hart, while all of them wait.
    pub fn wakes_on_input(&self, tick: Tick) -> bool {
        let mut trial = self.clone();
        trial.uart.waiting.push_back(0);
        trial.propagate(tick);
        trial.schedule.numbers().any(|hart| trial.schedule.is_awake(hart))
    }
}
