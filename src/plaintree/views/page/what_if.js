// For each column of a row, the nearest values that change its prediction, as explain/what_if.py finds them.
const whatIf = (() => {
  const STEPS_ON_A_SLOPE = 50, MOST_LISTED = 6;
  const EVERY_PART = 53 * 7 * DAY; // Holds every month, with every weekday and hour.
  const [EARLIEST, LATEST] = ["0001-01-01", "+010000-01-01"].map((day) => 1000 * Date.parse(day));

  /** The column's values are multiples of this; 0 where they may be any number. */
  function unitOf(column, x, thresholds) {
    if (column.kind !== "date") return column.ordered || (column.whole && Number.isInteger(x)) ? 1 : 0;
    const byDay = !column.zoned && !column.parts.some(([, { part }]) => part.name === "hour");
    return (byDay ? [DAY, SECOND] : [SECOND]).find((unit) => [x, ...thresholds].every((each) => each % unit === 0)) ?? 1;
  }

  function alongSlopes(kinks) {
    const [low, high] = [Math.min(...kinks), Math.max(...kinks)];
    if (!(high > low)) return [];
    const power = Math.floor(Math.log10(high / STEPS_ON_A_SLOPE - low / STEPS_ON_A_SLOPE));
    const [first, last] = [low, high].map((end) => Math.round(shifted(end, -power)));
    return Array.from({ length: last - first + 1 }, (_, i) => shifted(first + i, power));
  }

  /** Every day or hour for a year on each side of the anchors. */
  function calendar(anchors, step) {
    const years = new Set(anchors.flatMap((anchor) => [-1, 0, 1].map((shift) => Math.floor(anchor / EVERY_PART) + shift)));
    return [...years].flatMap((year) => Array.from({ length: EVERY_PART / step }, (_, i) => year * EVERY_PART + i * step));
  }

  /** Values on one side of `x`, nearest first. Between two of them the prediction is steady, or on one slope. */
  function outward(column, x, candidates, unit, upward) {
    if (unit) candidates = candidates.flatMap((each) => [Math.floor(each / unit) * unit, Math.ceil(each / unit) * unit]);
    const [low, high] = column.ordered ? [0, column.levels.length] : column.kind === "date" ? [EARLIEST, LATEST] : [-Infinity, Infinity];
    const possible = Float64Array.from(new Set(candidates)).filter((each) => each >= low && each < high && (upward ? each > x : each < x));
    return upward ? possible.sort() : possible.sort().reverse();
  }

  function nearest(slot, x, differs) {
    const column = model.columns[slot], { thresholds, kinks } = predictor.landmarks(slot);
    const unit = unitOf(column, x, thresholds);
    const others = [...kinks, ...alongSlopes(kinks), ...(column.parts.length ? calendar([x, ...thresholds, ...kinks], Math.max(unit, HOUR)) : [])];
    return [false, true].flatMap((upward) => {
      const firstRight = thresholds.map((threshold) => (unit ? Math.ceil(threshold / unit) * unit : threshold));
      const edges = upward ? firstRight : firstRight.map((edge) => Math.min(edge - unit, justBelow(edge)));
      const trials = outward(column, x, [...edges, ...others], unit, upward), first = trials.findIndex(differs);
      if (first < 0) return [];
      let [same, value] = [trials[first - 1] ?? x, trials[first]];
      while (unit && Math.abs(value - same) > unit) {
        const middle = Math.floor((same / unit + value / unit) / 2) * unit;
        if (middle === same || middle === value) break;
        if (differs(middle)) value = middle;
        else same = middle;
      }
      const edge = unit ? -1 : edges.indexOf(value);
      const test = edge < 0 ? `= ${valueText(column, value)}` : `${upward ? ">=" : "<"} ${valueText(column, thresholds[edge])}`;
      return [[`${column.name} ${test}`, value]];
    });
  }

  /** Without an order, every level is as near as any other. Those that predict alike share a row. */
  function otherLevels(column, now, predictionAt) {
    const alike = Map.groupBy(column.levels.keys(), predictionAt);
    alike.delete(now);
    return [...alike.values()].map((codes) => {
      const names = codes.slice(0, MOST_LISTED).map((code) => shownLevel(column, code));
      if (codes.length > MOST_LISTED) names.push(`... ${withCommas(codes.length - MOST_LISTED)} more`);
      return [codes.length > 1 ? `${column.name} in {${names.join(", ")}}` : `${column.name} = ${names[0]}`, codes[0]];
    });
  }

  /** [wording, prediction] for each change to a column that is not missing. */
  return (row, now) =>
    [...new Set(predictor.deciding(row).map(sourceOf))].flatMap((slot) => {
      if (Number.isNaN(row[slot])) return [];
      const column = model.columns[slot], trial = [...row];
      const predictionAt = (x) => predictor.predict(setValue(trial, slot, x));
      const found = splitsBySet(column) ? otherLevels(column, now, predictionAt) : nearest(slot, row[slot], (x) => predictionAt(x) !== now);
      return found.map(([wording, x]) => [wording, predictionAt(x)]);
    });
})();
