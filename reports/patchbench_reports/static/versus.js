// The paired difference between any two combinations. There are too many pairs for Python to work out beforehand,
// so this repeats Design.differences of patchbench.evaluation.

/** Student's, from a table in even steps of 1 / freedom. */
function quantile({ log_quantiles: table }, freedom) {
  const place = (table.length - 1) / freedom;
  const below = Math.min(Math.floor(place), table.length - 2);
  return Math.exp(table[below] + (place - below) * (table[below + 1] - table[below]));
}

function difference(metric, levels, a, b) {
  const other = rowOf(metric.spreads, b);
  const gaps = rowOf(metric.spreads, a).map((each, at) => each - other[at]);
  const squares = (values) => values.reduce((sum, each) => sum + each * each, 0);
  const ends = [0, metric.width, metric.width + metric.splits];
  const [testing, spread, churn] = ends.map((start, at) => squares(gaps.slice(start, ends[at + 1])));
  const training = metric.weight * Math.max(0, spread - Math.max(metric.explained * testing, churn));
  const share = training / (testing + training) || 0;
  const freedom = 1 / ((1 - share) ** 2 / Math.max(metric.folds - 1, 1) + share ** 2 / Math.max(metric.splits - 1, 1));
  const seen = Number.isNaN(testing + training) ? Infinity : Math.sqrt(testing + training);
  const error = seen < 1e-7 && a !== b ? metric.unseen_error : seen;
  const value = metric.values[a] - metric.values[b];
  const halves = levels.map((level) => error * quantile(level, freedom));
  const [clear, picked] = halves.map(
    (half, at) => Math.abs(value) > half + 1e-9 && 2 ** (1 - metric.folds) < levels[at].alpha,
  );
  const most = metric.fractions && error < Infinity ? 1 : Infinity;
  return { value, low: Math.max(value - halves[0], -most), high: Math.min(value + halves[0], most), clear, picked };
}

function findingOn(metric, { value, low, high, clear, picked }) {
  if (Number.isNaN(value)) return `${metric.title} was not measured on every split for both.`;
  if (value === 0) return `${metric.title}: A and B have the same score.`;
  const [ahead, behind] = value > 0 === metric.higher_is_better ? "AB" : "BA";
  const ends = (value > 0 ? [low, high] : [-high, -low]).map((end) => fixed(end).replace("-", "−"));
  const interval = Number.isFinite(high - low)
    ? `95% interval ${ends.join(" to ")}`
    : "too few samples for an interval";
  const judged = picked
    ? "a real difference"
    : clear
      ? "more than luck explains in one comparison, though not if the pair was picked from every pair here"
      : "which luck could explain";
  return `${metric.title}: ${ahead} is ahead of ${behind} by ${fixed(Math.abs(value))} (${interval}), ${judged}.`;
}

widgets.versus = (root, data, board) => {
  const { state } = board;
  const names = Array.from(data.entries, (entry) => board.names[entry]);
  const [selects, menu] = [all(root, "select"), one(root.parentElement, ".menu")];
  const pairs = menu ? all(menu, "[data-option]") : [];
  const pictured = menu && one(menu, "select");
  const number = (value, format) =>
    make(
      "td",
      { class: "number", "data-exact": Number.isFinite(value) ? value : null },
      Number.isFinite(value) ? format(value) : "–",
    );

  for (const select of selects) {
    select.append(...names.map((name) => new Option(name, name)));
    select.addEventListener("change", () => state.set({ [select.name]: select.value }));
  }
  pictured?.prepend(make("option", { value: "", hidden: "" }, "choose one"));
  pictured?.addEventListener("change", () => {
    const a = names.find((name) => pictured.value.startsWith(`${name} against `));
    state.set({ a, b: pictured.value.slice(`${a} against `.length) });
  });

  state.watch(["a", "b", "metric"], () => {
    const [a, b] = selects.map((select, at) => {
      select.selectedIndex = names.includes(state.get(select.name)) ? names.indexOf(state.get(select.name)) : at;
      return select.selectedIndex;
    });
    const rows = board.metrics.map((metric, at) => {
      const found = difference(data.metrics[at], data.levels, a, b);
      if (metric === board.deciding()) one(root, ".finding").textContent = findingOn(metric, found);
      const ahead = found.value > 0 === metric.higher_is_better ? "A" : "B";
      const better = Number.isNaN(found.value)
        ? "–"
        : found.picked
          ? `${ahead}, even if picked`
          : found.clear
            ? ahead
            : "cannot tell";
      const scores = [a, b].map((row) => number(data.metrics[at].values[row], fixed));
      const gap = [found.value, found.low, found.high].map((value) => number(value, signed));
      return make("tr", {}, make("th", { scope: "row" }, metric.title), ...scores, ...gap, make("td", {}, better));
    });
    one(root, "tbody").replaceChildren(...rows);
    const either = [`${names[a]} against ${names[b]}`, `${names[b]} against ${names[a]}`];
    for (const pair of pairs) pair.hidden = !either.includes(pair.dataset.option);
    if (pictured) pictured.value = pairs.find((pair) => !pair.hidden)?.dataset.option ?? "";
  });
};
