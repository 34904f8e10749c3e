// The charts. All but the curve are tables, so that every count can be read and copied.

const svg = (tag, attributes, ...children) =>
  dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const figure = (kind, title, note, ...content) =>
  h(
    "figure",
    { class: kind },
    h("figcaption", {}, h("h2", {}, title), h("p", { class: "quiet" }, note)),
    h("div", { class: "scroll" }, content),
  );
const table = (columns, rows) =>
  h(
    "table",
    { style: { "--columns": columns.length } },
    h(
      "tr",
      {},
      h("td"),
      columns.map((column) => h("th", { scope: "col" }, column)),
    ),
    rows.map(([name, cells]) => h("tr", {}, h("th", { scope: "row" }, name), cells)),
  );

function bar(count, total, tone = "") {
  const share = total ? count / total : 0;
  const label = count
    ? [number(count), h("span", { class: "quiet" }, ` (${percent(share)})`)]
    : h("span", { class: "quiet" }, "0");
  return h("td", { class: `bar ${tone}`, style: { "--share": `${share * 100}%` } }, label);
}

/** For each column's cases, how many have each row's trait. */
function crossTable(rows, columns) {
  const heads = columns.map(([name, cases]) => [name, h("span", { class: "quiet" }, counted(cases.length, "case"))]);
  const cells = ({ has, tone }) => columns.map(([, cases]) => bar(cases.filter(has).length, cases.length, tone));
  return table(
    heads,
    rows.map((row) => [row.label, cells(row)]),
  );
}

function distributions() {
  const every = ["All", entries];
  const byTask = [
    every,
    ...(tasks.length > 1 ? tasks.map((task) => [task, entries.filter((entry) => entry.task === task)]) : []),
  ];
  const levels = OUTCOMES.map((outcome) => ({ ...outcome, has: (entry) => entry.level === outcome.level }));
  const byLevel = levels
    .slice(1)
    .reverse()
    .map(({ label, has }) => [label, entries.filter(has)]);
  const kinds = categories.map((name) => ({
    label: capitalized(name),
    has: (entry) => entry.categories.includes(name),
  }));
  const note = "Cases with at least one such error, and their share of the column.";
  return [
    figure(
      "levels",
      ofVerdicts ? "Risk levels" : "Results",
      "Cases, and their share of the column.",
      crossTable(levels, byTask),
    ),
    kinds.length > 0 && figure("by-task", "Error categories by task", note, crossTable(kinds, byTask)),
    kinds.length > 0 && figure("by-level", "Error categories by level", note, crossTable(kinds, byLevel)),
  ];
}

function confusion({ matrix, saved }) {
  const given = OUTCOMES.map(({ label }) => label).reverse();
  const truths = ofVerdicts
    ? given.slice(0, -1).map((label) => `True ${label.toLowerCase()}`)
    : ["No error", "Has an error"];
  const most = Math.max(...matrix.flat());
  const cell = (row) => (count, column) =>
    h(
      "td",
      { class: `heat ${row === column ? "agrees" : ""}`, style: { "--share": `${(count / most) * 45}%` } },
      number(count),
    );
  const rows = matrix.map((counts, row) => [truths[row], counts.map(cell(row))]);
  return figure(
    "matrix half",
    "Confusion matrix",
    `${counted(saved.of, "labelled case")}. The columns are what Chartproof said.`,
    table(given, rows),
  );
}

function tradeOff({ saved, missed, curve }) {
  const faulty = ofVerdicts ? "Unsafe cases" : "Notes with an error";
  const title = `Reviews saved against ${faulty.toLowerCase()} missed`;
  if (!missed.of)
    return figure("curve half", title, `The labels hold no ${faulty.toLowerCase()}, so nothing can be said of misses.`);
  const x = (share) => 56 + share * 400;
  const highest = Math.max(missed.high, (curve.at(-1)?.missed ?? 0) / missed.of);
  const top = [0.2, 0.4].find((share) => share >= highest) ?? 1;
  const y = (share) => 236 - (share / top) * 224;
  const line = (kind, x1, y1, x2, y2) => svg("line", { class: kind, x1: x(x1), y1: y(y1), x2: x(x2), y2: y(y2) });
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => [
    line("grid", 0, share * top, 1, share * top),
    svg("text", { x: x(share), y: y(0) + 18, "text-anchor": "middle" }, percent(share)),
    svg("text", { x: x(0) - 8, y: y(share * top) + 4, "text-anchor": "end" }, percent(share * top)),
  ]);
  const points = [{ saved: 0, missed: 0 }, ...curve].map(
    (point) => `${x(point.saved / saved.of)},${y(point.missed / missed.of)}`,
  );
  const [across, up] = [saved.count / saved.of, missed.count / missed.of];
  const chart = svg(
    "svg",
    { viewBox: "0 0 480 280", role: "img", "aria-label": title },
    ticks,
    line("chance", 0, 0, top, top),
    svg(
      "text",
      { x: x(0.9 * top) + (top < 1 ? 12 : -12), y: y(0.9 * top) + 4, "text-anchor": top < 1 ? "start" : "end" },
      "Skipping at random",
    ),
    svg("polyline", { points: points.join(" ") }),
    line("interval", across, missed.low, across, missed.high),
    svg("circle", { cx: x(across), cy: y(up), r: 5 }),
    svg(
      "text",
      {
        class: "run",
        x: x(across) + (across > 0.15 ? -8 : 8),
        y: y(up) - 10,
        "text-anchor": across > 0.15 ? "end" : "start",
      },
      "This run",
    ),
    svg("text", { x: x(0.5), y: 276, "text-anchor": "middle" }, "Reviews saved"),
    svg("text", { transform: `translate(12 ${y(top / 2)}) rotate(-90)`, "text-anchor": "middle" }, `${faulty} missed`),
  );
  const stated = ({ count, of, low, high }) =>
    `${number(count)} of ${number(of)} (${percent(count / of)}; 95% interval ${percent(low)} to ${percent(high)})`;
  const note = `Reviews saved: ${stated(saved)}. Missed: ${stated(missed)}.${curve.length ? " The line shows other thresholds." : ""}`;
  return figure("curve half", title, note, chart);
}

function drawCharts() {
  const labels = page.against_labels;
  const biased = `Labels from the review queue: ${number(labels?.from_queue ?? 0)}. They are neither random nor blind, so take rates from an audit.`;
  fill(
    byId("charts"),
    h("p", { class: "quiet" }, page.checked_by, " A case that is not flagged may still hold an error."),
    labels?.from_queue > 0 && h("p", { class: "notice" }, biased),
    labels && [confusion(labels), tradeOff(labels)],
    distributions(),
  );
}
