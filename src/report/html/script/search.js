// The search, with its filters.

/** The choices of the outcome filter. @type {Map<string, (kind: Kind) => boolean>} */
const OUTCOME_FILTERS = new Map([["new failure", isNewFailure], ["red", (kind) => kind.isRed]]);
for (const outcome of OUTCOMES) OUTCOME_FILTERS.set(outcome, (kind) => kind.outcome === outcome);

/** An empty value would mean any fork. */
const forkLabel = (/** @type {string} */ fork) => fork || "(no fork)";
const field = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (byId(id));

/** @type {string[] | undefined} */
let lowerIds;

/**
 * Tells which rows hold a word. Each ID and each kind is searched once, not once for every row.
 * @param {string} word In lower case.
 * @returns {(row: number) => boolean}
 */
function holding(word) {
  const ids = lowerIds ??= table.ids.map((id) => id.toLowerCase());
  const inCase = ids.map((id) => id.includes(word));
  const inKind = kinds.map(({ suffix, reason, status, recurrence, change }) =>
    [suffix, reason, status, recurrence, change?.[0]].join("\n").toLowerCase().includes(word));
  const inMessage = new Set(Object.entries(detailsOf).flatMap(([row, details]) =>
    details?.message.toLowerCase().includes(word) ? [Number(row)] : []));
  // A word may begin in the ID and end in the suffix. These are the parts that the ID must end in.
  const starts = kinds.map(({ suffix }) => Array.from(suffix, (_, index) => suffix.slice(0, index + 1).toLowerCase())
    .flatMap((end) => word.endsWith(end) ? [word.slice(0, -end.length)] : []));
  return (row) => inCase[table.caseOf[row]] || inKind[table.kindOf[row]] || inMessage.has(row) ||
    starts[table.kindOf[row]].some((start) => ids[table.caseOf[row]].endsWith(start));
}

function search() {
  const hasOutcome = OUTCOME_FILTERS.get(view.outcome) ?? (() => true);
  let found = rowsWhere((kind) => hasOutcome(kind) && (!view.client || kind.client === view.client));
  if (view.fork) found = found.filter((row) => forkLabel(forkOf(row)) === view.fork);
  for (const word of view.words.toLowerCase().split(/\s+/).filter(Boolean)) found = found.filter(holding(word));
  const urgency = kinds.map((kind) => [isNewFailure(kind), kind.isRed, isFailure(kind), true].indexOf(true));
  const groups = groupBy(found, (row) => urgency[table.kindOf[row]]);
  const sorted = /** @type {number[]} */ ([]).concat(...[0, 1, 2, 3].map((rank) => groups.get(rank) ?? []));
  for (const id of FIELDS) if (field(id).value !== view[id]) field(id).value = view[id];
  byId("matches").textContent = `${number(found.length)} of ${counted(table.size, "test")}`;
  byId("found").replaceChildren(drawTests("search", sorted));
}

/**
 * Shows the tests with these filters and no others, and moves the focus to them.
 * @param {{outcome?: string, client?: string, fork?: string}} filters
 */
function showTests(filters) {
  Object.assign(view, { words: "", outcome: "", client: "", fork: "", at: "search" }, filters);
  writeAddress("new entry");
  search();
  byId("search").scrollIntoView();
  byId("results").focus({ preventScroll: true });
}

function setUpSearch() {
  const choices = { outcome: [...OUTCOME_FILTERS.keys()], client: clients, fork: overview.forks.map(forkLabel) };
  for (const [id, values] of Object.entries(choices)) {
    for (const value of values) byId(id).append(new Option(value, value));
  }
  // Back undoes all that was typed in one go, not a letter at a time.
  let isTyping = false;
  byId("words").addEventListener("blur", () => isTyping = false);
  addEventListener("popstate", () => isTyping = false);
  byId("filters").addEventListener("input", ({ target }) => {
    for (const id of FIELDS) view[id] = field(id).value;
    view.at = "search";
    writeAddress(isTyping && target === byId("words") ? "same entry" : "new entry");
    isTyping = target === byId("words");
    search();
  });
}
