// Draws each <div class="figure" data-figure="...">, and then sends it the event "drawn", which bubbles.

// A folded part is drawn when it opens: it has no size until then, and the page loads sooner.
function drawVisible() {
  for (const box of document.querySelectorAll(".figure:empty")) {
    if (box.closest("details:not([open])")) continue;
    const {data, layout} = JSON.parse(box.dataset.figure);
    if (matchMedia("(any-pointer: coarse), (max-width: 760px)").matches) layout.dragmode = false;  // a swipe scrolls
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

// The clipboard's own interface is closed to a page in a frame, such as MLflow's.
function copyText(text, button) {
  document.addEventListener("copy", event => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }, {once: true});
  button.dataset.title ??= button.textContent;
  button.textContent = document.execCommand("copy") ? "Copied" : "Not allowed here";
  setTimeout(() => button.textContent = button.dataset.title, 1500);
}

// Paper has nothing to unfold.
let foldedBeforePrint = [];
addEventListener("beforeprint", () => {
  foldedBeforePrint = [...document.querySelectorAll("details:not([open])")];
  for (const part of foldedBeforePrint) part.open = true;
  drawVisible();
});
addEventListener("afterprint", () => foldedBeforePrint.forEach(part => part.open = false));

document.addEventListener("toggle", drawVisible, true);
document.addEventListener("DOMContentLoaded", drawVisible);
