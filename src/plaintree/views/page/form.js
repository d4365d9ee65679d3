// The form: a field for each input that the model reads, and the prediction and its reasons for what is typed.
{
  const MOST_CHOICES = 60, MOST_CHANGES = 200;
  const hasTypical = model.by_importance.some((slot) => model.columns[slot].typical !== null);

  function choice(column) {
    const options = column.levels.map((_, code) => html("option", { value: code }, shownLevel(column, code)));
    const other = column.level_type === "boolean" ? [] : [html("option", { value: UNSEEN }, "(another level)")];
    return html("select", {}, html("option", { value: "" }, "missing"), ...options, ...other);
  }

  /** The first few levels that contain what has been typed; a column may have too many to list. */
  function suggest(column, typed, list) {
    const found = [];
    for (let code = 0; code < column.levels.length && found.length < 20; code++) {
      if (column.levels[code].toLowerCase().includes(typed.trim().toLowerCase())) found.push(shownLevel(column, code));
    }
    list.replaceChildren(...found.map((value) => html("option", { value })));
  }

  function addField(column, id, empty = "missing") {
    const listed = column.kind === "categorical" && column.levels.length <= MOST_CHOICES;
    const example = column.zoned ? "2024-01-31 09:30Z" : "2024-01-31";
    const placeholder = column.kind === "date" ? `${empty}, or like ${example}` : empty;
    const input = listed ? choice(column) : html("input", { placeholder, spellcheck: false, autocapitalize: "off" });
    input.id = id;
    if (listed) [...input.options].find((option) => option.value === String(column.typical ?? "")).defaultSelected = true;
    else input.defaultValue = Number.isFinite(column.typical) ? valueText(column, column.typical) : "";
    const unit = `${column.unit.before}${column.unit.after}`.trim();
    const label = html("label", { for: id, title: column.name }, unit ? `${column.name} (${unit})` : column.name);
    const field = html("div", { class: column.kind === "date" || column.name.length > 20 ? "field wide" : "field" }, label, input);
    if (column.kind === "categorical" && !listed) {
      const list = field.appendChild(html("datalist", { id: `levels-${id}` }));
      input.setAttribute("list", list.id);
      input.oninput = input.onfocus = () => suggest(column, input.value, list);
    }
    byId("fields").append(field);
    return { column, input };
  }

  const fields = []; // By slot. The parts of dates come last, and have none.
  for (const slot of model.by_importance) fields[slot] = addField(model.columns[slot], `field-${slot}`);
  const exposureField = model.exposure && addField({ name: model.exposure, kind: "numeric", unit: { before: "", after: "" } }, "exposure", "1");

  /** A field's encoded value. What is wrong with it goes to `faults`. */
  function valueOf({ column, input }, faults) {
    input.ariaInvalid = false;
    try {
      const x = input.matches("select") ? parseInt(input.value) : encode(column, input.value);
      if (input.id === "exposure" && x < 0) throw new RangeError("zero or more");
      return x;
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      input.ariaInvalid = true;
      faults.push(`${column.name} must be ${error.message}, or empty.`);
      return NaN;
    }
  }

  /** The encoded row, with what is wrong in it and what is worth saying about it. */
  function read() {
    const row = [], unseen = [], faults = [], notes = [];
    for (const [slot, field] of fields.entries()) {
      const { column } = field, x = valueOf(field, faults);
      field.input.parentNode.classList.toggle("changed", hasTypical && !Object.is(x + 0, column.typical ?? NaN));
      unseen[slot] = column.kind === "categorical" && x === UNSEEN;
      if (unseen[slot]) notes.push(`${column.name} has a level that was rare or unseen in training${column.ordered ? ", which counts as missing" : ""}.`);
      setValue(row, slot, unseen[slot] && column.ordered ? NaN : x);
    }
    if (isLater(row)) notes.push("The row is dated after training, where errors may be larger.");
    const unusual = row.map((x, slot) => (unseen[slot] ? "other" : Number.isNaN(x) ? "missing" : null));
    const exposure = exposureField ? valueOf(exposureField, faults) : NaN;
    return { row, unusual, exposure: Number.isNaN(exposure) ? null : exposure, faults, notes };
  }

  function showWaterfall(moves, prediction) {
    const values = moves.map((move) => move.value), span = [Math.min(...values), Math.max(...values)];
    const rowOf = ({ reason, change, value, text }, before, attributes = {}) => {
      const bar = barBetween(before, value, span, { class: value > before ? "up" : value < before ? "down" : "dot" });
      return html("div", attributes, html("span", {}, reason), html("span", { class: "track" }, bar), html("span", {}, change), html("span", {}, text));
    };
    const total = rowOf({ reason: "prediction", change: "", value: prediction, text: amounts.value(prediction) }, prediction, { class: "total" });
    byId("waterfall").replaceChildren(...moves.map((move, place) => rowOf(move, values[place - 1] ?? move.value)), total);
  }

  function showChanges(changes, now) {
    changes.sort(([, a], [, b]) => Math.abs(b - now) - Math.abs(a - now));
    const rows = changes.slice(0, MOST_CHANGES).map(([wording, prediction]) => {
      const difference = html("small", {}, amounts.change(toDigits(prediction - now, 3)));
      return html("p", { "data-value": prediction }, html("span", {}, wording), difference, html("b", {}, amounts.value(prediction)));
    });
    if (changes.length > MOST_CHANGES) rows.push(`and ${withCommas(changes.length - MOST_CHANGES)} more`);
    byId("what-if").replaceChildren(...(rows.length ? rows : ["No such change moves the prediction."]));
  }

  function intervalLine({ row, exposure }, prediction) {
    const ends = intervalOf(row, prediction, predictor.nodeOf(row), byId("coverage").value, exposure);
    const share = byId("coverage").selectedOptions[0].text;
    const line = html("p", { id: "interval", "data-value": ends }, `${share} interval${model.exposure ? " of the total" : ""}: ${amounts.span(...ends)}`);
    return [line, html("p", { class: "muted" }, `About ${share} of actual values fall within their interval.`)];
  }

  function say(...parts) {
    byId("result").replaceChildren(...parts);
    byId("why").hidden = true;
    predictor.light();
  }

  function answer() {
    const typed = read(), { row, unusual, exposure, faults, notes } = typed;
    if (faults.length) return say(...faults.map((text) => html("p", { class: "error" }, text)));
    const prediction = predictor.predict(row), text = amounts.value(prediction);
    const parts = [html("p", { class: "muted" }, "Prediction"), html("p", { id: "prediction", "data-value": prediction }, text)];
    if (model.exposure) parts.push(html("p", {}, `Expected total for an exposure of ${numberText(exposure ?? 1)}: ${amounts.value(prediction * (exposure ?? 1))}`));
    if (byId("coverage")) parts.push(...intervalLine(typed, prediction));
    byId("result").replaceChildren(...parts, ...predictor.support(row, unusual), ...notes.map((note) => html("p", { class: "muted" }, note)));
    showWaterfall(predictor.moves(row, unusual), prediction);
    showChanges(whatIf(row, prediction), prediction);
    byId("why").hidden = !fields.length;
    predictor.light(row, [`Prediction: ${text}`, byId("interval")?.textContent].filter(Boolean).join(" · "));
    return true;
  }

  function invite() {
    for (const input of byId("row").querySelectorAll("[aria-invalid]")) input.ariaInvalid = false;
    for (const field of byId("row").querySelectorAll(".changed")) field.classList.remove("changed");
    const start = hasTypical ? "This is the typical row. Change what differs in yours" : "Fill in a row";
    say(html("p", { class: "muted" }, `${start} to see its prediction and how that comes about. An empty field is a missing value.`));
  }

  byId("row").oninput = answer;
  byId("row").onreset = invite;
  byId("row").onsubmit = (event) => {
    event.preventDefault();
    if (answer()) predictor.stage.scrollIntoView({ block: "nearest" });
  };
  (fields.length ? invite : answer)();
}
