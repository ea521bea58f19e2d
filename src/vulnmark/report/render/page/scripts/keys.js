// The keyboard in the grid. Its squares are one tab stop, and arrow keys move between them.
import { all, byId } from "./dom.js";
import { showMore, squares } from "./grid.js";

// Up and Down stay with the contestant and the prompt.
function nextSquare(from, key) {
  const buttons = [...squares.keys()];
  const place = buttons.indexOf(from);
  const [before, after] = [buttons.slice(0, place).reverse(), buttons.slice(place + 1)];
  const here = squares.get(from);
  const hasPrompts = byId("grid").matches(".by-prompt");
  const inRow = (button) => squares.get(button).row === here.row;
  const inColumn = (button) => {
    const { who, group } = squares.get(button);
    return who === here.who && (hasPrompts ? group === here.group : !inRow(button));
  };
  const vertical = (candidates) => {
    const line = candidates.filter(inColumn);
    const sameTry = (button) => squares.get(button).try === here.try && button.parentNode === line[0].parentNode;
    return (!hasPrompts && line.find(sameTry)) || line[0];
  };
  switch (key) {
    case "ArrowLeft": return before[0];
    case "ArrowRight": return after[0];
    case "ArrowUp": return vertical(before);
    case "ArrowDown": return vertical(after);
    case "Home": return before.findLast(inRow);
    case "End": return after.findLast(inRow);
  }
}

// The browser does not know that the first column and the header lie over the squares.
function reveal(button) {
  const grid = byId("grid");
  for (const other of all("button[tabindex='0']", grid)) other.tabIndex = -1;
  button.tabIndex = 0;
  if (!button.matches(":focus-visible")) return;
  button.style.scrollMargin = `${grid.tHead.offsetHeight + 8}px 12px 12px ${grid.rows[0].cells[0].offsetWidth + 12}px`;
  button.scrollIntoView({ block: "nearest", inline: "nearest" });
}

export function startKeys() {
  byId("grid").addEventListener("focusin", ({ target }) => squares.has(target) && reveal(target));
  byId("grid").addEventListener("keydown", (event) => {
    const { target, key } = event;
    const isModified = event.altKey || event.ctrlKey || event.metaKey;
    if (!squares.has(target) || isModified || !/^(Arrow|Home$|End$)/.test(key)) return;
    event.preventDefault();
    if (!nextSquare(target, key) && ["ArrowDown", "ArrowRight"].includes(key)) showMore();
    nextSquare(target, key)?.focus({ preventScroll: true });
  });
}
