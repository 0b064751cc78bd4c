// The view lives in the address, after the `#`, so that a link, a reload and Back all restore it.

/** The IDs of the search's fields, which are also their keys in the address. */
const FIELDS = /** @type {const} */ (["words", "outcome", "client", "fork"]);

/** `open` has the keys of the open folds, and `at` the section or the fold to scroll to. */
let view = readAddress();

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  // `#test=NAME` is the short form that a Markdown summary links to.
  const test = given.get("test");
  if (test) {
    given.set("words", test);
    for (const key of ["open", "at"]) given.set(key, `search:${test}`);
  }
  const [words, outcome, client, fork, at] = [...FIELDS, "at"].map((key) => given.get(key) ?? "");
  const open = new Set(given.getAll("open"));
  // Only the tests of these cases can be open, which saves making a name for every other.
  const openCases = new Set(table.ids.flatMap((id, index) => {
    for (const key of open) if (key.includes(id)) return [index];
    return [];
  }));
  return { words, outcome, client, fork, at, open, openCases };
}

/** @param {"new entry" | "same entry"} where Whether Back leads to the view before this one. */
function writeAddress(where) {
  const pairs = [...FIELDS, /** @type {const} */ ("at")].map((key) => [key, view[key]]);
  const open = [...view.open].map((key) => ["open", key]);
  const address = `#${new URLSearchParams([...pairs.filter(([, value]) => value), ...open])}`;
  if (address === (location.hash || "#")) return;
  history[where === "new entry" ? "pushState" : "replaceState"](null, "", address);
}
