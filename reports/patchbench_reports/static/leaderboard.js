// The leaderboard: sorting, filtering and saving.

const FIRST_ROWS = 12;
const COSTS = { query_seconds: "Query", train_seconds: "Training" };

/** For each metric's name, every entry's standing. */
function standingsOf(board, data) {
  const column = ({ order, scores, ranks, splits, tied, notes }) => {
    const standings = [];
    order.forEach((entry, place) => {
      const [value, low, high] = scores.subarray(3 * place, 3 * place + 3);
      const facts = { rank: ranks[place], splits: splits[place], tied: tied[place] > 0, notes: notes[entry] ?? [] };
      standings[entry] = { place, value, low, high, ...facts };
    });
    return standings;
  };
  return new Map(board.metrics.map((metric, at) => [metric.name, column(data.columns[at])]));
}

const endsOf = ({ low, high }) => (Number.isFinite(high - low) ? `[${fixed(low)}, ${fixed(high)}]` : "[no interval]");

/** The rows of `entries`, as patchbench.results.table writes them. */
function leaderboardText(board, data, standings, entries, format) {
  const [deciding, columns] = [standings.get(board.deciding().name), [...standings.values()]];
  const pick = (lists, entry) => Object.values(lists).map((list) => list[entry]);
  if (format === "csv") {
    const row = (entry) => [
      ...[board.task, board.dataset, board.target, deciding[entry].rank || null, ...pick(board.labels, entry)],
      ...pick(columns, entry).flatMap((each) => [each.value, each.low, each.high, each.splits ? each.tied : null]),
      ...[...pick(data.costs, entry), deciding[entry].splits, data.statuses[entry], data.reasons[data.reason[entry]]],
    ];
    return csv([data.frame.columns, ...entries.map(row)]);
  }
  const { text, bold, table } = styleOf(format);
  const score = (each) =>
    each.splits ? `${each.tied ? bold(fixed(each.value)) : fixed(each.value)} ${endsOf(each)}` : "";
  const row = (entry) => {
    const { rank, notes } = deciding[entry];
    const name = text(board.names[entry] + (notes.length ? ` (${notes.join(", ")})` : ""));
    return [rank || "", name, ...pick(columns, entry).map(score), ...pick(data.times, entry).map(text)];
  };
  return table(data.frame.caption, data.frame.numeric, [data.frame.titles.map(text), ...entries.map(row)]);
}

function startFilters(root, board) {
  const { state } = board;
  const [search, tied] = all(root, ".filters input");
  for (const axis in board.labels) {
    const labels = new Set(board.labels[axis].filter((label, entry) => label && !board.baselines.includes(entry)));
    if (labels.size < 2) continue;
    const options = [new Option("any", ""), ...[...labels].map((label) => new Option(label, label))];
    const select = make("select", { name: axis }, ...options);
    search.parentElement.before(make("label", {}, `${axis[0].toUpperCase()}${axis.slice(1)} `, select));
    select.addEventListener("change", () => state.set({ [`only-${axis}`]: select.value }));
    state.watch([`only-${axis}`], () => (select.value = state.get(`only-${axis}`)));
  }
  search.addEventListener("input", () => state.set({ search: search.value }));
  tied.addEventListener("change", () => state.set({ tied: tied.checked && "yes" }));
  state.watch(["search", "tied"], () => ([search.value, tied.checked] = [state.get("search"), state.get("tied")]));
}

widgets.leaderboard = (root, data, board) => {
  const { state } = board;
  const standings = standingsOf(board, data);
  const [head, body, status, more, fewer] = all(root, "thead, tbody, .foot > *");
  const axes = Object.keys(board.labels);
  const limit = () => Math.max(Number(state.get("rows")) || 0, FIRST_ROWS);
  const sorting = () => ({ key: state.get("sort") || board.deciding().name, reversed: Boolean(state.get("reversed")) });

  function passing() {
    const deciding = standings.get(board.deciding().name);
    const words = state.get("search").toLowerCase().split(/\s+/);
    const only = axes.map((axis) => [board.labels[axis], state.get(`only-${axis}`)]).filter(([, label]) => label);
    const passes = (entry) => {
      const text = [board.names[entry], ...deciding[entry].notes].join(" ").toLowerCase();
      const chosen = only.every(([labels, label]) => labels[entry] === label);
      return chosen && words.every((word) => text.includes(word)) && (deciding[entry].tied || !state.get("tied"));
    };
    const { key, reversed } = sorting();
    const column = standings.get(key) ?? deciding;
    const value = (entry) =>
      Object.hasOwn(COSTS, key) ? data.costs[key][entry] : column[entry].splits ? column[entry].place : NaN;
    const byName = new Intl.Collator("en", { numeric: true }).compare;
    const gap = (a, b) => (key === "name" ? byName(board.names[a], board.names[b]) : value(a) - value(b));
    const lacking = (entry) => key !== "name" && Number.isNaN(value(entry));
    const order = (a, b) =>
      lacking(a) - lacking(b) || (reversed ? gap(b, a) : gap(a, b)) || deciding[a].place - deciding[b].place;
    return [...board.names.keys()].filter(passes).sort(order);
  }

  function heading(key, title, kind, descends = false) {
    const now = sorting();
    const button = make("button", { type: "button", name: key }, title);
    button.addEventListener("click", () => {
      state.set({ sort: key, reversed: now.key === key && !now.reversed && "yes" });
      all(head, "button")
        .find((each) => each.name === key)
        .focus();
    });
    const order = now.key === key ? (descends === now.reversed ? "ascending" : "descending") : null;
    return make("th", { scope: "col", class: kind, "aria-sort": order }, button);
  }

  function row(entry, metrics, span) {
    const standing = standings.get(metrics[0].name)[entry];
    const notes = standing.notes.map((note) => make("span", { class: `tag ${note}` }, note));
    const labels = board.names[entry]
      .split(/(?<= ·) /)
      .flatMap((label, at) => [at ? " " : "", make("span", { class: "label" }, label)]);
    const name = make("th", { scope: "row" }, make("span", {}, ...labels), ...notes.flatMap((note) => [" ", note]));
    const start = [make("td", { class: "number rank" }, standing.rank || ""), name];
    if (data.statuses[entry] !== "ok" && !standing.splits) {
      return make(
        "tr",
        {},
        ...start,
        make("td", { colspan: metrics.length + 3, class: "aside" }, data.reasons[data.reason[entry]]),
      );
    }
    const scores = metrics.map((metric) => {
      const each = standings.get(metric.name)[entry];
      const parts = each.splits
        ? [make(each.tied ? "b" : "span", {}, fixed(each.value)), " ", make("small", {}, endsOf(each))]
        : ["–"];
      return make("td", { class: "number" }, ...parts);
    });
    const share = (value) =>
      `${(100 * Math.min(Math.max((value - span[0]) / (span[1] - span[0] || 1), 0), 1)).toFixed(1)}%`;
    const style = `--low: ${share(standing.low)}; --value: ${share(standing.value)}; --high: ${share(standing.high)}`;
    const whisker = standing.splits ? make("i", { style, class: standing.tied ? "tied" : null }) : "";
    const costs = Object.keys(COSTS).map((cost) => make("td", { class: "number" }, data.times[cost][entry]));
    return make("tr", {}, ...start, scores[0], make("td", { class: "whisker" }, whisker), ...costs, ...scores.slice(1));
  }

  function draw() {
    const metrics = [...new Set([board.deciding(), ...board.metrics])];
    const [entries, deciding] = [passing(), standings.get(metrics[0].name)];
    const below = entries
      .slice(limit())
      .filter((entry) => board.baselines.includes(entry))
      .slice(0, 6);
    const shown = [...entries.slice(0, limit()), ...below];
    const ends = shown.flatMap((entry) => [deciding[entry].low, deciding[entry].high]).filter(Number.isFinite);
    const span = [Math.min(...ends), Math.max(...ends)];
    const titles = metrics.map((each) => heading(each.name, each.title, "number", each.higher_is_better));
    const scale = make(
      "td",
      { class: "whisker", "aria-hidden": true },
      make("div", {}, ...(ends.length ? span : []).map((end) => make("span", {}, end.toFixed(2)))),
    );
    const costs = Object.entries(COSTS).map(([key, title]) => heading(key, title, "number"));
    const first = [make("th", { scope: "col", class: "number rank" }, "Rank"), heading("name", "Combination")];
    head.replaceChildren(make("tr", {}, ...first, titles[0], scale, ...costs, ...titles.slice(1)));
    body.replaceChildren(...shown.map((entry) => row(entry, metrics, span)));
    if (below.length && below[0] !== entries[limit()]) body.rows[limit()].classList.add("after-gap");
    const filtered =
      entries.length < board.names.length ? ` that pass the filters, of ${thousands(board.names.length)}` : "";
    status.textContent = entries.length
      ? `Showing ${thousands(shown.length)} of ${thousands(entries.length)}${filtered}.`
      : "No combination passes the filters.";
    more.hidden = shown.length === entries.length;
    fewer.hidden = limit() === FIRST_ROWS;
  }

  startFilters(root, board);
  more.addEventListener(
    "click",
    () => (state.set({ rows: 4 * limit() }), more.hidden && fewer.focus({ preventScroll: true })),
  );
  fewer.addEventListener("click", () => (state.set({ rows: "" }), more.focus()));
  state.watch(["metric", "sort", "reversed", "rows", "search", "tied", ...axes.map((axis) => `only-${axis}`)], draw);
  tableWriters.set(one(root, "figure"), (format) => leaderboardText(board, data, standings, passing(), format));
};
