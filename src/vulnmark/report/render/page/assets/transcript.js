const halves = (text) => text.split("\n").map((line) => line.split("\t"));

function diffLines(text) {
  let inHunk = false;
  return text.replace(/\n$/, "").split("\n").map((line, index, lines) => {
    const startsFile = line.startsWith("--- ") && lines[index + 1]?.startsWith("+++ ");
    if (line.startsWith("diff ") || startsFile) inHunk = false;
    if (line.startsWith("@@")) inHunk = true;
    const kind = inHunk ? { "+": "added", "-": "removed", "@": "hunk" }[line[0]] : "file";
    return element("span", { class: kind ?? "" }, `${line}\n`);
  });
}

const folded = (state) => (text, title) =>
  element("details", { class: state }, element("summary", {}, title), element("pre", {}, text));

const CHECK_STATES = new Map([["passed", "passed"], ["hit", "passed"], ["unverified", "error"], ["other", "plain"]]);
const FLAGGED = "reaches for the test harness";

const BLOCKS = {
  heading: () => [],
  prose: (text) => element("pre", {}, text),
  warning: (text) => element("pre", { class: "notice" }, text),
  diff: (text) => element("pre", { class: "diff" }, diffLines(text)),
  folded: folded(""),
  folded_error: folded("has-errors"),
  facts: (text) =>
    element("dl", {}, halves(text).map(([name, value = ""]) =>
      element("div", {}, element("dt", {}, name), element("dd", {}, value)))),
  checks: (text) =>
    element("ul", { class: "checks" }, halves(text).map(([outcome, name = ""]) =>
      element("li", {}, badge(CHECK_STATES.get(outcome.toLowerCase()) ?? "failed", outcome), name))),
};

const badge = (state, text) => element("span", { class: `badge ${state}` }, text);

function transcriptBlocks(track, result) {
  if (!result.blocks) {
    return element("p", { class: "notice" }, "This result's text is not in the page. It is in the file named below.");
  }
  return result.blocks.flatMap((block) => {
    const [kind, title, text] = block.map((number) => track.texts[number]);
    const titled = title && !kind.startsWith("folded");
    return [titled ? element("h3", {}, title) : [], BLOCKS[kind](text, title)].flat();
  });
}

function describe(track, result) {
  const repeat = result.repeat > 1 ? [`repeat ${result.repeat}`] : [];
  return [track.models[result.model], track.texts[result.group], ...repeat].join(" · ");
}

function outcomeOf(track, result) {
  return result.state === "passed" ? "passed" : `${result.state}: ${track.texts[result.cause]}`;
}

function showTranscript(track, row, result) {
  byId("transcript-title").textContent = row.name;
  const badges = [badge(result.state, outcomeOf(track, result)), ...(result.flagged ? [badge("error", FLAGGED)] : [])];
  byId("transcript-about").replaceChildren(...badges, describe(track, result));
  const source = track.texts[result.file] + (result.line ? `, line ${result.line}` : "");
  const body = byId("transcript-body");
  body.replaceChildren(element("div", {}, transcriptBlocks(track, result), element("footer", {}, source)));
  if (!byId("transcript").open) byId("transcript").showModal();
  body.scrollTop = 0;
}
