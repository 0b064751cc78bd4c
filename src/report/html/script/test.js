// One test, as a line that opens.

/** The colour of the worst among these. @param {Kind[]} group */
function tone(group) {
  if (group.some((kind) => kind.isRed)) return "bad";
  if (group.some((kind) => kind.status)) return "excused";
  return group.some((kind) => kind.outcome === "passed") ? "good" : "idle";
}

/** A repeated test has one name for several rows. @param {string} section @param {number} row */
function testKey(section, row) {
  const earlier = siblingsOf(row).filter((other) => other < row && kindOf(other).suffix === kindOf(row).suffix);
  return `${section}:${nameOf(row)}${earlier.length > 0 ? `:${earlier.length + 1}` : ""}`;
}

/** @param {string} section @param {number[]} rows */
function drawTests(section, rows) {
  const isOpen = (/** @type {number} */ row) =>
    view.openCases.has(table.caseOf[row]) && view.open.has(testKey(section, row));
  return paged(rows, (row) => drawTest(section, row), isOpen);
}

/** @param {string} section @param {number} row */
function drawTest(section, row) {
  const kind = kindOf(row);
  const marks = [kind.outcome, kind.status, kind.recurrence].flatMap((mark) =>
    mark ? [badge(tone([kind]), mark)] : []);
  return fold(testKey(section, row), [...marks, element("code", "", nameOf(row))], () => {
    const facts = [kind.reason, kind.client, forkOf(row), `${number(table.milliseconds[row])}\u00a0ms`];
    const remarks = [
      facts.filter(Boolean).join(" · "),
      kind.change && `In the baseline: ${kind.change[1]}`,
      kind.whyToKeep && `It passed here, but ${kind.whyToKeep}.`,
    ];
    return [...remarks.flatMap((remark) => remark ? [note(remark)] : []), ...drawDetails(row)];
  });
}

/** @param {number} row */
function drawDetails(row) {
  const details = detailsOf[row];
  if (!details) return isFailure(kindOf(row)) ? [note("Its message is in results.jsonl.")] : [];
  const { message, evidence, clientLog } = details;
  const links = [
    ...(evidence ? [link(evidence.href, "Evidence folder")] : []),
    ...(evidence?.files ?? []).map((file) => link(evidence?.href + encodeURIComponent(file), file)),
    ...(clientLog ? [link(clientLog, "Client log")] : []),
  ];
  const lacksEvidence = kindOf(row).outcome === "failed" && !evidence;
  return [
    element("pre", "message", message),
    ...drawRerun(details),
    ...(lacksEvidence ? [note("The results hold no evidence folder for it.")] : []),
    element("p", "links", ...links),
  ];
}

/**
 * The recorded command names the evidence where the run left it. If the results have moved since,
 * the command is made again for the place where they are now.
 * @param {Details} details
 */
function drawRerun({ command, reproOptions, evidence }) {
  if (!command) return [];
  if (!evidence || reproOptions === null) return [note("Run it again with:"), drawCommand(command)];
  const isLocal = location.protocol === "file:";
  const path = isLocal ? new URL(evidence.href, location.href).pathname : evidence.href;
  const folder = decodeURIComponent(path).replace(/\/$/, "");
  const hasMoved = !isLocal || ![` ${folder} `, `'${folder}' `].some((word) => command.includes(word));
  const quoted = /^[\w./-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", "'\\''")}'`;
  return [
    note(isLocal ? "Reproduce it with:" : "Download the results, and reproduce it in this page's folder with:"),
    drawCommand(hasMoved ? `wirex repro ${quoted} ${reproOptions}` : command),
  ];
}
