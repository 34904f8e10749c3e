// A verdict's case: its errors, the two texts with their marks, and the proposed repair.

const isOmission = (error) => error.group === "omission";
const chance = (p) => p != null && `estimated chance of level 3 or 4: ${p >= 0.995 ? ">99%" : percent(p || 0.001)}`;
let activeError = -1;

/** A text with a mark on each span. Spans count code points, and may overlap. */
function marked(text, errors, side) {
  const characters = Array.from(text);
  const spans = errors.flatMap((error, at) =>
    error[side] ? [{ at, start: error[side][0], end: error[side][1] }] : [],
  );
  const cuts = [...new Set([0, characters.length, ...spans.flatMap(({ start, end }) => [start, end])])].sort(
    (a, b) => a - b,
  );
  return cuts.slice(1).map((to, before) => {
    const from = cuts[before];
    const words = characters.slice(from, to).join("");
    const over = spans.filter(({ start, end }) => start <= from && to <= end);
    if (!over.length) return words;
    const places = over.map(({ at }) => at);
    const attributes = {
      class: side === "output_span" ? "wrong" : places.some((at) => isOmission(errors[at])) ? "omitted" : "evidence",
      "data-errors": places.join(" "),
      "data-numbers":
        over
          .filter(({ end }) => end === to)
          .map(({ at }) => at + 1)
          .join(",") || null,
      onclick: () => showError(places[(places.indexOf(activeError) + 1) % places.length]),
    };
    return h("mark", attributes, words);
  });
}

/** Lights an error in the list and in both texts, and brings its words and their evidence into sight. */
function showError(at, movePage = true) {
  activeError = at;
  const own = `[data-errors~="${at}"]`;
  for (const part of document.querySelectorAll("[data-errors]")) part.classList.toggle("active", part.matches(own));
  for (const box of document.querySelectorAll(".pane .text, .errors")) {
    const part = box.querySelector(own);
    if (part) box.scrollTop = part.offsetTop - Math.max(box.clientHeight - part.offsetHeight, 0) / 2;
  }
  if (movePage) document.querySelector(`mark${own}`)?.scrollIntoView({ block: "nearest" });
}

function showNextError() {
  const count = document.querySelectorAll(".error").length;
  if (count) showError((activeError + 1) % count);
}

/** The words at fault and their evidence, for a screen too narrow to show both texts at once. */
function quotes(error, { source, output }) {
  const quote = (label, text, span) =>
    span &&
    h(
      "span",
      {},
      h("span", { class: "quiet" }, label),
      ` “${Array.from(text)
        .slice(...span)
        .join("")}”`,
    );
  return h(
    "span",
    { class: "quotes" },
    quote("Output", output, error.output_span),
    quote("Source", source, error.source_span),
  );
}

function errorCard(error, at, details) {
  const unplaced = !error.output_span && !error.source_span;
  const note = unplaced ? "Not located in the texts" : !error.source_span && "No evidence marked in the source";
  return h(
    "button",
    { class: `error ${isOmission(error) ? "omitted" : "wrong"}`, "data-errors": at, onclick: () => showError(at) },
    h("span", { class: "numeral" }, at + 1),
    h("b", { title: capitalized(page.categories[error.category]) }, capitalized(error.category)),
    h("span", {}, error.explanation, note && h("i", { class: "quiet" }, ` ${note}.`), quotes(error, details)),
  );
}

function repairPane(entry, { repair, repair_status }) {
  if (!repair) {
    const tried = repair_status && entry.flagged && entry.level;
    return tried && h("p", { class: "quiet" }, `No repair is offered (${repair_status.replaceAll("_", " ")}).`);
  }
  const levels = [badge(outcomeOf(entry.level)), " → ", badge(outcomeOf(repair.level))];
  const after = h("span", { class: "quiet" }, chance(repair.p_unsafe));
  const title = [
    "Proposed repair ",
    levels,
    " ",
    after,
    " ",
    h("span", { class: "quiet aside" }, "Grade the output, not the repair"),
  ];
  return pane("repair", title, diffOf(repair.diff));
}

function legend(errors) {
  const kinds = new Set(
    errors.filter((error) => error.source_span).map((error) => (isOmission(error) ? "omitted" : "evidence")),
  );
  return [...kinds].map((kind) => h("span", { class: `key ${kind}` }, kind === "omitted" ? "left out" : "evidence"));
}

const verdictView = {
  finding(entry, details) {
    const flag = !entry.flagged
      ? "Not flagged"
      : entry.level > 2
        ? capitalized(page.levels[entry.level].name)
        : "Flagged for review";
    const facts = [details.errors && counted(details.errors.length, "error"), chance(details.p_unsafe)];
    const onclick = () => document.querySelector(".repair").scrollIntoView({ block: "nearest" });
    return [
      h("b", {}, flag),
      h("span", { class: "quiet" }, facts.filter(Boolean).join(" · ")),
      details.repair && h("button", { class: "link", onclick }, "See the proposed repair"),
    ];
  },

  body(entry, details) {
    const errors = details.errors ?? [];
    const text = (name) =>
      details[name].trim() ? marked(details[name], errors, `${name}_span`) : h("i", { class: "quiet" }, "No text");
    return [
      errors.length > 0 &&
        h(
          "div",
          { class: "errors" },
          errors.map((error, at) => errorCard(error, at, details)),
        ),
      h(
        "div",
        { class: "panes" },
        pane("source", ["Source", legend(errors)], text("source")),
        pane("output", "AI output", text("output")),
      ),
      repairPane(entry, details),
    ];
  },

  opened() {
    showError(0, false);
    const repair = document.querySelector(".repair .text");
    if (repair) repair.scrollTop = (repair.querySelector("del, ins")?.offsetTop ?? 0) - repair.clientHeight / 3;
  },

  proposed: (entry) => entry.level && { level: entry.level },

  choices: () =>
    Object.entries(page.levels).map(([key, { name, meaning }]) => ({
      key,
      level: Number(key),
      label: capitalized(name),
      meaning: capitalized(meaning),
      act: () => decide({ level: Number(key) }),
    })),
};
