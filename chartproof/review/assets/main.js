// The open case, grading, and the keyboard.

const view = ofVerdicts ? verdictView : correctionView;
const undoable = [];
const say = (message) => fill(byId("status"), message);
const focusCase = () => byId("case").focus({ preventScroll: true });

function showView(name) {
  document.querySelector("main").dataset.view = name;
  for (const other of ["case", "list", "charts"]) byId(`show-${other}`).setAttribute("aria-pressed", other === name);
  if (name === "charts" && !byId("charts").firstChild) drawCharts();
  revealInList();
}

function caseHeading(entry, details) {
  const place = `${number(listed.indexOf(entry) + 1)} of ${number(listed.length)}`;
  const kept = Object.entries(details.kept ?? {}).map(([name, value]) => `${name} ${value}`);
  const facts = [entry.id && `Row ${entry.row}`, entry.task, ...kept].filter(Boolean);
  const grade = grades.get(entry);
  return [
    h(
      "div",
      { class: "heading" },
      h("h2", {}, nameOf(entry)),
      h("span", { class: "quiet", title: page.tasks[entry.task] }, facts.join(" · ")),
      h("span", { class: "quiet place" }, place),
    ),
    (!blind || grade) &&
      h(
        "div",
        { class: "finding" },
        !blind && badge(outcomeOf(entry.level)),
        !blind && entry.level !== null && view.finding(entry, details),
        grade && h("span", { class: "mine" }, `✓ Your grade: ${gradeName(grade)}`),
      ),
    blind && entry.task && h("p", { class: "quiet" }, `The task: ${page.tasks[entry.task]}`),
    entry.level === null &&
      h("p", { class: "notice" }, h("b", {}, "This case was not checked. Read all of it. "), details.reason),
  ];
}

function drawChoices() {
  const button = ({ key, label, meaning, act, level }) =>
    h(
      "button",
      {
        class: level === undefined ? "confirm" : "",
        title: meaning,
        "aria-pressed": level === undefined ? null : grades.get(current)?.level === level,
        onclick: act,
      },
      h("span", {}, h("kbd", {}, key), " ", h("b", {}, label)),
      h("small", {}, meaning),
    );
  const label = ofVerdicts ? `Confirm level ${current?.level}` : "Confirm";
  const confirmation = current &&
    view.proposed(current) && { key: "Enter", label, meaning: "Agree with Chartproof", act: confirmCase };
  fill(byId("choices"), current && [...view.choices(), confirmation].filter(Boolean).map(button));
}

function drawProgress() {
  fill(byId("progress"), `${number(grades.size)} of ${number(entries.length)} graded`);
  byId("export").disabled = byId("clear").disabled = !grades.size;
  byId("undo").disabled = !undoable.length;
}

function openCase(entry) {
  current = entry;
  const details = entry && detailsOf(entry);
  const origin = () => [
    details.reasoning && pane("reasoning", "Reasoning", details.reasoning),
    h("p", { class: "quiet" }, `Program: ${details.decided_by}`),
  ];
  const content = entry
    ? [caseHeading(entry, details), view.body(entry, details), !blind && origin()]
    : h("p", { class: "quiet" }, "No case passes these filters.");
  fill(byId("case"), content).scrollTop = 0;
  byId("next-error").hidden = !details?.errors;
  drawChoices();
  drawProgress();
  revealInList();
  if (entry) view.opened();
}

const step = (by) => openCase(listed[listed.indexOf(current) + by] ?? current);

function decide(grade) {
  const graded = current;
  undoable.push([graded, grades.get(graded)]);
  setGrade(graded, grade);
  step(1);
  const open = listed.filter((entry) => !grades.has(entry)).length;
  const ending = !open
    ? " The list is done: export the labels."
    : graded === current
      ? ` End of the list, with ${number(open)} not yet graded.`
      : "";
  say(`Graded ${nameOf(graded)}: ${gradeName(grade)}.${ending}`);
  focusCase();
}

function confirmCase() {
  const grade = view.proposed(current);
  if (grade) decide(grade);
  else say("There is nothing to confirm. Give your own grade.");
}

function undo() {
  if (!undoable.length) return;
  const [entry, before] = undoable.pop();
  setGrade(entry, before);
  listed = entries.filter((other) => other === entry || passes(other));
  openCase(entry);
  say(`${nameOf(entry)}: grade taken back.`);
}

function clearGrades() {
  if (!confirm(`Remove your ${counted(grades.size, "grade")} from this browser? Exported files are not changed.`))
    return;
  for (const entry of [...grades.keys()]) setGrade(entry, undefined);
  undoable.length = 0;
  say("");
  applyFilter();
}

function exportAndSay() {
  exportLabels();
  const open = blind && entries.length - grades.size;
  const partial = open ? ` The audit is not finished: ${number(open)} not yet graded.` : "";
  say(`Exported ${counted(grades.size, "label")}, with their patient text.${partial}`);
}

function onKey(event) {
  const { target } = event;
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey || !byId("case").offsetParent) return;
  if (target.matches("input")) return key === "enter" && focusCase();
  if (key === "enter" && target.matches("button, select")) return;
  const moves = { j: () => step(1), k: () => step(-1), e: showNextError };
  if (!target.matches("select")) Object.assign(moves, { arrowright: moves.j, arrowleft: moves.k });
  const decisions = {
    u: undo,
    ...(current && { enter: confirmCase, ...Object.fromEntries(view.choices().map(({ key, act }) => [key, act])) }),
  };
  if (!(key in moves || key in decisions)) return;
  event.preventDefault();
  // A key that is held down must not grade cases that nobody has read.
  (moves[key] ?? (event.repeat ? null : decisions[key]))?.();
}

/** After a click the keys belong to the case again: Enter would otherwise press the same control once more. */
function releaseFocusAfterPointer() {
  let byPointer = false;
  addEventListener("pointerdown", () => (byPointer = true), true);
  addEventListener("keydown", () => (byPointer = false), true);
  const release = (control) => (event) =>
    byPointer &&
    event.target.closest(control) &&
    !event.target.closest(".editor") &&
    !document.activeElement.closest(".editor") &&
    focusCase();
  addEventListener("click", release("button"));
  addEventListener("change", release("select"));
}

const clicks = {
  "show-case": () => showView("case"),
  "show-list": () => showView("list"),
  "show-charts": () => showView("charts"),
  export: exportAndSay,
  clear: clearGrades,
  "next-error": showNextError,
  undo,
  previous: () => step(-1),
  next: () => step(1),
};
for (const [id, act] of Object.entries(clicks)) byId(id).addEventListener("click", act);
byId("list").addEventListener("scroll", drawList);
addEventListener("resize", drawList);
addEventListener("keydown", onKey);
addEventListener("storage", async ({ key }) => {
  await loadGrades(entries.filter((entry) => key === null || key === STORE + entry.row));
  drawProgress();
  drawChoices();
  drawList();
});
releaseFocusAfterPointer();

document.body.classList.toggle("blind", blind);
fill(byId("title"), blind ? "Blind audit" : "Review queue");
page.warnings.forEach(warn);
drawFilters();
await loadGrades();
openCase(entries.find((entry) => !grades.has(entry)) ?? entries[0]);
focusCase();
