// Hands each chart of charts.py to Plotly. Plotly itself is not run until a chart comes near the screen.

const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x", "star"];
const DASHES = ["solid", "6px,2px", "2px,2px", "9px,2px,2px,2px"];
const MODES = {
  line: "lines",
  dashed: "lines",
  points: "markers",
  cloud: "markers",
  marked: "lines+markers",
  steps: "lines+markers",
};
const MARKERS = { cloud: { size: 5.5, opacity: 0.65 }, steps: { size: 11, symbol: "circle-open" } };
const charts = new Map();

const library = document.getElementById("plotly");
let source = library.type === "text/plain" && library.textContent;
const inflated = source || inflate();

async function inflate() {
  const packed = new Blob([unpacked({ $array: "u1", bytes: library.textContent })]);
  source = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).text();
  repaint();
}

function plotly() {
  if (!window.Plotly) document.head.append(make("script", {}, source));
  return window.Plotly;
}

/** Plotly reads a little HTML in every label. */
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const shortened = (text, most) =>
  text.length > most ? `${text.slice(0, most / 2 - 1)}…${text.slice(-most / 2)}` : text;

function themeOf(element) {
  const style = getComputedStyle(element);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const series = (place) => colour(place < 0 ? "faint" : `series-${place % SYMBOLS.length}`);
  return { colour, series, font: { family: style.fontFamily, size: 12, color: colour("ink") } };
}

function plotlyTrace(trace, chart, theme, names) {
  const color = theme.series(trace.colour);
  const place = Math.max(trace.colour, 0);
  const bars = (values, ends) =>
    ends && {
      array: Array.from(values, (value, at) => ends[values.length + at] - value),
      arrayminus: Array.from(values, (value, at) => value - ends[at]),
      ...{ color, thickness: 1.25, width: 0 },
    };
  const readings = ["x", "y"].filter((axis) => !chart[axis].names.length);
  const said = readings.map((axis) => `${literal(chart[axis].label).replaceAll("%", "&#37;")} %{${axis}:.3~g}`);
  return {
    x: Array.from(trace.x),
    y: Array.from(trace.y),
    name: literal(shortened(trace.name, 56)),
    showlegend: Boolean(trace.name),
    mode: MODES[trace.style],
    text: Array.from(trace.x, (_, at) => literal(trace.entries ? names[trace.entries[at]] : trace.name)),
    hovertemplate: `%{text}<br>${said.join("<br>")}<extra></extra>`,
    cliponaxis: false,
    line: {
      color,
      width: trace.colour < 0 || trace.style === "steps" ? 1.25 : 2,
      shape: trace.style === "steps" ? "hv" : "linear",
      dash: trace.style === "dashed" ? "4px,4px" : trace.style === "line" && chart.dashes ? DASHES[place % 4] : "solid",
    },
    marker: { color, size: 8, symbol: SYMBOLS[chart.y.names.length ? 0 : place % 8], ...MARKERS[trace.style] },
    error_x: bars(trace.x, trace.x_ends),
    error_y: bars(trace.y, trace.y_ends),
  };
}

function plotlyShades({ x, y, values, numbered, low_is_dark }, theme) {
  const z = Array.from(y, (_, row) => Array.from(values.subarray(row * x.length, (row + 1) * x.length)));
  const colorscale = [
    [0, theme.colour("weak")],
    [1, theme.colour(numbered ? "strong" : "accent")],
  ];
  const look = {
    colorscale,
    reversescale: low_is_dark,
    ...(numbered ? { xgap: 2, ygap: 2 } : { colorbar: { thickness: 10, outlinewidth: 0 } }),
  };
  const text = z.map((row) => row.map((value) => (Number.isNaN(value) ? "" : fixed(value))));
  return {
    ...{ type: "heatmap", x: Array.from(x), y: Array.from(y), z, showscale: !numbered, hoverongaps: false, ...look },
    ...(numbered
      ? { text, texttemplate: "%{text}", textfont: { ...theme.font, size: 13 }, hoverinfo: "skip" }
      : { hoverinfo: "z" }),
  };
}

/** Powers of ten, with 2 and 5 between them where there is room. */
function logTicks(values) {
  const positive = values.filter((value) => value > 0);
  const span = Math.max(...positive) / Math.min(...positive);
  return span > 100 ? { dtick: 1 } : span > 4 ? { dtick: "D2", minorloglabels: "complete" } : {};
}

function plotlyAxis(axis, vertical, chart, theme, width) {
  const named = axis.names.length > 0;
  const name = (text, at) => {
    const label = literal(shortened(text, width < 500 ? 26 : 44));
    return axis.headings.includes(at) ? `<b>${label}</b>` : label;
  };
  const ends = [-0.5, axis.names.length - 0.5];
  return {
    title: { text: literal(axis.label), standoff: 8, font: { size: 13 } },
    type: axis.log ? "log" : "linear",
    range: named ? (vertical ? ends.reverse() : ends) : axis.limits,
    ...(named && { tickvals: [...axis.names.keys()], ticktext: axis.names.map(name) }),
    ...(axis.log && {
      exponentformat: "none",
      ...logTicks(chart.traces.flatMap((trace) => [...trace[vertical ? "y" : "x"]])),
    }),
    ...{ automargin: true, ticks: "", zeroline: false, fixedrange: named, ticklabelstandoff: 4 },
    showgrid: !named && !chart.shades,
    gridcolor: theme.colour("grid"),
  };
}

function plotlyFigure(chart, theme, names, width, height) {
  const data = chart.traces.map((trace) => plotlyTrace(trace, chart, theme, names));
  if (chart.shades) data.unshift(plotlyShades(chart.shades, theme));
  const layout = {
    ...{ width, height, font: theme.font, margin: { l: 8, r: 14, t: 8, b: 8 } },
    ...{ paper_bgcolor: theme.colour("paper"), plot_bgcolor: theme.colour("paper"), hovermode: "closest" },
    xaxis: plotlyAxis(chart.x, false, chart, theme, width),
    yaxis: plotlyAxis(chart.y, true, chart, theme, width),
    showlegend: chart.legend ?? chart.traces.some((trace) => trace.name),
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    hoverlabel: { bgcolor: theme.colour("paper"), bordercolor: theme.colour("faint"), font: theme.font },
    dragmode: matchMedia("(pointer: fine)").matches && "zoom",
  };
  return { data, layout, config: { displayModeBar: false, showTips: false } };
}

function paint(plot) {
  const shown = charts.get(plot);
  const [theme, width] = [themeOf(plot), plot.clientWidth];
  const look = `${width} ${theme.colour("paper")}`;
  if (!source || !width || shown.look === look) return;
  shown.look = look;
  shown.chart ??= dataOf(plot.parentElement);
  plotly().react(plot, plotlyFigure(shown.chart, theme, shown.names, width, plot.clientHeight));
}

const near = new Set();
const nearing = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) near[isIntersecting ? "add" : "delete"](target);
    setTimeout(repaint);
  },
  { rootMargin: "300px" },
);

function repaint() {
  near.forEach(paint);
}

/** Draw `chart` in `plot` when it can be seen. Without one, its figure holds it. */
function showChart(plot, names, chart) {
  charts.set(plot, { names, chart });
  nearing.observe(plot);
  if (near.has(plot)) paint(plot);
}

/** On white and at one size, whatever the screen. */
async function chartSvg(plot) {
  const { names, chart = dataOf(plot.parentElement) } = charts.get(plot);
  const light = document.body.appendChild(make("div", { class: "light" }));
  const [width, height] = [720, chart.y.names.length ? plot.clientHeight : 460];
  const figure = plotlyFigure({ ...chart, legend: undefined }, themeOf(light), names, width, height);
  light.remove();
  await inflated;
  const address = await plotly().toImage(figure, { format: "svg", width, height });
  return decodeURIComponent(address.slice(address.indexOf(",") + 1));
}

addEventListener("resize", repaint);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
