// The row browser. Text goes in as text nodes only, never as markup.
(() => {
  "use strict";
  const source = document.getElementById("row-data");
  if (!source) return;

  const FAILED = 1, ERROR = 2, VARYING = 4;
  const PAGE = 25;

  const [{ models, groups }, ...batches] = JSON.parse(source.textContent);
  const rows = batches
    .flatMap((batch) =>
      batch.index.map((index, at) => ({
        index,
        id: batch.id[at],
        input: batch.input[at],
        expected: batch.expected[at],
        groups: batch.groups.map((values) => values[at]),
        cells: batch.cells.map((cells) => {
          const [flags, scores, answers] = cells[at] ?? [];
          return answers && { flags, scores, answers };
        }),
      })),
    )
    .sort((a, b) => a.index - b.index);

  function tag(selector, attributes, ...children) {
    const [name, ...classes] = selector.split(".");
    const element = Object.assign(document.createElement(name), attributes);
    element.classList.add(...classes);
    element.append(...children.flat(2).filter(Boolean));
    return element;
  }

  const text = (content, otherwise = "(empty)") =>
    content ? tag("div.text", { dir: "auto" }, content) : tag("div.muted", {}, otherwise);

  // Filters

  const chosen = () => (model.value === "" ? [...models.keys()] : [Number(model.value)]);
  const has = (row, flag, among) => among.some((at) => row.cells[at]?.flags & flag);
  const differs = (row) =>
    new Set(row.cells.filter(Boolean).map((cell) => cell.flags & FAILED)).size > 1;

  function checkbox(label, test) {
    const box = tag("input", { type: "checkbox" });
    const useful = rows.some((row) => test(row, [...models.keys()]));
    return { box, test, element: useful && tag("label.choice", {}, box, label) };
  }

  function select(ariaLabel, options) {
    const choices = options.map(([value, label]) => tag("option", { value }, label));
    return tag("select", { ariaLabel }, choices);
  }

  const search = tag("input", { type: "search", placeholder: "Search ( / )", ariaLabel: "Search" });
  const filters = [
    checkbox("Failed only", (row, among) => has(row, FAILED, among)),
    checkbox("Errors", (row, among) => has(row, ERROR, among)),
    checkbox("Models disagree", differs),
    checkbox("Varies between repeats", (row, among) => has(row, VARYING, among)),
  ];
  const model = select("Model", [
    ["", "All models"],
    ...models.map(({ label }, at) => [at, label]),
  ]);
  const order = select("Order", [["data", "Dataset order"], ["worst", "Worst first"]]);
  let gateRows = null;
  let page = 0;

  function haystack(row, among) {
    const answers = among.flatMap((at) => row.cells[at]?.answers ?? []);
    const values = row.groups.map((value, at) => `${groups[at]}=${value}`);
    const texts = [row.id, row.input, row.expected, values, answers.map(Object.values)];
    return texts.flat(Infinity).join("\n").toLowerCase();
  }

  function badness(row, among) {
    let total = 0;
    for (const at of among) {
      const cell = row.cells[at];
      if (!cell) continue;
      total += cell.flags & ERROR ? 100 : 0;
      total += cell.flags & FAILED ? 1 : 0;
      models[at].metrics.forEach(([, best], metric) => {
        const score = cell.scores[metric];
        if (best !== null && score !== null) total += Math.abs(best - score);
      });
    }
    return total;
  }

  function matching(among) {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = (gateRows ?? rows).filter((row) => {
      if (!filters.every(({ box, test }) => !box.checked || test(row, among))) return false;
      const all = words.length ? haystack(row, among) : "";
      return words.every((word) => all.includes(word));
    });
    if (order.value !== "worst") return found;
    const ranks = new Map(found.map((row) => [row, badness(row, among)]));
    return found.sort((a, b) => ranks.get(b) - ranks.get(a));
  }

  // Drawing

  function step([role, content, problem, mark]) {
    const at = mark ? content.indexOf(mark) : -1;
    const marked = [content.slice(0, at), tag("mark", {}, mark), content.slice(at + mark.length)];
    const item = tag(
      problem ? "li.faulty" : "li",
      {},
      tag("span.role", {}, role),
      tag("div", {}, text(at < 0 ? content : marked), problem && tag("p.fault", {}, problem)),
    );
    item.dataset.role = role;
    return item;
  }

  function answer({ reply, error, reason, steps, judges = [] }, repeat, all) {
    return tag(
      repeat ? "div.answer.when-open" : "div.answer",
      {},
      all.length > 1 && tag("p.role.when-open", {}, `Repeat ${repeat + 1}`),
      reply !== undefined && tag(steps ? "div.when-closed" : "div", {}, text(reply)),
      error && tag("p.fault", {}, tag("strong", {}, "Error: "), error),
      reason && tag(steps ? "p.fault.when-closed" : "p.fault", {}, reason),
      steps && tag("ol.steps.when-open", {}, steps.map(step)),
      judges.map(([key, verdict]) =>
        tag("blockquote.when-open", {}, tag("p.role", {}, `Judge of ${key}`), text(verdict)),
      ),
    );
  }

  function scoreChips(cell, metrics) {
    const scored = metrics
      .map(([key, best], at) => ({ key, best, score: cell.scores[at] }))
      .filter(({ score }) => score !== null);
    return scored.map(({ key, best, score }, at) => {
      const loss = Math.abs(best - score);
      const kind = best === null || loss === 0 ? "plain" : loss < 0.5 ? "fair" : "bad";
      // Of many metrics, the first is the one that counts.
      const shown = at === 0 || metrics.length <= 3 ? "" : ".when-open";
      return tag(`span.chip.${kind}${shown}`, {}, `${key} ${score}`);
    });
  }

  function modelCell(cell, { metrics }) {
    if (!cell) return tag("td.muted", {}, "not run");
    const failed = cell.flags & FAILED;
    const sign = failed && tag("span.sign", { role: "img", ariaLabel: "failed" }, "✗");
    const varies = cell.flags & VARYING && tag("span.chip.fair", {}, "varies");
    const chips = tag("div.chips", {}, sign, scoreChips(cell, metrics), varies);
    return tag(failed ? "td.failed" : "td", {}, cell.answers.map(answer), chips);
  }

  function line(row, among) {
    const toggle = tag("button.toggle", { ariaExpanded: "false", title: "Show all" }, row.id);
    const values = row.groups.map(
      (value, at) => value && tag("span.chip.plain", {}, `${groups[at]}=${value}`),
    );
    const element = tag(
      "tr",
      {},
      tag("th", { scope: "row" }, toggle),
      tag("td", {}, text(row.input, "(no text)"), tag("div.chips.when-open", {}, values)),
      tag("td", {}, text(row.expected, "–")),
      among.map((at) => modelCell(row.cells[at], models[at])),
    );
    toggle.addEventListener("click", () => {
      toggle.ariaExpanded = String(element.classList.toggle("open"));
    });
    return element;
  }

  const status = tag("span.muted", { role: "status" });
  const previous = tag("button", {}, "Previous");
  const next = tag("button", {}, "Next");
  const everyRow = tag("button", { hidden: true }, "Show all rows");
  const longAnswers = rows.filter((row) => row.expected.length > 30).length > rows.length / 4;
  const grid = tag(longAnswers ? "table.rows.long-answers" : "table.rows", {});

  function draw() {
    const among = chosen();
    const found = matching(among);
    const shown = found.slice(page * PAGE, (page + 1) * PAGE);
    const headings = ["Row", "Input", "Expected", ...among.map((at) => models[at].label)];
    grid.style.setProperty("--models", among.length);
    grid.replaceChildren(
      tag("thead", {}, tag("tr", {}, headings.map((name) => tag("th", { scope: "col" }, name)))),
      tag("tbody", {}, shown.map((row) => line(row, among))),
    );
    const [first, last, count] = [page * PAGE + 1, page * PAGE + shown.length, found.length].map(
      (number) => number.toLocaleString("en"),
    );
    status.textContent = found.length ? `${first}–${last} of ${count}` : "No row matches";
    // Not `disabled`, which would drop the keyboard's focus on the last page.
    previous.ariaDisabled = String(page === 0);
    next.ariaDisabled = String((page + 1) * PAGE >= found.length);
    everyRow.hidden = !gateRows;
  }

  function fromTheTop() {
    page = 0;
    draw();
  }

  // Wiring

  const controls = tag(
    "div.controls",
    {},
    search,
    filters.map(({ element }) => element),
    models.length > 1 && model,
    order,
    everyRow,
    tag("span.pager", {}, status, previous, next),
  );
  controls.addEventListener("input", fromTheTop);
  for (const [button, move] of [[previous, -1], [next, 1]]) {
    button.addEventListener("click", () => {
      if (button.ariaDisabled === "true") return;
      page += move;
      draw();
    });
  }
  everyRow.addEventListener("click", () => {
    [gateRows, model.value] = [null, ""];
    fromTheTop();
    search.focus();
  });
  const byIndex = new Map(rows.map((row) => [String(row.index), row]));
  for (const link of document.querySelectorAll("a.to-rows")) {
    link.addEventListener("click", () => {
      gateRows = link.dataset.rows.split(",").map((index) => byIndex.get(index)).filter(Boolean);
      [model.value, order.value, search.value] = [link.dataset.model, "data", ""];
      filters.forEach(({ box }) => (box.checked = false));
      fromTheTop();
    });
  }
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      search.focus();
    }
  });
  const scroller = tag("div.scroll.card", { tabIndex: 0, role: "region", ariaLabel: "Rows" }, grid);
  document.getElementById("browser").append(controls, scroller);
  document.body.classList.add("scripted");
  draw();
})();
