// Size against error, and predicted against actual. Each is drawn at its real width, so that text keeps its size.
{
  const HEIGHT = 280, TOP = 24, BOTTOM = HEIGHT - 36;

  /** Round values between two ends, each with its text. */
  function ticks(low, high, most) {
    const unit = 10 ** Math.floor(Math.log10((high - low) / most));
    const step = unit * [1, 2, 5, 10].find((times) => (high - low) / (unit * times) <= most);
    const first = Math.ceil(low / step);
    const values = Array.from({ length: Math.min(Math.floor(high / step) - first + 1, most + 1) }, (_, i) => (first + i) * step + 0);
    const notation = step < 1e-6 || step >= 1e14 ? "scientific" : step >= 10_000 ? "compact" : "standard";
    const format = new Intl.NumberFormat("en", { notation, maximumSignificantDigits: 14 });
    return values.map((value) => [value, format.format(value)]);
  }

  /** Axes for `across` and `up`, each { low, high, ticks, title }, with what `marks(x, y)` draws on them. */
  function chart(width, across, up, marks) {
    const left = 10 + 6.5 * Math.max(...up.ticks.map(([, text]) => text.length)), right = width - 10;
    const x = (value) => left + ((value - across.low) / (across.high - across.low)) * (right - left);
    const y = (value) => BOTTOM - ((value - up.low) / (up.high - up.low)) * (BOTTOM - TOP);
    return svg(
      "svg",
      { height: HEIGHT, role: "img", "aria-label": `${up.title} against ${across.title}` },
      ...up.ticks.flatMap(([value, text]) => [
        svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
        svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, text),
      ]),
      ...across.ticks.flatMap(([value, text]) => [
        svg("line", { class: "grid", x1: x(value), x2: x(value), y1: TOP, y2: BOTTOM }),
        svg("text", { x: x(value), y: BOTTOM + 16, "text-anchor": "middle" }, text),
      ]),
      svg("text", { x: 0, y: 11 }, up.title),
      svg("text", { x: (left + right) / 2, y: HEIGHT - 3, "text-anchor": "middle" }, across.title),
      ...marks(x, y),
    );
  }

  function sizeChart(width) {
    const { sizes, chosen, metric } = model.tuning;
    const errors = sizes.map((size) => size.error);
    const [least, most] = [Math.min(...errors), Math.max(...errors)];
    const pad = 0.08 * (most - least || most || 1);
    const up = { low: least - 2 * pad, high: most + pad, title: metric };
    const widest = Math.log2(Math.max(2, sizes.at(-1).leaves));
    const step = Math.ceil(widest / (width / 64));
    const powers = Array.from({ length: Math.floor(widest / step) + 1 }, (_, i) => i * step);
    const across = { low: 0, high: widest, title: "Leaves", ticks: powers.map((power) => [power, withCommas(2 ** power)]) };
    return chart(width, across, { ...up, ticks: ticks(Math.max(0, up.low), up.high, 6) }, (x, y) => {
      const at = (size) => [x(Math.log2(size.leaves)), y(size.error)];
      const dot = (size, attributes) =>
        svg("circle", { cx: at(size)[0], cy: at(size)[1], ...attributes }, svg("title", {}, `${counted(size.leaves, "leaf", "leaves")}: ${showValue(size.error)}`));
      const [across, down] = at(chosen);
      const anchor = across > width - 70 ? "end" : across < 100 ? "start" : "middle";
      return [
        svg("polyline", { class: "curve", points: sizes.map(at).join(" ") }),
        ...sizes.map((size) => dot(size, { r: 2.5 })),
        dot(chosen, { r: 5, class: "chosen" }),
        svg("text", { class: "chosen", x: across, y: down + 21, "text-anchor": anchor }, `chosen: ${withCommas(chosen.leaves)}`),
      ];
    });
  }

  function agreementChart(width) {
    const { low, high, counts } = model.agreement;
    const edge = (cell) => low + ((high - low) * cell) / counts.length;
    const most = Math.max(...counts.flat());
    const axis = (title, count) => ({ low, high, title, ticks: ticks(low, high, count) });
    return chart(width, axis("Actual (stronger cells hold more rows)", Math.max(2, Math.floor(width / 60))), axis("Predicted", 6), (x, y) => {
      const size = { width: x(edge(1)) - x(low), height: y(low) - y(edge(1)), "shape-rendering": "crispEdges" };
      const cell = (count, i, j) =>
        svg("rect", { x: x(edge(i)), y: y(edge(j + 1)), ...size, opacity: 0.1 + 0.9 * (count / most) ** 0.4 }, svg("title", {}, counted(count, "row")));
      return [
        ...counts.flatMap((column, i) => column.flatMap((count, j) => (count ? [cell(count, i, j)] : []))),
        svg("line", { class: "diagonal", x1: x(low), y1: y(low), x2: x(high), y2: y(high) }),
      ];
    });
  }

  function drawCharts() {
    for (const [id, draw] of [["sizes", sizeChart], ["agreement", agreementChart]]) {
      byId(id)?.replaceChildren(draw(Math.max(200, byId(id).clientWidth)));
    }
  }
  addEventListener("resize", drawCharts);
  drawCharts();
}
