//! A program: the bytes that it puts in memory, and the names that it gives them.

use crate::dwarf::DebugInfo;
use crate::{
    Bytes, DynamicInfo, ProgramError, Signature, Symbol, SymbolKind, Symbols, Type, closest_name,
    parse_unsigned,
};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Elf,
    Raw,
    /// Made in memory, by a compiler.
    Built,
}

/// Which floats the calling convention passes in float registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatAbi {
    Soft,
    Single,
    Double,
    Quad,
}

impl FloatAbi {
    /// The psABI's ABI_FLEN.
    pub fn bits(self) -> u32 {
        match self {
            Self::Soft => 0,
            Self::Single => 32,
            Self::Double => 64,
            Self::Quad => 128,
        }
    }
}

/// `size` bytes of memory: `data`, then zeros. The end never wraps around.
#[derive(Clone, Debug)]
pub struct Segment {
    pub address: u64,
    /// Where a bare machine holds it at reset. Firmware copies its data from there to `address`.
    pub physical: u64,
    pub size: u64,
    pub data: Bytes,
    pub readable: bool,
    pub writable: bool,
    pub executable: bool,
}

impl Segment {
    pub fn code(address: u64, bytes: Vec<u8>) -> Self {
        Self { writable: false, executable: true, ..Self::data(address, bytes) }
    }

    pub fn data(address: u64, bytes: Vec<u8>) -> Self {
        let size = bytes.len() as u64;
        Self {
            address,
            physical: address,
            size,
            data: bytes.into(),
            readable: true,
            writable: true,
            executable: false,
        }
    }

    pub fn end(&self) -> u64 {
        self.address + self.size
    }

    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size
    }

    pub fn byte(&self, address: u64) -> Option<u8> {
        self.contains(address)
            .then(|| self.data.get((address - self.address) as usize).copied().unwrap_or(0))
    }
}

/// What each thread's storage starts as: `data_size` bytes of the image at `address`, then zeros.
#[derive(Clone, Copy, Debug)]
pub struct TlsTemplate {
    pub address: u64,
    pub data_size: u64,
    pub size: u64,
    pub alignment: u64,
}

/// Where the ELF program headers are in memory, which a C library asks at start-up.
#[derive(Clone, Copy, Debug, Default)]
pub struct HeaderTable {
    pub address: u64,
    pub entry_size: u64,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: String,
    pub address: u64,
    pub size: u64,
    pub signature: Signature,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Global {
    pub name: String,
    pub address: u64,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Program {
    /// The path, as the user gave it.
    pub name: String,
    pub format: Format,
    pub xlen: u32,
    pub float_abi: FloatAbi,
    /// Whether it follows the calling convention for 16 registers.
    pub embedded_abi: bool,
    pub entry: u64,
    /// What was added to the addresses in the file.
    pub bias: u64,
    pub segments: Vec<Segment>,
    pub symbols: Symbols,
    pub tls: Option<TlsTemplate>,
    /// The dynamic loader that it asks for.
    pub interpreter: Option<String>,
    pub headers: HeaderTable,
    pub executable_stack: bool,
    /// An object file has functions, but no entry point of its own.
    pub is_object: bool,
    pub dynamic: DynamicInfo,
    pub(crate) isa: Option<String>,
    pub(crate) file: Bytes,
    pub(crate) debug: Option<Arc<DebugInfo>>,
    functions: Vec<Function>,
    globals: Vec<Global>,
}

impl Program {
    pub(crate) fn empty(name: &str, format: Format, xlen: u32) -> Self {
        Self {
            name: name.to_owned(),
            format,
            xlen,
            float_abi: FloatAbi::Double,
            embedded_abi: false,
            entry: 0,
            bias: 0,
            segments: Vec::new(),
            symbols: Symbols::default(),
            tls: None,
            interpreter: None,
            headers: HeaderTable::default(),
            executable_stack: false,
            is_object: false,
            dynamic: DynamicInfo::default(),
            isa: None,
            file: Bytes::default(),
            debug: None,
            functions: Vec::new(),
            globals: Vec::new(),
        }
    }

    /// An image with no structure, entered at its first byte.
    pub fn from_raw(
        name: &str,
        bytes: impl Into<Bytes>,
        address: u64,
        xlen: u32,
    ) -> Result<Self, ProgramError> {
        let file: Bytes = bytes.into();
        let length = file.len() as u64;
        if length == 0 {
            return Err(ProgramError::Empty { file: name.to_owned() });
        }
        if address.checked_add(length).is_none_or(|end| xlen == 32 && end > 1 << 32) {
            return Err(ProgramError::DoesNotFit { file: name.to_owned(), length, address, xlen });
        }
        let segment = Segment {
            size: length,
            data: file.clone(),
            executable: true,
            ..Segment::data(address, Vec::new())
        };
        Ok(Self {
            entry: address,
            segments: vec![segment],
            file,
            ..Self::empty(name, Format::Raw, xlen)
        })
    }

    /// A program made by a compiler, entered at its first function.
    pub fn from_parts(
        name: &str,
        xlen: u32,
        segments: Vec<Segment>,
        functions: Vec<Function>,
    ) -> Self {
        let entry = functions.first().map_or(0, |function| function.address);
        Self { entry, segments, functions, ..Self::empty(name, Format::Built, xlen) }
            .with_globals(Vec::new())
    }

    /// Declares the variables of a program made by [`Program::from_parts`].
    pub fn with_globals(self, globals: Vec<Global>) -> Self {
        let symbol = |name: &str, address, size, kind| Symbol {
            name: name.to_owned(),
            address,
            size,
            kind,
            global: true,
        };
        let functions =
            self.functions.iter().map(|f| symbol(&f.name, f.address, f.size, SymbolKind::Function));
        let objects =
            globals.iter().map(|g| symbol(&g.name, g.address, g.ty.size(), SymbolKind::Object));
        Self { symbols: Symbols::new(functions.chain(objects).collect()), globals, ..self }
    }

    /// The bytes that it was loaded from. A program made from parts has none.
    pub fn file(&self) -> &Bytes {
        &self.file
    }

    /// The ISA string that the compiler recorded.
    pub fn isa(&self) -> Option<&str> {
        self.isa.as_deref()
    }

    pub fn contains(&self, address: u64) -> bool {
        self.segments.iter().any(|segment| segment.contains(address))
    }

    /// Reads the image as the file has it. False if some byte is in no segment.
    pub fn read(&self, address: u64, out: &mut [u8]) -> bool {
        out.iter_mut().enumerate().all(|(offset, byte)| {
            let at = address.wrapping_add(offset as u64);
            self.segments
                .iter()
                .rev()
                .find_map(|segment| segment.byte(at))
                .map(|found| *byte = found)
                .is_some()
        })
    }

    /// The function with this name, or the one that starts at this address, such as `0x10400`.
    pub fn function(&self, name: &str) -> Result<Function, ProgramError> {
        if let Some(function) = self.functions.iter().find(|function| function.name == name) {
            return Ok(function.clone());
        }
        let symbol = self.symbols.named(name).filter(|symbol| self.is_code_symbol(symbol));
        let address = symbol.map(|symbol| symbol.address).or_else(|| {
            parse_unsigned(name)
                .and_then(|number| u64::try_from(number).ok())
                .filter(|&address| self.is_code(address))
        });
        match address {
            Some(address) => {
                Ok(self.describe_function(name, address, symbol.map_or(0, |symbol| symbol.size)))
            }
            None => Err(self.no_function(name)),
        }
    }

    /// The function whose code holds `pc`.
    pub fn function_at(&self, pc: u64) -> Option<Function> {
        if let Some(function) =
            self.functions.iter().find(|function| pc.wrapping_sub(function.address) < function.size)
        {
            return Some(function.clone());
        }
        let (symbol, _) = self
            .symbols
            .at(pc)
            .filter(|(symbol, _)| self.is_code(pc) && self.is_code_symbol(symbol))?;
        Some(self.describe_function(&symbol.display_name(), symbol.address, symbol.size))
    }

    /// A variable with a fixed address. With no debug information its type is guessed from its size.
    pub fn global(&self, name: &str) -> Option<Global> {
        if let Some(global) = self.globals.iter().find(|global| global.name == name) {
            return Some(global.clone());
        }
        let symbol = self
            .symbols
            .named(name)
            .filter(|symbol| symbol.kind <= SymbolKind::Label && !self.is_code_symbol(symbol));
        let declared = self
            .debug
            .as_ref()
            .and_then(|debug| debug.global(name, symbol.map(|symbol| symbol.address)))
            .map(|(address, entry)| (address, entry.declared_type()));
        let (address, ty) = declared
            .or_else(|| symbol.map(|symbol| (symbol.address, self.guess_type(symbol.size))))?;
        Some(Global { name: name.to_owned(), address, ty })
    }

    /// A thread-local variable. Its address is an offset from `tp`.
    pub fn thread_local(&self, name: &str) -> Option<Global> {
        let symbol =
            self.symbols.named(name).filter(|symbol| symbol.kind == SymbolKind::ThreadLocal)?;
        let declared = self
            .debug
            .as_ref()
            .and_then(|debug| debug.variable(name))
            .map(|entry| entry.declared_type());
        Some(Global {
            name: name.to_owned(),
            address: symbol.address,
            ty: declared.unwrap_or_else(|| self.guess_type(symbol.size)),
        })
    }

    /// Whether it takes this name from a shared library.
    pub fn imports(&self, name: &str) -> bool {
        self.dynamic.relocations.iter().any(|entry| entry.symbol.as_deref() == Some(name))
    }

    /// A typedef, or a tagged type such as `struct node`.
    pub fn named_type(&self, name: &str) -> Option<Type> {
        self.spelt_type(name).map(|(ty, _)| ty)
    }

    /// The type and the bits of a constant of an `enum`.
    pub fn enumerator(&self, name: &str) -> Option<(Type, u64)> {
        self.debug.as_ref()?.enumerator(name)
    }

    pub(crate) fn is_code(&self, address: u64) -> bool {
        self.segments.iter().any(|segment| segment.executable && segment.contains(address))
    }

    pub(crate) fn is_code_symbol(&self, symbol: &Symbol) -> bool {
        let in_text = || self.debug.as_ref().is_some_and(|debug| debug.is_text(symbol.address));
        symbol.kind == SymbolKind::Function || (symbol.kind == SymbolKind::Label && in_text())
    }

    fn describe_function(&self, name: &str, address: u64, size: u64) -> Function {
        let segment_end = self
            .segments
            .iter()
            .find(|segment| segment.contains(address))
            .map_or(address, Segment::end);
        let end =
            self.symbols.next_after(address).map_or(segment_end, |next| next.min(segment_end));
        // At an IFUNC's address, debug information describes the code that chooses it.
        let debug = self.debug.as_ref().filter(|_| !self.is_indirect_function(name));
        let signature = debug.and_then(|debug| debug.signature(address, name));
        Function {
            name: name.to_owned(),
            address,
            size: if size == 0 { end - address } else { size },
            signature: signature.unwrap_or_else(|| Signature::undeclared(self.xlen)),
        }
    }

    fn guess_type(&self, size: u64) -> Type {
        match size {
            0 => Type::signed(self.xlen),
            1 | 2 | 4 | 8 => Type::signed(size as u32 * 8),
            _ => Type::array(Type::unsigned(8), Some(size)),
        }
    }

    fn no_function(&self, name: &str) -> ProgramError {
        let (file, name) = (self.name.clone(), name.to_owned());
        if self.symbols.is_empty() {
            return ProgramError::Stripped { file, name };
        }
        let functions = self.symbols.iter().filter(|symbol| self.is_code_symbol(symbol));
        let near =
            closest_name(&name, functions.map(|symbol| symbol.name.as_str())).map(str::to_owned);
        ProgramError::NoFunction { file, name, near }
    }
}
