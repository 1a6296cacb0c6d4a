// Tables as CSV, Markdown and LaTeX, by the same rules as patchbench.results.table.

const SUFFIXES = { csv: "csv", markdown: "md", latex: "tex" };
const LATEX = {
  "\\": "\\textbackslash{}",
  "~": "\\textasciitilde{}",
  "^": "\\textasciicircum{}",
  "<": "\\textless{}",
  ">": "\\textgreater{}",
  "|": "\\textbar{}",
  "·": "$\\cdot$",
  µ: "$\\mu$",
  "−": "$-$",
};

const oneLine = (text) => text.trim().replace(/\s+/g, " ");

function csvField(value) {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value !== "string")
    return value == null || Number.isNaN(value) ? "" : `${value}`.replace("Infinity", "inf");
  const text = /^'*(?:[\t\r]|\s*[=+\-@＝＋－＠])/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

const csv = (rows) => rows.map((row) => `${row.map(csvField).join(",")}\n`).join("");

/** `text` escapes, `bold` wraps what is escaped, and `table` joins rows of it. `sides` has an l or r a column. */
const STYLES = {
  markdown: {
    text: (text) => oneLine(text).replace(/[\\`*_[\]<>|&~$#!]/g, "\\$&"),
    bold: (text) => `**${text}**`,
    table(caption, sides, [header, ...rows]) {
      const rule = [...sides].map((side) => (side === "l" ? ":--" : "--:"));
      return `${caption}\n\n${[header, rule, ...rows].map((row) => `| ${row.join(" | ")} |\n`).join("")}`;
    },
  },
  latex: {
    text: (text) =>
      oneLine(text).replace(
        /[&%$#_{}[\]*\\~^<>|·µ−]/g,
        (each) => LATEX[each] ?? ("[]*".includes(each) ? `{${each}}` : `\\${each}`),
      ),
    bold: (text) => `\\textbf{${text}}`,
    table(caption, sides, rows) {
      const [header, ...body] = rows.map((row) => `${row.join(" & ")} \\\\`);
      const opening = ["\\begin{table}", "\\centering", `\\caption{${caption}}`, `\\begin{tabular}{${sides}}`];
      return [...opening, "\\hline", header, "\\hline", ...body, "\\hline", "\\end{tabular}", "\\end{table}", ""].join(
        "\n",
      );
    },
  },
};

/** A table that is whole on the page. Its CSV has every digit of each number. */
function tableText(figure, format) {
  const rows = all(figure, "tr").map((row) => [...row.cells]);
  if (format === "csv") {
    const value = ({ dataset, textContent }) =>
      dataset.exact ? Number(dataset.exact.replace("inf", "Infinity")) : textContent;
    return csv(rows.map((row) => row.map(value)));
  }
  const { text, table } = STYLES[format];
  const caption = [...one(figure, "figcaption").childNodes].filter((node) => node.className !== "saves");
  const sides = rows[0].map((cell) => (cell.matches(".number") ? "r" : "l")).join("");
  const cells = rows.map((row) => row.map((cell) => text(cell.textContent)));
  return table(text(caption.map((node) => node.textContent).join("")), sides, cells);
}
