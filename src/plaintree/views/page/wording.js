// Numbers that only the page works out, written as amounts.py writes them. All other wording comes with the model.
const withCommas = (count) => count.toLocaleString("en");
const counted = (count, one, many = `${one}s`) => `${withCommas(count)} ${count === 1 ? one : many}`;

function shifted(x, places) {
  const [digits, power] = x.toExponential().split("e");
  return Number(`${digits}e${Number(power) + places}`);
}

/** Rounded where `scale` has its last of so many digits. As in Python, only a double that is exactly a half goes to the even side. */
function toDigits(x, digits, scale = x) {
  if (!scale || !Number.isFinite(scale) || !Number.isFinite(x)) return x;
  const places = digits - 1 - Math.floor(Math.log10(Math.abs(scale)));
  const [mantissa, power] = Math.abs(x).toExponential(100).split("e");
  const all = mantissa.replace(".", ""), kept = Number(power) + 1 + places;
  if (kept > 17) return x;
  if (kept < 0) return 0;
  const whole = BigInt(all.slice(0, kept)), rest = all.slice(kept), half = "5".padEnd(rest.length, "0");
  const isUp = rest > half || (rest === half && whole % 2n === 1n);
  return Math.sign(x) * Number(`${whole + BigInt(isUp)}e${-places}`);
}

function numberText(x, marks = true) {
  if (x && (Math.abs(x) < 1e-7 || Math.abs(x) >= 1e16)) return x.toExponential().replace(/e-(\d)$/, "e-0$1");
  return (x + 0).toLocaleString("en", { maximumSignificantDigits: 21, useGrouping: marks });
}

function withUnit(x, { before, after }, marks = true) {
  const size = numberText(Math.abs(x), marks);
  return `${x < 0 ? "-" : ""}${before}${size}${before && size.at(-2) === "." ? "0" : ""}${after}`;
}

const amounts = {
  ...model.amounts,
  exact: (x, unit = amounts.unit) => withUnit(amounts.probability ? shifted(x, 2) : x, unit),
  rounded(x) {
    if (amounts.probability) return toDigits(x, 3, Math.min(x, Math.max(1 - x, 0) * 10));
    const scale = Math.min(Math.abs(x), 100 * amounts.spread || Infinity);
    return toDigits(x, 5, Math.abs(x) < 1e16 ? Math.min(scale, 1e4) : scale);
  },
  asPrinted(x) {
    const short = toDigits(x, 10);
    return amounts.stored_as_printed && Math.abs(short - x) <= 1e-14 * Math.abs(x) ? short : amounts.rounded(x);
  },
  value: (x) => amounts.exact(amounts.asPrinted(x)),
  span: (low, high) => (low === high ? amounts.value(low) : [low, high].map((x) => amounts.exact(toDigits(x, 3, high - low))).join(" to ")),
  change: (x) => (x < 0 ? "" : "+") + amounts.exact(x, amounts.unit.after === "%" ? { before: "", after: " points" } : amounts.unit),
};

/** A step of a calculation, to the digits worth copying. */
const working = (x, scale) => toDigits(x, 7, Math.min(Math.abs(x), scale || Infinity, 1e6));

function dateText(micros, zoned) {
  const millis = millisOf(micros);
  const stamp = new Date(millis).toISOString().slice(0, -1).replace("T", " ") + String(BigInt(micros) - BigInt(millis) * 1000n).padStart(3, "0");
  if (!zoned && micros % DAY === 0) return stamp.slice(0, 10);
  return stamp.replace(/(:00)?\.000000$/, "") + (zoned ? "+00:00" : "");
}

function valueText(column, x) {
  if (Number.isNaN(x)) return "missing";
  if (column.kind === "categorical") return shownLevel(column, x);
  if (column.kind === "date") return dateText(x, column.zoned);
  return withUnit(x, column.unit, column.unit.before !== "" || Math.abs(x) >= 10_000);
}

/** Conditions that must all hold, each as [text, folded text]. `unusual` has "missing" or "other" by slot. */
function premiseOf(conditions, unusual = []) {
  return conditions.map(({ slot, wording }) => {
    const { comparison, folded, alternatives } = { ...wording, ...wording[unusual[slot]] };
    return [comparison, folded ?? comparison].map((start) => {
      const text = [start, ...alternatives].join(" or ");
      return conditions.length > 1 && alternatives.length ? `(${text})` : text;
    });
  });
}

/** As in "area is 4,000, counted as 3,100: +55 for each 1 above 1,500, 1,600 times". */
function slopeReason({ slot, low, high, step }, x, count) {
  const column = model.columns[slot], reason = `${column.name} is ${valueText(column, x)}`;
  if (Number.isNaN(x)) return reason;
  const counting = x === clip(x, low, high) ? "" : `, counted as ${valueText(column, clip(x, low, high))}`;
  return `${reason}${counting}: ${step}, ${count === 1 ? "once" : `${numberText(working(count))} times`}`;
}
