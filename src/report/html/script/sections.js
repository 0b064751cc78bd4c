// The sections of the page, and what draws them all.

function drawHeader() {
  const count = rowsWhere(isNewFailure).length;
  const since = overview.changes ? " since the baseline" : "";
  const button = element("button", "", `${counted(count, "new failure")}${since}`);
  button.onclick = () => showTests({ outcome: "new failure" });
  byId("new-failures").append(count > 0 ? button : `No new failures${since}`);
  const totals = byId("totals").textContent.split(/(?<=,) /);
  byId("totals").replaceChildren(...totals.flatMap((part) => [element("span", "unbroken", part), " "]));
  byId("origin").append(...overview.origin.map((line) => element("p", "", line)));
  const alerts = [...overview.gaps, ...overview.warnings];
  if (alerts.length > 0) byId("gaps").append(bullets(alerts));
}

function drawGrid() {
  if (table.size === 0) return [note("No test has a result.")];
  /** For each fork, how many results are of each kind. */
  const counts = new Map(overview.forks.map((fork) => [fork, new Uint32Array(kinds.length)]));
  table.kindOf.forEach((kind, row) => /** @type {Uint32Array} */ (counts.get(forkOf(row)))[kind]++);
  const head = ["Fork", ...clients].map((name) => element("th", "", name));
  const lines = [...counts].map(([fork, ofFork]) => {
    const present = kinds.flatMap((kind, index) => ofFork[index] ? [{ kind, count: ofFork[index] }] : []);
    const byClient = groupBy(present, ({ kind }) => kind.client);
    const cells = clients.map((client) => drawCell(client, forkLabel(fork), byClient.get(client)));
    // A long name of a transition may break between its forks.
    const words = forkLabel(fork).split(/(?=To[A-Z]|At[A-Z\d])/).flatMap((word) => [word, element("wbr", "")]);
    return element("tr", "", element("th", "", ...words), ...cells);
  });
  const header = element("thead", "", element("tr", "", ...head));
  return [
    element("div", "scrolls", element("table", "", header, element("tbody", "", ...lines))),
    note("Red makes the run red. Amber is on the list of known failures or of ignored tests. Click a cell for its tests."),
  ];
}

/** @param {string} client @param {string} fork @param {{kind: Kind, count: number}[] | undefined} group */
function drawCell(client, fork, group) {
  if (!group) return element("td", "faint", "not run");
  const parts = OUTCOMES.flatMap((outcome) => {
    const sum = group.reduce((sum, { kind, count }) => sum + (kind.outcome === outcome ? count : 0), 0);
    return sum ? [element("div", "", outcome === "error" ? counted(sum, outcome) : `${number(sum)} ${outcome}`)] : [];
  });
  const button = element("button", tone(group.map(({ kind }) => kind)), ...parts);
  button.onclick = () => showTests({ client, fork });
  return element("td", "", button);
}

/** @param {Kind} kind */
function causeOf({ outcome, reason, isExcused, whyToKeep }) {
  if (outcome !== "passed") return `${outcome}: ${reason}${isExcused ? " (excused by the gate)" : ""}`;
  return whyToKeep ? `passed, but ${whyToKeep}` : "listed as a known failure, but passed";
}

function drawFailures() {
  const causeOfKind = kinds.map(causeOf);
  const noted = rowsWhere((kind) => isFailure(kind) || kind.status);
  const causes = [...groupBy(noted, (row) => causeOfKind[table.kindOf[row]])];
  const redness = (/** @type {number[]} */ rows) => Number(kindOf(rows[0]).isRed);
  causes.sort(([, a], [, b]) => redness(b) - redness(a) || b.length - a.length);
  const drawn = paged(causes, ([cause, rows]) => {
    const affected = [...new Set(rows.map((row) => kindOf(row).client))].sort().join(", ");
    const heading = [badge(tone([kindOf(rows[0])]), number(rows.length)), cause, element("span", "faint", ` · ${affected}`)];
    return fold(`failures:${cause}`, heading, () => [drawTests("failures", rows)]);
  }, ([cause]) => view.open.has(`failures:${cause}`));
  const lists = [...(overview.repeated ? [overview.repeated] : []), ...overview.entries];
  return [
    ...(overview.messageNote ? [note(overview.messageNote)] : []),
    causes.length > 0 ? drawn : note("No test failed."),
    ...lists.map((names) => drawNames("failures", names)),
  ];
}

function drawChanges() {
  if (!overview.changes) return [note("No baseline was given. --baseline takes the results of an earlier run.")];
  const changed = groupBy(rowsWhere((kind) => kind.change), (row) => kindOf(row).change?.[0]);
  const lists = overview.changes.map((names) => {
    const rows = changed.get(names.label);
    if (!rows) return drawNames("changes", names);
    const heading = [badge(tone([...new Set(rows.map(kindOf))]), number(names.count)), names.label];
    return fold(`changes:${names.label}`, heading, () => [drawTests("changes", rows)]);
  });
  const renaming = overview.renaming ? [note(overview.renaming)] : [];
  return [...renaming, ...(lists.length > 0 ? lists : [note("Nothing changed.")])];
}

/** An error or a skip says nothing about a client, so only a pass beside a failure counts. */
function drawDisagreements() {
  if (clients.length < 2) return [note("It takes two clients to disagree.")];
  const failures = groupBy(rowsWhere((kind) => kind.outcome === "failed"), (row) => table.caseOf[row]);
  const names = (/** @type {number[]} */ rows) => [...new Set(rows.map((row) => kindOf(row).client))].sort().join(", ");
  const disputes = [...failures.values()].flatMap((failed) => {
    const passed = siblingsOf(failed[0]).filter((row) =>
      kindOf(row).outcome === "passed" && failed.some((other) => kindOf(other).client !== kindOf(row).client));
    return passed.length > 0 ? [{ row: failed[0], split: `failed on ${names(failed)}; passed on ${names(passed)}` }] : [];
  });
  if (disputes.length === 0) return [note("No test passed on one client and failed on another.")];
  const splits = [...groupBy(disputes, ({ split }) => split)].sort(([, a], [, b]) => b.length - a.length);
  const drawSplit = (/** @type {typeof disputes} */ alike) => paged(
    alike,
    ({ row }) => fold(testKey("case", row), [element("code", "", nameOf(row))], () => [drawTests("disagreements", siblingsOf(row))]),
    ({ row }) => view.openCases.has(table.caseOf[row]) && view.open.has(testKey("case", row)),
  );
  return [paged(
    splits,
    ([split, alike]) => fold(`disagreements:${split}`, [badge("idle", number(alike.length)), split], () => [drawSplit(alike)]),
    ([split]) => view.open.has(`disagreements:${split}`),
  )];
}

function drawExercised() {
  return [overview.exercised.length > 0 ? bullets(overview.exercised) : note("No result says what it exercised.")];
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

/** By the ID of each section in page.html. */
const SECTIONS = {
  grid: drawGrid,
  failures: drawFailures,
  changes: drawChanges,
  disagreements: drawDisagreements,
  exercised: drawExercised,
  "not-covered": drawNotCovered,
  builds: drawBuilds,
};

/** Draws the view that the address describes. */
function drawPage() {
  view = readAddress();
  for (const [id, draw] of Object.entries(SECTIONS)) {
    byId(id).replaceChildren(byId(id).children[0], ...draw());
  }
  search();
  document.getElementById(view.at)?.scrollIntoView();
}

// A link of the menu would replace the whole address, and so lose the view.
for (const anchor of byId("menu").querySelectorAll("a")) {
  anchor.onclick = (event) => {
    event.preventDefault();
    view.at = anchor.hash.slice(1);
    writeAddress("new entry");
    byId(view.at).scrollIntoView();
    Object.assign(byId(view.at), { tabIndex: -1 }).focus({ preventScroll: true });
  };
}
addEventListener("popstate", drawPage);
drawHeader();
setUpSearch();
drawPage();
