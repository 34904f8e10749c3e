// A correction's note: its numbered sentences, the proposal, and the form for the reviewer's own correction.

function editSentence(chosen) {
  const { sentences, proposal } = detailsOf(current);
  const known = [grades.get(current), proposal].filter((one) => one?.sentence in sentences);
  const wording = (sentence) => known.find((one) => one.sentence === sentence)?.fix ?? sentences[sentence];
  const fix = h("textarea", { rows: 4, autocomplete: "off", "aria-label": "Corrected sentence" });
  const options = Object.entries(sentences).map(([value, text]) => h("option", { value }, `${value}  ${text}`));
  if (!options.length) return say("This note has no sentence to correct.");
  const sentence = h(
    "select",
    { "aria-label": "Wrong sentence", onchange: () => (fix.value = wording(Number(sentence.value))) },
    options,
  );
  sentence.value = chosen ?? known[0]?.sentence ?? options[0].value;
  fix.value = wording(Number(sentence.value));

  const save = () => {
    const text = fix.value.trim();
    if (!text || text === sentences[sentence.value].trim()) return say("Write the sentence as it should be.");
    decide({ level: 1, sentence: Number(sentence.value), fix: text });
  };
  const cancel = () => {
    openCase(current);
    focusCase();
  };
  const onkeydown = (event) => {
    event.stopPropagation();
    if (event.key === "Escape") cancel();
    if (event.key === "Enter" && event.target === fix && !event.isComposing) {
      event.preventDefault();
      save();
    }
  };
  const buttons = [
    h("button", { class: "primary", onclick: save }, "Save"),
    h("button", { onclick: cancel }, "Cancel"),
  ];
  const form = h(
    "div",
    { class: "editor", onkeydown },
    "Wrong sentence",
    sentence,
    "As it should be",
    fix,
    h("div", {}, buttons),
  );
  fill(byId("own"), pane("own", "Your correction", form));
  (chosen === undefined ? sentence : fix).focus();
}

const correctionView = {
  finding: () => [],

  body(entry, { sentences, proposal }) {
    const lines = Object.entries(sentences).map(([value, text]) =>
      h(
        "li",
        { value, onclick: () => getSelection().isCollapsed && editSentence(Number(value)) },
        proposal?.sentence === Number(value) ? h("mark", { class: "wrong" }, text) : text,
      ),
    );
    const grade = grades.get(entry);
    const side = [
      proposal && pane("repair", `Proposed correction of sentence ${proposal.sentence}`, diffOf(proposal.diff)),
      h(
        "div",
        { id: "own" },
        grade?.level
          ? pane("own", `Your correction of sentence ${grade.sentence}`, grade.fix)
          : h("p", { class: "quiet" }, "Click a sentence to correct it."),
      ),
    ];
    return h("div", { class: "panes" }, pane("note", "Note", h("ol", {}, lines)), h("div", { class: "stack" }, side));
  },

  opened() {
    const note = document.querySelector(".note .text");
    note.scrollTop = (note.querySelector("mark")?.offsetTop ?? 0) - note.clientHeight / 2;
  },

  proposed(entry) {
    if (!entry.level) return entry.level === 0 && { level: 0 };
    const { proposal, sentences } = detailsOf(entry);
    return (
      proposal.fix && proposal.sentence in sentences && { level: 1, sentence: proposal.sentence, fix: proposal.fix }
    );
  },

  choices: () => [
    {
      key: "0",
      level: 0,
      label: "No error",
      meaning: "The note is right as it stands",
      act: () => decide({ level: 0 }),
    },
    { key: "1", level: 1, label: "Error…", meaning: "Name the sentence, and correct it", act: () => editSentence() },
  ],
};
