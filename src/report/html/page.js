// Draws the report from the JSON that row.rs and overview.rs embed.
// Foreign text only ever becomes a text node, and long lists are drawn a page at a time.

/**
 * @typedef {"passed" | "failed" | "error" | "skipped"} Outcome
 * @typedef {{href: string, files: string[]}} Folder
 * @typedef {{reason?: string, isRed?: boolean, standing?: string, message?: string,
 *   recurrence?: string, evidence?: Folder}} Details
 * @typedef {[string, string, string, Outcome, number, number, Details | null]} Row
 * @typedef {{name: string, client: string, fork: string, outcome: Outcome, milliseconds: number,
 *   caseId: number, details: Details, searchText: string}} Test
 * @typedef {{label: string, count: number, first: string[]}} Names
 * @typedef {{gaps: string[], runs: [string, string][][], forks: string[], changes: Names[] | null,
 *   unmatched: Names, notCovered: string[], messageNote: string | null}} Overview
 * @typedef {Node | string} Child
 */

const PAGE_SIZE = 50;
/** @type {Outcome[]} */
const OUTCOMES = ["passed", "failed", "error", "skipped"];

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const field = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (byId(id));
const number = new Intl.NumberFormat("en").format;

/** @type {Overview} */
const overview = JSON.parse(byId("overview").textContent);
/** @type {Row[]} */
const rows = JSON.parse(byId("rows").textContent);
/** @type {Test[]} */
const tests = rows.map(([name, client, fork, outcome, milliseconds, caseId, details]) => (
  { name, client, fork, outcome, milliseconds, caseId, details: details ?? {}, searchText: "" }
));
const clients = [...new Set(tests.map((test) => test.client))].sort();

// Building blocks

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...Child} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const note = (/** @type {string} */ text) => element("p", "faint", text);
const badge = (/** @type {string} */ tone, /** @type {string} */ text) =>
  element("span", `badge ${tone}`, text);
const link = (/** @type {string} */ href, /** @type {string} */ text) =>
  Object.assign(element("a", "", text), { href });
const bullets = (/** @type {string[]} */ lines) =>
  paged(lines, (line) => element("li", "", line), "ul");

/**
 * @template Item, Key
 * @param {Item[]} items
 * @param {(item: Item) => Key} keyOf
 */
function groupBy(items, keyOf) {
  /** @type {Map<Key, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => Node} draw
 * @param {"div" | "ul"} tag
 */
function paged(items, draw, tag = "div") {
  const list = element(tag, "");
  const more = element("button", "more");
  more.onclick = addPage;
  function addPage() {
    const shown = list.childElementCount;
    list.append(...items.slice(shown, shown + PAGE_SIZE).map(draw));
    const left = items.length - list.childElementCount;
    more.textContent = `Show more (${number(left)} left)`;
    if (left === 0) more.remove();
  }
  const whole = element("div", "", list, more);
  addPage();
  return whole;
}

/**
 * A line that opens. Its content is drawn when it first does.
 * @param {Child[]} heading
 * @param {() => Child[]} content
 */
function fold(heading, content) {
  const made = element("details", "", element("summary", "", ...heading));
  made.addEventListener("toggle", () => made.append(element("div", "", ...content())), { once: true });
  return made;
}

// Tests

const isFailure = (/** @type {Test} */ test) => test.outcome === "failed" || test.outcome === "error";

/** The colour of the worst among these tests. @param {Test[]} group */
function tone(group) {
  if (group.some((test) => test.details.isRed)) return "bad";
  if (group.some((test) => test.details.standing)) return "excused";
  return group.some((test) => test.outcome === "passed") ? "good" : "idle";
}

/** @param {Test} test */
function drawTest(test) {
  const { reason, standing, message, recurrence, evidence } = test.details;
  const marks = [test.outcome, standing, recurrence].flatMap((mark) =>
    mark ? [badge(tone([test]), mark)] : []);
  return fold([...marks, element("code", "", test.name)], () => {
    const facts = [reason, test.client, test.fork, `${number(test.milliseconds)} ms`];
    const heading = note(facts.filter(Boolean).join(" · "));
    if (!isFailure(test)) return [heading];
    return [
      heading,
      message === undefined ? note("Its message is in results.jsonl.") : element("pre", "", message),
      evidence ? drawEvidence(evidence) : note("The results hold no evidence folder for it."),
    ];
  });
}

/** @param {Folder} folder */
function drawEvidence({ href, files }) {
  const links = files.map((file) => link(href + encodeURIComponent(file), file));
  return element("p", "links", link(href, "Evidence folder"), ...links);
}

/** @param {Names} names */
function drawNames({ label, count, first }) {
  const cut = count > first.length ? [note(`Only the first ${number(first.length)} are listed.`)] : [];
  return fold([badge("idle", number(count)), label], () => [
    ...cut,
    paged(first, (name) => element("div", "name", element("code", "", name))),
  ]);
}

// Sections

function drawGrid() {
  if (tests.length === 0) return [note("No test has a result.")];
  const byFork = groupBy(tests, (test) => test.fork);
  const head = ["Fork", ...clients].map((name) => element("th", "", name));
  const lines = overview.forks.map((fork) => {
    const byClient = groupBy(byFork.get(fork) ?? [], (test) => test.client);
    const cells = clients.map((client) => drawCell(byClient.get(client)));
    return element("tr", "", element("th", "", fork), ...cells);
  });
  const header = element("thead", "", element("tr", "", ...head));
  const legend = note("Red fails the gate. Amber is on its lists, and leaves it green. Click a cell for its tests.");
  return [element("table", "", header, element("tbody", "", ...lines)), legend];
}

/** @param {Test[] | undefined} group One client's tests of one fork. */
function drawCell(group) {
  if (!group) return element("td", "faint", "not run");
  const counts = groupBy(group, (test) => test.outcome);
  const parts = OUTCOMES.flatMap((outcome) => {
    const count = counts.get(outcome)?.length;
    return count ? [element("div", "", `${number(count)} ${outcome}`)] : [];
  });
  const button = element("button", tone(group), ...parts);
  button.onclick = () => {
    field("client").value = group[0].client;
    field("fork").value = group[0].fork;
    field("words").value = field("outcome").value = "";
    search();
    byId("search").scrollIntoView();
  };
  return element("td", "", button);
}

/** @param {Test} test */
function causeOf({ outcome, details }) {
  if (outcome === "passed") return "listed as a known failure, but passed";
  return `${outcome}: ${details.reason}${details.isRed ? "" : " (excused by the gate)"}`;
}

function drawFailures() {
  const noted = tests.filter((test) => isFailure(test) || test.details.standing);
  const causes = [...groupBy(noted, causeOf)];
  const redness = (/** @type {Test[]} */ group) => Number(group[0].details.isRed ?? false);
  causes.sort(([, a], [, b]) => redness(b) - redness(a) || b.length - a.length);
  const drawn = paged(causes, ([cause, group]) => {
    const affected = [...new Set(group.map((test) => test.client))].sort().join(", ");
    const heading = [badge(tone(group), number(group.length)), cause];
    return fold([...heading, element("span", "faint", ` · ${affected}`)], () => [paged(group, drawTest)]);
  });
  return [
    ...(overview.messageNote ? [note(overview.messageNote)] : []),
    causes.length > 0 ? drawn : note("No test failed."),
    ...(overview.unmatched.count > 0 ? [drawNames(overview.unmatched)] : []),
  ];
}

function drawChanges() {
  if (!overview.changes) return [note("No baseline was given. wirex report takes one with --baseline.")];
  return overview.changes.length > 0 ? overview.changes.map(drawNames) : [note("Nothing changed.")];
}

/** An error or a skip says nothing about a client, so only a pass beside a failure counts. */
function drawDisagreements() {
  if (clients.length < 2) return [note("It takes two clients to disagree.")];
  const failing = new Set(tests.filter((test) => test.outcome === "failed").map((test) => test.caseId));
  const cases = groupBy(tests.filter((test) => failing.has(test.caseId)), (test) => test.caseId);
  const disputes = [...cases.values()].flatMap((group) => {
    const failed = group.filter((test) => test.outcome === "failed");
    const passed = group.filter((test) =>
      test.outcome === "passed" && failed.some((other) => other.client !== test.client));
    return passed.length > 0 ? [{ group, failed, passed }] : [];
  });
  if (disputes.length === 0) return [note("No test passed on one client and failed on another.")];
  const names = (/** @type {Test[]} */ group) => group.map((test) => test.client).sort().join(", ");
  const splits = [...groupBy(disputes, (it) => `failed on ${names(it.failed)}; passed on ${names(it.passed)}`)];
  splits.sort(([, a], [, b]) => b.length - a.length);
  return [paged(splits, ([split, alike]) => fold([badge("idle", number(alike.length)), split], () => [
    paged(alike, ({ group, failed }) =>
      fold([element("code", "", failed[0].name)], () => group.map(drawTest))),
  ]))];
}

function drawNotCovered() {
  const lines = [...overview.gaps.map((gap) => `Incomplete: ${gap}`), ...overview.notCovered];
  return [lines.length > 0 ? bullets(lines) : note("Nothing was skipped or left out.")];
}

function drawBuilds() {
  return overview.runs.map((facts) => element("dl", "", ...facts.flatMap(([label, value]) => (
    [element("dt", "", label), element("dd", "", element("code", "", value))]
  ))));
}

// Search

/** @param {Test} test */
function searchText(test) {
  const { reason, standing, recurrence, message } = test.details;
  return test.searchText ||= [test.name, reason, standing, recurrence, message].join("\n").toLowerCase();
}

function search() {
  const words = field("words").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [outcome, client, fork] = ["outcome", "client", "fork"].map((id) => field(id).value);
  const found = tests.filter((test) =>
    (!outcome || test.outcome === outcome) && (!client || test.client === client) &&
    (!fork || test.fork === fork) && words.every((word) => searchText(test).includes(word)));
  const failuresFirst = found.filter(isFailure).concat(found.filter((test) => !isFailure(test)));
  byId("matches").textContent = `${number(found.length)} of ${number(tests.length)} tests`;
  byId("found").replaceChildren(paged(failuresFirst, drawTest));
}

for (const [id, choices] of Object.entries({ outcome: OUTCOMES, client: clients, fork: overview.forks })) {
  byId(id).append(...choices.map((choice) => new Option(choice, choice)));
}
if (overview.gaps.length > 0) byId("gaps").append(bullets(overview.gaps));
byId("grid").append(...drawGrid());
byId("failures").append(...drawFailures());
byId("changes").append(...drawChanges());
byId("disagreements").append(...drawDisagreements());
byId("not-covered").append(...drawNotCovered());
byId("builds").append(...drawBuilds());
byId("filters").addEventListener("input", search);
search();
