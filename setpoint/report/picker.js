// Choosing a point of a front. A point is its place in the study's own ranking, from 0. Users' text is only ever set as text.

const MOST_LISTED = 5;
const LEAST_DIFFERENCE = 0.02;  // of a decision's range: closer settings are the same to an operator

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function tableRow(tag, cells, textColumns = 1) {
  return element("tr", {}, ...cells.map((cell, place) => element(tag, {className: place < textColumns ? "" : "number"}, ...[cell].flat())));
}

class Picker {
  constructor(root) {
    this.root = root;
    this.front = JSON.parse(root.dataset.front);
    this.columns = [...this.front.outcomes, ...this.front.settings];
    this.points = this.front.settings[0].values.map((_, point) => point);
    root.querySelector(".copy").onclick = event => copyText(this.asRows().map(row => row.map(field("\t")).join("\t")).join("\n"), event.target);
    root.querySelector(".download").onclick = () => this.download();
    root.querySelector(".download").hidden = window !== top;  // MLflow's frame allows no download
    root.addEventListener("drawn", ({target: box}) => {
      box.on("plotly_click", ({points: [{customdata: rank}]}) => this.choose(rank - 1));
      box.on("plotly_afterplot", () => this.paint(box));
      this.paint(box);
    });
    if (this.controls = root.querySelector("form")) {
      this.controls.querySelector(".fields").append(...this.columns.map(column => this.fieldset(column)));
      this.controls.oninput = () => this.rank();
      this.controls.onsubmit = event => event.preventDefault();
      this.controls.onreset = () => setTimeout(() => this.rank());
    }
    this.rank();
  }

  fieldset(column) {
    const labelled = (text, input) => element("label", {}, text, input);
    const fields = [];
    if (column.isCategory) {
      column.only = element("select", {}, ...["any", ...new Set(column.values)].map(value => element("option", {}, value)));
      fields.push(labelled("only", column.only));
    } else {
      const sorted = [...column.values].sort((a, b) => a - b);
      column.floor = element("input", {type: "number", step: "any", placeholder: sorted[0]});
      column.ceiling = element("input", {type: "number", step: "any", placeholder: sorted.at(-1)});
      fields.push(labelled("at least", column.floor), labelled("at most", column.ceiling));
    }
    const objective = this.front.objectives.find(each => each.name === column.name);
    if (objective) {
      objective.slider = element("input", {type: "range", min: 0, max: 1, step: "any", defaultValue: objective.weight});
      objective.share = element("span");
      fields.push(element("label", {className: "weight"}, element("span", {}, "weight ", objective.share), objective.slider));
    }
    return element("fieldset", {}, element("legend", {}, column.title), ...fields);
  }

  meetsLimits(point) {
    return this.columns.every(({values, least = values, most = values, floor, ceiling, only}) => only
      ? !only.selectedIndex || only.options[only.selectedIndex].textContent === values[point]
      : !(Number(least[point]) < floor?.valueAsNumber || Number(most[point]) > ceiling?.valueAsNumber));
  }

  rank() {
    const {objectives} = this.front;
    for (const each of objectives) each.weight = each.slider?.valueAsNumber ?? each.weight;
    const total = objectives.reduce((sum, each) => sum + each.weight, 0);
    for (const each of objectives) each.share?.replaceChildren(`${Math.round(100 * (total ? each.weight / total : 1 / objectives.length))}%`);
    this.order = byNetFlow(this.points.filter(point => this.meetsLimits(point)), objectives);
    this.ranks = new Map(this.order.map((point, place) => [point, place + 1]));
    this.chosen = this.order[0];
    this.root.querySelectorAll(".figure").forEach(box => this.paint(box));
    this.list();
    this.choose(this.chosen);
  }

  // The best points that differ from each other both in what to set and in what to expect.
  distinct() {
    const {objectives, settings} = this.front;
    const differ = (a, b) => objectives.some(({costs, thresholds: [indifference]}) => Math.abs(costs[a] - costs[b]) > indifference)
      && settings.some(({values, isCategory, span}) => isCategory ? values[a] !== values[b] : Math.abs(values[a] - values[b]) > LEAST_DIFFERENCE * span);
    const listed = [];
    for (const point of this.order) {
      if (listed.length < MOST_LISTED && listed.every(other => differ(point, other))) listed.push(point);
    }
    return listed;
  }

  list() {
    const table = this.root.querySelector(".ranking");
    if (!table) return;
    const columns = [...this.front.settings, ...this.front.outcomes];
    const rows = this.distinct().map(point => {
      const button = element("button", {type: "button"}, `${this.ranks.get(point)}${point ? "" : " ★"}`);
      const row = tableRow("td", [button, ...columns.map(({values}) => values[point])]);
      row.dataset.point = point;
      row.onclick = () => this.choose(point);
      return row;
    });
    table.style.setProperty("--columns", columns.length + 1);
    table.replaceChildren(element("thead", {}, tableRow("th", ["Rank", ...columns.map(({title}) => title)])), element("tbody", {}, ...rows));
    this.root.querySelector(".alike").hidden = rows.length !== 1;
    this.root.querySelector(".count").textContent = `${this.order.length} of ${this.points.length} points meet these limits.`;
  }

  choose(point) {
    this.chosen = point;
    const points = point === undefined ? [] : point ? [point, 0] : [0];
    const cell = (column, at) => [column.values[at], ...column.low ? [" ", element("small", {}, `${column.low[at]} to ${column.high[at]}`)] : []];
    const part = (title, columns) => element("tbody", {},
      tableRow("th", [title, ...points.map(at => at ? "Chosen" : "★ Champion")]),
      ...columns.map(column => tableRow("td", [column.title, ...points.map(at => cell(column, at))])));
    const parts = points.length ? [part("Set", this.front.settings), part("Expect", this.front.outcomes)] : [];
    this.root.querySelector(".chosen table").replaceChildren(...parts);
    this.root.querySelector(".standing").textContent = this.standing(point);
    this.root.querySelectorAll(".chosen button").forEach(button => button.disabled = !points.length);
    this.root.querySelectorAll(".ranking tr[data-point]").forEach(row => row.classList.toggle("is-chosen", Number(row.dataset.point) === point));
    this.root.querySelectorAll(".figure").forEach(box => this.mark(box));
  }

  standing(point) {
    if (point === undefined) return "No point that was found meets these limits.";
    if (this.points.length === 1) return "";
    const rank = this.ranks.get(point), own = `Rank ${point + 1} in pareto.csv`;
    if (!rank) return `${own}. It breaks a limit that you have typed.`;
    return rank === point + 1 ? `${own}.` : `${own}, and ${rank} with your limits and weights.`;
  }

  // Plotly takes far too long to restyle a dozen charts, so its markers are changed in place. They are drawn worst first.
  markers(box) {
    return [...box.querySelectorAll(".scatterlayer .trace:first-child .point")].reverse();
  }

  paint(box) {
    this.markers(box).forEach((marker, point) => {
      const share = (this.ranks.get(point) ?? this.order.length) / this.order.length || 1;
      marker.style.fill = this.front.bands.find(([end]) => share <= end)[1];
      marker.style.opacity = this.ranks.has(point) ? 1 : 0.2;
    });
    this.mark(box);
  }

  mark(box) {
    box.querySelector(".ring")?.remove();
    const marker = this.markers(box)[this.chosen];
    if (!marker) return;
    const ring = document.createElementNS(marker.namespaceURI, "circle");
    for (const [name, value] of [["class", "ring"], ["r", 11], ["transform", marker.getAttribute("transform")]]) ring.setAttribute(name, value);
    marker.closest(".scatterlayer").append(ring);
  }

  asRows() {
    const at = this.chosen, row = kind => ({name, unit, value, values, low, high}) => [kind, name, value ?? values[at], unit, low?.[at] ?? "", high?.[at] ?? ""];
    const {given, settings, outcomes} = this.front;
    return [["kind", "name", "value", "unit", "low", "high"], ...given.map(row("when")), ...settings.map(row("set")), ...outcomes.map(row("expect"))];
  }

  download() {
    const text = this.asRows().map(row => row.map(field(",")).join(",") + "\n").join("");
    const file = new Blob(["\ufeff", text], {type: "text/csv"});  // the mark tells a spreadsheet that this is UTF-8
    element("a", {href: URL.createObjectURL(file), download: `point-${this.chosen + 1}.csv`}).click();
  }
}

// An apostrophe keeps a spreadsheet from running text as a formula, as in results/tables.py.
function field(separator) {
  return text => {
    if (/^[=+\-@\t\r]/.test(text) && !Number.isFinite(Number(text))) text = `'${text}`;
    return text.includes(separator) || /["\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
}

function startPickers() {
  for (const root of document.querySelectorAll(".picker:not(details:not([open]) *)")) root.picker ??= new Picker(root);
}

for (const event of ["DOMContentLoaded", "toggle", "beforeprint"]) addEventListener(event, startPickers, true);
