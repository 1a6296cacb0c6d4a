// What any section's blocks can do: menus, and saving a figure.

const tableWriters = new Map();
const SVG = "http://www.w3.org/2000/svg";

/** A menu keeps its choice under its section and its place there, so it holds when the metric changes. */
function startMenu(menu, state) {
  const select = one(menu, ":scope > .controls select");
  if (!select) return;
  const place = all(menu.closest("[data-metric], .section"), ".menu").indexOf(menu);
  const key = menu.closest(".section").dataset.section + (place ? `-${place + 1}` : "");
  select.addEventListener("change", () => state.set({ [key]: select.value }));
  state.watch([key], () => {
    select.value = state.get(key);
    select.selectedIndex = Math.max(select.selectedIndex, 0);
    all(menu, ":scope > [data-option]").forEach((option, at) => (option.hidden = at !== select.selectedIndex));
  });
}

function panelsSvg(figure) {
  const part = (tag, attributes, ...children) => {
    const element = document.createElementNS(SVG, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  };
  const images = new Set(all(figure, "use").map((use) => one(document, use.getAttribute("href"))));
  const parts = [part("defs", {}, ...[...images].map((image) => image.cloneNode()))];
  let [right, top] = [0, 0];
  for (const row of all(figure, ".row")) {
    let [left, bottom] = [0, 0];
    for (const [svg, { children: labels }] of [...row.children].map((strip) => strip.children)) {
      const { width, height } = svg.viewBox.baseVal;
      const texts = [...labels].map((label, at) =>
        part(
          "text",
          { x: (width * (at + 0.5)) / labels.length, y: height + 13, "text-anchor": "middle" },
          label.textContent,
        ),
      );
      parts.push(part("g", { transform: `translate(${left} ${top})` }, ...svg.cloneNode(true).children, ...texts));
      [left, bottom] = [left + width + 8, top + height + 24];
    }
    [right, top] = [Math.max(right, left), bottom];
  }
  const attributes = { width: right, height: top, "font-family": "sans-serif", "font-size": 10 };
  return new XMLSerializer().serializeToString(part("svg", attributes, ...parts));
}

async function saveFigure(figure, format) {
  const name = `${figure.closest(".board")?.id ?? ""} ${one(figure, "figcaption b").textContent}`;
  const suffix = rules.styles[format]?.suffix ?? format;
  if (format !== "svg") save(name, suffix, tableWriters.get(figure)?.(format) ?? tableText(figure, format));
  else save(name, suffix, figure.matches(".panels") ? panelsSvg(figure) : await chartSvg(one(figure, ".plot")));
}

function startBlocks(root, state, names = []) {
  for (const menu of all(root, ".menu:not(.versus-section .menu)")) startMenu(menu, state);
  for (const plot of all(root, "script + .plot")) showChart(plot, names);
  root.addEventListener("click", ({ target }) => {
    if (target.dataset.save) saveFigure(target.closest("figure"), target.dataset.save);
  });
}
