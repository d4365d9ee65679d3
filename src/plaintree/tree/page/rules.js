// A tree's table of rules: a page at a time on screen, and on paper whole, after an outline of every node.
{
  const PAGE = 12;
  const leaves = [...tree.left.keys()].filter(isLeaf);
  const headings = [...document.querySelectorAll("#rules th")];
  const body = document.querySelector("#rules tbody");
  const known = [];
  const conditions = (leaf) => (known[leaf] ??= conditionsOf(leaf));
  let kept = leaves, about = "", first = 0;

  function line(leaf, room) {
    const link = html("button", { type: "button", title: "Show in the tree" }, tree.number[leaf]);
    const premise = premiseOf(conditions(leaf)).map((texts, place) => clause(place ? "AND" : "", foldable(texts, room)));
    const evidence = tree.evidence[leaf] ? [html("span", { class: "formula" }, tree.evidence[leaf])] : [];
    const row = html(
      "tr",
      {},
      html("td", {}, link),
      html("td", { class: "rule" }, ...(leaf ? premise : ["always"]), ...formulaOf(leaf), ...evidence),
      html("td", {}, tree.value_text[leaf], swatchOf(leaf)),
      html("td", {}, withCommas(tree.n_rows[leaf])),
    );
    row.onclick = ({ target }) => target.matches(".more") || !getSelection().isCollapsed || treeView.show(leaf);
    return row;
  }

  function turnTo(start) {
    if (start < 0 || (start > 0 && start >= kept.length)) return;
    first = start;
    const last = Math.min(first + PAGE, kept.length);
    body.replaceChildren(...kept.slice(first, last).map((leaf) => line(leaf, 70)));
    const span = kept.length > PAGE ? `${withCommas(first + 1)}–${withCommas(last)} of ` : "";
    byId("page").textContent = kept.length ? `${span}${counted(kept.length, "rule")} ${about}`.trim() : "No rule matches.";
    byId("pager").hidden = kept.length <= PAGE;
    byId("previous").ariaDisabled = first === 0;
    byId("next").ariaDisabled = last === kept.length;
  }

  /** The leaves whose rules test the column of one of these levels, and let the level through. */
  function reachable(levels) {
    const found = new Set();
    for (const [slot, pairs] of Map.groupBy(levels, ([slot]) => slot)) {
      (function visit(node, codes) {
        if (isLeaf(node) && conditions(node).some((condition) => condition.slot === slot)) found.add(node);
        for (const child of childrenOf(node)) {
          const going = tree.slot[node] === slot ? codes.filter((code) => childFor(node, code) === child) : codes;
          if (going.length) visit(child, going);
        }
      })(0, pairs.map(([, code]) => code));
    }
    return found;
  }

  function filter() {
    const wanted = byId("filter").value.trim() ? filterOf(byId("filter").value) : null;
    const reached = wanted?.levels && reachable(wanted.levels);
    const tests = (leaf) => [...conditions(leaf), ...termsOf(leaf)].some(({ slot }) => wanted.slots.includes(slot));
    kept = wanted ? leaves.filter(reached ? (leaf) => reached.has(leaf) : tests) : leaves;
    about = wanted?.about ?? "";
    turnTo(0);
  }

  function sortBy(heading) {
    const by = heading.dataset.sort;
    const key = by === "length" ? (leaf) => conditions(leaf).length : (leaf) => tree[by][leaf];
    const ascending = heading.ariaSort ? heading.ariaSort === "descending" : by === "number" || by === "length";
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.ariaSort = ascending ? "ascending" : "descending";
    leaves.sort((a, b) => (ascending ? key(a) - key(b) : key(b) - key(a)) || a - b);
    filter();
  }

  function outline(node) {
    const facts = [tree.evidence[node] ?? counted(tree.n_rows[node], "row"), ...(isLeaf(node) ? [`leaf ${tree.number[node]}`] : []), ...(isGiven(node) ? ["given"] : [])];
    const own = html("p", {}, html("span", {}, tree.label[node]), html("small", {}, facts.join(" · ")), html(isLeaf(node) ? "b" : "span", {}, tree.value_text[node], swatchOf(node)));
    return html("div", {}, own, ...childrenOf(node).map(outline));
  }

  onPrint((printing) => {
    byId("outline").replaceChildren(...(printing ? [outline(0)] : []));
    if (!printing) return turnTo(first);
    body.replaceChildren();
    for (const leaf of leaves) body.append(line(leaf, Infinity));
  });
  for (const heading of headings) heading.onclick = () => sortBy(heading);
  byId("filter").oninput = filter;
  byId("previous").onclick = () => turnTo(first - PAGE);
  byId("next").onclick = () => turnTo(first + PAGE);
  sortBy(headings.at(-1));
}
