// Parts that several views use. Users' text only ever enters the page as a text node or an attribute.
const byId = (id) => document.getElementById(id);
const withCommas = (count) => count.toLocaleString("en");
const counted = (count, one, many = `${one}s`) => `${withCommas(count)} ${count === 1 ? one : many}`;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(byId("edges").namespaceURI, tag), attributes, children);

function colourOf(node) {
  const place = (model.shade[node] / 100) * (model.ramp.length - 1);
  const below = Math.min(Math.floor(place), model.ramp.length - 2);
  return `color-mix(in srgb, ${model.ramp[below]}, ${model.ramp[below + 1]} ${Math.round(100 * (place - below))}%)`;
}

/** The distribution of the target among a node's rows. */
function barsOf(node) {
  const heights = [...model.bars.substr(node * model.n_bars, model.n_bars)];
  const d = heights.map((height, bar) => `M${bar} 9v-${height}h.86V9z`).join("");
  const frame = { class: "bars", viewBox: `0 0 ${model.n_bars} 9`, preserveAspectRatio: "none", "aria-hidden": true };
  return svg("svg", frame, svg("path", { d }));
}

const clause = (word, text) => html("span", { class: "clause" }, html("em", {}, word), word && " ", html("span", {}, text), " ");
const outcomeOf = (node) => model.formulas[node]?.text ?? model.value_text[node];

/** A condition. One that is longer than `room` characters shows a few levels, and the rest on a click. */
function foldable([text, folded], room) {
  if (text.length <= room || text === folded) return text;
  const button = html("button", { type: "button", class: "more", title: "List the levels" }, folded);
  button.onclick = () => {
    const whole = html("span", { tabindex: -1 }, text);
    button.replaceWith(whole);
    whole.focus();
  };
  return button;
}

function ruleOf(node, room, row) {
  const premise = conditionsOf(node, row).map((texts, place) => clause(place ? "AND" : "IF", foldable(texts, room)));
  return [...premise, clause(node ? "THEN" : isLeaf(0) ? "always" : "ALL ROWS", outcomeOf(node))];
}

function factsOf(node) {
  const facts = [`${isLeaf(node) ? "Leaf" : "Node"} ${model.number[node]}`, counted(model.n_rows[node], "training row")];
  const plain = model.plain && showValue(model.plain[node]);
  if (plain && plain !== showValue(model.value[node])) facts.push(`their own ${model.statistic} is ${plain}`);
  if (!isLeaf(node)) facts.push(`${counted(leavesUnder[node], "leaf", "leaves")} below`);
  return facts.join(" · ");
}
