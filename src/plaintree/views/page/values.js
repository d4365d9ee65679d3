// The model, as report.py gives it, and typed text as the model sees it. A row has a number for each of its columns.
const model = JSON.parse(document.getElementById("summary").textContent);
const UNSEEN = -1, SECOND = 1e6, HOUR = 3600 * SECOND, DAY = 24 * HOUR;
const splitsBySet = (column) => column.kind === "categorical" && !column.ordered;
const sourceOf = (slot) => model.columns[slot].part?.source ?? slot;
const shownLevel = (column, code) => column.shown[code] ?? column.levels[code];

/** An infinite limit arrives as null. */
const clip = (x, low, high) => Math.min(Math.max(x, low ?? -Infinity), high ?? Infinity);

function justBelow(x) {
  if (x === 0) return -Number.MIN_VALUE;
  const bits = new BigInt64Array(Float64Array.of(x).buffer);
  bits[0] += x > 0 ? -1n : 1n;
  return new Float64Array(bits.buffer)[0];
}

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const IN_THOUSANDS = /^[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/;
const MOMENT = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:[.,](\d+))?)? ?(Z|[+-]\d\d(?::?\d\d)?)?)?$/;
const PADDING = /^[ \t\r\n\0\x1a\u00a0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff]+|[ \t\r\n\0\x1a\u00a0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff]+$/g;
const tidy = (text) => text.replace(PADDING, "").normalize("NFC");
const caseless = (text) => tidy(text).toUpperCase().toLowerCase();

/** A number, microseconds, a level's code, UNSEEN or NaN. Throws the remedy. */
function encode(column, text) {
  if (column.kind === "categorical") return codeOf(column, text);
  text = text.trim().replace("−", "-");
  if (text === "") return NaN;
  if (column.kind === "date") return microsOf(column, text);
  const digits = bare(text, column.unit);
  if (!NUMBER.test(digits) || !Number.isFinite(Number(digits))) throw new RangeError(`a number such as ${withUnit(1234.5, column.unit)}`);
  return Number(digits);
}

/** A number as the page prints it, without its column's unit and its thousands marks. */
function bare(text, unit) {
  const before = unit.before.trim(), after = unit.after.trim();
  let [, sign, size] = /^([+-]?)(.*)$/s.exec(text);
  if (size.startsWith(before)) size = size.slice(before.length).trim();
  if (size.endsWith(after)) size = size.slice(0, size.length - after.length).trim();
  return sign + (IN_THOUSANDS.test(size) ? size.replaceAll(",", "") : size);
}

/** As in the command: the level that the text equals, or else the only one that does but for padding, form or case. */
function codeOf(column, text) {
  const keys = column.level_type === "number" ? [numberKey] : [String, tidy, caseless];
  column.codes ??= keys.map((key) => Map.groupBy(column.levels.keys(), (code) => key(column.levels[code])));
  column.quoted ??= new Map(Object.entries(column.shown).map(([code, shown]) => [shown, [Number(code)]]));
  const [exact, ...near] = keys.map((key, place) => column.codes[place].get(key(text)));
  if (text === "" || (!exact && tidy(text) === "")) return NaN;
  const found = exact ?? column.quoted.get(text) ?? near.find(Boolean);
  if (found?.length === 1) return found[0];
  return column.codes[0].get(tidy(text))?.[0] ?? UNSEEN; // Of several that differ in padding, the one without any.
}

/** The same text for 1, 1.0 and +01, with every digit of a long whole number. */
function numberKey(text) {
  text = text.trim();
  if (/^[+-]?\d+$/.test(text)) return String(BigInt(text));
  const number = NUMBER.test(text) ? Number(text) : NaN;
  return String(Number.isInteger(number) ? BigInt(number) : number);
}

/** Rounded down, where a number cannot hold every microsecond. */
function microsOf(column, text) {
  const [, day, minute = "00:00", second = ":00", fraction = "", zone] = MOMENT.exec(text) ?? [];
  const stamp = `${day}T${minute}${second}`;
  const millis = Date.parse(`${stamp}Z`);
  if (Number.isNaN(millis) || !new Date(millis).toISOString().startsWith(stamp) || Boolean(zone) !== column.zoned) {
    throw new RangeError(
      column.zoned ? "a time with its zone, such as 2024-01-31 09:30+01:00" : "a date such as 2024-01-31 or 2024-01-31 09:30",
    );
  }
  const [hours = 0, minutes = 0] = zone?.match(/\d\d/g)?.map(Number) ?? [];
  const offset = (zone?.startsWith("-") ? -1 : 1) * (60 * hours + minutes) * 60_000;
  const micros = BigInt(millis - offset) * 1000n + BigInt(fraction.padEnd(6, "0").slice(0, 6));
  return Number(micros) > micros ? justBelow(Number(micros)) : Number(micros);
}

const clocks = new Map();

/** How many milliseconds a zone's clocks are ahead of UTC. */
function offsetOf(zone, millis) {
  if (!/^[+-]/.test(zone)) {
    if (!clocks.has(zone)) clocks.set(zone, new Intl.DateTimeFormat("en-US", { timeZone: zone, timeZoneName: "longOffset" }));
    zone = clocks.get(zone).format(millis).split("GMT")[1];
  }
  const [hours = 0, minutes = 0, seconds = 0] = zone.match(/\d\d/g)?.map(Number) ?? [];
  return (zone.startsWith("-") ? -1000 : 1000) * (3600 * hours + 60 * minutes + seconds);
}

function millisOf(micros) {
  const whole = BigInt(Math.floor(micros));
  return Number(whole / 1000n - (whole % 1000n < 0n ? 1n : 0n));
}

/** Sets one value of a row, and with a date its weekday, month and hour, on the clock of the column's zone. */
function setValue(row, slot, x) {
  row[slot] = x;
  const column = model.columns[slot];
  column.parts ??= [...model.columns.entries()].filter(([, each]) => each.part?.source === slot);
  if (!column.parts.length) return row;
  const millis = Number.isNaN(x) ? NaN : millisOf(x);
  const local = new Date(column.zone && !Number.isNaN(x) ? millis + offsetOf(column.zone, millis) : millis);
  const parts = { weekday: (local.getUTCDay() + 6) % 7, month: local.getUTCMonth(), hour: local.getUTCHours() };
  for (const [place, { part }] of column.parts) row[place] = parts[part.name];
  return row;
}

/** The steps of `Calibration.bounds`. `node` is a tree's leaf, or 0; `exposure` is null for one unit. */
function intervalOf(row, prediction, node, coverage, exposure) {
  const { reach, widenings, noise, edges, floor, ceiling, whole, credible_exposure } = model.intervals;
  const band = edges.filter((edge) => edge <= prediction).length;
  const applying = widenings.filter(({ slot, unseen }) => (unseen ? row[slot] === UNSEEN : Number.isNaN(row[slot])));
  const spread = exposure === null ? 1 : Math.sqrt(exposure * (1 + exposure / (credible_exposure ?? Infinity)));
  const centre = prediction * (exposure ?? 1);
  const [low, high] = reach[coverage][isLater(row) ? 1 : 0][band].map((multiple, side) => {
    const start = applying.reduce((moved, widening) => moved + widening.reach[coverage][side], prediction);
    const bound = start * (exposure ?? 1) + multiple * noise[node] * spread;
    return whole ? Math.floor(bound + 0.5) : bound;
  });
  return [Math.min(low, centre), Math.max(high, centre)].map((bound) => clip(bound, floor, ceiling));
}

const isLater = (row) => row[model.horizon?.slot] > model.horizon?.after;
