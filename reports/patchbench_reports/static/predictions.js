// Each sample's prediction by one of the leading combinations, as CSV.

widgets.predictions = (root, { tables, names, classes }, board) => {
  one(root, "button").addEventListener("click", () => {
    const { entry, splits } = tables[one(root, "select").selectedIndex];
    const named = (number) => (classes ?? names)[number] ?? `class ${number}`;
    const header = classes
      ? ["name", "label", "answer", "score", "right"]
      : ["query", "match", "answer", "score", "rank_of_match"];
    const rows = splits.flatMap(([split, scores, samples, labels, given, outcomes]) =>
      Array.from(samples, (sample, at) => [
        ...[split, names[sample], named(labels[at]), named(given[at])],
        ...[Number(scores[at].toPrecision(8)), classes ? outcomes[at] > 0 : outcomes[at]],
      ]),
    );
    save(`predictions ${board.title} ${board.names[entry]}`, "csv", csv([["split", ...header], ...rows]));
  });
};
