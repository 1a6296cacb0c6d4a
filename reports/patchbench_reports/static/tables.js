// Tables as CSV, Markdown and LaTeX. The rules come with the page, from patchbench.results.styles.

const rules = dataOf(document.body);
const [FORMULA, NEEDS_QUOTES] = [new RegExp(rules.formula, "g"), new RegExp(rules.needs_quotes)];

function csvField(value) {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value !== "string")
    return value == null || Number.isNaN(value) ? "" : `${value}`.replace("Infinity", "inf");
  const text = value.replace(FORMULA, "$1'");
  return NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

const csv = (rows) => rows.map((row) => `${row.map(csvField).join(",")}\n`).join("");

/** A `Style`, with its methods. */
function styleOf(format) {
  const { escapes, bold, row, between, sides, frame, sides_first } = rules.styles[format];
  const filled = (pattern, ...parts) => pattern.replaceAll("%s", () => parts.shift());
  const text = (plain) => plain.replace(/./gs, (each) => escapes[each] ?? each).trim().replace(/\s+/g, " ");
  function table(caption, numeric, [titles, ...rows]) {
    const aligned = numeric.map((each) => sides[Number(each)]);
    const [header, rule, ...body] = [titles, aligned, ...rows].map((cells) => filled(row, cells.join(between)));
    const [before, after] = sides_first ? [aligned.join(""), ""] : ["", rule];
    return filled(frame, text(caption), before, header, after, body.join(""));
  }
  return { text, table, bold: (escaped) => filled(bold, escaped) };
}

/** A table that is whole on the page. Its CSV has every digit of each number. */
function tableText(figure, format) {
  const rows = all(figure, "tr").map((row) => [...row.cells]);
  if (format === "csv") {
    const value = ({ dataset, textContent }) =>
      dataset.exact ? Number(dataset.exact.replace("inf", "Infinity")) : textContent;
    return csv(rows.map((row) => row.map(value)));
  }
  const { text, table } = styleOf(format);
  const caption = [...one(figure, "figcaption").childNodes].filter((node) => node.className !== "saves");
  const numeric = rows[0].map((cell) => cell.matches(".number"));
  const cells = rows.map((row) => row.map((cell) => text(cell.textContent)));
  return table(caption.map((node) => node.textContent).join(""), numeric, cells);
}
