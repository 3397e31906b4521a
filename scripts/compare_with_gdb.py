#!/usr/bin/env python3
"""Usage: compare_with_gdb.py STRATA PROGRAM STOPS [ARG...] <INPUT

Compares strata's backtraces and values with GDB's, at seeded ticks of one run of a static PROGRAM. Both read
the same recording, GDB through `strata serve`, so every address and every uninitialised byte is the same.
It prints each difference and then the counts, and its status is 1 if anything differed.

GDB runs this file too, and then writes what it sees.
"""

import collections
import functools
import json
import math
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]
FRAMES_WITH_VALUES = 6
DEPTH = 6
ELEMENTS = 16


def in_gdb() -> None:
    import gdb

    def members(value: Any, depth: int, offset: int | None) -> Json:
        fields = [it for it in value.type.strip_typedefs().fields() if hasattr(it, "bitpos")]
        if value.type.code == gdb.TYPE_CODE_STRUCT and is_rust and re.search(r"\benum\b", kind_of(value)):
            *others, variant = [it for it in fields if not it.artificial and it.name]
            if others:
                return {"unfounded": "for every variant at once, because their enum is not in memory"}
            if doubt := doubted(offset, value.type.sizeof):
                return doubt
            return {**read(value[variant], depth, offset), "variant": variant.name}
        label = lambda it: f"<{it.name}>" if it.is_base_class else re.sub(r"^__(\d+)$", r"[\1]", it.name) if is_rust else it.name
        return {"fields": {label(it): part(value, it, depth, offset) for it in fields if it.name}}

    kinds: dict[str, str] = {}

    def kind_of(value: Any) -> str:
        name = str(value.type)
        if name not in kinds:
            fields = value.type.fields()
            is_variant = lambda it: it.name and (it.type.name or "").startswith(name + "::") and it.type.name.endswith(it.name)
            kinds[name] = "enum" if any(map(is_variant, fields)) else "struct"
        return kinds[name]

    def doubted(offset: int | None, size: int) -> Json | None:
        return next(({"unfounded": why} for low, high, why in doubts if offset is not None and low < offset + size and offset < high), None)

    def part(value: Any, key: Any, depth: int, offset: int | None) -> Json:
        try:
            inside = key * value[key].type.sizeof if isinstance(key, int) else (key.bitpos or 0) // 8
            return read(value[key], depth + 1, None if offset is None else offset + inside) if depth < DEPTH else {"deep": True}
        except (gdb.error, IndexError) as error:
            return {"error": str(error)}

    def read(value: Any, depth: int, offset: int | None = None) -> Json:
        """`offset` is that of the value in its variable."""
        ty = value.type.strip_typedefs()
        try:
            if ty.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
                return members(value, depth, offset)
            if ty.code == gdb.TYPE_CODE_ARRAY:
                return {"elements": [part(value, index, depth, offset) for index in range(min(ty.range()[1] + 1, ELEMENTS))]}
            if value.is_optimized_out:
                return {"gone": True}
            if doubt := doubted(offset, ty.sizeof):
                return doubt
            if ty.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
                target = value.referenced_value()
                return read(target, 0) if depth == 0 else {"number": int(target.address)} if target.address is not None else {"synthetic": True}
            if ty.code == gdb.TYPE_CODE_PTR and "<synthetic pointer>" in value.format_string(raw=True):
                return {"synthetic": True}
            if ty.code == gdb.TYPE_CODE_FLT:
                return {"float": repr(float(value)), "size": ty.sizeof}
            names = [it.name for it in ty.fields() if it.enumval == int(value)] if ty.code == gdb.TYPE_CODE_ENUM else []
            return {"number": int(value), "names": names}
        except (gdb.error, IndexError) as error:
            return {"gone": True} if "optimized out" in str(error) else {"error": str(error)}

    def contents(value: Any) -> Json | None:
        """The length of a container, as its library's own printer has it."""
        try:
            if value.type.strip_typedefs().code == gdb.TYPE_CODE_REF:
                value = value.referenced_value()
            printer = gdb.default_visualizer(value)
            hint = printer.display_hint() if hasattr(printer, "display_hint") else None
            if hint == "string":
                text = printer.to_string()
                return {"text": text.value().string("latin-1", length=text.length)} if 0 <= text.length < 200 else None
            if hint in ("array", "map"):
                items = [item for _, (_, item) in zip(range(401), printer.children())]
                return {"items": [read(it, 1) for it in items[:ELEMENTS]], "count": len(items), "map": hint == "map"} if len(items) <= 400 else None
        except Exception:
            pass
        return None

    def go(*commands: str) -> None:
        for command in *(f"monitor {it}" for it in commands), "maintenance flush register-cache", "maintenance flush dcache":
            gdb.execute(command, to_string=True)

    def corrected(symbol: Any, frame: Any, level: int) -> Any:
        """GDB 13 can look for a value at entry in the wrong frame. So go back to the entry, and read the register."""
        value, function = symbol.value(frame), frame
        place = gdb.execute(f"info address {symbol.name}", to_string=True) if symbol.needs_frame else ""
        pc = frame.pc() - any(it.type() == gdb.NORMAL_FRAME for it in frames_so_far)
        lists = re.findall(r"Range (\w+)-(\w+): [^\n]*\n +0: DW_OP_entry_value\n +2: DW_OP_reg\d+ \[\$(a\d)\]\n +3: DW_OP_stack_value\n\n", place)
        register = next((name for low, high, name in lists if int(low, 0) <= pc < int(high, 0)), None)
        while function.type() == gdb.INLINE_FRAME:
            function = function.older()
        ty = value.type.strip_typedefs()
        if not register or function.type() == gdb.TAILCALL_FRAME or not function.older() or ty.code not in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF, gdb.TYPE_CODE_INT):
            return value
        start, stack = int(function.function().value().address), int(function.older().read_register("sp"))
        go(f"tbreak *{start} if $sp == {stack}", "reverse-continue")
        truth = gdb.newest_frame().read_register(register)
        is_reference = ty.code == gdb.TYPE_CODE_REF
        truth = gdb.Value(int(truth)).cast(ty.target().pointer() if is_reference else ty)
        go("delete", f"goto {tick}")
        gdb.execute(f"frame {level}", to_string=True)
        if not value.is_optimized_out and int(value.referenced_value().address if is_reference else value) == int(truth):
            return value
        at_entry.add(symbol.name)
        return truth.dereference() if is_reference else truth

    def unfounded(symbol: Any, frame: Any) -> list[tuple[int, int, str]]:
        """The ranges of a variable's bytes for which GDB has no grounds, by its own account of where they are."""
        has_called = any(it.type() == gdb.NORMAL_FRAME for it in frames_so_far)
        text = gdb.execute(f"info address {symbol.name}", to_string=True) if symbol.needs_frame else ""
        ranges = re.findall(r"Range (\w+)-(\w+): (.*?)(?=Range |\Z)", text, re.S)
        place = next((it for low, high, it in ranges if int(low, 0) <= frame.pc() - has_called < int(high, 0)), "" if ranges else text)
        parts = re.split(r"\[(\d+)-byte piece\]", place)
        pieces = list(zip(parts[::2], map(int, parts[1::2]))) or [(place, symbol.type.sizeof)]
        found, start = [], 0
        for where, size in pieces:
            if has_called and re.search(r"\$(f?[at]\d+|ra)\b", where) and "entry_value" not in where:
                found.append((start, start + size, "from a register that the callee is free to change"))
            start += size
        return [*found, (start, symbol.type.sizeof, "past the last piece that the compiler describes")]

    def variables(frame: Any) -> Json:
        found: Json = {}
        try:
            block = frame.block()
        except RuntimeError:
            return found
        while block:
            for symbol in block:
                if (symbol.is_variable or symbol.is_argument or symbol.addr_class == gdb.SYMBOL_LOC_CONST and symbol.type.code != gdb.TYPE_CODE_ENUM) and symbol.name not in found:
                    try:
                        at_entry.clear()
                        value = corrected(symbol, frame, len(frames_so_far))
                        doubts[:] = [] if at_entry else [it for it in unfounded(symbol, frame) if it[0] < it[1]]
                        found[symbol.name] = {**read(value, 0, 0), "contents": None if doubts else contents(value), "corrected": bool(at_entry)}
                    except gdb.error as error:
                        found[symbol.name] = {"error": str(error)}
            block = None if block.function else block.superblock
        return found

    stops = []
    at_entry: set[str] = set()
    doubts: list[tuple[int, int, str]] = []
    for tick in json.loads(os.environ["TICKS"]):
        go(f"goto {tick}")
        frames_so_far: list[Any] = []
        frames, frame = [], gdb.newest_frame()
        while frame:
            frame.select()
            place, is_rust = frame.find_sal(), frame.language() == "rust"
            frames.append({"pc": frame.pc(), "function": frame.name(), "line": place.line or None, "is_tail": frame.type() == gdb.TAILCALL_FRAME,
                           "file": place.symtab and Path(place.symtab.filename).name,
                           "variables": variables(frame) if len(frames) < FRAMES_WITH_VALUES else {}})
            frames_so_far.append(frame)
            frame = frame.older()
        stops.append(frames)
    Path(os.environ["SEEN"]).write_text(json.dumps(stops))


class Comparison:
    def __init__(self) -> None:
        self.counts: collections.Counter[str] = collections.Counter()

    def differ(self, kind: str, where: str, ours: object, theirs: object) -> None:
        self.counts[f"DIFFERENT: {kind}"] += 1
        print(f"{kind}: {where}: strata {str(ours)[:150]}, GDB {str(theirs)[:150]}")

    def value(self, where: str, ours: Json, theirs: Json) -> None:
        text = ours.get("value", "<unreadable: " + ours.get("error", ""))
        is_gone = text.startswith("<optimized out>") or "as_of" in ours or "optimised out" in text
        if "deep" in theirs:
            return
        if "unfounded" in theirs:
            self.counts[f"values that GDB takes {theirs['unfounded']}"] += 1
            return
        if theirs.get("corrected"):
            if is_gone and "as_of" not in ours:
                self.counts["values that neither has"] += 1
                return
            self.counts["values at entry that GDB gets wrong or lacks"] += 1
        if "fields" in theirs or "elements" in theirs:
            return self.parts(where, ours, theirs, is_gone and "as_of" not in ours or text.startswith("<"))
        if "gone" in theirs or "error" in theirs:
            # Out of its scope, a local's name can still be that of a function.
            if is_gone or text.startswith("<") or "symbol" in ours and where.endswith(" " + ours["symbol"]):
                self.counts["values recovered from history" if "as_of" in ours else "values that neither has"] += 1
            else:
                self.differ("only strata has a value", where, text, theirs)
        elif "synthetic" in theirs and text.startswith("<synthetic pointer>"):
            self.counts["values the same"] += 1
        elif is_gone and "as_of" not in ours or text.startswith("<"):
            self.differ("only GDB has a value", where, text, theirs)
        elif same_number(text, theirs):
            self.counts["values the same"] += 1
        else:
            self.differ("values", where, text, theirs)

    def parts(self, where: str, ours: Json, theirs: Json, is_missing: bool) -> None:
        children = [child for child in ours.get("children", []) for _ in range(min(child.get("repeats", 1), ELEMENTS))]
        text = ours.get("value", "")
        if "variant" in theirs and not is_missing and not re.match(rf"(\w+::)?{theirs['variant']}\b", text):
            return self.differ("variants", where, text, theirs["variant"])
        named = {child["name"]: child for child in children}
        pairs = [(f"{where}.{name}", named.get(name), it) for name, it in theirs.get("fields", {}).items()]
        pairs += [(f"{where}[{at}]", children[at] if at < len(children) else None, it) for at, it in enumerate(theirs.get("elements", []))]
        for path, child, other in pairs:
            if is_missing:
                self.value(path, ours, other)
            elif child:
                self.value(path, {**child, "as_of": ours["as_of"]} if "as_of" in ours else child, other)
            elif has_bits(other) and not text.startswith('"') and "..." not in text:
                self.differ("only GDB has a member", path, text, other)

    def contents(self, where: str, ours: Json, theirs: Json) -> None:
        text = ours.get("value", "<")
        if "text" in theirs:
            if text.startswith('"') and text.isascii() and text[1:-1].encode().decode("unicode_escape") == theirs["text"]:
                self.counts["strings the same"] += 1
            elif "as_of" not in ours:
                self.differ("strings", where, text, repr(theirs["text"]))
        elif ours.get("length") == theirs["count"] // (2 if theirs["map"] else 1):
            self.counts["containers the same"] += 1
            children = [child for child in ours.get("children", []) for _ in range(min(child.get("repeats", 1), ELEMENTS))]
            for child, item in zip(children, theirs["items"][1::2] if theirs["map"] else theirs["items"]):
                if "number" in item:
                    self.value(where + child["name"], child, item)
        elif "as_of" not in ours:
            self.differ("containers", where, text, theirs["count"])


def has_bits(value: Json) -> bool:
    parts = [*value.get("fields", {}).values(), *value.get("elements", [])]
    return "number" in value or "float" in value or any(map(has_bits, parts))


def same_number(text: str, theirs: Json) -> bool:
    word = text.lstrip("@").split(" ")[0].rstrip(":")
    if "float" in theirs:
        return repr(float(word)) == theirs["float"] or theirs["size"] == 4 and math.isclose(float(word), float(theirs["float"]), rel_tol=1e-7)
    number = {"true": 1, "false": 0, "()": 0}.get(word, int(word, 0) if re.fullmatch(r"-?\d+|0x\w+", word) else None)
    return number == theirs.get("number") or word.split("::")[-1] in [name.split("::")[-1] for name in theirs.get("names", [])]


def short(function: str | None) -> str:
    """The two spell scopes, closures and template arguments differently."""
    name = function or "??"
    while (plain := re.sub(r"<[^<>]*>|\([^()]*\)|\[[^\]]*\]", "", name.replace("->", ""))) != name.replace("->", ""):
        name = plain
    return re.sub(r"\{+closure.*", "closure", name.removesuffix(" const").removesuffix("::").split("::")[-1]).strip()


@functools.cache
def lines_at(program: str, address: int) -> list[tuple[str, int]]:
    """The line of an instruction and of each inlined call around it, as binutils has them."""
    run = subprocess.run(["riscv64-linux-gnu-addr2line", "-is", "-e", program, hex(address)], capture_output=True, text=True)
    return [(file, int(line)) for file, line in re.findall(r"(\S+):(\d+)", run.stdout)]


def main(strata: str, program: str, count: str, *arguments: str) -> int:
    def ask(file: str, commands: list[str], *rest: str) -> list[Json]:
        script.write_text("\n".join(commands))
        run = subprocess.run([strata, file, "--batch", "--json", "-x", script, *rest], capture_output=True, text=True)
        return [reply for reply in map(json.loads, run.stdout.splitlines()) if "command" in reply]

    folder = tempfile.TemporaryDirectory()
    script, recording, socket, seen = (Path(folder.name, name) for name in ("script", "recording", "socket", "seen"))
    start, end, _ = ask(program, ["start", "continue", f"save {recording}"], "--", *arguments)
    generator, wanted = random.Random(1), int(count)
    tried = [generator.randrange(start["tick"], end["tick"]) for _ in range(20 * wanted)]
    has_source = {reply["tick"] for reply in ask(str(recording), [f"goto {tick}" for tick in sorted(tried)]) if "line" in reply}
    ticks = sorted([tick for tick in tried if tick in has_source][:wanted])

    server = subprocess.Popen([strata, "serve", recording, "--listen", socket], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not socket.exists():
        time.sleep(0.1)
    sysroot = subprocess.run(["rustc", "--print", "sysroot"], capture_output=True, text=True).stdout.strip()
    printers = f"python sys.path += ['/usr/share/gcc/python', '{sysroot}/lib/rustlib/etc']; import libstdcxx.v6, gdb_lookup; " \
        "libstdcxx.v6.register_libstdcxx_printers(None); gdb_lookup.register_printers(gdb.objfiles()[0])"
    subprocess.run(["gdb-multiarch", "-nx", "-batch", program, "-ex", printers, "-ex", "set remotetimeout 600",
                    "-ex", f"target remote {socket}", "-x", __file__],
                   env={**os.environ, "TICKS": json.dumps(ticks), "SEEN": str(seen)}, stdout=subprocess.DEVNULL)
    server.kill()
    stops = json.loads(seen.read_text())

    comparison, commands, checks = Comparison(), [], []
    stacks = ask(str(recording), [command for tick in ticks for command in (f"goto {tick}", "backtrace")])[1::2]
    for tick, stack, theirs in zip(ticks, stacks, stops):
        ours = [(int(it["pc"], 16), short(it["function"]), it.get("file", "").split("/")[-1] or None, it.get("line")) for it in stack["frames"]]
        expected = [(it["pc"], short(it["function"]), it["file"], it["line"]) for it in theirs]
        tails = {it["pc"] for it in theirs if it["is_tail"]}
        if ours == expected:
            comparison.counts["backtraces the same"] += 1
        elif [it for it in ours if it in expected or it[0] not in tails or it[2:] not in lines_at(program, it[0] - 1)] == expected:
            comparison.counts["backtraces where GDB lacks the function around an inlined tail call"] += 1
        else:
            comparison.differ("backtraces", f"tick {tick}", [it for it in ours if it not in expected], [it for it in expected if it not in ours])
        commands.append(f"goto {tick}")
        checks.append(None)
        for frame, own in zip(theirs, expected):
            levels = [level for level, other in enumerate(ours) if other[:2] == own[:2]]
            if len(levels) == 1 or ours == expected:
                commands.append(f"frame {theirs.index(frame) if ours == expected else levels[0]}")
                checks.append(None)
                for name, value in frame["variables"].items():
                    where, quoted = f"tick {tick} {own[1]} {name}", name if name.isidentifier() else f"'{name}'"
                    commands += [f"output/r {quoted}"] + [f"output {quoted}"] * bool(value.get("contents"))
                    checks += [(comparison.value, where, value)] + [(comparison.contents, where, value.get("contents"))] * bool(value.get("contents"))
    for reply, check in zip(ask(str(recording), commands), checks, strict=True):
        if check:
            check[0](check[1], reply, check[2])
    print(f"{len(ticks)} stops:", json.dumps(dict(sorted(comparison.counts.items())), indent=1))
    return any(kind.startswith("DIFFERENT") for kind in comparison.counts)


if "gdb" in sys.modules:
    in_gdb()
else:
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 3 else __doc__)
