// The page's data, and the one way in which elements are made: text only ever becomes a text node.

const byId = (id) => document.getElementById(id);
const page = JSON.parse(byId("page").textContent);
const entries = page.entries.map((entry, place) => ({ ...entry, place }));
const blind = page.review === "audit";
const ofVerdicts = page.kind === "verdicts";

const detailNodes = [...byId("details").childNodes];
const detailsOf = (entry) => JSON.parse(detailNodes[entry.place].data);

/** What a program can say, riskiest first. `level` is a correction's error flag, and null when unchecked. */
const OUTCOMES = [
  { level: null, label: "Unchecked", tone: "unchecked" },
  ...(ofVerdicts
    ? [4, 3, 2, 1].map((level) => ({ level, label: `Level ${level}`, tone: `level-${level}` }))
    : [
        { level: 1, label: "Error found", tone: "level-4" },
        { level: 0, label: "Not flagged", tone: "level-1" },
      ]),
];
const outcomeOf = (level) => OUTCOMES.find((outcome) => outcome.level === level);

// These would show the characters in another order than the one in which a program read them.
const DIRECTION_OVERRIDES = /[\u202a-\u202e\u2066-\u2069]/g;

function fill(element, ...children) {
  const present = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren();
  for (const child of present) {
    element.append(child instanceof Node ? child : String(child).replace(DIRECTION_OVERRIDES, "\ufffd"));
  }
  return element;
}

function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach((property) => element.style.setProperty(...property));
    else if (value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

const h = (tag, attributes = {}, ...children) => dress(document.createElement(tag), attributes, children);

const number = (value) => value.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`);
const capitalized = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
const nameOf = ({ id, row }) => (!id ? `Row ${row}` : /^\d+$/.test(id) ? `Id ${id}` : id);
const badge = ({ label, tone }) => h("span", { class: `badge ${tone}` }, label);
const diffOf = (parts) => parts.map(([kind, text]) => (kind === "same" ? text : h(kind, {}, text)));
const pane = (kind, title, ...content) =>
  h("section", { class: `pane ${kind}` }, h("h3", {}, title), h("div", { class: "text", dir: "auto" }, content));

function warn(message) {
  if (!byId("warnings").textContent.includes(message)) byId("warnings").append(h("p", {}, message));
}
