// Links within the page. MLflow shows it from a blob: address in a sandboxed frame, where the browser refuses to follow them.
if (window.parent !== window) {
  window.addEventListener("click", (event) => {
    const link = event.target.closest?.('a[href^="#"]');
    if (!link || event.defaultPrevented) return;
    event.preventDefault();
    const target = document.getElementById(decodeURIComponent(link.hash.slice(1)));
    if (!target) return;
    for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    // Not scrollIntoView, which would scroll MLflow's page too.
    const margin = parseFloat(getComputedStyle(target).scrollMarginTop) || 0;
    const padding = parseFloat(getComputedStyle(document.documentElement).scrollPaddingTop) || 0;
    window.scrollBy(0, target.getBoundingClientRect().top - margin - padding);
    if (target.tabIndex < 0) target.tabIndex = -1; // the keyboard goes on from there
    target.focus({ preventScroll: true, focusVisible: false });
  });
}
