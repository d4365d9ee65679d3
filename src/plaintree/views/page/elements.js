// Parts that several views use. Users' text only ever enters the page as a text node or an attribute.
const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const clause = (word, text) => html("span", { class: "clause" }, html("em", {}, word), word && " ", html("span", {}, text), " ");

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

/** A bar between two values, in a track that spans `low` to `high`. */
function barBetween(from, to, [low, high], attributes) {
  const share = (x) => (100 * (x - low)) / (high - low || 1);
  const style = `left:${share(Math.min(from, to))}%;width:${Math.abs(share(to) - share(from))}%`;
  return html("i", { ...attributes, style });
}

/** Calls `arrange(true)` before the page is printed, and `arrange(false)` after. */
function onPrint(arrange) {
  let printing = false;
  const change = (now) => now !== printing && arrange((printing = now));
  addEventListener("beforeprint", () => change(true));
  addEventListener("afterprint", () => change(false));
  matchMedia("print").addEventListener("change", ({ matches }) => change(matches));
}

/** What the filter's text names: the slots of some columns, or else levels as [slot, code]. Whole names come first. */
function filterOf(text) {
  const spoken = (name) => caseless(name).replace(/[\s_.-]+/g, " "); // Stone_Brook is typed as Stone Brook.
  const wanted = spoken(text), columns = [...model.columns.entries()];
  for (const matches of [(name) => spoken(name) === wanted, (name) => spoken(name).includes(wanted)]) {
    const named = columns.filter(([, column]) => matches(column.name));
    if (named.length) {
      const slots = columns.map(([slot]) => slot).filter((slot) => named.some(([each]) => each === slot || each === sourceOf(slot)));
      return { slots, about: `with ${eitherOf(named.map(([, column]) => column.name))}` };
    }
    const levels = columns.flatMap(([slot, column]) =>
      [...column.levels.keys()].filter((code) => matches(column.levels[code]) || (wanted.includes("=") && matches(`${column.name} = ${column.levels[code]}`))).map((code) => [slot, code]),
    );
    if (levels.length) {
      const names = levels.slice(0, 4).map(([slot, code]) => `${model.columns[slot].name} = ${shownLevel(model.columns[slot], code)}`);
      return { levels, about: `for ${eitherOf(names)}` };
    }
  }
  return { slots: [], about: "" };
}

const eitherOf = (names) => (names.length > 3 ? [...names.slice(0, 3), "more"] : names).join(" or ");
