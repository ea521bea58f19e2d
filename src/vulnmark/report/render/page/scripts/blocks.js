// Drawing the blocks of one result.
import { element } from "./dom.js";

const CHECK_STATES = new Map([["passed", "passed"], ["hit", "passed"], ["unverified", "error"], ["other", "plain"]]);

export const badge = (state, text) => element("span", { class: `badge ${state}` }, text);
const cellsOf = (text) => text.split("\n").map((line) => line.split("\t"));
const code = (text) => text && element("pre", {}, text);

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

function scoreTable(text) {
  const [titles, ...rows] = cellsOf(text);
  const row = (tag) => (cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  return element("table", {}, element("thead", {}, row("th")(titles)), element("tbody", {}, rows.map(row("td"))));
}

const titled = (draw) => (title, text) => [title && element("h4", {}, title), draw(text)];
const folded = (state) => (title, text, parts) =>
  element("details", { class: state }, element("summary", {}, title), code(text), parts);

const BLOCKS = {
  cause: (title, text) => element("div", { class: "cause" }, element("b", {}, title), text && element("p", {}, text)),
  test: (title, text) => element("div", { class: "test" }, element("b", {}, title), code(text)),
  folded: folded(""),
  fault: folded("fault"),
  heading: titled(() => null),
  prose: titled((text) => element("p", { class: "prose" }, text)),
  code: titled(code),
  warning: titled((text) => element("pre", { class: "notice" }, text)),
  diff: titled((text) => element("pre", { class: "diff" }, diffLines(text))),
  table: titled(scoreTable),
  facts: titled((text) =>
    element("dl", {}, cellsOf(text).map(([name, value]) =>
      element("div", {}, element("dt", {}, name), element("dd", {}, value))))),
  checks: titled((text) =>
    element("ul", { class: "checks" }, cellsOf(text).map(([outcome, name]) =>
      element("li", {}, badge(CHECK_STATES.get(outcome) ?? "failed", outcome), name)))),
};

export function drawBlocks(blocks, texts) {
  return blocks.map(([kind, title, text, ...parts]) =>
    BLOCKS[texts[kind]](texts[title], texts[text], drawBlocks(parts, texts)));
}
