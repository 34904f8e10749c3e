// The list of cases and its filters. Only the rows in sight exist as elements.

const ROW_HEIGHT = 54;
const filter = { levels: new Set(), task: "", category: "", state: "", search: "" };
const STATES = {
  ...(!blind && { Flagged: (entry) => entry.flagged, "Not flagged": (entry) => !entry.flagged }),
  "Not yet graded": (entry) => !grades.has(entry),
  Graded: (entry) => grades.has(entry),
  ...(!blind && { "Changed by me": (entry) => grades.has(entry) && grades.get(entry).level !== entry.level }),
};
const tasks = [...new Set(entries.map((entry) => entry.task).filter(Boolean))].sort();
const categories = Object.keys(page.categories ?? {}).filter((name) =>
  entries.some((entry) => entry.categories.includes(name)),
);
let listed = entries;
let current;

/** Read at the first search, so that the page opens no slower. */
const searchable = (entry) =>
  (entry.searchable ??= [entry.id, ...Object.values(detailsOf(entry).kept ?? {})].join("\n").toLowerCase());

const passes = (entry) =>
  (!filter.levels.size || filter.levels.has(entry.level)) &&
  (!filter.task || entry.task === filter.task) &&
  (!filter.category || entry.categories.includes(filter.category)) &&
  (!filter.state || STATES[filter.state](entry)) &&
  (!filter.search || String(entry.row) === filter.search || searchable(entry).includes(filter.search));

/** The list changes only here, so that a case does not vanish from under the reviewer who grades it. */
function applyFilter() {
  listed = entries.filter(passes);
  byId("list").scrollTop = 0;
  openCase(listed[0]);
}

function levelFilter(outcome) {
  const count = entries.filter((entry) => entry.level === outcome.level).length;
  const onclick = ({ currentTarget }) => {
    if (!filter.levels.delete(outcome.level)) filter.levels.add(outcome.level);
    currentTarget.setAttribute("aria-pressed", filter.levels.has(outcome.level));
    applyFilter();
  };
  const attributes = { class: `chip ${outcome.tone}`, "aria-pressed": false, onclick };
  return count > 0 && h("button", attributes, h("b", {}, outcome.label), ` (${number(count)})`);
}

function menu(name, every, values, labelled = String) {
  const onchange = ({ target }) => {
    filter[name] = target.value;
    applyFilter();
  };
  const options = [h("option", { value: "" }, every), values.map((value) => h("option", { value }, labelled(value)))];
  return values.length > 0 && h("select", { "aria-label": capitalized(name), onchange }, options);
}

function drawFilters() {
  const state = menu("state", "All cases", Object.keys(STATES));
  if (blind) {
    const drawn = `${number(entries.length)} of ${counted(page.population, "case")}, drawn at random (seed ${page.seed}).`;
    return fill(byId("filters"), h("p", { class: "wide quiet" }, drawn, " Grade them in order, and skip none."), state);
  }
  const oninput = ({ target }) => {
    filter.search = target.value.trim().toLowerCase();
    applyFilter();
  };
  const fields = ["Id", "row", ...Object.keys(detailsOf(entries[0]).kept ?? {})];
  const label = `${fields.slice(0, -1).join(", ")} or ${fields.at(-1)}`;
  fill(
    byId("filters"),
    h("div", { class: "chips wide", role: "group", "aria-label": "Level" }, OUTCOMES.map(levelFilter)),
    menu("task", "All tasks", tasks),
    menu("category", "All categories", categories, capitalized),
    state,
    h("input", { type: "search", placeholder: label, "aria-label": label, autocomplete: "off", oninput }),
  );
}

const gradeName = ({ level }) => (ofVerdicts ? `level ${level}` : level ? "error" : "no error");

function listRow(entry, place) {
  const grade = grades.get(entry);
  const notes = blind ? [] : entry.flagged ? entry.categories.map(capitalized) : ofVerdicts ? ["Not flagged"] : [];
  const attributes = {
    class: `row ${!blind && entry.level === null ? "is-unchecked" : ""}`,
    role: "option",
    "aria-selected": entry === current,
    "aria-posinset": place + 1,
    "aria-setsize": listed.length,
    style: { top: `${place * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` },
    onclick: () => {
      showView("case");
      openCase(entry);
    },
  };
  return h(
    "div",
    attributes,
    h("b", {}, nameOf(entry)),
    blind ? h("span", { class: "quiet" }, `No. ${entry.place + 1}`) : badge(outcomeOf(entry.level)),
    h("span", { class: "quiet" }, notes.join(", ") || entry.task || `Row ${entry.row}`),
    h("span", { class: "mine" }, grade && `✓ ${gradeName(grade)}`),
  );
}

function drawList() {
  const list = byId("list");
  byId("rows").style.height = `${listed.length * ROW_HEIGHT}px`;
  const first = Math.max(Math.floor(list.scrollTop / ROW_HEIGHT) - 5, 0);
  const inSight = listed.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 10);
  fill(
    byId("rows"),
    inSight.map((entry, place) => listRow(entry, first + place)),
  );
  fill(
    byId("count"),
    listed.length < entries.length && `${number(listed.length)} of `,
    counted(entries.length, "case"),
  );
}

function revealInList() {
  const list = byId("list");
  const top = listed.indexOf(current) * ROW_HEIGHT;
  byId("rows").style.height = `${listed.length * ROW_HEIGHT}px`;
  list.scrollTop = Math.min(Math.max(list.scrollTop, top + 2 * ROW_HEIGHT - list.clientHeight), top);
  drawList();
}
