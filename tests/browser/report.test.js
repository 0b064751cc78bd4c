// report.html in headless Chromium. Records, reports and screenshots stay in $REPORTS.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { open, screenshots, search, texts, unfold, within } = require("./browser.js");
const { writeFile, writeRecord, writeReport } = require("./records.js");
// These share the browser.
require("./sharing.js");

/** @typedef {import("./records.js").Result} Result */

test("a merged report says what happened, and its links survive a move", async () => {
  const rejected = { outcome: "failed", reason: "rejected a valid chain", message: "gas used: 1, not 2" };
  const evidence = "evidence/00001-a #%41?";
  const results = writeRecord(within("nightly", "out #1"), [
    { id: "t::split", ...rejected, recurrence: "order-dependent", evidence },
    { id: "t::split", client: "besu" },
    { id: "t::known", ...rejected, fork: "Cancun" },
    { id: "t::known", client: "besu", outcome: "error", reason: "no client", fork: "Cancun" },
    { id: "t::fixed", fork: "PragueToOsakaAtTime15k" },
    { id: "t::short", client: "besu", outcome: "skipped", reason: "one block", fork: "Paris" },
    { id: "t::bal", ...rejected, bal: "served", fork: "Amsterdam" },
    { id: "t::bal", client: "besu", bal: "withheld", fork: "Amsterdam", exercised: { blocks: 3, eth: [71] } },
  ], { shard: { index: 1, count: 2 }, left_out: { "another format": 7 } });
  writeFile(path.join(results, evidence, "client #1.log"), "the log");
  const baseline = writeRecord(within("yesterday"), [{ id: "t::fixed", ...rejected }, { id: "t::gone" }]);
  const known = writeFile(within("known.json"), '{"t::known": {"pr": "#7"}, "t::fixed": {}, "t::typo": {}}');
  const args = [results, "--baseline", baseline, "--known-failures", known];
  assert.equal(writeReport(within("nightly", "site", "report.html"), args), 1);
  fs.renameSync(within("nightly"), within("moved"));

  const { page, incidents } = await open(within("moved", "site", "report.html"));
  assert.equal(await page.textContent("h1"), "Red: incomplete");
  assert.match(await page.innerText("#totals"), /^3 passed, 3 failed, 1 skipped, 1 error/);
  assert.deepEqual(await texts(page, "#not-covered li"), [
    "Incomplete: shard 2/2 is missing for reth, besu", "Skipped, one block: 1", "Left out, another format: 7",
  ]);
  const [seen, missing] = await texts(page, "#exercised li");
  assert.equal(seen, "Exercised on besu: tests: 1 plain; chains of up to 3 blocks; eth/71.");
  assert.match(missing, /^Not exercised on besu: .*--verify-serving.*access lists, which it never asked for/);
  assert.deepEqual(await texts(page, "#grid tbody th"), ["Paris", "Cancun", "PragueToOsakaAtTime15k", "Osaka", "Amsterdam"]);
  assert.deepEqual(await texts(page, "#grid .bad"), ["1 error", "1 failed", "1 failed"]);
  assert.deepEqual(await texts(page, "#grid .excused"), ["1 failed", "1 passed"]);
  assert.deepEqual(await texts(page, "#failures summary"), [
    "2failed: rejected a valid chain · reth",
    "1error: no client · besu",
    "1listed as a known failure, but passed · reth",
    "1failed: rejected a valid chain (excused by the gate) · reth",
    "1Entries of --known-failures for tests or clients that were not run here",
  ]);
  assert.deepEqual(await texts(page, "#disagreements summary"), ["1failed on reth; passed on besu"]);
  assert.deepEqual(await texts(page, "#changes summary"), [
    "4newly failing", "1fixed", "3new", "1not compared, since they were not selected or have no result",
  ]);
  assert.match(await page.innerText("#builds"), /reth\/v1\.2\.3 \(image of reth\)[^]*v21\.0\.2[^]*f1c5[^]*--wirex-min-blocks 1[^]*binary 0123/);
  await unfold(page, "#failures");
  assert.match(await page.innerText("#failures"), /order-dependent[^]*gas used: 1, not 2[^]*UNEXPECTED_PASS[^]*KNOWN_FAIL \(#7\)/);
  await screenshots(page, "nightly");

  assert.equal(await search(page, "GAS t::"), "3 of 8 tests");
  await page.selectOption("#fork", "Cancun");
  assert.equal(await page.textContent("#matches"), "1 of 8 tests");
  await page.click("#grid .idle");
  assert.deepEqual(await texts(page, "#found code"), ["t::short-besu"]);
  assert.deepEqual(incidents, []);
  await page.click("text=client #1.log");
  await page.waitForSelector("pre:text-is('the log')");
});

test("only a run that tested something is green", async () => {
  /** @type {[string, Result[], number, string][]} */
  const runs = [
    ["green", [{ id: "t::a" }], 0, "Green"],
    ["red", [{ id: "t::a", outcome: "failed" }], 1, "Red"],
    ["empty", [], 5, "Not green: no test ran"],
  ];
  for (const [name, results, exit, verdict] of runs) {
    assert.equal(writeReport(within(`${name}.html`), [writeRecord(within(name), results)]), exit);
    const { page, incidents } = await open(within(`${name}.html`));
    assert.deepEqual([await page.textContent("h1"), incidents], [verdict, []]);
  }
});

test("hostile text stays text", async () => {
  const hostile = [
    "</script><script>console.log(1)</script>",
    "<!--<script>",
    "\"'><img src=x onerror=console.log(2)>",
    "&lt;b&gt; ${1} {style} \\u003c `",
    "__proto__",
    "a(b[c*+?\u2028\u202e😀",
    "x".repeat(3000),
  ];
  const outside = path.dirname(writeFile(within("outside", "file"), ""));
  const evidence = ["javascript:console.log(3)", "../outside", outside, "//localhost/x"];
  const everywhere = hostile.slice(0, 4).join(" ");
  const results = writeRecord(within("hostile"), [
    ...hostile.map((text, index) => ({
      id: text, outcome: "failed", reason: text.slice(0, 60), message: text, evidence: evidence[index],
      fork: everywhere,
    })),
    { id: hostile[0], client: everywhere, fork: everywhere, exercised: { blocks: 3, eth: [71] } },
    { id: "nul\0escape\x1b[2J\nline", fork: "__proto__", outcome: "skipped", reason: everywhere },
  ], { wirex: everywhere, left_out: { [everywhere]: 1 } });
  writeFile(path.join(results, evidence[0], "<img src=x>"), "");
  const baseline = writeRecord(within("hostile-before"), [{ id: everywhere }]);
  const known = writeFile(within("hostile.json"), JSON.stringify({ [hostile[1]]: { pr: everywhere } }));
  const html = path.join(results, "report.html");
  writeReport(html, [results, "--baseline", baseline, "--known-failures", known]);

  const { page, incidents } = await open(html);
  await unfold(page, "main");
  const shown = hostile.map((text) => text.replace("\u2028", "\\u{2028}")).sort();
  assert.deepEqual((await texts(page, "#found pre")).sort(), shown);
  assert.deepEqual((await texts(page, "#found code")).sort(), [
    ...shown.map((text) => `${text}-reth`),
    `${hostile[0]}-${everywhere}`,
    "nul\\u{0}escape\\u{1b}[2J\\nline-reth",
  ].sort());
  for (const section of ["grid", "failures", "changes", "disagreements", "exercised", "not-covered", "builds"]) {
    assert.ok((await page.textContent(`#${section}`))?.includes(everywhere), section);
  }
  assert.deepEqual([await page.locator("script").count(), await page.locator("img").count()], [5, 0]);
  const folder = `${pathToFileURL(results).href}/javascript:console.log(3)/`;
  const links = await page.locator("#found a").evaluateAll((all) =>
    all.map((link) => /** @type {HTMLAnchorElement} */ (link).href));
  assert.deepEqual(links, [folder, `${folder}%3Cimg%20src%3Dx%3E`]);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "it fits the window");
  assert.equal(await search(page, "a(b[c*+?"), "1 of 9 tests");
  await screenshots(page, "hostile");
  assert.deepEqual(incidents, []);
});

test("100,000 tests with 5,000 long failures stay small", async (context) => {
  const clients = ["besu", "erigon", "go-ethereum", "reth"];
  const forks = ["Paris", "Shanghai", "Cancun", "Prague", "Osaka"];
  const message = "The client rejected block 2.\n".repeat(300);
  /** @type {Result[]} */
  const results = Array.from({ length: 100_000 }, (_, index) => {
    const [client, fork, number] = [clients[index % 4], forks[Math.floor(index / 20_000)], index >> 2];
    const id = `tests/prague/eip7702_set_code_tx/test_txs.py::test_set_code[fork_${fork}-blockchain_test_engine_x-case_${number}]`;
    return { id, client, fork, ...(index % 20 === 3 && { outcome: "failed", reason: "flood", message }) };
  });
  results[99_998] = { ...results[99_998], outcome: "failed", reason: "rare", message: "the needle" };
  const html = within("large.html");
  writeReport(html, [writeRecord(within("large"), results)]);

  /** @template T @param {string} what @param {() => Promise<T>} action */
  async function timed(what, action) {
    const start = performance.now();
    const value = await action();
    const took = Math.round(performance.now() - start);
    context.diagnostic(`${what}: ${took} ms`);
    return value;
  }
  const megabytes = fs.statSync(html).size / 1e6;
  context.diagnostic(`size: ${megabytes.toFixed(1)} MB`);
  assert.ok(megabytes < 7);
  const { page, incidents } = await timed("open", () => open(html));
  assert.ok((await page.locator("*").count()) < 1000);
  assert.equal(await timed("first search", () => search(page, "case_24999]")), "4 of 100,000 tests");
  assert.equal(await timed("next search", () => search(page, "needle")), "1 of 100,000 tests");
  assert.match(await page.innerText("#failures"), /leaves out the messages and links of 4\d{3} tests/);
  assert.deepEqual(await texts(page, "#disagreements .badge"), ["5,000", "1"]);
  await screenshots(page, "large");
  assert.equal(await search(page, "flood"), "5,000 of 100,000 tests");
  await page.click("#found .more");
  assert.equal(await page.locator("#found details").count(), 100);
  await page.locator("#found summary").last().click();
  await page.waitForURL(/open=/);
  const opened = await texts(page, "#found [open] summary");
  await page.reload();
  assert.deepEqual(await texts(page, "#found [open] summary"), opened);
  assert.equal(await page.locator("#found details").count(), 51);
  assert.deepEqual(incidents, []);
});
