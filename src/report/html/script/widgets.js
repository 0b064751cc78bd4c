// Building blocks. Foreign text only ever becomes a text node, and long lists are drawn a page at
// a time.

/** @typedef {Node | string} Child */

const PAGE_SIZE = 50;

const number = new Intl.NumberFormat("en").format;
const counted = (/** @type {number} */ count, /** @type {string} */ noun) =>
  `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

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
  paged(lines, (line) => element("li", "", line), () => false, "ul");

/**
 * An open item from far down the list comes at the end of the first page.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => Node} draw
 * @param {(item: Item) => boolean} isOpen
 * @param {"div" | "ul"} tag
 */
function paged(items, draw, isOpen, tag = "div") {
  const list = element(tag, "");
  const more = element("button", "more");
  const early = items.filter((item, index) => index >= PAGE_SIZE && isOpen(item));
  let next = 0;
  /** @param {Item[]} extra */
  function addPage(extra) {
    const page = items.slice(next, next += PAGE_SIZE).filter((item) => !early.includes(item));
    list.append(...[...page, ...extra].map(draw));
    const left = items.length - list.childElementCount;
    more.textContent = `Show more (${number(left)} left)`;
    if (left === 0) more.remove();
  }
  more.onclick = () => addPage([]);
  const whole = element("div", "", list, more);
  addPage(early);
  return whole;
}

/**
 * A line that opens. Its content is drawn when it first does.
 * @param {string} key Names it in the address.
 * @param {Child[]} heading
 * @param {() => Child[]} content
 */
function fold(key, heading, content) {
  const made = element("details", "", element("summary", "", ...heading));
  const fill = () => made.childElementCount > 1 || made.append(element("div", "", ...content()));
  made.id = key;
  made.open = view.open.has(key);
  if (made.open) fill();
  made.addEventListener("toggle", () => {
    fill();
    if (!made.isConnected || made.open === view.open.has(key)) return;
    view.open[made.open ? "add" : "delete"](key);
    view.at = made.open ? key : made.parentElement?.closest("details, section")?.id ?? "";
    writeAddress("same entry");
  });
  return made;
}

/** @param {string} section @param {Names} names */
function drawNames(section, { label, count, first }) {
  const cut = count > first.length ? [note("wirex report -v lists them all.")] : [];
  return fold(`${section}:${label}`, [badge("idle", number(count)), label], () => [
    paged(first, (name) => element("div", "name", element("code", "", name)), () => false),
    ...cut,
  ]);
}

/** @param {string} command */
function drawCommand(command) {
  const text = element("pre", "", command);
  const button = element("button", "", "Copy");
  button.onclick = async () => {
    getSelection()?.selectAllChildren(text);
    // A page that is served over plain HTTP has no `navigator.clipboard`.
    const copy = async () => navigator.clipboard.writeText(command);
    const isCopied = await copy().then(() => true, () => document.execCommand("copy"));
    button.textContent = isCopied ? "Copied" : "Selected";
  };
  return element("div", "command", text, button);
}
