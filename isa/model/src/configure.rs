//! A model's configuration: its own template, then the binding's settings, then the user's.

use crate::{Environment, ModelRequest};
use serde::Deserialize;
use serde_json::Value as Json;
use std::collections::{BTreeMap, BTreeSet};
use strata_base::{Diagnostic, Source};
use strata_sail::parse_json;

/// From a dotted path, in which a number picks an element, to the value that goes there.
type Settings = BTreeMap<String, Json>;

/// The `[config]` table of a binding.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Recipe {
    /// JSON with comments, relative to the model's folder.
    pub template: Option<String>,
    /// The text for each `@NAME@` in the template, on RV32 and on RV64.
    holes: BTreeMap<String, [String; 2]>,
    /// Settings under `always`, `rv32`, `rv64`, `user` or `bare`. The user's file cannot undo `user`
    /// and `bare`, which fit the model to strata's platforms.
    set: BTreeMap<String, Settings>,
    /// Extensions that an ISA string leaves as they are unless it names them. Here and below, names
    /// are in lower case.
    pub(crate) unnamed: Vec<String>,
    /// What a set of extensions, joined by `+`, brings with it. `rv32` and `rv64` count as extensions.
    implies: BTreeMap<String, Vec<String>>,
    /// The extensions that are no longer on by default once `--config` has turned this one off.
    goes_without: BTreeMap<String, Vec<String>>,
    /// Applied in order, for extensions that have no `supported` switch.
    rules: Vec<Rule>,
}

/// Settings for when an ISA string names some extensions, joined by `+`, or lacks one. A string whose privilege
/// modes leave out S counts as naming `no-s`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    with: Option<String>,
    without: Option<String>,
    set: Settings,
}

pub(crate) fn configure(
    recipe: &Recipe,
    template: Option<Source>,
    request: &ModelRequest,
) -> Result<Json, Diagnostic> {
    let isa = request.isa.as_deref().map(Isa::parse).transpose()?;
    let own = request.config.as_deref().map(|path| parse_json(&Source::read(path)?)).transpose()?;
    let xlen = choose_xlen(request, isa.as_ref(), own.as_ref())?;
    let Some(template) = template else {
        return match isa {
            Some(_) => {
                Err(Diagnostic::unplaced("this model has no configuration for --isa to change"))
            }
            None => Ok(own.unwrap_or_default()),
        };
    };
    let fill = |text: String, (name, values): (&String, &[String; 2])| {
        text.replace(&format!("@{name}@"), &values[usize::from(xlen == 64)])
    };
    let mut config = parse_json(&Source::new(
        template.name(),
        &recipe.holes.iter().fold(template.text().to_owned(), fill),
    ))?;
    if let Some(slot) = config.pointer_mut("/base/xlen") {
        *slot = xlen.into();
    }
    apply(&mut config, recipe.set.get("always"))?;
    apply(&mut config, recipe.set.get(&format!("rv{xlen}")))?;
    if let Some(own) = own {
        overlay(&mut config, own.clone(), "")?;
        drop_dependents(recipe, &mut config);
        overlay(&mut config, own, "")?;
    }
    if let Some(isa) = isa {
        isa.apply(recipe, &mut config)?;
    }
    apply(
        &mut config,
        recipe.set.get(if request.environment == Environment::User { "user" } else { "bare" }),
    )?;
    Ok(config)
}

fn drop_dependents(recipe: &Recipe, config: &mut Json) {
    let supported = supported_extensions(config);
    let mut absent: Vec<_> =
        recipe.goes_without.keys().filter(|it| !supported.contains(it)).collect();
    while let Some(name) = absent.pop() {
        absent.extend(recipe.goes_without.get(name).into_iter().flatten());
        let mut all =
            config.get_mut("extensions").and_then(Json::as_object_mut).into_iter().flatten();
        if let Some((_, entry)) = all.find(|(own, _)| own.eq_ignore_ascii_case(name)) {
            entry["supported"] = false.into();
        }
    }
}

pub(crate) fn supported_extensions(config: &Json) -> Vec<String> {
    let all = config["extensions"].as_object().into_iter().flatten();
    let supported = all.filter(|(_, entry)| entry["supported"] == true);
    Vec::from_iter(supported.map(|(name, _)| name.to_ascii_lowercase()).collect::<BTreeSet<_>>())
}

fn choose_xlen(
    request: &ModelRequest,
    isa: Option<&Isa>,
    own: Option<&Json>,
) -> Result<u64, Diagnostic> {
    let claims = [
        ("the program", request.xlen.map(u64::from)),
        ("--isa", isa.map(|isa| isa.xlen)),
        ("--config", own.and_then(|own| own.pointer("/base/xlen")?.as_u64())),
    ];
    let mut claims = claims.into_iter().filter_map(|(who, xlen)| Some((who, xlen?)));
    let (first, xlen) = claims.next().unwrap_or(("the default", 64));
    match claims.find(|claim| claim.1 != xlen) {
        Some((second, other)) => {
            Err(Diagnostic::unplaced(format!("{first} is RV{xlen}, but {second} says RV{other}")))
        }
        None if xlen != 32 && xlen != 64 => {
            Err(Diagnostic::unplaced(format!("{first} gives an XLEN of {xlen}, not 32 or 64")))
        }
        None => Ok(xlen),
    }
}

fn apply(config: &mut Json, settings: Option<&Settings>) -> Result<(), Diagnostic> {
    for (path, value) in settings.into_iter().flatten() {
        let slot = config.pointer_mut(&format!("/{}", path.replace('.', "/")));
        *slot.ok_or_else(|| {
            Diagnostic::unplaced(format!(
                "the binding sets `{path}`, which this model's configuration lacks"
            ))
        })? = value.clone();
    }
    Ok(())
}

/// Merges objects key by key. A key that the model lacks is most likely misspelt, so it is refused.
fn overlay(config: &mut Json, own: Json, path: &str) -> Result<(), Diagnostic> {
    let is_constructor = |object: &serde_json::Map<_, _>| {
        object.len() == 1 && ["None", "Some"].iter().any(|key| object.contains_key(*key))
    };
    match (config, own) {
        (Json::Object(config), Json::Object(own)) if !is_constructor(config) => {
            for (key, value) in own.into_iter().filter(|(key, _)| key != "$schema") {
                let path = format!("{path}{key}");
                let slot = config.get_mut(&key).ok_or_else(|| {
                    Diagnostic::unplaced(format!(
                        "--config sets `{path}`, which this model does not have"
                    ))
                })?;
                overlay(slot, value, &format!("{path}."))?;
            }
        }
        (Json::Object(_), _) if path.is_empty() => {
            return Err(Diagnostic::unplaced("--config must hold a JSON object"));
        }
        (config, own) => *config = own,
    }
    Ok(())
}

/// The mandatory extensions of the profile RVA23U64.
const RVA23U64: &str = "rv64gcbv_zicntr_zihpm_ziccif_ziccrse_ziccamoa_zicclsm_za64rs_zihintpause_zic64b\
    _zicbom_zicbop_zicboz_zfhmin_zkt_zvfhmin_zvbb_zvkt_zihintntl_zicond_zimop_zcmop_zcb_zfa_zawrs_supm";

struct Isa {
    xlen: u64,
    extensions: BTreeSet<String>,
    /// Whether it ends with its privilege modes, as in `:mu`, and so has no others.
    lists_modes: bool,
}

impl Isa {
    /// Reads `rv32imac_zicsr`, `rva23u64_zvl256b` and the like. Versions such as `2p1` are ignored.
    fn parse(text: &str) -> Result<Self, Diagnostic> {
        let lower = text.trim().to_ascii_lowercase();
        let lower = lower
            .strip_prefix("rva23u64")
            .map_or(lower.clone(), |more| format!("{RVA23U64}{more}"));
        let refusal = || {
            Diagnostic::unplaced(format!("`{text}` is not an ISA string"))
                .with_help("write it like rv32imac, rv64gcv_zba_zvl256b or rva23u64")
        };
        let (lower, modes) =
            lower.split_once(':').map_or((&*lower, None), |(isa, modes)| (isa, Some(modes)));
        if modes.is_some_and(|modes| !["m", "mu", "msu"].contains(&modes)) {
            return Err(refusal().with_help("the privilege modes after `:` are m, mu or msu"));
        }
        let (xlen, rest) = [(32, "rv32"), (64, "rv64")]
            .into_iter()
            .find_map(|(xlen, base)| Some((xlen, lower.strip_prefix(base)?)))
            .ok_or_else(refusal)?;
        if !rest.starts_with(['i', 'g', 'e'])
            || !rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            return Err(refusal());
        }
        let mut extensions = BTreeSet::from([format!("rv{xlen}")]);
        for part in rest.split('_') {
            let is_long = |&(at, letter): &(usize, char)| {
                "zx".contains(letter) || (letter == 's' && part.len() > at + 2)
            };
            let (letters, long) = part
                .split_at(part.char_indices().find(is_long).map_or(part.len(), |found| found.0));
            let is_version = |at: usize, letter: char| {
                letter.is_ascii_digit()
                    || (letter == 'p' && letters[..at].ends_with(char::is_numeric))
            };
            extensions.extend(
                letters
                    .char_indices()
                    .filter(|&(at, letter)| !is_version(at, letter))
                    .map(|(_, letter)| letter.into()),
            );
            let versioned = long
                .trim_end_matches(char::is_numeric)
                .strip_suffix('p')
                .filter(|name| name.ends_with(char::is_numeric));
            extensions.extend(
                Some(
                    versioned
                        .map_or(long, |name| name.trim_end_matches(char::is_numeric))
                        .to_owned(),
                )
                .filter(|name| !name.is_empty()),
            );
        }
        extensions.extend(modes.into_iter().flat_map(|modes| modes[1..].chars().map(String::from)));
        if modes.is_some() && extensions.contains("s") {
            extensions.insert("u".into());
        }
        Ok(Self { xlen, extensions, lists_modes: modes.is_some() })
    }

    fn apply(mut self, recipe: &Recipe, config: &mut Json) -> Result<(), Diagnostic> {
        let mut unknown = self.extensions.clone();
        for _ in 0..recipe.implies.len() {
            for (causes, implied) in &recipe.implies {
                if causes.split('+').all(|cause| self.extensions.contains(cause)) {
                    self.extensions.extend(implied.iter().cloned());
                    unknown.retain(|name| !causes.split('+').any(|cause| cause == name));
                }
            }
        }
        let ruled = |name: &String| {
            recipe
                .rules
                .iter()
                .any(|rule| [&rule.with, &rule.without].contains(&&Some(name.clone())))
        };
        unknown.retain(|name| name != "i" && !name.starts_with("rv") && !ruled(name));
        let switches =
            config.get_mut("extensions").and_then(Json::as_object_mut).into_iter().flatten();
        for (name, switch) in switches.filter_map(|(name, entry)| {
            Some((name.to_ascii_lowercase(), entry.get_mut("supported")?))
        }) {
            // S, U and the schemes of paging.
            let is_mode =
                name.starts_with(['s', 'u']) && self.lists_modes && !self.extensions.contains("s");
            if self.extensions.contains(&name) || !recipe.unnamed.contains(&name) || is_mode {
                *switch = self.extensions.contains(&name).into();
            }
            unknown.remove(&name);
        }
        if let Some(name) = unknown.first() {
            return Err(Diagnostic::unplaced(format!(
                "--isa names the extension `{name}`, which this model does not have"
            )));
        }
        if self.lists_modes && !self.extensions.contains("s") {
            self.extensions.insert("no-s".into());
        }
        let has = |names: &String| names.split('+').all(|name| self.extensions.contains(name));
        let mut rules = recipe
            .rules
            .iter()
            .filter(|rule| rule.with.iter().all(has) && !rule.without.iter().any(has));
        rules.try_for_each(|rule| apply(config, Some(&rule.set)))
    }
}

#[test]
fn isa_strings_split_into_extensions() {
    let split = |text| Isa::parse(text).map(|isa| Vec::from_iter(isa.extensions).join(" ")).ok();
    assert_eq!(split("RV32IMAC").unwrap(), "a c i m rv32");
    assert_eq!(split("rv64i2p1_m2p0_zicsr2p0_sv39").unwrap(), "i m rv64 sv39 zicsr");
    assert_eq!(split("rv64gczba").unwrap(), "c g rv64 zba");
    assert_eq!(split("x86_64"), None);
}
