// The tree, from left to right. Only unfolded nodes are in the page, so its cost does not grow with the model.
const treeView = (() => {
  const WIDTH = 214, HEIGHT = 60, ACROSS = 250, DOWN = 69, MARGIN = 20, THICKEST = 16;
  const MOST_OPEN = 2500;
  const viewport = byId("viewport");
  let open = new Set(), lit = new Set(), openedByLight = [];
  let places = new Map(), size = [0, 0], scale = 1, selected = 0;

  /** Open nodes, those nearest the root first. */
  function openTop(most, deepest) {
    open = new Set();
    openedByLight = [];
    const waiting = [[0, 0]];
    for (const [node, depth] of waiting) {
      if (isLeaf(node) || depth >= deepest || open.size >= most) continue;
      open.add(node);
      waiting.push(...childrenOf(node).map((child) => [child, depth + 1]));
    }
  }

  function layOut() {
    places = new Map();
    let rows = 0, deepest = 0;
    (function visit(node, depth) {
      const place = { depth, x: MARGIN + depth * ACROSS };
      places.set(node, place);
      deepest = Math.max(deepest, depth);
      const below = open.has(node) ? childrenOf(node).map((child) => visit(child, depth + 1)) : null;
      return (place.y = below ? (below[0] + below[1]) / 2 : MARGIN + DOWN * rows++);
    })(0, 0);
    size = [2 * MARGIN + deepest * ACROSS + WIDTH + 30, 2 * MARGIN + (rows - 1) * DOWN + HEIGHT];
  }

  function card(node, { x, y, depth }) {
    const rows = counted(model.n_rows[node], "row");
    const element = html(
      "div",
      {
        class: lit.has(node) ? "node lit" : "node",
        role: "treeitem",
        tabindex: -1,
        title: `${model.label[node]}\n${model.value_text[node]}, ${rows}`,
        "aria-label": `${model.label[node]}: ${model.value_text[node]}, ${rows}`,
        "aria-level": depth + 1,
        "data-number": model.number[node],
        style: `left:${x}px;top:${y}px;width:${WIDTH}px;height:${HEIGHT}px;--shade:${colourOf(node)}`,
      },
      html("span", { class: "label" }, model.label[node]),
      html("span", { class: "amount" }, html("b", {}, (model.formulas[node] ? "≈ " : "") + model.value_text[node]), ` ${briefly(model.n_rows[node])}`),
      barsOf(node),
    );
    if (!isLeaf(node)) {
      element.ariaExpanded = open.has(node);
      const title = open.has(node) ? "Fold" : `Unfold ${counted(leavesUnder[node], "leaf", "leaves")}`;
      element.append(html("span", { class: "toggle", title }, open.has(node) ? "−" : `+${compact.format(leavesUnder[node])}`));
    }
    return Object.assign(element, { node });
  }

  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  const briefly = (rows) => (rows < 1000 ? counted(rows, "row") : `${compact.format(rows)} rows`);

  function edge(node, to) {
    const from = places.get(parentOf[node]);
    const [x, y, end] = [from.x + WIDTH, from.y + HEIGHT / 2, to.y + HEIGHT / 2];
    const thickness = Math.max(lit.has(node) ? 2.5 : 1.2, (THICKEST * model.n_rows[node]) / model.n_rows[0]);
    const d = `M${x} ${y}C${(x + to.x) / 2} ${y} ${(x + to.x) / 2} ${end} ${to.x} ${end}`;
    return svg("path", { d, "stroke-width": thickness, class: lit.has(node) ? "lit" : "" });
  }

  function draw() {
    const focused = viewport.contains(document.activeElement);
    layOut();
    const edges = [...places].slice(1).sort(([a], [b]) => lit.has(a) - lit.has(b));
    byId("edges").replaceChildren(...edges.map(([node, place]) => edge(node, place)));
    byId("nodes").replaceChildren(...[...places].map(([node, place]) => (place.card = card(node, place))));
    resize();
    select(pathTo(selected).findLast((node) => places.has(node)), focused);
  }

  function resize() {
    byId("canvas").style = `width:${size[0]}px;height:${size[1]}px;transform:scale(${scale})`;
    byId("extent").style = `width:${size[0] * scale}px;height:${size[1] * scale}px`;
  }

  function select(node, focus) {
    for (const [each, chosen] of [[selected, false], [node, true]]) {
      Object.assign(places.get(each)?.card ?? {}, { ariaSelected: chosen, tabIndex: chosen ? 0 : -1 });
    }
    selected = node;
    if (focus) places.get(node).card.focus({ preventScroll: true });
    byId("detail-facts").textContent = factsOf(node);
    byId("detail-rule").replaceChildren(...ruleOf(node, 90));
    const ends = model.target_range.map((end, high) => html("span", {}, `${high ? "≥" : "≤"} ${showValue(end)}`));
    byId("detail-bars").replaceChildren(barsOf(node), html("figcaption", {}, ends[0], "target", ends[1]));
  }

  /** Scroll so that a node is in sight, with as much of its path as fits. */
  function centre(node) {
    const { x, y } = places.get(node);
    viewport.scrollLeft = (x + WIDTH + 50) * scale - viewport.clientWidth;
    viewport.scrollTop = (y + HEIGHT / 2) * scale - viewport.clientHeight / 2;
  }

  function zoom(factor, [x, y] = [viewport.clientWidth / 2, viewport.clientHeight / 2]) {
    const [before, left, top] = [scale, viewport.scrollLeft, viewport.scrollTop];
    scale = clip(scale * factor, 0.1, 2);
    resize();
    viewport.scrollTo(((left + x) * scale) / before - x, ((top + y) * scale) / before - y);
  }

  function fit(least) {
    scale = clip(Math.min(viewport.offsetWidth / (size[0] + 4), viewport.offsetHeight / (size[1] + 4)), least, 1);
    resize();
    centre(selected);
  }

  /** Fold or unfold a node, which keeps its place on the screen. */
  function toggle(node) {
    if (isLeaf(node)) return;
    const before = places.get(node).card.getBoundingClientRect();
    if (!open.delete(node)) open.add(node);
    openedByLight = [];
    draw();
    const after = places.get(node).card.getBoundingClientRect();
    viewport.scrollBy(after.x - before.x, after.y - before.y);
    if (open.has(node)) places.get(model.left[node]).card.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  function reveal(node) {
    const closed = pathTo(node).slice(0, -1).filter((each) => !open.has(each));
    for (const each of closed) open.add(each);
    selected = node;
    draw();
    centre(node);
    return closed;
  }

  function reset() {
    // A tree that is nearly in sight is shown whole.
    openTop(11, 4);
    if (open.size < leavesUnder[0] - 1) openTop(7, 3);
    draw();
    fit(0.75);
  }

  function walk(key) {
    const column = [...places.keys()].filter((node) => places.get(node).depth === places.get(selected).depth);
    if (key === "ArrowRight" && !open.has(selected)) toggle(selected);
    const place = column.indexOf(selected);
    const next = { ArrowUp: column[place - 1], ArrowDown: column[place + 1], ArrowLeft: parentOf[selected], ArrowRight: model.left[selected], Home: 0 }[key];
    if (places.has(next)) select(next, true);
    places.get(selected).card.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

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
  byId("zoom-in").onclick = () => zoom(1.25);
  byId("zoom-out").onclick = () => zoom(0.8);
  byId("fit").onclick = () => fit(0.1);
  byId("fold").onclick = reset;
  byId("unfold").onclick = () => {
    openTop(MOST_OPEN, Infinity);
    draw();
    fit(0.75);
  };

  const [low, high] = model.scale_ends;
  if (low) byId("legend").append(low, html("i", { style: `background:linear-gradient(90deg,${model.ramp})` }), high);
  reset();

  return {
    /** Light up the path to a leaf, or none. What the last path unfolded is folded again. */
    light(leaf) {
      if (leaf === undefined ? !lit.size : lit.has(leaf) && places.has(leaf)) return;
      for (const node of openedByLight) open.delete(node);
      lit = new Set(leaf === undefined ? [] : pathTo(leaf));
      openedByLight = reveal(leaf ?? 0);
      fit(0.75);
    },
    show(node) {
      openedByLight = [];
      reveal(node);
      select(node, true);
      byId("explorer").scrollIntoView({ block: "nearest" });
    },
  };
})();
