// Headless Chromium, and what the tests do with a page in it.

const path = require("node:path");
const { after, before } = require("node:test");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");
const { setting } = require("./records.js");

/** @typedef {import("playwright-core").Page} Page */

const within = (/** @type {string[]} */ ...parts) => path.join(setting("REPORTS"), ...parts);

/** @type {import("playwright-core").Browser} */
let browser;
before(async () => {
  browser = await chromium.launch({ executablePath: setting("CHROMIUM"), args: ["--disable-gpu", "--disable-quic"] });
});
after(() => browser.close());

/**
 * Opens a report. `incidents` collects what a report must never cause.
 * @param {string} html
 * @param {{address?: string, width?: number}} options `address` begins with `#`.
 */
async function open(html, { address = "", width = 1280 } = {}) {
  const permissions = ["clipboard-read", "clipboard-write"];
  const page = await browser.newPage({ offline: true, permissions, viewport: { width, height: 800 } });
  /** @type {string[]} */
  const incidents = [];
  const url = pathToFileURL(html).href;
  page.on("pageerror", (error) => incidents.push(`error: ${error}`));
  page.on("console", (message) => incidents.push(`console: ${message.text()}`));
  page.on("request", (request) => request.url() === url || incidents.push(`request: ${request.url()}`));
  await page.goto(url + address);
  return { page, incidents };
}

const texts = (/** @type {Page} */ page, /** @type {string} */ selector) =>
  page.locator(selector).allTextContents();

/** Opens every fold, and those that appear inside. @param {Page} page @param {string} section */
async function unfold(page, section) {
  const closed = page.locator(`${section} details:not([open])`);
  while (await closed.count()) {
    await closed.evaluateAll((folds) => Promise.all(folds.map((fold) => new Promise((drawn) => {
      fold.addEventListener("toggle", drawn);
      fold.setAttribute("open", "");
    }))));
  }
}

/** @param {Page} page @param {string} words */
async function search(page, words) {
  await page.fill("#words", words);
  return page.textContent("#matches");
}

/** @param {Page} page @param {string} name */
async function screenshots(page, name) {
  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    await page.emulateMedia({ colorScheme });
    await page.evaluate(() => scrollTo(0, 0));
    await page.screenshot({ path: within(`${name}-${colorScheme}.png`), fullPage: true });
  }
}

module.exports = { open, screenshots, search, texts, unfold, within };
