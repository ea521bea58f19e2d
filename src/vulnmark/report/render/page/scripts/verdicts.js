// The sentences about those who are shown. Every figure and verdict in them comes ready-made with the page.
import { all, counted, data, element } from "./dom.js";
import { onView } from "./view.js";
import { shownIn } from "./contestants.js";

const SENTENCES_SHOWN = 6;

const called = (entry) => data.contestants[entry.who].name;
const pairOf = (pairs, first, second) => pairs.find(({ who }) => who.includes(first.who) && who.includes(second.who));
const judged = (kind, label, ...text) =>
  element("p", { class: "sure" }, element("b", { class: `badge ${kind}` }, label), " ", text);

function headline(board, leader, ranked, isNarrowed) {
  const name = element("b", {}, called(leader));
  if (!leader.rate) return element("p", { class: "lead" }, name, " has no completed result.");
  const tied = ranked.filter((entry) => entry.rank === leader.rank).slice(1);
  const standing = tied.length
    ? [" ties with ", element("b", {}, tied.length > 1 ? counted(tied.length, "other") : called(tied[0])), ": each"]
    : ranked.length > 1 && ` leads${isNarrowed ? " those shown" : ""}: it`;
  const plot = Object.entries(leader.plot).map(([key, value]) => `--${key}:${value}`).join(";");
  return [
    element("p", { class: "lead" }, name, standing, ` ${board.verb} `, element("b", { class: "figure" }, leader.rate),
      leader.onShared && " of the shared cases", " ", element("small", {}, `(${leader.evidence})`)),
    element("span", { class: leader.rank ? "plot" : "plot no-rank", style: plot, "aria-hidden": true }),
  ];
}

function certainty(board, leader, ranked, entries) {
  if (!leader.rank && !leader.baseline) {
    return judged("error", "Unranked", `${leader.unranked}. Missing work must not help, so it gets no verdict.`);
  }
  if (ranked.length < 2) {
    const other = entries.slice(1).map((entry) => pairOf(board.pairs, leader, entry)).find(Boolean);
    const alone = leader.baseline ? "No ranked model is shown." : "No other ranked contestant is shown.";
    return judged("plain", leader.baseline ? "Baseline" : "No rival", other?.sentence ?? alone);
  }
  const pairs = ranked.slice(1).map((rival) => pairOf(board.pairs, leader, rival));
  const open = pairs.filter((pair) => pair.better !== leader.who);
  if (!open.length) {
    const rest = pairs.length > 1 && ` It also beats the ${pairs.length > 2 ? `other ${pairs.length - 1}` : "other one"}.`;
    return judged("passed", "The lead is real", pairs[0].sentence, rest);
  }
  const more = open.length > 1 && ` Nor does it clearly beat ${counted(open.length - 1, "other")}.`;
  return judged("error", ranked[1].rank === leader.rank ? "A tie" : "The lead may be chance", open[0].sentence, more);
}

function costAndMemory(board, leader, entries) {
  const cheapest = board.cheapest.map((who) => entries.find((entry) => entry.who === who)).filter(Boolean);
  const rival = cheapest.length > 1 && cheapest[0];
  const cheaper = rival && (rival === leader ? ", the cheapest" : `. Cheapest: ${called(rival)}, ${rival.cost}`);
  const fact = (name, ...text) => [element("dt", {}, name), element("dd", {}, text)];
  return element("dl", {}, fact("Cost", leader.cost, cheaper), fact("Memory", leader.memory));
}

function verdict(board, shown) {
  const entries = board.entries.filter((entry) => shown.has(entry.who));
  if (!entries.length) return element("p", {}, "None of its contestants is shown.");
  const ranked = entries.filter((entry) => entry.rank);
  const isNarrowed = ranked.length < board.entries.filter((entry) => entry.rank).length;
  const [leader] = entries;
  return [
    headline(board, leader, ranked, isNarrowed),
    certainty(board, leader, ranked, entries),
    !leader.baseline && costAndMemory(board, leader, entries),
  ];
}

function drawPairs(suffix, board, pairs, shown) {
  const among = pairs.filter(({ who }) => who.every((number) => shown.has(number)));
  const items = among.slice(0, SENTENCES_SHOWN).map((pair) =>
    element("li", { class: pair.better === null ? "" : "real" }, pair.sentence));
  for (const list of all(`[data-pairs${suffix}="${board.id}"]`)) list.replaceChildren(...items);
  for (const part of all(`[data-needs-pair${suffix}="${board.id}"]`)) part.hidden = !among.length;
}

export function startVerdicts() {
  let drawn;
  onView((view) => {
    const shown = shownIn(view);
    if (drawn === (drawn = [...shown].join())) return;
    for (const board of data.boards) {
      const [holder] = all(`[data-verdict="${board.id}"]`);
      holder.replaceChildren(element("div", {}, verdict(board, shown)));
      drawPairs("", board, board.pairs, shown);
      drawPairs("-beyond-memory", board, board.pairsBeyondMemory, shown);
    }
  });
}
