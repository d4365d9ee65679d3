// A tree: how a row goes through it, and how a node reads. A node is its index.
const tree = model.tree;
const isLeaf = (node) => tree.left[node] < 0;
const childrenOf = (node) => (isLeaf(node) ? [] : [tree.left[node], tree.left[node] + 1]);
const parentOf = new Int32Array(tree.left.length).fill(-1);
const leavesUnder = new Int32Array(tree.left.length);
for (let node = tree.left.length - 1; node >= 0; node--) {
  leavesUnder[node] = isLeaf(node) ? 1 : 0;
  for (const child of childrenOf(node)) {
    parentOf[child] = node;
    leavesUnder[node] += leavesUnder[child];
  }
}
const isGiven = (node) => tree.given.includes(tree.number[node]);
const levelSets = [];

function pathTo(node) {
  const path = [];
  for (; node >= 0; node = parentOf[node]) path.unshift(node);
  return path;
}

/** The child to which a node sends the value `x` of its column. */
function childFor(node, x) {
  let right = x >= (tree.threshold[node] ?? Infinity);
  if (Number.isNaN(x)) right = tree.missing_right[node];
  else if (splitsBySet(model.columns[tree.slot[node]])) {
    right = (levelSets[node] ??= new Set(tree.set_codes.slice(tree.set_start[node], tree.set_start[node + 1]))).has(x);
  }
  return tree.left[node] + (right ? 1 : 0);
}

function leafOf(row) {
  let node = 0;
  while (!isLeaf(node)) node = childFor(node, row[tree.slot[node]]);
  return node;
}

const termsOf = (node) => tree.formulas[node]?.terms ?? [];
const inputOf = (term, row) => (Number.isNaN(row[term.slot]) ? term.fill : clip(row[term.slot], term.low, term.high));

/** A node's merged conditions, one a column. */
function conditionsOf(node) {
  const lastSteps = new Map(pathTo(node).slice(1).map((step) => [tree.slot[parentOf[step]], step]));
  return [...lastSteps].map(([slot, step]) => ({ slot, wording: tree.wording[step] }));
}

const formulaLines = (node) => (tree.formulas[node] ? [...termsOf(node).map((term) => term.text), tree.formulas[node].limits] : []);
const formulaOf = (node) => formulaLines(node).map((text) => html("span", { class: "formula" }, text));

function ruleOf(node, room, unusual) {
  const premise = premiseOf(conditionsOf(node), unusual).map((texts, place) => clause(place ? "AND" : "IF", foldable(texts, room)));
  return [...premise, clause(node ? "THEN" : isLeaf(0) ? "always" : "ALL ROWS", tree.value_text[node]), ...formulaOf(node)];
}

function factsOf(node) {
  const facts = [`${isLeaf(node) ? "Leaf" : "Node"} ${tree.number[node]}`, tree.evidence[node] ?? counted(tree.n_rows[node], "training row")];
  const plain = tree.plain && amounts.rounded(tree.plain[node]);
  if (tree.plain && plain !== amounts.rounded(tree.value[node])) facts.push(`their own ${model.statistic} is ${amounts.exact(plain)}`);
  if (!isLeaf(node)) facts.push(`${counted(leavesUnder[node], "leaf", "leaves")} below`);
  if (isGiven(node)) facts.push(isLeaf(node) ? "given as a leaf, not learnt" : "its split was given, not learnt");
  return facts.join(" · ");
}

function colourOf(node) {
  const place = (tree.shade[node] / 100) * (tree.ramp.length - 1);
  const below = Math.min(Math.floor(place), tree.ramp.length - 2);
  return `color-mix(in srgb, ${tree.ramp[below]}, ${tree.ramp[below + 1]} ${Math.round(100 * (place - below))}%)`;
}

const swatchOf = (node) => html("i", { class: "swatch", style: `background:${colourOf(node)}` });

/** What the form asks of a model. tables.js has the same for a scorecard. */
const predictor = {
  nodeOf: leafOf,

  predict(row) {
    const leaf = leafOf(row), formula = tree.formulas[leaf];
    if (!formula) return tree.value[leaf];
    const total = formula.terms.reduce((sum, term) => sum + term.slope * inputOf(term, row), formula.intercept);
    return clip(total, formula.floor, formula.ceiling);
  },

  /** From where every row starts to this one's prediction: each { reason, change, value, text }. */
  moves(row) {
    const leaf = leafOf(row), formula = tree.formulas[leaf], moves = [];
    for (const node of pathTo(leaf)) {
      const value = tree.formulas[node]?.typical ?? amounts.asPrinted(tree.value[node]), before = moves.at(-1)?.value;
      const change = node ? amounts.change(toDigits(value - before, 14, Math.max(Math.abs(value), Math.abs(before)))) : "";
      moves.push({ reason: tree.label[node], change, value, text: tree.value_text[node] });
    }
    for (const term of termsOf(leaf)) {
      const beyond = inputOf(term, row) - term.fill, value = moves.at(-1).value + term.slope * beyond;
      const reason = slopeReason(term, row[term.slot], beyond / term.per);
      moves.push({ reason, change: amounts.change(working(term.slope * beyond)), value, text: amounts.exact(working(value, 100 * amounts.spread)) });
    }
    const value = formula && clip(moves.at(-1).value, formula.floor, formula.ceiling);
    if (formula && value !== moves.at(-1).value) moves.push({ reason: formula.limits, change: "", value, text: amounts.exact(value) });
    return moves;
  },

  /** What stands under the prediction. */
  support(row, unusual) {
    const leaf = leafOf(row);
    return [html("p", { id: "rule", class: "rule" }, ...ruleOf(leaf, 160, unusual)), html("p", { class: "muted" }, factsOf(leaf))];
  },

  /** The slots that could change this row's prediction. */
  deciding(row) {
    const leaf = leafOf(row);
    return [...conditionsOf(leaf), ...termsOf(leaf)].map(({ slot }) => slot);
  },

  /** Where the model tests a column, and where its slopes on it start and stop. */
  landmarks: (slot) => ({
    thresholds: tree.threshold.filter((threshold, node) => tree.slot[node] === slot && threshold !== null),
    kinks: Object.values(tree.formulas).flatMap(({ terms }) => terms.filter((term) => term.slot === slot).flatMap(({ low, high }) => [low, high])),
  }),

  /** Marks a row's way through the model, or none. `answer` is its prediction in words. */
  light(row, answer) {
    Object.assign(byId("lit-answer"), { hidden: !row, textContent: answer ?? "" });
    treeView.light(row && leafOf(row));
  },

  stage: byId("stage"),
};
