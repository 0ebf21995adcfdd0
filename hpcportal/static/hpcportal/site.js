// Everything here is an extra: the pages work without it.
const plotlyUrl = document.currentScript.dataset.plotly;
let plotlyLoaded;

// Plotly is large, so only a page with a chart fetches it.
function loadPlotly() {
  plotlyLoaded ??= new Promise((onload) => {
    document.head.append(Object.assign(document.createElement("script"), { src: plotlyUrl, onload }));
  });
  return plotlyLoaded;
}

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

async function draw(plot) {
  plot.figureText ??= plot.querySelector("script").textContent;
  plot.classList.add("drawn");
  await loadPlotly();
  const { data, layout } = JSON.parse(plot.figureText);
  for (const trace of data) {
    trace.marker = { color: colour(trace.meta), size: 5 };
    if (trace.type === "scatter") trace.line = { width: 1.75, ...trace.line, color: colour(trace.meta) };
  }
  const axis = { automargin: true, separatethousands: true, fixedrange: true, gridcolor: colour("line"), zerolinecolor: colour("edge") };
  const isSideways = data[0]?.orientation === "h";
  const themed = {
    font: { family: getComputedStyle(plot).fontFamily, size: 12, color: colour("soft") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 8, r: 8, t: 8, b: 8 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("edge"), font: { color: colour("text") } },
    ...layout,
    xaxis: { ...axis, showgrid: isSideways, ticklabelstandoff: 4, ...layout.xaxis },
    yaxis: { ...axis, showgrid: !isSideways, ticklabelstandoff: 6, ...layout.yaxis },
  };
  for (const { title } of [themed.xaxis, themed.yaxis]) Object.assign(title ?? {}, { font: { size: 12 }, standoff: 10 });
  // By default Plotly adds a button that sends the chart to its cloud.
  Plotly.react(plot, data, themed, { displayModeBar: false, showSendToCloud: false, responsive: true });
}

function enhance() {
  document.querySelectorAll(".plot:not(.drawn)").forEach(draw);
  document.querySelectorAll("[data-copy]").forEach((button) => (button.hidden = false));
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  // The clipboard API exists only over HTTPS and on localhost.
  if (navigator.clipboard) await navigator.clipboard.writeText(source.textContent);
  else document.execCommand("copy");
  button.textContent = "Copied";
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  document.querySelectorAll(".menu[open]").forEach((menu) => (menu.open = menu.contains(target)));
});
document.addEventListener("change", ({ target }) => {
  if (target.matches("select, [type=checkbox]")) target.closest("[data-submit-on-change]")?.requestSubmit();
});
// Paper is laid out before Plotly could draw again, so the charts are scaled to it.
addEventListener("beforeprint", () => {
  for (const svg of document.querySelectorAll(".main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
});
addEventListener("afterprint", () => document.querySelectorAll(".main-svg").forEach((svg) => svg.removeAttribute("viewBox")));
document.addEventListener("htmx:afterSettle", enhance);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => document.querySelectorAll(".plot").forEach(draw));
enhance();
