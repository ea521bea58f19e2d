const data = JSON.parse(byId("data").textContent);
const hiddenModels = new Set();
const grid = data.tracks.length ? new Grid(data.tracks, hiddenModels) : null;
const views = new Map();

async function drawChart(holder) {
  const spec = data.charts[holder.dataset.chart];
  const rows = spec.datasets.rows.filter((row) => !hiddenModels.has(row.model));
  // Vega-Lite fits a chart to its width only if its height is a number.
  const height = spec.height.step ? spec.height.step * new Set(rows.map((row) => row.model)).size : spec.height;
  const fitted =
    "fixed" in holder.dataset
      ? { config: { ...spec.config, axisY: { labelLimit: Math.min(320, 0.4 * holder.clientWidth) } } }
      : { width: holder.clientWidth, height, autosize: { type: "fit-x", contains: "padding" } };
  views.get(holder)?.finalize();
  if (!rows.length) return holder.replaceChildren(element("p", {}, "No model that is shown has data here."));
  const shown = { ...spec, ...fitted, datasets: { rows }, background: null };
  // With `ast`, Vega interprets its expressions, so the page's policy need not allow eval.
  views.set(holder, await vegaEmbed(holder, shown, { actions: false, renderer: "svg", ast: true }));
}

let drawing = Promise.resolve();
function drawCharts() {
  for (const holder of document.querySelectorAll("[data-chart]")) {
    drawing = drawing.then(() => drawChart(holder)).catch(console.error);
  }
}

byId("models")?.addEventListener("change", ({ target }) => {
  if (target.checked) hiddenModels.delete(target.value);
  else hiddenModels.add(target.value);
  for (const part of document.querySelectorAll("[data-model]")) part.hidden = hiddenModels.has(part.dataset.model);
  grid.filter();
  drawCharts();
});

let drawnWidth = innerWidth;
let settling;
addEventListener("resize", () => {
  clearTimeout(settling);
  settling = setTimeout(() => {
    if (innerWidth !== drawnWidth) drawCharts();
    drawnWidth = innerWidth;
  }, 150);
});
drawCharts();
