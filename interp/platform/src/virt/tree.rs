//! The device tree, by which firmware and kernels learn what the board has.

use super::device::{CLINT, FINISHER, PLIC, Place, RAM_BASE, RTC, TIMER_HZ, UART, virtio_places};
use super::finisher;
use super::wire::SOURCES;
use std::ops::Range;
use strata_isa::Model;
use vm_fdt::{Error, FdtWriter};

const UART_CLOCK_HZ: u32 = 3_686_400;
const CACHE_BLOCK_BYTES: u32 = 64;
/// Extensions of one letter, in the order that an ISA string has them.
const LETTERS: &str = "iemafdqcbvh";
/// An extension that starts with Z is ordered by its second letter.
const CATEGORIES: &str = "imafdqlcbkjtvph";

/// Handles, by which nodes refer to each other. Each hart's interrupt controller follows.
const PLIC_HANDLE: u32 = 1;
const FINISHER_HANDLE: u32 = 2;
const FIRST_HART_HANDLE: u32 = 3;

pub(super) struct Description<'a> {
    pub model: &'a Model,
    pub misa: u64,
    pub harts: u32,
    pub ram: u64,
    pub virtio_devices: usize,
    pub command_line: Option<&'a str>,
    pub initrd: Option<Range<u64>>,
    pub seed: &'a [u8],
}

fn node(
    tree: &mut FdtWriter,
    name: &str,
    fill: impl FnOnce(&mut FdtWriter) -> Result<(), Error>,
) -> Result<(), Error> {
    let node = tree.begin_node(name)?;
    fill(tree)?;
    tree.end_node(node)
}

fn numbers(tree: &mut FdtWriter, properties: &[(&str, u32)]) -> Result<(), Error> {
    properties.iter().try_for_each(|&(name, value)| tree.property_u32(name, value))
}

fn device(
    tree: &mut FdtWriter,
    place: Place,
    compatible: &[&str],
    fill: impl FnOnce(&mut FdtWriter) -> Result<(), Error>,
) -> Result<(), Error> {
    node(tree, &place.node(), |tree| {
        tree.property_string_list("compatible", compatible.iter().map(|&it| it.into()).collect())?;
        tree.property_array_u64("reg", &[place.base, place.size])?;
        if place.source != 0 {
            numbers(tree, &[("interrupts", place.source), ("interrupt-parent", PLIC_HANDLE)])?;
        }
        fill(tree)
    })
}

impl Description<'_> {
    pub fn flatten(&self) -> Result<Vec<u8>, Error> {
        let mut tree = FdtWriter::new()?;
        node(&mut tree, "", |tree| {
            numbers(tree, &[("#address-cells", 2), ("#size-cells", 2)])?;
            tree.property_string("compatible", "riscv-virtio")?;
            tree.property_string("model", "riscv-virtio,strata")?;
            node(tree, "chosen", |tree| self.chosen(tree))?;
            node(tree, &format!("memory@{RAM_BASE:x}"), |tree| {
                tree.property_string("device_type", "memory")?;
                tree.property_array_u64("reg", &[RAM_BASE, self.ram])
            })?;
            node(tree, "cpus", |tree| self.cpus(tree))?;
            for (name, value) in [("poweroff", finisher::PASS), ("reboot", finisher::RESET)] {
                node(tree, name, |tree| {
                    tree.property_string("compatible", &format!("syscon-{name}"))?;
                    numbers(tree, &[("regmap", FINISHER_HANDLE), ("offset", 0), ("value", value)])
                })?;
            }
            node(tree, "soc", |tree| self.devices(tree))
        })?;
        tree.finish()
    }

    fn chosen(&self, tree: &mut FdtWriter) -> Result<(), Error> {
        tree.property_string("stdout-path", &format!("/soc/{}", UART.node()))?;
        tree.property("rng-seed", self.seed)?;
        if let Some(initrd) = &self.initrd {
            tree.property_u64("linux,initrd-start", initrd.start)?;
            tree.property_u64("linux,initrd-end", initrd.end)?;
        }
        self.command_line.map_or(Ok(()), |text| tree.property_string("bootargs", text))
    }

    fn has(&self, extension: &str) -> bool {
        self.model.extensions().iter().any(|name| name == extension)
    }

    /// In the order of an ISA string. The kinds of page table are said apart.
    fn extensions(&self) -> Vec<String> {
        let letters = LETTERS.chars().filter(|&it| self.misa >> (it as u8 - b'a') & 1 == 1);
        let is_named = |name: &&String| {
            let is_paging = ["svbare", "sv32", "sv39", "sv48", "sv57"].contains(&name.as_str());
            name.len() > 2 && name.starts_with(['z', 's']) && !is_paging
        };
        let mut named: Vec<_> = self.model.extensions().iter().filter(is_named).cloned().collect();
        named.sort_by_key(|name| match name.as_bytes() {
            [b'z', category, ..] => {
                CATEGORIES.find(char::from(*category)).unwrap_or(CATEGORIES.len())
            }
            _ => usize::MAX,
        });
        letters.map(String::from).chain(named).collect()
    }

    fn cpus(&self, tree: &mut FdtWriter) -> Result<(), Error> {
        let (xlen, extensions) = (self.model.xlen(), self.extensions());
        let part = |name: &String| if name.len() == 1 { name.clone() } else { format!("_{name}") };
        let isa = format!("rv{xlen}{}", extensions.iter().map(part).collect::<String>());
        let schemes: &[_] = if xlen == 32 { &["sv32"] } else { &["sv57", "sv48", "sv39"] };
        let paging = schemes.iter().find(|scheme| self.has(scheme)).unwrap_or(&"none");
        let timebase = ("timebase-frequency", TIMER_HZ as u32);
        numbers(tree, &[("#address-cells", 1), ("#size-cells", 0), timebase])?;
        (0..self.harts).try_for_each(|hart| {
            node(tree, &format!("cpu@{hart}"), |tree| {
                tree.property_string("device_type", "cpu")?;
                tree.property_u32("reg", hart)?;
                tree.property_string("status", "okay")?;
                tree.property_string("compatible", "riscv")?;
                tree.property_string("riscv,isa", &isa)?;
                tree.property_string("riscv,isa-base", &format!("rv{xlen}i"))?;
                tree.property_string_list("riscv,isa-extensions", extensions.clone())?;
                tree.property_string("mmu-type", &format!("riscv,{paging}"))?;
                for name in
                    ["cbom", "cbop", "cboz"].iter().filter(|it| self.has(&format!("zi{it}")))
                {
                    tree.property_u32(&format!("riscv,{name}-block-size"), CACHE_BLOCK_BYTES)?;
                }
                node(tree, "interrupt-controller", |tree| {
                    tree.property_string("compatible", "riscv,cpu-intc")?;
                    tree.property_null("interrupt-controller")?;
                    tree.property_u32("#interrupt-cells", 1)?;
                    tree.property_phandle(FIRST_HART_HANDLE + hart)
                })
            })
        })
    }

    /// Wires a device to these two interrupts of each hart.
    fn wire(&self, tree: &mut FdtWriter, [first, second]: [u32; 2]) -> Result<(), Error> {
        let handles = FIRST_HART_HANDLE..FIRST_HART_HANDLE + self.harts;
        let cells: Vec<_> = handles.flat_map(|hart| [hart, first, hart, second]).collect();
        tree.property_array_u32("interrupts-extended", &cells)
    }

    fn devices(&self, tree: &mut FdtWriter) -> Result<(), Error> {
        numbers(tree, &[("#address-cells", 2), ("#size-cells", 2)])?;
        tree.property_string("compatible", "simple-bus")?;
        tree.property_null("ranges")?;
        device(tree, RTC, &["google,goldfish-rtc"], |_| Ok(()))?;
        device(tree, UART, &["ns16550a"], |tree| {
            tree.property_u32("clock-frequency", UART_CLOCK_HZ)
        })?;
        device(tree, FINISHER, &["sifive,test1", "sifive,test0", "syscon"], |tree| {
            tree.property_phandle(FINISHER_HANDLE)
        })?;
        for place in virtio_places().take(self.virtio_devices) {
            device(tree, place, &["virtio,mmio"], |_| Ok(()))?;
        }
        device(tree, PLIC, &["sifive,plic-1.0.0", "riscv,plic0"], |tree| {
            tree.property_null("interrupt-controller")?;
            let sources = ("riscv,ndev", SOURCES as u32 - 1);
            numbers(tree, &[("#address-cells", 0), ("#interrupt-cells", 1), sources])?;
            tree.property_phandle(PLIC_HANDLE)?;
            self.wire(tree, [11, 9])
        })?;
        device(tree, CLINT, &["sifive,clint0", "riscv,clint0"], |tree| self.wire(tree, [3, 7]))
    }
}
