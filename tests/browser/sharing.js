// The page as something to share: its address, its commands, its header, and on a phone.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const { open, screenshots, search, texts, unfold, within } = require("./browser.js");
const { writeFile, writeRecord, writeReport } = require("./records.js");

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("./records.js").Result} Result */

const FAILED = { outcome: "failed", reason: "wrong head", message: "The head is block 1, not 2." };
const CLIENTS = ["besu", "erigon", "ethrex", "go-ethereum", "nethermind", "nimbus-el", "reth"];

/** Seven clients. On reth, one failure is new, one is as before, one is known and one has a new reason. */
function nightly(/** @type {string} */ name) {
  const forks = ["Paris", "PragueToOsakaAtTime15k", "Osaka", ""];
  /** @param {Record<string, Partial<Result>>} onReth */
  const results = (onReth) => CLIENTS.flatMap((client) => ["new", "old", "known", "other"].map((title, index) => (
    { id: `tests/osaka/test_sync.py::test_${title}[fork_${forks[index]}]`, client, fork: forks[index], ...(client === "reth" && onReth[title]) }
  )));
  const before = { old: FAILED, known: FAILED, other: { ...FAILED, reason: "client hung" } };
  const [html, known] = [within(name, "report.html"), writeFile(within(name, "known.txt"), "*test_known*")];
  writeReport(html, [
    writeRecord(within(name, "now"), results({ ...before, new: FAILED, other: FAILED })),
    "--baseline", writeRecord(within(name, "before"), results(before)),
    "--known-failures", known, "--markdown", within(name, "summary.md"),
  ]);
  return html;
}

/** What a person would call the view. @param {Page} page */
async function viewOf(page) {
  const fields = await Promise.all(["#words", "#outcome", "#client", "#fork"].map((id) => page.inputValue(id)));
  return [...fields, await page.textContent("#matches"), ...await texts(page, "details[open] > summary")];
}

test("a link, a reload and Back all show the same view", async () => {
  const html = nightly("address");
  const { page, incidents } = await open(html);
  await page.selectOption("#outcome", "failed");
  assert.equal(await search(page, "paris]-RE"), "1 of 28 tests");
  await page.click("#found summary");
  await page.waitForSelector("#found .message");
  await page.click("nav >> text=Builds");
  const [view, address] = [await viewOf(page), new URL(page.url()).hash];
  assert.equal(view.length, 6);

  await page.reload();
  assert.deepEqual(await viewOf(page), view);
  assert.deepEqual(await viewOf((await open(html, { address })).page), view);
  await page.click("#grid td button");
  assert.notDeepEqual(await viewOf(page), view);
  await page.goBack();
  assert.deepEqual(await viewOf(page), view);
  assert.deepEqual(incidents, []);
});

test("a link of the Markdown summary opens its failure", async () => {
  const html = nightly("markdown");
  const address = fs.readFileSync(within("markdown", "summary.md"), "utf8").match(/report\.html(#.*?)\)/)?.[1];
  const { page } = await open(html, { address });
  assert.match(await page.innerText("#found [open]"), /test_new[^]*The head is block 1/);
  const top = await page.locator("#found [open]").evaluate((fold) => fold.getBoundingClientRect().top);
  assert.ok(top > 0 && top < 400, "it is scrolled into view");
});

test("the command that reproduces a failure follows the results, and can be copied", async () => {
  const evidence = "evidence/00000-a";
  const command = `/ci/bin/wirex repro ${within("ci", evidence)} --client-cmd 'sh a.sh'`;
  const results = writeRecord(within("ci"), [
    { id: "t::a", ...FAILED, evidence, message: `Why.\nReproduce it with:\n  ${command}` },
    { id: "t::b", client_log: "client-logs/00001-b.log" },
  ]);
  writeFile(path.join(results, evidence, "failure.json"), "");
  writeFile(path.join(results, "client-logs/00001-b.log"), "the log");
  writeReport(path.join(results, "report.html"), [results]);
  const { page } = await open(path.join(results, "report.html"));
  await unfold(page, "#found");
  assert.deepEqual(await texts(page, "#found pre:not(:empty)"), ["Why.", command]);

  const moved = within("it's $(moved) #1");
  fs.renameSync(results, moved);
  const { page: again, incidents } = await open(path.join(moved, "report.html"));
  await unfold(again, "#found");
  await again.click("#found .command button");
  await again.waitForSelector("button:text-is('Copied')");
  const copied = await again.evaluate(() => navigator.clipboard.readText());
  const words = execFileSync("sh", ["-c", `wirex() { printf '%s\\n' "$@"; }; ${copied}`], { encoding: "utf8" });
  assert.equal(words, `repro\n${path.join(moved, evidence)}\n--client-cmd\nsh a.sh\n`);
  await screenshots(again, "moved");
  assert.deepEqual(incidents, []);
  await again.click("text=Client log");
  await again.waitForSelector("pre:text-is('the log')");
});

test("what makes the run red keeps its message, whatever came before it", async () => {
  const long = { ...FAILED, message: "x".repeat(6000) };
  /** @type {(client: string, count: number) => Result[]} */
  const failures = (client, count) => Array.from({ length: count }, (_, index) => ({ id: `t::${index}`, client, ...long }));
  const results = writeRecord(within("room"), [...failures("besu", 1500), ...failures("erigon", 1500), ...failures("reth", 40)]);
  writeReport(within("room.html"), [results, "--known-failures", writeFile(within("room.txt"), "*-besu")]);
  const { page } = await open(within("room.html"), { address: "#words=xxx&client=reth" });
  assert.equal(await page.textContent("#matches"), "40 of 3,040 tests");
  await page.selectOption("#client", "besu");
  assert.equal(await page.textContent("#matches"), "0 of 3,040 tests");
});

test("the header says what ran and what is new, and a change opens like a failure", async () => {
  const { page } = await open(nightly("header"));
  assert.match(await page.innerText("header"), /2026-01-02 03:04 UTC[^]*reth: reth\/v1\.2\.3 \(image of reth\)/);
  await page.click("text=2 new failures since the baseline");
  assert.equal(await page.inputValue("#outcome"), "new failure");
  assert.match((await texts(page, "#found code")).join(" "), /^\S*test_new\S* \S*test_other\S*$/);
  await unfold(page, "#changes");
  assert.match(await page.innerText("#changes"), /another reason[^]*baseline: failed: client hung[^]*The head is block 1/);
  await screenshots(page, "header");
});

test("an entry that another client needs is not offered for removal", async () => {
  const results = writeRecord(within("shared"), [
    { id: "t::a" }, { id: "t::a", client: "besu", ...FAILED }, { id: "t::b" }, { id: "t::b", client: "besu" },
  ]);
  writeReport(within("shared.html"), [results, "--known-failures", writeFile(within("shared.txt"), "t::a\nt::b")]);
  const { page } = await open(within("shared.html"));
  await unfold(page, "#failures");
  assert.match(await page.innerText("#failures"), /passed, but its entry is still needed for besu · reth/);
  assert.deepEqual(await texts(page, "#failures details:has-text('can be removed') .name"), ["t::b"]);
});

test("a grid cell moves the focus to its tests, also those without a fork", async () => {
  const { page } = await open(nightly("focus"));
  await page.locator("#grid tr:has(th:text-is('(no fork)')) button").last().press("Enter");
  assert.equal(await page.textContent("#matches"), "1 of 28 tests");
  await page.keyboard.press("Tab");
  assert.match(await page.evaluate(() => document.activeElement?.textContent ?? ""), /test_other.*-reth$/);
});

test("on a phone, headings, numbers and fork names stay readable", async () => {
  const { page } = await open(nightly("phone"), { width: 360 });
  for (const title of await texts(page, "nav a")) {
    await page.click(`nav >> text=${title}`);
    const heading = page.locator("section:focus h2");
    const isSeen = await heading.evaluate((it) => {
      const { left, top } = it.getBoundingClientRect();
      return document.elementFromPoint(left + 5, top + 5) === it;
    });
    assert.ok(isSeen, title);
  }
  const wrapped = await page.locator("#totals span, #grid td div").evaluateAll((all) => all.filter((it) => {
    const range = document.createRange();
    range.selectNodeContents(it);
    return range.getClientRects().length > 1;
  }).length);
  assert.equal(wrapped, 0);
  const left = await page.locator("#grid .scrolls").evaluate((grid) => {
    grid.scrollLeft = grid.scrollWidth;
    return [grid.scrollLeft > 0, grid.querySelector("tbody th")?.getBoundingClientRect().left];
  });
  assert.deepEqual(left, [true, 16]);
  await unfold(page, "#changes");
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "it fits the window");
  await screenshots(page, "phone");
});
