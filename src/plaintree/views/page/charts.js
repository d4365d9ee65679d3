// Axes, and the charts of size against error and of actual against predicted.

/** Round values between two ends, each with its text. `about` may have a `unit`, and be a `probability`. */
function ticks(low, high, most, about = {}) {
  if (!(high > low)) return [];
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((times) => (high - low) / (power * times) <= most);
  const first = Math.ceil(low / step), size = Math.max(-low, high);
  const values = Array.from({ length: Math.min(Math.floor(high / step) - first + 1, most + 1) }, (_, i) => (first + i) * step + 0);
  const notation = step < 1e-6 || step >= 1e14 ? "scientific" : step >= 10_000 ? "compact" : "standard";
  const format = new Intl.NumberFormat("en", { notation, maximumSignificantDigits: 14, useGrouping: size >= 10_000 });
  const { before = "", after = "" } = about.unit ?? {};
  return values.map((value) => [value, `${value < 0 ? "-" : ""}${before}${format.format(Math.abs(value) * (about.probability ? 100 : 1))}${after}`]);
}

/** Axes for `across` and `up`, each { low, high, ticks, title }, with what `marks(x, y)` draws on them. */
function chart([width, height], across, up, marks) {
  const top = up.title ? 24 : 8, bottom = height - (across.title ? 36 : 20);
  const left = 10 + 6.5 * Math.max(0, ...up.ticks.map(([, text]) => text.length)), right = width - 14;
  const x = (value) => left + ((value - across.low) / (across.high - across.low || 1)) * (right - left);
  const y = (value) => bottom - ((value - up.low) / (up.high - up.low || 1)) * (bottom - top);
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${up.title} against ${across.title}` },
    ...up.ticks.flatMap(([value, text]) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, text),
    ]),
    ...across.ticks.flatMap(([value, text]) => [
      svg("line", { class: "grid", x1: x(value), x2: x(value), y1: top, y2: bottom }),
      svg("text", { x: x(value), y: bottom + 16, "text-anchor": "middle" }, text),
    ]),
    svg("text", { x: 0, y: 11 }, up.title),
    svg("text", { x: (left + right) / 2, y: height - 3, "text-anchor": "middle" }, across.title),
    ...marks(x, y),
  );
}

/** A chart is drawn at its real width, so that its text keeps its size. On paper it is drawn for the width there. */
function keepDrawn(element, draw) {
  const PAPER_WIDTH = 320;
  let drawnAt, printing = false;
  function redraw() {
    const width = printing ? PAPER_WIDTH : Math.max(220, element.clientWidth || PAPER_WIDTH);
    if (width !== drawnAt) element.replaceChildren(draw((drawnAt = width)));
  }
  new ResizeObserver(() => requestAnimationFrame(redraw)).observe(element);
  onPrint((now) => {
    printing = now;
    redraw();
  });
  redraw();
}

{
  const HEIGHT = 260;

  function sizeChart(width) {
    const { points, chosen, metric, unit } = model.sizes;
    const errors = points.map(([, error]) => error);
    const [least, most] = [Math.min(...errors), Math.max(...errors)];
    const pad = 0.08 * (most - least || most || 1);
    const up = { low: least - 2 * pad, high: most + pad, title: metric };
    const placeOf = (size) => (size ? Math.log2(size) : -1); // A scorecard may have no lines.
    const widest = placeOf(Math.max(2, points.at(-1)[0])), step = Math.ceil(widest / (width / 64));
    const sizes = [...(points[0][0] ? [] : [0]), ...Array.from({ length: Math.floor(widest / step) + 1 }, (_, i) => 2 ** (i * step))];
    const many = unit === "leaf" ? "leaves" : "lines";
    const across = { low: placeOf(sizes[0]), high: widest, title: many, ticks: sizes.map((size) => [placeOf(size), withCommas(size)]) };
    return chart([width, HEIGHT], across, { ...up, ticks: ticks(Math.max(0, up.low), up.high, 6) }, (x, y) => {
      const at = ([size, error]) => [x(placeOf(size)), y(error)];
      const dot = (point, attributes) =>
        svg("circle", { cx: at(point)[0], cy: at(point)[1], ...attributes }, svg("title", {}, `${counted(point[0], unit, many)}: ${point[2]}`));
      const [across, down] = at(points[chosen]);
      const anchor = across > width - 70 ? "end" : across < 100 ? "start" : "middle";
      return [
        svg("polyline", { class: "curve", points: points.map(at).join(" ") }),
        ...points.map((point) => dot(point, { r: 2.5 })),
        dot(points[chosen], { r: 5, class: "chosen" }),
        svg("text", { class: "chosen", x: across, y: down + 21, "text-anchor": anchor }, `chosen: ${withCommas(points[chosen][0])}`),
      ];
    });
  }

  function agreementChart(width) {
    const { low, high, counts = [], groups = [] } = model.agreement;
    const edge = (cell) => low + ((high - low) * cell) / (counts.length || 1);
    const most = Math.max(...counts.flat());
    const axis = (title, count) => ({ low, high, title, ticks: ticks(low, high, count, amounts) });
    return chart([width, HEIGHT], axis("predicted", Math.max(2, Math.floor(width / 70))), axis("actual", 6), (x, y) => {
      const size = { width: x(edge(1)) - x(low), height: y(low) - y(edge(1)), "shape-rendering": "crispEdges" };
      const rowsOf = (count) => svg("title", {}, counted(count, "row"));
      const cell = (count, i, j) => svg("rect", { x: x(edge(i)), y: y(edge(j + 1)), ...size, opacity: 0.1 + 0.9 * (count / most) ** 0.4 }, rowsOf(count));
      return [
        ...counts.flatMap((column, i) => column.flatMap((count, j) => (count ? [cell(count, i, j)] : []))),
        ...groups.map(([predicted, actual, count]) => svg("circle", { cx: x(predicted), cy: y(actual), r: 4 }, rowsOf(count))),
        svg("line", { class: "diagonal", x1: x(low), y1: y(low), x2: x(high), y2: y(high) }),
      ];
    });
  }

  if (model.sizes) keepDrawn(byId("sizes"), sizeChart);
  if (model.agreement) keepDrawn(byId("agreement"), agreementChart);
}
