// Unpacks the JSON that overview.rs, table.rs and details.rs embed. There may be millions of
// results, so a test is only a number: its row in a few arrays.

/**
 * @typedef {"passed" | "failed" | "error" | "skipped"} Outcome
 * @typedef {{client: string, suffix: string, outcome: Outcome, reason: string, isRed: boolean,
 *   status: string, isExcused: boolean, whyToKeep: string | null, recurrence: string | null,
 *   change: [string, string] | null}} Kind
 * @typedef {{href: string, files: string[]}} Folder
 * @typedef {{message: string, command: string | null, reproOptions: string | null,
 *   evidence: Folder | null, clientLog: string | null}} Details
 * @typedef {{label: string, count: number, first: string[]}} Names
 * @typedef {{origin: string[], gaps: string[], warnings: string[], runs: [string, string][][],
 *   clients: string[], forks: string[], changes: Names[] | null, renaming: string | null,
 *   entries: Names[], repeated: Names | null, exercised: string[], notCovered: string[],
 *   messageNote: string | null}} Overview
 */

/** @type {Outcome[]} */
const OUTCOMES = ["passed", "failed", "error", "skipped"];

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const embedded = (/** @type {string} */ id) => JSON.parse(byId(id).textContent);

/** @type {Overview} */
const overview = embedded("overview");
/** @type {Kind[]} */
const kinds = embedded("kinds");
/** @type {Record<number, Details | undefined>} */
const detailsOf = embedded("details");
const table = unpack(embedded("cases"));
const clients = [...new Set([...overview.clients, ...kinds.map((kind) => kind.client)])].sort();

/**
 * A case is a fixture in one variant. Its rows, one for each result, are next to each other.
 * @param {[string[], ...[number, number, string, number, number[]][]]} packed
 */
function unpack([forkNames, ...cases]) {
  const size = cases.reduce((sum, [, , , , results]) => sum + results.length / 2, 0);
  const [caseOf, kindOf, milliseconds] = [0, 1, 2].map(() => new Uint32Array(size));
  let [row, id] = [0, ""];
  const ids = cases.map(([start, end, rest, , results], index) => {
    for (let at = 0; at < results.length; at += 2, row++) {
      caseOf[row] = index;
      kindOf[row] = results[at];
      milliseconds[row] = results[at + 1];
    }
    return id = id.slice(0, start) + rest + id.slice(id.length - end);
  });
  return { size, ids, forks: cases.map(([, , , fork]) => forkNames[fork]), caseOf, kindOf, milliseconds };
}

const kindOf = (/** @type {number} */ row) => kinds[table.kindOf[row]];
const forkOf = (/** @type {number} */ row) => table.forks[table.caseOf[row]];
const nameOf = (/** @type {number} */ row) => table.ids[table.caseOf[row]] + kindOf(row).suffix;
const isFailure = (/** @type {Kind} */ kind) => kind.outcome === "failed" || kind.outcome === "error";

/** No list excuses it, and the baseline, if there is one, did not have it. @param {Kind} kind */
const isNewFailure = (kind) => isFailure(kind) && kind.isRed && (!overview.changes || kind.change !== null);

/** @param {(kind: Kind) => unknown} wanted */
function rowsWhere(wanted) {
  const isWanted = kinds.map(wanted);
  const rows = [];
  for (let row = 0; row < table.size; row++) if (isWanted[table.kindOf[row]]) rows.push(row);
  return rows;
}

/** All results of the same case as this one. @param {number} row */
function siblingsOf(row) {
  const index = table.caseOf[row];
  while (table.caseOf[row - 1] === index) row--;
  const rows = [];
  for (; table.caseOf[row] === index; row++) rows.push(row);
  return rows;
}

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
