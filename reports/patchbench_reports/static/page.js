// Which leaderboard shows, by which metric, and printing.

const page = scope("");
const articles = all(document, "article.board");
const glances = all(document, ".glance");
const shownArticle = () => articles.find((each) => each.id === page.get("board")) ?? articles[0];

const boards = articles.map((article, at) => {
  const board = { ...dataOf(article), article, state: scope(`${at + 1}.`) };
  board.deciding = () =>
    [board.state.get("metric"), board.metric].flatMap((name) => board.metrics.filter((each) => each.name === name))[0];
  const select = one(article, "select.metric");
  select.addEventListener("change", () => board.state.set({ metric: select.value, sort: "", reversed: "" }));
  board.state.watch(["metric"], () => {
    select.value = board.deciding().name;
    for (const root of [article, glances[at]].filter(Boolean)) {
      for (const variant of all(root, "[data-metric]")) variant.hidden = variant.dataset.metric !== select.value;
    }
  });
  return board;
});

function start(board) {
  if (board.names) return;
  const axes = Object.values(board.labels);
  board.names = axes[0].map((_, entry) => axes.flatMap((labels) => labels[entry] || []).join(" · "));
  startBlocks(board.article, board.state, board.names);
  for (const root of all(board.article, "[data-widget]")) widgets[root.dataset.widget](root, dataOf(root), board);
}

function goTo(name) {
  const sections = [shownArticle(), one(document, ".closing")].filter(Boolean).flatMap((root) => all(root, ".section"));
  const section = sections.find((each) => each.dataset.section === name);
  section?.scrollIntoView();
  section?.focus({ preventScroll: true });
}

document.documentElement.classList.add("scripted");
startBlocks(one(document, ".closing"), page);
page.watch(["board"], () => {
  boards.forEach((board, at) => {
    board.article.hidden = board.article !== shownArticle();
    glances[at]?.setAttribute("aria-current", !board.article.hidden);
    if (!board.article.hidden) start(board);
  });
});
page.watch(["at"], () => goTo(page.get("at")));

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-go], a[data-board]");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  page.set({ board: link.dataset.board ?? page.get("board"), at: link.dataset.go });
  if (link.dataset.go) goTo(link.dataset.go);
  else one(shownArticle(), ".verdict-section")?.scrollIntoView({ block: "nearest" });
});

// Paper gets every leaderboard, on white. Charts cannot follow a style sheet, so they are drawn again for it.
addEventListener("beforeprint", () => {
  document.documentElement.classList.add("printing", "light");
  boards.forEach(start);
  for (const plot of charts.keys()) paint(plot);
});
addEventListener("afterprint", () => {
  document.documentElement.classList.remove("printing", "light");
  repaint();
});
