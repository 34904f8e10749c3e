// The reviewer's grades: kept in the browser under a row's number, and exported as labels.
// A grade is {level}. For a note with an error it also has {sentence, fix}, and the fix is stored only encrypted,
// under a key made from the note: without the page, the browser's storage gives no patient text away.

const STORE = `chartproof:${page.store}:`;
const grades = new Map();
const NOT_KEPT = "This browser does not keep your grades. Export them before you close or reload the page.";
let storing = Promise.resolve();

async function keyOf(entry) {
  const secret = new TextEncoder().encode(`key ${JSON.stringify(detailsOf(entry).sentences)}`);
  const hash = await crypto.subtle.digest("SHA-256", secret);
  return crypto.subtle.importKey("raw", hash, "AES-GCM", false, ["encrypt", "decrypt"]);
}

async function sealed(entry, { fix, ...grade }) {
  if (fix === undefined) return grade;
  const iv = crypto.getRandomValues(new Uint8Array(12));
  const bytes = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, await keyOf(entry), new TextEncoder().encode(fix));
  return { ...grade, sealed: btoa(String.fromCharCode(...iv, ...new Uint8Array(bytes))) };
}

async function unsealed(entry, { sealed, ...grade }) {
  if (sealed === undefined) return grade;
  const bytes = Uint8Array.from(atob(sealed), (character) => character.charCodeAt(0));
  const fix = await crypto.subtle.decrypt(
    { name: "AES-GCM", iv: bytes.slice(0, 12) },
    await keyOf(entry),
    bytes.slice(12),
  );
  return { ...grade, fix: new TextDecoder().decode(fix) };
}

/** Sets a grade, or with `undefined` takes it back. Each has a key of its own, so two tabs lose none of each other's. */
function setGrade(entry, grade) {
  if (grade) grades.set(entry, grade);
  else grades.delete(entry);
  const store = async () => {
    if (grade) localStorage.setItem(STORE + entry.row, JSON.stringify(await sealed(entry, grade)));
    else localStorage.removeItem(STORE + entry.row);
  };
  storing = storing.then(store).catch(() => warn(NOT_KEPT));
}

async function loadGrades(among = entries) {
  for (const entry of among) {
    try {
      const stored = localStorage.getItem(STORE + entry.row);
      if (stored) grades.set(entry, await unsealed(entry, JSON.parse(stored)));
      else grades.delete(entry);
    } catch {
      warn(NOT_KEPT);
    }
  }
}

function labelOf(entry) {
  const { case_hash, source, output, sentences } = detailsOf(entry);
  const { level, sentence, fix } = grades.get(entry);
  return {
    row: entry.row,
    case_hash,
    id: entry.id,
    ...(ofVerdicts
      ? { task: entry.task, source, output, risk_level: level }
      : {
          sentences_by_number: sentences,
          error_flag: level,
          error_sentence_id: sentence ?? -1,
          corrected_sentence: fix ?? null,
        }),
    review: page.review,
    ...(blind && { audit_size: entries.length, audit_place: entry.place + 1 }),
  };
}

function exportLabels() {
  const graded = entries.filter((entry) => grades.has(entry));
  if (!blind) graded.sort((one, other) => one.row - other.row);
  // In ASCII, so that no reader takes a separator inside a text for the end of its line.
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const lines = graded.map((entry) => `${JSON.stringify(labelOf(entry)).replace(/[^ -~]/g, escaped)}\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  h("a", { href, download: `${page.review}-labels.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
