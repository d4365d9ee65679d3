// The table of rules, a page at a time.
{
  const PAGE = 12;
  const leaves = [...model.left.keys()].filter(isLeaf);
  const headings = [...document.querySelectorAll("#rules th")];
  const known = [];
  const conditions = (leaf) => (known[leaf] ??= conditionsOf(leaf));
  let kept = leaves, first = 0;

  function line(leaf) {
    const link = html("button", { type: "button", title: "Show in the tree" }, model.number[leaf]);
    link.onclick = () => treeView.show(leaf);
    const premise = conditions(leaf).map((texts, place) => clause(place ? "AND" : "", foldable(texts, 70)));
    if (leaf && model.formulas[leaf]) premise.push(html("div", { class: "formula" }, clause("THEN", outcomeOf(leaf))));
    return html(
      "tr",
      {},
      html("td", {}, link),
      html("td", { class: "rule" }, ...(leaf ? premise : ruleOf(leaf, 70))),
      html("td", {}, model.value_text[leaf], html("i", { class: "swatch", style: `background:${colourOf(leaf)}` })),
      html("td", {}, withCommas(model.n_rows[leaf])),
    );
  }

  function turnTo(start) {
    if (start < 0 || (start > 0 && start >= kept.length)) return;
    first = start;
    const last = Math.min(first + PAGE, kept.length);
    document.querySelector("#rules tbody").replaceChildren(...kept.slice(first, last).map(line));
    const span = kept.length > PAGE ? `${withCommas(first + 1)}–${withCommas(last)} of ` : "";
    byId("page").textContent = kept.length ? span + counted(kept.length, "rule") : "No rule matches.";
    byId("pager").hidden = kept.length <= PAGE;
    byId("previous").ariaDisabled = first === 0;
    byId("next").ariaDisabled = last === kept.length;
  }

  function filter() {
    const wanted = byId("filter").value.trim().toLowerCase();
    const matches = (leaf) => [...conditions(leaf).flat(), model.formulas[leaf]?.text].some((text) => text?.toLowerCase().includes(wanted));
    kept = wanted ? leaves.filter(matches) : leaves;
    turnTo(0);
  }

  function sortBy(heading) {
    const by = heading.dataset.sort;
    const key = by === "length" ? (leaf) => conditions(leaf).length : (leaf) => model[by][leaf];
    const ascending = heading.ariaSort ? heading.ariaSort === "descending" : by === "number" || by === "length";
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.ariaSort = ascending ? "ascending" : "descending";
    leaves.sort((a, b) => (ascending ? key(a) - key(b) : key(b) - key(a)) || a - b);
    filter();
  }

  for (const heading of headings) heading.onclick = () => sortBy(heading);
  byId("filter").oninput = filter;
  byId("previous").onclick = () => turnTo(first - PAGE);
  byId("next").onclick = () => turnTo(first + PAGE);
  sortBy(headings.at(-1));
}
