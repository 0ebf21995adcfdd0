// Everything here is an extra: the pages work without it.

// Charts

const PLOTLY_URL = document.currentScript.dataset.plotly;
// About the width of A4 or Letter paper inside its margins.
const PAPER_PIXELS = 660;
let plotlyLoaded;

// Plotly is large, so only a page with a chart fetches it.
function loadPlotly() {
  plotlyLoaded ??= new Promise((resolve) => {
    const script = document.createElement("script");
    script.src = PLOTLY_URL;
    script.onload = resolve;
    document.head.append(script);
  });
  return plotlyLoaded;
}

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function themedTrace(trace) {
  const color = colour(trace.meta);
  const themed = { ...trace, marker: { color, size: 5 } };
  if (trace.type === "scatter") {
    themed.line = { width: 1.75, ...trace.line, color };
  }
  return themed;
}

function themedAxis(axis, showgrid) {
  return {
    automargin: true,
    separatethousands: true,
    fixedrange: true,
    gridcolor: colour("line"),
    zerolinecolor: colour("edge"),
    ticklabelstandoff: 5,
    showgrid,
    ...axis,
    title: { ...axis.title, font: { size: 12 }, standoff: 10 },
  };
}

function themedLayout({ data, layout }) {
  const isSideways = data[0]?.orientation === "h";
  return {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("soft") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 8, r: 8, t: 8, b: 8 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: {
      bgcolor: colour("card"),
      bordercolor: colour("edge"),
      font: { color: colour("text") },
    },
    ...layout,
    xaxis: themedAxis(layout.xaxis, isSideways),
    yaxis: themedAxis(layout.yaxis, !isSideways),
  };
}

// With no width, the chart follows the width of its card.
function draw(plot, width) {
  const figure = JSON.parse(plot.figureText);
  const layout = { ...themedLayout(figure), width, height: plot.clientHeight };
  // By default Plotly adds a button that sends the chart to its cloud.
  const config = { displayModeBar: false, showSendToCloud: false, responsive: !width };
  Plotly.newPlot(plot, figure.data.map(themedTrace), layout, config);
}

function drawNewCharts() {
  for (const plot of document.querySelectorAll(".plot:not(.drawn)")) {
    plot.figureText = plot.querySelector("script").textContent;
    plot.classList.add("drawn");
    loadPlotly().then(() => draw(plot));
  }
}

function redrawCharts(width) {
  if (window.Plotly) {
    document.querySelectorAll(".plot.drawn").forEach((plot) => draw(plot, width));
  }
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  if (!document.documentElement.classList.contains("printing")) redrawCharts();
});

// The print style sheet does not apply yet, so the class brings in the light colours.
addEventListener("beforeprint", () => {
  document.documentElement.classList.add("printing");
  redrawCharts(PAPER_PIXELS);
});
addEventListener("afterprint", () => {
  document.documentElement.classList.remove("printing");
  redrawCharts();
});

// A picture leaves the page, so it takes along its title and its scope, and the colours of paper.
async function savePicture(button) {
  const chart = button.closest(".chart");
  const plot = chart.querySelector(".plot");
  const caption = chart.querySelector("figcaption span");
  // Plotly reads tags and entities in a title, so it is given the text in its escaped form.
  const subtitle = document.getElementById("scope").innerHTML.replace(/\s+/g, " ");
  await loadPlotly();
  const figure = JSON.parse(plot.figureText);
  document.documentElement.classList.add("printing");
  const data = figure.data.map(themedTrace);
  const layout = {
    ...themedLayout(figure),
    paper_bgcolor: colour("card"),
    margin: { l: 24, r: 24, t: 76, b: 24 },
    legend: { traceorder: "normal" },
    title: {
      text: caption.innerHTML,
      subtitle: { text: subtitle },
      font: { size: 18, color: colour("text") },
      x: 0.024,
    },
  };
  document.documentElement.classList.remove("printing");
  const size = { width: 1000, height: plot.clientHeight + 160, scale: 2 };
  Plotly.downloadImage({ data, layout }, { ...size, format: "png", filename: caption.textContent });
}

// Copy, print and picture buttons

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  // The clipboard API exists only over HTTPS and on localhost.
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(source.textContent);
  } else {
    document.execCommand("copy");
  }
  button.textContent = "Copied";
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-print]")) print();
  if (target.matches("[data-picture]")) savePicture(target);
});

// Menus

function openMenus() {
  return document.querySelectorAll(".menu[open]");
}

document.addEventListener("click", ({ target }) => {
  for (const menu of openMenus()) {
    menu.open = menu.contains(target);
  }
});
document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  for (const menu of openMenus()) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

// Filters

// Each arrow key changes a select, so someone at the keyboard submits when they are ready.
let isUsingKeyboard = false;
document.addEventListener("keydown", () => (isUsingKeyboard = true));
document.addEventListener("pointerdown", () => (isUsingKeyboard = false));
document.addEventListener("change", ({ target }) => {
  if (target.matches("select, [type=checkbox]") && !isUsingKeyboard) {
    target.closest("[data-submit-on-change]")?.requestSubmit();
  }
});

// After Back, a browser shows the choice that led away, which does not apply to this page.
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("[data-submit-on-change], .menu form")) {
    form.autocomplete = "off";
    form.reset();
  }
  openMenus().forEach((menu) => (menu.open = false));
});

// Runs for the page, and again for each panel that loads later.
function enhance() {
  drawNewCharts();
  for (const button of document.querySelectorAll("[data-copy], [data-print], [data-picture]")) {
    button.hidden = false;
  }
}

document.addEventListener("htmx:afterSettle", enhance);
enhance();
