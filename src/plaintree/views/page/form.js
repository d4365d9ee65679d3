// The form: a field for each used column, and the prediction, interval and rule for what is typed.
{
  const MOST_CHOICES = 60;

  function choice(column) {
    const options = column.levels.map((_, code) => html("option", { value: code }, shownLevel(column, code)));
    const other = column.level_type === "boolean" ? [] : [html("option", { value: UNSEEN }, "(another level)")];
    return html("select", {}, html("option", { value: "" }, "missing"), ...options, ...other);
  }

  /** The first few levels that contain what has been typed; a column may have too many to list. */
  function suggest(column, typed, list) {
    const found = [];
    for (let code = 0; code < column.levels.length && found.length < 20; code++) {
      if (column.levels[code].toLowerCase().includes(typed.toLowerCase())) found.push(shownLevel(column, code));
    }
    list.replaceChildren(...found.map((value) => html("option", { value })));
  }

  const inputs = model.columns.map((column, slot) => {
    const listed = column.kind === "categorical" && column.levels.length <= MOST_CHOICES;
    const example = column.zoned ? "2024-01-31 09:30Z" : "2024-01-31";
    const placeholder = column.kind === "date" ? `missing, or like ${example}` : "missing";
    const input = listed ? choice(column) : html("input", { placeholder, spellcheck: false, autocapitalize: "off" });
    input.id = `field-${slot}`;
    const label = html("label", { for: input.id, title: column.name }, column.name);
    const field = html("div", { class: column.kind === "date" || column.name.length > 22 ? "field wide" : "field" }, label, input);
    if (column.kind === "categorical" && !listed) {
      const list = field.appendChild(html("datalist", { id: `levels-${slot}` }));
      input.setAttribute("list", list.id);
      input.oninput = input.onfocus = () => suggest(column, input.value, list);
    }
    byId("fields").append(field);
    return input;
  });

  /** The encoded row, with what is wrong in it and what is worth saying about it. */
  function read() {
    const faults = [], notes = [];
    const row = model.columns.map((column, slot) => {
      const input = inputs[slot];
      input.ariaInvalid = false;
      try {
        const x = input.matches("select") ? parseInt(input.value) : encode(column, input.value);
        if (column.kind !== "categorical" || x !== UNSEEN) return x;
        notes.push(`${column.name} has a level unseen in training${column.ordered ? ", which counts as missing" : ""}.`);
        return column.ordered ? NaN : x;
      } catch (error) {
        if (!(error instanceof RangeError)) throw error;
        input.ariaInvalid = true;
        faults.push(`${column.name} must be ${error.message}, or empty.`);
      }
    });
    return { row, faults, notes };
  }

  function answer() {
    const { row, faults, notes } = read();
    if (faults.length) {
      byId("result").replaceChildren(...faults.map((text) => html("p", { class: "error" }, text)));
      return treeView.light();
    }
    const leaf = leafOf(row);
    const prediction = predictionOf(leaf, row);
    const text = model.formulas[leaf] ? showValue(prediction) : model.value_text[leaf];
    const parts = [html("p", { class: "muted" }, "Prediction"), html("p", { id: "prediction", "data-value": prediction }, text)];
    if (byId("coverage")) {
      const ends = intervalOf(leaf, prediction, byId("coverage").value);
      const span = `${byId("coverage").selectedOptions[0].text} interval: ${ends.map(showValue).join(" to ")}`;
      parts.push(html("p", { id: "interval", "data-value": ends }, span));
    }
    const gaps = (model.formulas[leaf]?.terms ?? []).filter(([slot]) => Number.isNaN(row[slot]));
    const fills = gaps.map(([slot, , , , fill]) => `${model.columns[slot].name} = ${fill}`);
    if (fills.length) notes.push(`For missing values the formula uses ${fills.join(", ")}.`);
    parts.push(html("p", { id: "rule", class: "rule" }, ...ruleOf(leaf, 160, row)));
    byId("result").replaceChildren(...parts, ...[factsOf(leaf), ...notes].map((note) => html("p", { class: "muted" }, note)));
    treeView.light(leaf);
  }

  function invite() {
    for (const input of inputs) input.ariaInvalid = false;
    const text = "Fill in a row to see its prediction, its rule and its path through the tree. An empty field is a missing value.";
    byId("result").replaceChildren(html("p", { class: "muted" }, text));
    treeView.light();
  }

  byId("row").oninput = answer;
  byId("row").onreset = invite;
  byId("row").onsubmit = (event) => {
    event.preventDefault();
    answer();
  };
  (inputs.length ? invite : answer)();
}
