// Selecting a period on the trends, by a drag or in two fields, and its `exclude` line.

const control = name => root.querySelector(`[name=${name}]`);
const fields = [control("from"), control("to")], line = root.querySelector(".trend-line code");
const LEAST_DRAG = 4;  // pixels
let selection = null;

function rowsIn([from, to]) {
  const touched = buckets.filter(bucket => last[bucket] >= from && first[bucket] <= to);
  const rows = touched.reduce((sum, bucket) => sum + sizes[bucket], 0);
  const isExact = touched.every(bucket => first[bucket] >= from && last[bucket] <= to);
  return `${isExact ? "" : "Up to "}${rows.toLocaleString("en")} row${rows === 1 ? "" : "s"} selected.`;
}

function select(span, problem = "") {
  selection = span;
  root.querySelector("[role=status]").textContent = span ? rowsIn(span) : problem;
  control("zoom").disabled = !span;
  root.style.setProperty("--selected", span ? "block" : "none");
  if (span) {
    const [left, right] = widened(span).map(x => Math.min(1.01, Math.max(-0.01, share(x))));
    root.style.setProperty("--from", percent(left));
    root.style.setProperty("--width", percent(right - left));
  }
  if (!line) return;
  const periods = span && [...drawing.periods, `[${span.map(notation.inStudy).join(", ")}]`];
  line.textContent = span ? `exclude: [${periods.join(", ")}]` : "";
  control("copy").disabled = !span;
}

const fill = span => fields.forEach((field, end) => field.value = notation.write(span[end]));

function selectTyped() {
  const [from, to] = fields.map((field, end) => notation.read(field.value.trim(), end === 1));
  if (!isFinite(from + to)) select(null, `Write both like ${notation.write(whole[0])}.`);
  else select(from <= to ? [from, to] : null, "The period ends before it starts.");
}

// A drag takes whole buckets, so the period starts and ends at the stamps of real rows.
function selectBetween(...ends) {
  const inside = buckets.filter(bucket => middle(bucket) >= Math.min(...ends) && middle(bucket) <= Math.max(...ends));
  select(inside.length ? [first[inside[0]], last[inside.at(-1)]] : null, "No row lies there.");
  if (selection) fill(selection);
}

// A finger scrolls the page instead.
root.addEventListener("pointerdown", down => {
  const plot = down.target.closest(".trend-plot");
  if (!plot || down.button || down.pointerType === "touch") return;
  plot.setPointerCapture(down.pointerId);
  plot.onpointermove = move => {
    if (Math.abs(move.clientX - down.clientX) >= LEAST_DRAG) selectBetween(placeOf(down, plot), placeOf(move, plot));
  };
  plot.onlostpointercapture = () => plot.onpointermove = null;
});

fields.forEach(field => field.addEventListener("input", selectTyped));
control("copy")?.addEventListener("click", event => copyText(line.textContent, event.currentTarget));
control("zoom").addEventListener("click", () => {
  show(selection);
  select(selection);
});
control("reset").addEventListener("click", () => {
  show(whole);
  fill(whole);
  select(null);
});
fill(whole);
