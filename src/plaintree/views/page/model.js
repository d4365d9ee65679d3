// The model, as summary.py gives it, and how a typed row goes through it. A node is its index.
const model = JSON.parse(document.getElementById("summary").textContent);
const UNSEEN = -1;
const isLeaf = (node) => model.left[node] < 0;
const childrenOf = (node) => (isLeaf(node) ? [] : [model.left[node], model.left[node] + 1]);
const parentOf = new Int32Array(model.left.length).fill(-1);
const leavesUnder = new Int32Array(model.left.length);
for (let node = model.left.length - 1; node >= 0; node--) {
  leavesUnder[node] = isLeaf(node) ? 1 : 0;
  for (const child of childrenOf(node)) {
    parentOf[child] = node;
    leavesUnder[node] += leavesUnder[child];
  }
}

function pathTo(node) {
  const path = [];
  for (; node >= 0; node = parentOf[node]) path.unshift(node);
  return path;
}

/** A node's merged conditions, one a column, each as [text, folded text]. They speak of any gaps in `row`. */
function conditionsOf(node, row = []) {
  const lastSteps = new Map(pathTo(node).slice(1).map((step) => [model.slot[parentOf[step]], step]));
  return [...lastSteps].map(([slot, step]) =>
    [model.condition[step], model.folded[step] ?? model.condition[step]].map((text) => {
      if (model.unsaid_gap[step] && Number.isNaN(row[slot])) text += " or missing";
      return lastSteps.size > 1 && text.endsWith(" or missing") ? `(${text})` : text;
    }),
  );
}

/** `row` has a value for each used column, as `encode` gives it. */
function leafOf(row) {
  let node = 0;
  while (!isLeaf(node)) {
    const column = model.columns[model.slot[node]];
    const x = row[model.slot[node]];
    let right = x >= (model.threshold[node] ?? Infinity);
    if (Number.isNaN(x)) right = model.missing_right[node];
    else if (column.kind === "categorical" && !column.ordered) {
      right = model.set_codes.slice(model.set_start[node], model.set_start[node + 1]).includes(x);
    }
    node = model.left[node] + (right ? 1 : 0);
  }
  return node;
}

const clip = (x, low, high) => Math.min(Math.max(x, low ?? -Infinity), high ?? Infinity);

function predictionOf(leaf, row) {
  const formula = model.formulas[leaf];
  if (!formula) return model.value[leaf];
  let total = formula.intercept;
  for (const [slot, slope, low, high, fill] of formula.terms) {
    total += slope * (Number.isNaN(row[slot]) ? fill : clip(row[slot], low, high));
  }
  return clip(total, ...formula.bounds);
}

function intervalOf(leaf, prediction, coverage) {
  const reach = model.multipliers[coverage] * model.noise[leaf];
  return [clip(prediction - reach, model.least, null), prediction + reach];
}

/** An amount of the target, to the digits of `Tree.show_value`. */
function showValue(value) {
  if (!value) return "0";
  const places = 4 - Math.floor(Math.log10(Math.min(Math.abs(value), 100 * model.spread || Infinity)));
  return String(Number(places > 100 || Math.abs(value) >= 1e16 ? value.toPrecision(5) : value.toFixed(Math.max(places, 0))));
}

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const MOMENT = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:[.,](\d+))?)? ?(Z|[+-]\d\d(?::?\d\d)?)?)?$/;
const shownLevel = (column, code) => column.shown[code] ?? column.levels[code];

/** Typed text as the tree sees it: a number, microseconds, a level's code, UNSEEN or NaN. Throws the remedy. */
function encode(column, text) {
  if (column.kind === "categorical") return text === "" ? NaN : codeOf(column, text);
  text = text.trim().replace("−", "-");
  if (text === "") return NaN;
  if (column.kind === "date") return microsOf(column, text);
  if (!NUMBER.test(text) || !Number.isFinite(Number(text))) throw new RangeError("a number such as 1234.5");
  return Number(text);
}

function codeOf(column, text) {
  const key = column.level_type === "number" ? numberKey : String;
  column.codes ??= new Map([
    ...Object.entries(column.shown).map(([code, shown]) => [shown, Number(code)]),
    ...column.levels.map((level, code) => [key(level), code]),
  ]);
  return column.codes.get(key(text)) ?? UNSEEN;
}

/** The same text for 1, 1.0 and +01, with every digit of a long whole number. */
function numberKey(text) {
  text = text.trim();
  if (/^[+-]?\d+$/.test(text)) return String(BigInt(text));
  const number = NUMBER.test(text) ? Number(text) : NaN;
  return String(Number.isInteger(number) ? BigInt(number) : number);
}

/** A BigInt, which compares exactly with a threshold. */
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
  return BigInt(millis - offset) * 1000n + BigInt(fraction.padEnd(6, "0").slice(0, 6));
}
