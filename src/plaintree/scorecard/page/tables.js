// A scorecard: the line that a row takes of each table, how that is marked, and the filter of the tables.
const card = model.scorecard;
const articles = [...document.querySelectorAll("#tables article")];
const allLines = card.tables.flatMap((table) => table.lines);

function meets(condition, x) {
  if (Number.isNaN(x)) return condition.missing;
  if (condition.codes) return (condition.set ??= new Set(condition.codes)).has(x) !== condition.negated;
  // JSON has no infinity, so a condition that only a gap meets says so itself.
  return !condition.only_missing && x >= (condition.low ?? -Infinity) && x < (condition.high ?? Infinity);
}

/** The place of the line that a row takes, or -1. */
const placeIn = (table, row) => table.lines.findIndex((line) => line.conditions.every((condition) => meets(condition, row[condition.slot])));
const countOf = (ramp, x) => (Number.isNaN(x) ? 0 : (clip(x, ramp.low, ramp.high) - ramp.pivot) / ramp.per);

/** These are the operations of counting.py, in its order. */
function effectOf(line, row) {
  if (!line?.ramp) return line?.number ?? card.neutral;
  const { start, change, slot } = line.ramp, count = countOf(line.ramp, row[slot]);
  return card.multiplies ? start * change ** count : start + change * count;
}

const combined = (total, effect) => (card.multiplies ? total * effect : total + effect);
const partsOf = (line) => (line.ramp ? [...line.conditions, line.ramp] : line.conditions);

function resultOf(total) {
  total = Math.min(total, Number.MAX_VALUE);
  return card.of_odds ? total / (1 + total) : total;
}

/** What to look up in a table, in the words of bill.py. */
function reasonOf(line, row, unusual) {
  const stated = (slot) => `${model.columns[slot].name} is ${unusual[slot] === "other" ? "another level" : valueText(model.columns[slot], row[slot])}`;
  const { ramp } = line;
  if (line.averaged) return `${stated(line.conditions[0].slot)}: the table's average`;
  if (ramp?.way) {
    const x = row[ramp.slot], end = clip(x, ramp.low, ramp.high);
    if (x > ramp.low && x < ramp.high) return `${stated(ramp.slot)}, ${numberText(working(countOf(ramp, x)))} of the way ${ramp.way}`;
    return stated(ramp.slot) + (Math.abs(x - end) ? `, counted as ${valueText(model.columns[ramp.slot], end)}` : "");
  }
  const tested = line.conditions.filter(({ slot }) => slot !== ramp?.slot);
  const reasons = tested.map(({ slot, band }) => (band && !unusual[slot] ? `${stated(slot)} (${band})` : stated(slot)));
  if (ramp) reasons.push(slopeReason(ramp, row[ramp.slot], countOf(ramp, row[ramp.slot])));
  return reasons.join(" AND ");
}

/** The lines on a row's bill: one for each table that changes the total, or that gives its average. */
const billed = (row) =>
  card.tables.map((table) => table.lines[placeIn(table, row)]).filter((line) => line?.averaged || effectOf(line, row) !== card.neutral);

/** Puts the dot of a typed row on a curve, or beside it. */
function markCurve(dot, { slot, ends, beside, across, up }, place, effect, row) {
  const percent = ({ low, high, logarithmic }, value) => {
    const [from, at, to] = [low, value, high].map(logarithmic ? Math.log : Number);
    return to > from ? (100 * (at - from)) / (to - from) : 50;
  };
  const x = beside[place] ?? clip(row[slot], ...ends);
  dot.hidden = Number.isNaN(x);
  dot.style = `left:${percent(across, x)}%;top:${100 - percent(up, effect)}%`;
}

/** What the form asks of a model. nodes.js has the same for a tree. */
const predictor = {
  nodeOf: () => 0,

  predict(row) {
    const total = card.tables.reduce((total, table) => combined(total, effectOf(table.lines[placeIn(table, row)], row)), card.base);
    return clip(resultOf(total), card.floor, card.ceiling);
  },

  /** The bill. For a yes/no target the totals are odds. */
  moves(row, unusual) {
    const textOf = (total) => (card.of_odds ? numberText(working(total)) : amounts.exact(working(total, 100 * amounts.spread)));
    let total = card.base;
    const start = card.has_typical ? "the typical row" : "base";
    const moves = [{ reason: card.of_odds ? `${start}, as odds` : start, change: "", value: resultOf(total), text: textOf(total) }];
    for (const line of billed(row)) {
      const effect = effectOf(line, row);
      total = combined(total, effect);
      const change = card.multiplies ? `×${numberText(working(effect))}` : amounts.change(working(effect));
      moves.push({ reason: (line.place ? `${line.place}. ` : "") + reasonOf(line, row, unusual), change, value: resultOf(total), text: textOf(total) });
    }
    const result = resultOf(total), value = clip(result, card.floor, card.ceiling);
    if (card.of_odds) moves.push({ reason: "as a probability: odds / (1 + odds)", change: "", value: result, text: amounts.exact(working(result)) });
    if (value !== result) moves.push({ reason: card.limits, change: "", value, text: amounts.exact(value) });
    return moves;
  },

  support: (row) => [html("p", { class: "muted" }, `From ${withCommas(billed(row).length)} of the scorecard's ${counted(card.tables.length, "table")}.`)],

  deciding: () => allLines.flatMap(partsOf).map(({ slot }) => slot),

  landmarks(slot) {
    const endsOf = (spans) => spans.filter((span) => span?.slot === slot).flatMap(({ low, high }) => [low, high]).filter(Number.isFinite);
    return { thresholds: endsOf(allLines.flatMap((line) => line.conditions)), kinks: endsOf(allLines.map((line) => line.ramp)) };
  },

  light(row) {
    for (const [index, table] of card.tables.entries()) {
      const place = row && placeIn(table, row), dot = articles[index].querySelector(".typed");
      for (const mark of articles[index].querySelectorAll("[data-line]")) mark.classList.toggle("lit", Number(mark.dataset.line) === place);
      if (dot && place >= 0) markCurve(dot, table.curve, place, effectOf(table.lines[place], row), row);
      else if (dot) dot.hidden = true;
    }
  },

  stage: byId("waterfall"),
};

/** A table stays whole. Its lines that name a wanted level are marked. */
byId("filter").oninput = ({ target }) => {
  const wanted = target.value.trim() ? filterOf(target.value) : null;
  const names = (line) => line?.conditions.some((condition) => wanted?.levels?.some(([slot, code]) => condition.slot === slot && meets(condition, code)));
  const reads = (line) => partsOf(line).some(({ slot }) => wanted.slots.includes(slot));
  let count = 0;
  for (const [index, { lines }] of card.tables.entries()) {
    const isShown = !wanted || lines.some(wanted.levels ? names : reads);
    articles[index].classList.toggle("filtered", !isShown);
    for (const row of articles[index].querySelectorAll(".entries [data-line]")) row.classList.toggle("found", Boolean(names(lines[row.dataset.line])));
    if (isShown) count++;
  }
  byId("page").textContent = !wanted ? "" : count ? `${counted(count, "table")} ${wanted.about}` : "No table matches.";
};
