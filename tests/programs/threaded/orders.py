"""Totals the lines of `input` on threads, and sends the totals to an asyncio server of its own."""

import asyncio
from pathlib import Path


def total(lines: list[str]) -> int:
    return sum(sum(map(ord, line)) for line in lines)


async def double(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    writer.write(b"%d\n" % (2 * int(await reader.readline())))
    writer.close()


async def ask(lines: list[str]) -> int:
    reader, writer = await asyncio.open_unix_connection("socket")
    writer.write(b"%d\n" % await asyncio.to_thread(total, lines))
    return int(await reader.readline())


async def main() -> None:
    lines = Path("input").read_text().splitlines()
    async with await asyncio.start_unix_server(double, "socket"):
        print(*await asyncio.gather(*(ask(lines[part::3]) for part in range(3))))


asyncio.run(main())
