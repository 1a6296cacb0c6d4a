// Curves for the combinations that the reader chooses.

widgets.curves = (root, data, board) => {
  const { state } = board;
  const [list, select, add] = all(root, ".chosen, select, [name=add]");
  const entries = [...data.entries];
  const choose = (chosen) => state.set({ drawn: chosen.map((entry) => board.names[entry]).join("\n") || "none" });

  function chosen() {
    if (!state.get("drawn")) return data.first;
    const named = state
      .get("drawn")
      .split("\n")
      .map((name) => board.names.indexOf(name));
    return named.filter((entry) => entries.includes(entry));
  }

  function key(entry, place) {
    const remove = make("button", { type: "button", "aria-label": `Remove ${board.names[entry]}` }, "×");
    remove.addEventListener("click", () => (choose(chosen().filter((each) => each !== entry)), select.focus()));
    const line = make("i", {
      class: `dash-${place % DASHES.length}`,
      style: `color: var(--series-${place % SYMBOLS.length})`,
    });
    return make("li", {}, line, make("span", {}, board.names[entry]), remove);
  }

  select.append(...entries.map((entry) => new Option(board.names[entry], entry)));
  select.value = entries.find((entry) => !chosen().includes(entry)) ?? entries[0];
  add.addEventListener("click", () => choose([...new Set([...chosen(), Number(select.value)])]));
  state.watch(["drawn"], () => {
    list.replaceChildren(...chosen().map(key));
    all(root, ".plot").forEach((plot, at) => {
      const { chart, x, heights } = data.curves[at];
      const trace = (entry, colour) => ({
        name: board.names[entry],
        x,
        y: rowOf(heights, entries.indexOf(entry)),
        style: "line",
        colour,
      });
      showChart(plot, board.names, { ...chart, traces: chosen().map(trace), legend: false });
    });
  });
};
