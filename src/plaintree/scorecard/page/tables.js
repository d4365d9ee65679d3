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

function reasonOf(line, row, unusual) {
  const { ramp } = line, x = row[ramp?.slot];
  if (ramp?.between && line.conditions.length === 1 && line.conditions[0].slot === ramp.slot) {
    const column = model.columns[ramp.slot], counted = clip(x, ramp.low, ramp.high);
    const beyond = x === counted || Number.isNaN(x) ? "" : `, counted as ${valueText(column, counted)}`;
    return `${column.name} is ${valueText(column, x)}${beyond}${x > ramp.low && x < ramp.high ? `: ${ramp.between}` : ""}`;
  }
  const conditions = line.conditions.filter(({ slot }) => slot !== ramp?.slot);
  const reasons = premiseOf(conditions, unusual, conditions.length + Boolean(ramp) > 1).map(([text, folded]) => (text.length > 80 ? folded : text));
  if (ramp) reasons.push(slopeReason({ step: ramp.between, ...ramp }, x, countOf(ramp, x)));
  return reasons.join(" AND ") + (line.averaged ? " (the table's average)" : "");
}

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

  /** The bill: a step for each table that changes the total. For a yes/no target the totals are odds. */
  moves(row, unusual) {
    const textOf = (total) => (card.of_odds ? numberText(working(total)) : amounts.exact(working(total, 100 * amounts.spread)));
    let total = card.base;
    const start = card.has_typical ? (card.of_odds ? "the odds of the typical row" : "the typical row") : card.of_odds ? "base odds" : "base";
    const moves = [{ reason: start, change: "", value: resultOf(total), text: textOf(total) }];
    for (const table of card.tables) {
      const line = table.lines[placeIn(table, row)], effect = effectOf(line, row);
      if (effect === card.neutral) continue;
      total = combined(total, effect);
      const change = card.multiplies ? `×${numberText(working(effect))}` : amounts.change(working(effect));
      moves.push({ reason: (line.place ? `${line.place}. ` : "") + reasonOf(line, row, unusual), change, value: resultOf(total), text: textOf(total) });
    }
    const result = resultOf(total), value = clip(result, card.floor, card.ceiling);
    if (card.of_odds) moves.push({ reason: "as a probability: odds / (1 + odds)", change: "", value: result, text: amounts.exact(working(result)) });
    if (value !== result) moves.push({ reason: card.limits, change: "", value, text: amounts.exact(value) });
    return moves;
  },

  support(row) {
    const count = card.tables.filter((table) => effectOf(table.lines[placeIn(table, row)], row) !== card.neutral).length;
    return [html("p", { class: "muted" }, `${withCommas(count)} of ${counted(card.tables.length, "table")} ${count === 1 ? "moves" : "move"} it from ${card.has_typical ? "the typical row" : "the base"}.`)];
  },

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
