// Packs `input` on Node's pool of threads, and totals its lines for long enough that the JIT compiles that.
const fs = require("fs/promises"), zlib = require("zlib"), { promisify } = require("util");

function score(line) {
  let score = 0;
  for (let at = 0; at < line.length; at++) score = (score * 31 + line.charCodeAt(at)) & 0xffff;
  return score;
}

(async () => {
  const text = await fs.readFile("input");
  const packed = await Promise.all([1, 6].map(level => promisify(zlib.gzip)(text, { level })));
  const lines = zlib.gunzipSync(packed[1]).toString().split("\n");
  let total = 0;
  for (let round = 0; round < 30; round++) for (const line of lines) total += score(line);
  console.log(total);
})();
