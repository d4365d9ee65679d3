// The tree: from left to right, or as an outline on a narrow screen or for a long lit path.
// Only the cards near the view are in the page.
const treeView = (() => {
  const WIDTH = 214, ACROSS = 250, INDENT = 14, GAP = 9, MARGIN = 20, THICKEST = 16;
  const TEXT_LINE = 16, MOST_TEXT_LINES = 8, NARROW = 560;
  const READABLE = 0.75, SQUEEZED = 0.65, SMALLEST = 0.4, LARGEST = 2;
  // A parent stands midway between children that are no further apart than this, and else beside the first.
  const FAR_APART = 640;
  const viewport = byId("viewport");
  let open = new Set(), openBeforeLight = null, lit = new Set(), selected = 0;
  let places = new Map(), size = [0, 0], scale = 1, width = WIDTH;
  let isOutline = false, isPathLong = false;
  const cards = new Map(), textLines = new Map();

  /** Open nodes, those nearest the root first. */
  function openTop(most, deepest) {
    open = new Set();
    openBeforeLight = null;
    isPathLong = false;
    const waiting = [[0, 0]];
    for (const [node, depth] of waiting) {
      if (isLeaf(node) || depth >= deepest || open.size >= most) continue;
      open.add(node);
      waiting.push(...childrenOf(node).map((child) => [child, depth + 1]));
    }
  }

  const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `12px ${getComputedStyle(document.body).fontFamily}` });

  /** How many lines a card's label takes, as the browser will wrap it. */
  function linesOf(label) {
    const key = `${width} ${label}`, room = width - 28;
    if (!textLines.has(key)) {
      let lines = 1, used = 0;
      for (const word of label.split(" ")) {
        const length = ruler.measureText(`${word} `).width;
        if (used && used + length > room) [lines, used] = [lines + 1, 0];
        lines += Math.floor((used + length) / room);
        used = (used + length) % room;
      }
      textLines.set(key, Math.min(lines, MOST_TEXT_LINES));
    }
    return textLines.get(key);
  }

  const needsOutline = () => isPathLong || viewport.clientWidth < NARROW;

  function layOut() {
    isOutline = needsOutline();
    width = isOutline ? clip(viewport.clientWidth - 130, WIDTH, 2 * WIDTH) : WIDTH;
    places = new Map();
    let bottom = MARGIN, right = 0;
    (function visit(node, depth) {
      const place = { depth, x: MARGIN + depth * (isOutline ? INDENT : ACROSS), y: bottom, height: 28 + TEXT_LINE * linesOf(tree.label[node]) };
      places.set(node, place);
      right = Math.max(right, place.x + width);
      if (isOutline) bottom += place.height + GAP;
      const [first, last] = open.has(node) ? childrenOf(node).map((child) => visit(child, depth + 1)) : [];
      if (!isOutline && open.has(node)) place.y = Math.max(place.y, (last - first > FAR_APART ? first : (first + last) / 2) - place.height / 2);
      bottom = Math.max(bottom, place.y + place.height + GAP);
      return place.y + place.height / 2;
    })(0, 0);
    size = [right + MARGIN + 30, bottom - GAP + MARGIN];
  }

  /** The distribution of the target among a node's rows. */
  function barsOf(node) {
    const heights = [...tree.bars.substr(node * tree.n_bars, tree.n_bars)];
    const d = heights.map((height, bar) => `M${bar} 9v-${height}h.86V9z`).join("");
    return svg("svg", { class: "bars", viewBox: `0 0 ${tree.n_bars} 9`, preserveAspectRatio: "none", "aria-hidden": true }, svg("path", { d }));
  }

  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  const briefly = (rows) => (rows < 1000 ? counted(rows, "row") : `${compact.format(rows)} rows`);

  function card(node) {
    const { x, y, height, depth } = places.get(node);
    const about = `${tree.label[node]}: ${tree.value_text[node]}, ${tree.evidence[node] ?? counted(tree.n_rows[node], "row")}`;
    const element = html(
      "div",
      {
        class: lit.has(node) ? "node lit" : "node",
        role: "treeitem",
        tabindex: node === selected ? 0 : -1,
        title: about,
        "aria-label": about,
        "aria-level": depth + 1,
        "aria-selected": node === selected,
        "data-number": tree.number[node],
        style: `left:${x}px;top:${y}px;width:${width}px;height:${height}px;--shade:${colourOf(node)}`,
      },
      html("span", { class: "label" }, tree.label[node]),
      html("span", { class: "amount" }, html("b", {}, (tree.formulas[node] ? "≈ " : "") + tree.value_text[node]), ` ${briefly(tree.n_rows[node])}`),
      barsOf(node),
    );
    if (isGiven(node)) element.append(html("span", { class: "given" }, "given"));
    if (!isLeaf(node)) {
      element.ariaExpanded = open.has(node);
      const title = open.has(node) ? "Fold" : `Unfold ${counted(leavesUnder[node], "leaf", "leaves")}`;
      element.append(html("span", { class: "toggle", title }, open.has(node) ? "−" : `+${compact.format(leavesUnder[node])}`));
    }
    return Object.assign(element, { node });
  }

  function edge(node) {
    const from = places.get(parentOf[node]), to = places.get(node);
    const [x, y, end] = [from.x + width, from.y + from.height / 2, to.y + to.height / 2];
    const share = isOutline ? 0 : tree.n_rows[node] / tree.n_rows[0];
    const d = isOutline ? `M${from.x + INDENT / 2} ${y}V${end}H${to.x}` : `M${x} ${y}C${(x + to.x) / 2} ${y} ${(x + to.x) / 2} ${end} ${to.x} ${end}`;
    return svg("path", { d, "stroke-width": Math.max(lit.has(node) ? 2.5 : 1.2, THICKEST * share), class: lit.has(node) ? "lit" : "" });
  }

  /** Put in the page what is within a screen of the view, with the lit path and the selected card. */
  function render() {
    const top = (viewport.scrollTop - viewport.clientHeight) / scale, bottom = top + (3 * viewport.clientHeight) / scale;
    const edges = [];
    for (const [node, { y }] of places) {
      const isNeeded = (y > top && y < bottom) || lit.has(node) || node === selected;
      if (isNeeded && !cards.has(node)) cards.set(node, byId("nodes").appendChild(card(node)));
      if (!isNeeded && cards.has(node)) {
        cards.get(node).remove();
        cards.delete(node);
      }
      const from = places.get(parentOf[node])?.y;
      if (Math.max(from, y) > top && Math.min(from, y) < bottom) edges.push(node);
    }
    byId("edges").replaceChildren(...edges.sort((a, b) => lit.has(a) - lit.has(b)).map(edge));
  }

  function draw() {
    const focused = viewport.contains(document.activeElement);
    layOut();
    cards.clear();
    byId("nodes").replaceChildren();
    resize();
    select(pathTo(selected).findLast((node) => places.has(node)), focused);
  }

  function resize() {
    byId("canvas").style = `width:${size[0]}px;height:${size[1]}px;transform:scale(${scale})`;
    byId("extent").style = `width:${size[0] * scale}px;height:${size[1] * scale}px`;
  }

  function select(node, focus) {
    Object.assign(cards.get(selected) ?? {}, { ariaSelected: false, tabIndex: -1 });
    selected = node;
    render();
    Object.assign(cards.get(node), { ariaSelected: true, tabIndex: 0 });
    if (focus) cards.get(node).focus({ preventScroll: true });
    byId("detail-facts").textContent = factsOf(node);
    byId("detail-rule").replaceChildren(...ruleOf(node, 90));
    const ends = tree.target_ends.map((end, high) => html("span", {}, `${high ? "≥" : "≤"} ${end}`));
    byId("detail-bars").replaceChildren(barsOf(node), html("figcaption", {}, ends[0], "targets", ends[1]));
  }

  /** The left, top, right and bottom of some cards, with room around them. */
  function boxOf(nodes) {
    const found = nodes.map((node) => places.get(node));
    const [left, top] = ["x", "y"].map((side) => Math.min(...found.map((place) => place[side])) - GAP);
    return [left, top, Math.max(...found.map(({ x }) => x + width)) + 36, Math.max(...found.map(({ y, height }) => y + height)) + GAP];
  }

  const scaleFor = ([left, top, right, bottom]) => Math.min(viewport.clientWidth / (right - left), viewport.clientHeight / (bottom - top));

  /** Scroll so that a node is in sight, with as much of its path as fits. */
  function showPath(node) {
    const path = pathTo(node);
    while (path.length > 1 && scaleFor(boxOf(path)) < scale) path.shift();
    const [, top, right, bottom] = boxOf(path);
    viewport.scrollTo(right * scale - viewport.clientWidth, ((top + bottom) / 2) * scale - viewport.clientHeight / 2);
    render();
  }

  /** Zoom about a point of the view: by default the selected card if it is in sight, and else the middle. */
  function zoom(factor, about) {
    const frame = viewport.getBoundingClientRect(), own = cards.get(selected).getBoundingClientRect();
    const centre = [own.x + own.width / 2 - frame.x, own.y + own.height / 2 - frame.y];
    const isInSight = centre[0] > 0 && centre[0] < frame.width && centre[1] > 0 && centre[1] < frame.height;
    const [x, y] = about ?? (isInSight ? centre : [frame.width / 2, frame.height / 2]);
    const [before, left, top] = [scale, viewport.scrollLeft, viewport.scrollTop];
    scale = clip(scale * factor, SMALLEST, LARGEST);
    resize();
    viewport.scrollTo(((left + x) * scale) / before - x, ((top + y) * scale) / before - y);
    if (!about && isInSight) keepInSight(selected);
    render();
  }

  const keepInSight = (node) => cards.get(node)?.scrollIntoView({ block: "nearest", inline: "nearest" });

  function fit(least, box = [0, 0, size[0] + 4, size[1] + 4]) {
    scale = clip(scaleFor(box), least, 1);
    resize();
    showPath(selected);
  }

  /** Fold or unfold a node, which keeps its place on the screen. */
  function toggle(node) {
    if (isLeaf(node)) return;
    const before = cards.get(node).getBoundingClientRect();
    if (!open.delete(node)) open.add(node);
    openBeforeLight = null;
    draw();
    const after = cards.get(node).getBoundingClientRect();
    viewport.scrollBy(after.x - before.x, after.y - before.y);
    render();
    if (open.has(node)) keepInSight(tree.left[node]);
  }

  /** Open the way to a node and bring all of it into view, folding the other branches if they leave no room. */
  function reveal(node) {
    const path = pathTo(node), above = path.slice(0, -1);
    open = new Set([...open, ...above]);
    selected = node;
    isPathLong = false;
    layOut();
    if (scaleFor(boxOf(path)) < READABLE) open = new Set(above);
    isPathLong = path.length * ACROSS * SQUEEZED > viewport.clientWidth;
    draw();
    fit(isOutline ? 0.55 : SQUEEZED, scaleFor([0, 0, ...size]) < READABLE ? boxOf(path).map((side, place) => side + (place < 2 ? -1 : 1)) : undefined);
  }

  function reset() {
    // A tree that is nearly in sight is shown whole.
    openTop(11, 4);
    if (open.size < leavesUnder[0] - 1) openTop(7, 3);
    draw();
    fit(isOutline ? 1 : READABLE);
  }

  function walk(key) {
    const column = [...places.keys()].filter((node) => isOutline || places.get(node).depth === places.get(selected).depth);
    if (key === "ArrowRight" && !open.has(selected)) toggle(selected);
    const place = column.indexOf(selected);
    const next = { ArrowUp: column[place - 1], ArrowDown: column[place + 1], ArrowLeft: parentOf[selected], ArrowRight: tree.left[selected], Home: 0 }[key];
    if (places.has(next)) select(next, true);
    keepInSight(selected);
  }

  viewport.addEventListener("scroll", render);
  viewport.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (/^(Arrow|Home)/.test(event.key)) walk(event.key);
    else if (event.key === "Enter" || event.key === " ") toggle(selected);
    else if (["+", "=", "-"].includes(event.key)) zoom(event.key === "-" ? 0.8 : 1.25);
    else return;
    event.preventDefault();
  });
  viewport.addEventListener("click", ({ target }) => {
    const node = target.closest(".node")?.node;
    if (node === undefined) return;
    select(node, true);
    if (target.matches(".toggle")) toggle(node);
  });
  viewport.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse" && event.buttons === 1) viewport.scrollBy(-event.movementX, -event.movementY);
  });
  viewport.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return; // A pinch on a trackpad arrives with this key.
    event.preventDefault();
    const frame = viewport.getBoundingClientRect();
    zoom(Math.exp(-clip(event.deltaY, -25, 25) / 100), [event.clientX - frame.x, event.clientY - frame.y]);
  }, { passive: false });
  addEventListener("resize", () => {
    if (!viewport.clientWidth || isOutline === needsOutline()) return;
    draw();
    fit(READABLE);
  });
  byId("zoom-in").onclick = () => zoom(1.25);
  byId("zoom-out").onclick = () => zoom(0.8);
  byId("fit").onclick = () => fit(SMALLEST);
  byId("fold").onclick = reset;
  byId("unfold").onclick = () => {
    openTop(Infinity, Infinity);
    draw();
    fit(READABLE);
  };

  const [low, high] = tree.scale_ends;
  if (low) byId("legend").append(low, html("i", { style: `background:linear-gradient(90deg,${tree.ramp})` }), high);
  reset();

  return {
    /** Light up the path to a leaf, or none. What the last path unfolded is folded again. */
    light(leaf) {
      if (leaf === undefined && !lit.size) return;
      open = openBeforeLight ?? open;
      openBeforeLight = open;
      lit = new Set(leaf === undefined ? [] : pathTo(leaf));
      reveal(leaf ?? 0);
    },
    show(node) {
      openBeforeLight = null;
      reveal(node);
      select(node, true);
      byId("stage").scrollIntoView({ block: "nearest" });
    },
  };
})();
