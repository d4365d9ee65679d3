// A scorecard: how a row takes its lines, the filter of their table, and the charts of the effects.
const card = model.scorecard;
const adds = card.link === "identity";
const lineRows = [...document.querySelectorAll("#rules tbody tr")];

function meets(condition, x) {
  if (Number.isNaN(x)) return condition.missing;
  if (condition.codes) return (condition.set ??= new Set(condition.codes)).has(x) !== condition.negated;
  // JSON has no infinity, so a condition that only a gap meets says so itself.
  return !condition.only_missing && x >= (condition.low ?? -Infinity) && x < (condition.high ?? Infinity);
}

const applies = (line, row) => line.conditions.every((condition) => meets(condition, row[condition.slot]));

/** How often a row takes a line's number. */
function countOf(line, row) {
  if (!applies(line, row)) return 0;
  const ramp = line.ramp, x = ramp && row[ramp.slot];
  return !ramp ? 1 : Number.isNaN(x) ? 0 : (clip(x, ramp.low, ramp.high) - ramp.pivot) / ramp.per;
}

const amountOf = (line, count) => (adds ? line.number * count : line.number ** count);
const taking = (total, line, count) => (adds ? total + amountOf(line, count) : total * amountOf(line, count));
const resultOf = (total) => (card.link === "logit" ? total / (1 + total) : total);
const partsOf = (line) => (line.ramp ? [...line.conditions, line.ramp] : line.conditions);

/** What the form asks of a model. nodes.js has the same for a tree. */
const predictor = {
  nodeOf: () => 0,
  predict: (row) => clip(resultOf(card.lines.reduce((total, line) => taking(total, line, countOf(line, row)), card.base)), card.floor, card.ceiling),

  moves(row, unusual) {
    const textOf = (total) => (card.link === "logit" ? amounts.exact(amounts.rounded(resultOf(total))) : amounts.exact(working(total, 100 * amounts.spread)));
    let total = card.base;
    const moves = [{ reason: card.link === "logit" ? `base: ${card.base_text}` : "base", change: "", value: resultOf(total), text: textOf(total) }];
    for (const [index, line] of card.lines.entries()) {
      const count = countOf(line, row), amount = working(amountOf(line, count));
      if (!count) continue;
      total = taking(total, line, count);
      const reasons = premiseOf(line.conditions, unusual, partsOf(line).length > 1).map(([text, folded]) => (text.length > 80 ? folded : text));
      if (line.ramp) reasons.push(slopeReason(line.ramp, row[line.ramp.slot], count));
      const change = adds ? amounts.change(amount) : `${card.link === "logit" ? "odds " : ""}×${numberText(amount)}`;
      moves.push({ reason: `${index + 1}. ${reasons.join(" AND ") || "always"}`, change, value: resultOf(total), text: textOf(total) });
    }
    const value = clip(resultOf(total), card.floor, card.ceiling);
    if (value !== resultOf(total)) moves.push({ reason: card.limits, change: "", value, text: amounts.exact(value) });
    return moves;
  },

  support(row) {
    const count = card.lines.filter((line) => applies(line, row)).length;
    return [html("p", { class: "muted" }, `From ${withCommas(count)} of ${counted(card.lines.length, "line")}.`)];
  },

  deciding: () => card.lines.flatMap(partsOf).map(({ slot }) => slot),

  landmarks(slot) {
    const endsOf = (spans) => spans.filter((span) => span?.slot === slot).flatMap(({ low, high }) => [low, high]).filter(Number.isFinite);
    return { thresholds: endsOf(card.lines.flatMap((line) => line.conditions)), kinks: endsOf(card.lines.map((line) => line.ramp)) };
  },

  light(row) {
    for (const each of lineRows) each.classList.toggle("lit", Boolean(row && each.dataset.line && applies(card.lines[each.dataset.line - 1], row)));
  },

  stage: byId("waterfall"),
};

{
  function filter() {
    const wanted = byId("filter").value.trim() ? filterOf(byId("filter").value) : null;
    const reaches = (line, [slot, code]) => line.conditions.every((condition) => condition.slot !== slot || meets(condition, code));
    const matches = (line) => !wanted || (wanted.levels?.some((level) => reaches(line, level)) ?? partsOf(line).some(({ slot }) => wanted.slots.includes(slot)));
    // From the last row up, so that the rows under which a matching line is nested stay too.
    let neededAbove = 0, count = 0;
    for (const row of lineRows.toReversed()) {
      const depth = Number(row.dataset.depth), isMatch = Boolean(row.dataset.line) && matches(card.lines[row.dataset.line - 1]);
      const isShown = isMatch || depth < neededAbove;
      row.classList.toggle("filtered", !isShown);
      if (isShown) neededAbove = depth;
      if (isMatch) count++;
    }
    byId("page").textContent = count || !wanted ? `${counted(count, "line")} ${wanted?.about ?? ""}`.trim() : "No line matches.";
  }
  byId("filter").oninput = filter;
  filter();

  const neutral = adds ? 0 : 1;

  function curves({ slot, x: points, series, span }, width) {
    const column = model.columns[slot], [low, high] = [points[0], points.at(-1)], most = Math.floor(width / 60);
    const across = { low, high, ticks: column.kind === "date" ? dateTicks(low, high, Math.floor(width / 110)) : ticks(low, high, most, column), title: "" };
    const signed = ticks(...span, 5, adds ? amounts : undefined).map(([value, text]) => [value, `${adds ? (value > 0 ? "+" : "") : "×"}${text}`]);
    const about = `The effect of ${column.name}`;
    return chart([width, 170], across, { low: span[0], high: span[1], ticks: signed, title: "", about }, (x, y) => [
      svg("line", { class: "neutral", x1: x(low), x2: x(high), y1: y(neutral), y2: y(neutral) }),
      ...series.map((own, place) =>
        svg("polyline", { class: "curve", style: `stroke:${card.colours[place]}`, points: own.map((value, i) => [x(points[i]), y(value)]).join(" ") }),
      ).reverse(),
    ]);
  }

  function bars({ series: [own, ...others], span }, element) {
    for (const [bar, track] of element.querySelectorAll(".track").entries()) {
      const dots = others.flatMap((each, place) =>
        each[bar] === own[bar] ? [] : [barBetween(each[bar], each[bar], span, { class: "dot", style: `background:${card.colours[place + 1]}` })],
      );
      track.append(barBetween(neutral, own[bar], span), ...dots);
    }
  }

  for (const [place, element] of document.querySelectorAll(".effect").entries()) {
    if (element.matches(".chart")) keepDrawn(element, (width) => curves(card.effects[place], width));
    else bars(card.effects[place], element);
  }
  byId("all-effects")?.addEventListener("click", ({ target }) => {
    byId("effects").classList.add("all");
    target.remove();
  });
}
