//! The target's own account of its registers: `target.xml` and what it includes.

use crate::TargetError;

/// Includes nest no deeper than this, and no more are followed.
const MOST_DOCUMENTS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Register {
    /// In lower case.
    pub name: String,
    pub number: u32,
    pub bits: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Description {
    pub architecture: Option<String>,
    /// In order of number.
    pub registers: Vec<Register>,
    /// Whether it names an operating system.
    pub is_hosted: bool,
    is_riscv: bool,
    documents: usize,
}

type Fetch<'a> = &'a mut dyn FnMut(&str) -> Result<Option<String>, TargetError>;

impl Description {
    /// `None` if the target has no description.
    pub(crate) fn read(fetch: Fetch) -> Result<Option<Self>, TargetError> {
        let Some(root) = fetch("target.xml")? else { return Ok(None) };
        let mut description = Self::default();
        description.add("target.xml", &root, fetch)?;
        description.registers.sort_by_key(|register| register.number);
        match description.architecture.clone() {
            Some(found) if !found.starts_with("riscv") => Err(TargetError::Architecture { found }),
            None if !description.is_riscv => {
                Err(TargetError::Architecture { found: "of an unnamed architecture".into() })
            }
            _ => Ok(Some(description)),
        }
    }

    /// What GDB assumes of a stub with no description: x0 to x31, then pc.
    pub(crate) fn plain(bits: u32) -> Self {
        let name = |number| if number == 32 { "pc".into() } else { format!("x{number}") };
        Self {
            registers: (0..=32)
                .map(|number| Register { name: name(number), number, bits })
                .collect(),
            ..Self::default()
        }
    }

    fn add(&mut self, name: &str, text: &str, fetch: Fetch) -> Result<(), TargetError> {
        let malformed = |cause: String| TargetError::Document { document: name.into(), cause };
        self.documents += 1;
        if self.documents > MOST_DOCUMENTS {
            return Err(malformed(format!("it includes over {MOST_DOCUMENTS} documents")));
        }
        // Stubs use this prefix without declaring it.
        let text = text.replace("xi:include", "include");
        for node in parse_xml(name, &text)?.descendants() {
            let number = |key| {
                node.attribute(key).map(|text| {
                    text.trim().parse::<u32>().map_err(|_| malformed(format!("{key} is {text:?}")))
                })
            };
            match (node.tag_name().name(), node.attribute("name"), node.attribute("href")) {
                ("architecture", ..) => {
                    self.architecture = node.text().map(|text| text.trim().into())
                }
                ("osabi", ..) => {
                    self.is_hosted = node.text().is_some_and(|name| name.contains("Linux"))
                }
                ("feature", Some(feature), _) => self.is_riscv |= feature.contains("riscv"),
                ("include", _, Some(href)) => {
                    let included = fetch(href)?.ok_or_else(|| {
                        malformed(format!("it includes {href}, which the target lacks"))
                    })?;
                    self.add(href, &included, fetch)?;
                }
                ("reg", Some(register), _) => {
                    let following =
                        self.registers.last().map_or(0, |last| last.number.saturating_add(1));
                    let bits = number("bitsize")
                        .ok_or_else(|| malformed(format!("{register} has no bitsize")))??;
                    self.registers.push(Register {
                        name: register.to_ascii_lowercase(),
                        number: number("regnum").unwrap_or(Ok(following))?,
                        bits,
                    });
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The first of that name: probe-rs lists pc twice.
    pub fn register(&self, name: &str) -> Option<&Register> {
        self.registers.iter().find(|register| register.name == name)
    }
}

pub(crate) fn parse_xml<'a>(
    name: &str,
    text: &'a str,
) -> Result<roxmltree::Document<'a>, TargetError> {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    roxmltree::Document::parse_with_options(text.trim_start(), options)
        .map_err(|error| TargetError::Document { document: name.into(), cause: error.to_string() })
}
