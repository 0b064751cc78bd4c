// Made-up results folders, and the reports that the real binary writes from them.

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

/**
 * @typedef {{id: string, client?: string, outcome?: string, fork?: string, bal?: string,
 *   reason?: string, message?: string, recurrence?: string, evidence?: string,
 *   client_log?: string, exercised?: object}} Result
 */

const OPTIONS = {
  "wirex-bals": "both",
  "wirex-min-blocks": 1,
  "wirex-announce": "payload",
  "wirex-sync-timeout": 60,
  "wirex-verdict-grace": 15,
  "wirex-announce-interval": 3,
  "wirex-pre-merge-announce-interval": 1,
  "wirex-poll-interval": 0.005,
  "wirex-sync-loop-interval": null,
  "wirex-eth-version": "auto",
  "wirex-no-sort-by-chain-length": false,
  "verify-receipts": false,
};

/**
 * @param {string} folder
 * @param {Result[]} results
 * @param {object} header What differs from the header of a whole, finished run.
 */
function writeRecord(folder, results, header = {}) {
  const tests = results.map(({ id, client = "reth", ...rest }, index) => ({
    type: "test",
    name: `${id}-${client}${rest.bal ? `-bal_${rest.bal}` : ""}`,
    outcome: "passed",
    index,
    client,
    fork: "Osaka",
    format: "blockchain_test_engine_x",
    seconds: 0.25,
    ...rest,
  }));
  const clients = [...new Set(tests.map((test) => test.client))];
  const run = {
    type: "run",
    version: 1,
    wirex: "0.1.0 (binary 0123)",
    started: "2026-01-02T03:04:05Z",
    clients: clients.map((name) => ({ name, build: `image of ${name}` })),
    fixtures: { input: "tests@latest", release: "tests@v21.0.2", hash: "f1c5" },
    options: OPTIONS,
    selection: { tests: tests.length, hash: "5e1e", filters: [] },
    shard: { index: 1, count: 1 },
    planned: tests.length,
    left_out: {},
    ...header,
  };
  const versions = clients.map((name) => ({ type: "client", name, version: `${name}/v1.2.3` }));
  const lines = [run, ...versions, ...tests].map((line) => `${JSON.stringify(line)}\n`);
  writeFile(path.join(folder, "results.jsonl"), lines.join(""));
  return folder;
}

/** @param {string} file @param {string} text */
function writeFile(file, text) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text);
  return file;
}

/** Runs `wirex report`, and returns its exit code. @param {string} html @param {string[]} args */
function writeReport(html, args) {
  const run = spawnSync(setting("WIREX"), ["report", ...args, "--html", html], { encoding: "utf8" });
  if (!fs.existsSync(html)) throw new Error(`wirex wrote no report: ${run.error ?? run.stderr}`);
  return run.status;
}

/** @param {string} name */
function setting(name) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; run these tests with make check-reports`);
  return value;
}

module.exports = { setting, writeFile, writeRecord, writeReport };
