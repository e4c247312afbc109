// Draws each <div class="figure" data-figure="...">, and then sends it the event "drawn", which bubbles.

// A folded part is drawn when it opens: it has no size until then, and the page loads sooner.
function drawVisible() {
  for (const box of document.querySelectorAll(".figure:empty")) {
    if (box.closest("details:not([open])")) continue;
    const {data, layout} = JSON.parse(box.dataset.figure);
    Plotly.newPlot(box, data, layout, {responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]]})
      .then(() => {
        scalable(box);
        box.on("plotly_afterplot", () => scalable(box));
        box.dispatchEvent(new Event("drawn", {bubbles: true}));
      });
  }
}

// Paper is narrower than the screen, and plotly may not redraw in time: let the drawings scale.
function scalable(box) {
  for (const svg of box.querySelectorAll(".main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
}

document.addEventListener("toggle", drawVisible, true);
document.addEventListener("DOMContentLoaded", drawVisible);
