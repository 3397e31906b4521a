//! The state of the program: registers, variables, frames, memory, breakpoints and its console.

use strata_protocol::view::{
    BreakpointRow, FrameRow, LaneRole, RegisterGroup, RegisterRow, Variable,
};
use strata_protocol::{StratumName, View};

use super::super::paint::{clipped, span};
use super::super::pane::{Row, Sheet};
use super::super::theme;
use super::{Scene, pointer};

pub fn registers(scene: Scene<'_>) -> Sheet<'_> {
    let view = scene.view;
    let instruction = view.disassembly.iter().find(|row| row.current);
    let operands: Vec<_> =
        instruction.iter().flat_map(|row| row.names.iter().map(String::as_str)).collect();
    let names_vector = |row: &RegisterRow| !row.lanes.is_empty() && operands.contains(&&*row.name);
    let is_vector_code = view.registers.iter().any(names_vector);
    let is_operand = move |register: &RegisterRow| {
        let name = register.name.as_str();
        operands.contains(&name) || is_vector_code && ["vtype", "vl"].contains(&name)
    };
    let mut registers: Vec<_> =
        view.registers.iter().filter(|register| register.name != "zero").collect();
    let general = registers.iter().filter(|register| register.group == RegisterGroup::Integer);
    let has_vectors = registers.iter().any(|register| register.group == RegisterGroup::Vector);
    if has_vectors || general.count() > usize::from(scene.height) {
        // The pc and the counters change at every step, so that is no news.
        let counts = |name: &str| {
            ["pc", "instret", "cycle", "time"].iter().any(|counter| name.ends_with(counter))
                && !name.ends_with("epc")
        };
        let is_news = |register: &RegisterRow| register.changed && !counts(&register.name);
        registers.sort_by_key(|register| {
            (!is_news(register), !is_operand(register), register.bits == Some(0))
        });
    }
    Sheet::new(registers.len(), None, move |index| {
        let register = registers[index];
        let RegisterRow { name, value, changed, fields, .. } = register;
        let is_chosen = scene.chosen == Some(index);
        let detail = if is_chosen && !fields.is_empty() {
            let fields: Vec<_> =
                fields.iter().map(|field| format!("{}={}", field.name, field.value)).collect();
            fields.join(" ")
        } else {
            register.detail.clone()
        };
        let style = if *changed { theme::CHANGED } else { theme::PLAIN };
        let name_style = if is_operand(register) { theme::ACCENT } else { theme::FAINT };
        let margin = vec![
            span(if *changed { "*" } else { " " }, style),
            span(format!("{name:3} "), name_style),
        ];
        let lane = |(text, role): &(String, LaneRole)| {
            span(format!("{text} "), if *role == LaneRole::Active { style } else { theme::FAINT })
        };
        let mut body = Vec::from_iter(register.lanes.iter().map(lane));
        body.extend(body.is_empty().then(|| span(value, style)));
        // Nobody reads an address in decimal, and one digit is the same in hex.
        let is_long_number = register.decimal.is_some_and(|number| i32::try_from(number).is_err());
        let is_repeat = matches!(register.decimal, Some(0..=9));
        if !detail.is_empty() && !is_repeat && (is_chosen || !is_long_number) {
            body.push(span(format!(" {detail}"), theme::NOTE));
        }
        Row {
            margin,
            body,
            wraps: is_chosen
                || ((*changed || is_operand(register) && !register.lanes.is_empty())
                    && register.bits.is_none())
                || !fields.is_empty(),
            enter: Some(format!("origin ${name}")),
            toggle: Some(format!("watch ${name}")),
            fold: None,
        }
    })
}

fn heading(text: String) -> Row {
    Row::new(Vec::new(), vec![span(text, theme::FAINT)])
}

fn variable(variable: &Variable) -> Row {
    let body = vec![
        span(&variable.name, theme::CALL),
        span(" = ", theme::FAINT),
        span(variable.value.to_string(), theme::PLAIN),
    ];
    Row::wrapped(vec![span(" ", theme::PLAIN)], body)
}

/// The rows of a value, and below it those of its children if it is unfolded. `above` is its parent.
fn tree(named: &Variable, above: &[String], view: &View) -> Vec<Row> {
    let (path, value) = ([above, std::slice::from_ref(&named.name)].concat(), named.value.tree());
    let unfolds = value.is_some_and(|tree| tree.unfolds());
    let children = view.children.get(&path).filter(|_| unfolds);
    let indented =
        |mark: &str| vec![span(format!("{}{mark}", "  ".repeat(above.len())), theme::FAINT)];
    let place = if above.is_empty() {
        Some(named.name.clone())
    } else {
        value.and_then(|tree| tree.value.by_address())
    };
    let mut rows = vec![Row {
        margin: indented(if children.is_some() {
            "▾"
        } else if unfolds {
            "▸"
        } else {
            " "
        }),
        wraps: !unfolds,
        enter: place.as_ref().map(|place| format!("origin {place}")),
        toggle: place.map(|place| format!("watch {place}")),
        fold: unfolds.then(|| path.clone()),
        ..variable(named)
    }];
    if let Some(children) = children {
        rows.extend(children.iter().flat_map(|child| tree(child, &path, view)));
        let more = value
            .and_then(|tree| tree.length()?.checked_sub(children.len() as u64))
            .filter(|&more| more > 0);
        rows.extend(more.map(|more| {
            Row::new(indented("   "), vec![span(format!("and {more} more"), theme::FAINT)])
        }));
    }
    rows
}

pub fn variables(view: &View) -> Sheet<'_> {
    let traceable = |named: &Variable| tree(named, &[], view);
    let mut rows: Vec<_> = view.watches.iter().flat_map(traceable).collect();
    if let Some(sail) = view.sail.as_ref().filter(|_| view.position.stratum == StratumName::Sail) {
        let callers = sail.stack.iter().skip_while(|frame| !frame.selected);
        let callers: Vec<_> = callers.map(|frame| frame.function.as_str()).collect();
        rows.push(heading(format!("Sail: {}", callers.join(" ‹ "))));
        rows.extend(sail.locals.iter().map(variable));
    }
    if !rows.is_empty() && !view.locals.is_empty() {
        let frame = view.backtrace.iter().find(|frame| frame.selected);
        rows.push(heading(format!(
            "In {}:",
            frame.map_or("the program".to_owned(), |frame| frame.call())
        )));
    }
    rows.extend(view.locals.iter().flat_map(traceable));
    Sheet::of(rows, None)
}

/// In Sail, the model's calls stand on top of the program's, and are the ones that can be selected.
pub fn backtrace(view: &View) -> Sheet<'_> {
    let row = |(level, frame): (usize, &FrameRow), selects: bool| {
        let place =
            frame.place.clone().or(frame.pc.map(|pc| format!("{pc:#x}"))).unwrap_or_default();
        let body = vec![
            span(frame.call(), theme::CALL),
            span(if frame.inlined { " (inlined) " } else { " " }, theme::FAINT),
            span(place, theme::PLAIN),
        ];
        let margin =
            vec![pointer(selects && frame.selected), span(format!("#{level} "), theme::FAINT)];
        Row { enter: selects.then(|| format!("frame {level}")), ..Row::wrapped(margin, body) }
    };
    let sail = view.sail.as_ref().filter(|_| view.position.stratum == StratumName::Sail);
    let stack = sail.map_or(&view.backtrace, |sail| &sail.stack);
    let mut rows: Vec<_> = stack.iter().enumerate().map(|frame| row(frame, true)).collect();
    if sail.is_some() {
        rows.push(heading("In the program:".into()));
        rows.extend(view.backtrace.iter().enumerate().map(|frame| row(frame, false)));
    }
    Sheet::of(rows, stack.iter().position(|frame| frame.selected))
}

pub fn memory(scene: Scene<'_>) -> Sheet<'_> {
    let (memory, earlier) = (&scene.view.memory, scene.earlier_memory);
    let digits = format!("{:x}", memory.start.saturating_add(memory.bytes.len() as u64)).len();
    let fits =
        |&(count, columns): &(usize, usize)| digits + 1 + count * columns <= scene.width.into();
    let (count, columns) = [(16, 4), (8, 4), (8, 3)].into_iter().find(fits).unwrap_or((4, 4));
    Sheet::new(memory.bytes.len().div_ceil(count), None, move |index| {
        let address = memory.start.wrapping_add((index * count) as u64);
        let bytes = memory.bytes.chunks(count).nth(index).unwrap_or_default();
        let cell = |(offset, byte): (usize, &Option<u8>)| {
            let at = address.wrapping_add(offset as u64).wrapping_sub(earlier.start);
            let before = earlier.bytes.get(at as usize);
            match byte {
                None => span(" ??", theme::FAINT),
                Some(value) if before.is_some_and(|before| before != byte) => {
                    span(format!("*{value:02x}"), theme::CHANGED)
                }
                Some(0) => span(" 00", theme::FAINT),
                Some(value) => span(format!(" {value:02x}"), theme::PLAIN),
            }
        };
        let mut body: Vec<_> = bytes.iter().enumerate().map(cell).collect();
        if columns == 4 {
            let letter =
                |byte: &Option<u8>| byte.filter(u8::is_ascii_graphic).map_or('.', char::from);
            body.push(span(
                format!(" {}", bytes.iter().map(letter).collect::<String>()),
                theme::NOTE,
            ));
        }
        let word = format!("*(u{}*){address:#x}", 8 * count.min(8));
        Row {
            enter: Some(format!("origin {word}")),
            toggle: Some(format!("watch {word}")),
            ..Row::new(vec![span(format!("{address:digits$x}"), theme::FAINT)], body)
        }
    })
}

pub fn breakpoints(view: &View) -> Sheet<'_> {
    let row = |BreakpointRow { id, kind, what, condition, enabled, hits, .. }: &BreakpointRow| {
        let mark = if *enabled { span("● ", theme::BAD) } else { span("○ ", theme::FAINT) };
        let mut body = vec![span(format!("{kind} "), theme::FAINT), span(what, theme::PLAIN)];
        body.extend(
            condition.iter().map(|condition| span(format!(" if {condition}"), theme::KEYWORD)),
        );
        body.extend((*hits > 0).then(|| span(format!(" hit {hits}×"), theme::NOTE)));
        Row {
            enter: Some(format!("{} {id}", if *enabled { "disable" } else { "enable" })),
            toggle: Some(format!("delete {id}")),
            ..Row::wrapped(vec![mark, span(format!("{id} "), theme::STRONG)], body)
        }
    };
    Sheet::of(view.breakpoints.iter().map(row).collect(), None)
}

pub fn console(view: &View) -> Sheet<'_> {
    let lines: Vec<_> = view.console.lines().collect();
    Sheet::new(lines.len(), lines.len().checked_sub(1), move |index| {
        Row::wrapped(Vec::new(), vec![span(clipped(lines[index]), theme::PLAIN)])
    })
}
