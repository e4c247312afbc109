// Draws the trends that trends.py has thinned. They are SVG that stretches, so they fit any screen and paper as drawn.
// Plotly has no axis for a clock that repeats an hour, and would be slow with hundreds of tags.

const root = document.getElementById("trends");
const drawing = JSON.parse(root.querySelector("script").textContent);
const unpack = (text, Kind) => new Kind(Uint8Array.from(atob(text), each => each.charCodeAt(0)).buffer);
const first = unpack(drawing.first, Float64Array), last = unpack(drawing.last, Float64Array);
const sizes = unpack(drawing.sizes, Float32Array);
const buckets = [...sizes.keys()];
const notation = NOTATIONS[drawing.notation.kind](drawing.notation);
const whole = [first[0], last.at(-1)];
const WIDTH = 1000, HEIGHT = 100, TOP = 12, BOTTOM = 84;  // of the drawing; the marks lie above and below the line
const STRIPS = {rejected: [0, 4], replaced: [88, 93], blanked: [94, 100]};
const KINDS = {rejected: "Row left out", replaced: "Cell replaced", blanked: "Cell blanked"};
const TICK_PIXELS = 105, PAPER_PIXELS = 600;
let view;

const middle = bucket => (first[bucket] + last[bucket]) / 2;
const share = x => (x - view[0]) / (view[1] - view[0]);
const percent = fraction => `${100 * fraction}%`;
const across = x => (WIDTH * Math.min(2, Math.max(-1, share(x)))).toFixed(2);
const widened = ([from, to]) => [from - drawing.step / 2, to + drawing.step / 2];
const follows = bucket => first[bucket] - last[bucket - 1] <= 1.5 * drawing.step;

function unpackMark({kind, reason, buckets}) {
  const bits = unpack(buckets, Uint8Array);
  return {kind, reason, holds: bucket => bits[bucket >> 3] >> (bucket & 7) & 1};
}

const rowMarks = drawing.marks.map(unpackMark);
const tags = drawing.tags.map(({low, high, levels, marks}) => ({
  low: unpack(low, Float32Array), high: unpack(high, Float32Array), marks: [...rowMarks, ...marks.map(unpackMark)],
  write: value => levels[value] ?? (value && Math.abs(value) < 1e-3 ? value.toExponential(2) : String(+value.toPrecision(6))),
}));

function element(name, className, text = "", style = {}) {
  const made = Object.assign(document.createElement(name), {className, textContent: text});
  Object.assign(made.style, style);
  return made;
}

// The unbroken runs among these buckets.
function runs(among) {
  const found = [];
  for (const bucket of among) {
    if (found.at(-1)?.at(-1) === bucket - 1 && follows(bucket)) found.at(-1).push(bucket);
    else found.push([bucket]);
  }
  return found;
}

function boxes(marks, visible, [top, bottom]) {
  return runs(visible.filter(bucket => marks.some(mark => mark.holds(bucket)))).map(run => {
    const [left, right] = widened([first[run[0]], last[run.at(-1)]]).map(across);
    return `M${left} ${top}H${right}V${bottom}H${left}Z`;
  }).join("");
}

// Within the share `edge` of either end, a tick's label stands beside it, and so stays on the page.
function draw(chart, visible, ticks, edge) {
  const {low, high, marks, write} = tags[chart.dataset.tag], filled = visible.filter(bucket => !isNaN(low[bucket]));
  const least = Math.min(...filled.map(bucket => low[bucket])), most = Math.max(...filled.map(bucket => high[bucket]));
  const up = value => (BOTTOM - (BOTTOM - TOP) * (most > least ? (value - least) / (most - least) : 0.5)).toFixed(1);
  const stroke = bucket => `${across(middle(bucket))} ${up(low[bucket])}V${up(high[bucket])}`;
  const pieces = runs(filled);
  const paths = {
    grid: ticks.map(([x]) => `M${across(x)} 0V${HEIGHT}`).join(""),
    shade: boxes(rowMarks, visible, [0, HEIGHT]),
    line: pieces.map(run => "M" + run.map(stroke).join("L")).join(""),
    dots: pieces.filter(run => run.length === 1).flat()
      .flatMap(bucket => [low, high].map(values => `M${across(middle(bucket))} ${up(values[bucket])}h0`)).join(""),
  };
  for (const kind in STRIPS) paths[kind] = boxes(marks.filter(mark => mark.kind === kind), visible, STRIPS[kind]);
  const plot = chart.querySelector(".trend-plot");
  plot.innerHTML = `<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" preserveAspectRatio="none">`
    + Object.entries(paths).map(([name, path]) => `<path class="${name}" d="${path}"/>`).join("") + "</svg>";
  for (const {span} of drawing.excluded) {
    const [left, right] = widened(span).map(x => Math.min(1, Math.max(0, share(x))));
    if (right > left) plot.prepend(element("div", "excluded", "", {left: percent(left), width: percent(right - left)}));
  }
  plot.append(element("div", "selected"));
  const ends = filled.length ? [...new Set([most, least])].map(write) : ["no values"];
  chart.querySelector(".trend-scale").replaceChildren(...ends.map(text => element("span", "", text)));
  chart.querySelector(".trend-ticks").replaceChildren(...ticks.map(([x, text]) => {
    const slide = share(x) < edge ? 0 : share(x) > 1 - edge ? 1 : 0.5;
    return element("span", "", text, {left: percent(share(x)), transform: `translateX(${percent(-slide)})`});
  }));
}

// Folded trends are drawn when they open, or for paper.
function drawTrends(event) {
  const visible = buckets.filter(bucket => last[bucket] >= view[0] && first[bucket] <= view[1]);
  const onPaper = event?.type === "beforeprint" || matchMedia("print").matches;
  const most = Math.max(3, (onPaper ? PAPER_PIXELS : root.querySelector(".trend-plot").clientWidth) / TICK_PIXELS);
  const ticks = notation.ticks(...view, most).filter(([x]) => share(x) >= 0 && share(x) <= 1);
  const charts = onPaper ? ".trend" : ".trend:not(details:not([open]) *)";
  for (const chart of root.querySelectorAll(charts)) draw(chart, visible, ticks, 0.4 / most);
}

function show(span) {
  view = widened(span);
  const {name} = drawing.notation, [from, to] = span.map(notation.write);
  root.querySelector(".trend-axis").textContent = `From ${from} to ${to}${name && ` (${name})`}.`;
  drawTrends();
}

function placeOf(event, plot) {
  const {left, width} = plot.getBoundingClientRect();
  return view[0] + (view[1] - view[0]) * Math.min(1, Math.max(0, (event.clientX - left) / width));
}

// A mark may be thinner than a pixel, so those within two pixels of the pointer count.
function tipAt(x, plot) {
  const {low, high, marks, write} = tags[plot.parentNode.dataset.tag];
  const distance = bucket => Math.max(first[bucket] - x, x - last[bucket], 0);
  const at = buckets.reduce((best, bucket) => distance(bucket) < distance(best) ? bucket : best);
  const reach = distance(at) + 2 * (view[1] - view[0]) / plot.clientWidth;
  const near = buckets.filter(bucket => distance(bucket) <= reach);
  const range = (ends, text) => [...new Set(ends.map(text))].join(" to ");
  return [
    range([first[at], last[at]], notation.write),
    isNaN(low[at]) ? "no value" : range([low[at], high[at]], write),
    ...drawing.excluded.filter(({span}) => span[0] <= last[near.at(-1)] && span[1] >= first[near[0]]).map(each => each.reason),
    ...marks.filter(mark => near.some(mark.holds)).map(mark => `${KINDS[mark.kind]}: ${mark.reason}`),
  ].join("\n");
}

function showTip(event) {
  const tip = root.querySelector(".trend-tip"), plot = event.target.closest(".trend-plot");
  if ((tip.hidden = !plot)) return;
  tip.textContent = tipAt(placeOf(event, plot), plot);
  const frame = root.getBoundingClientRect();
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(event.clientX - frame.left + 12, frame.width - tip.offsetWidth - 1))}px`;
  tip.style.top = `${event.clientY - frame.top + 18}px`;
}

root.addEventListener("mousemove", showTip);  // a tap sends this too
root.addEventListener("mouseleave", showTip);
root.addEventListener("toggle", drawTrends, true);
for (const name of ["resize", "beforeprint", "afterprint"]) window.addEventListener(name, drawTrends);
show(whole);
