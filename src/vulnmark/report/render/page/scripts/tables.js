// Sorting tables, and keeping their headers in sight.
import { all, element, onClick } from "./dom.js";
import { changeView, currentView, onView } from "./view.js";

const byWords = new Intl.Collator("en", { numeric: true }).compare;

// A cell with no number, such as an unknown cost, goes last in either direction.
function sorted(rows, column, direction) {
  const sign = direction === "ascending" ? 1 : -1;
  const number = (row) => row.cells[column].dataset.value;
  const text = (row) => row.cells[column].textContent.trim();
  const numbered = rows.filter(number).sort((a, b) => sign * (number(a) - number(b)));
  return [...numbered, ...rows.filter((row) => !number(row)).sort((a, b) => sign * byWords(text(a), text(b)))];
}

// Each `sort` in the address reads TABLE.COLUMN.DIRECTION.
const sortOf = (view, table) => view.getAll("sort").find((each) => each.startsWith(`${table.id}.`));

function makeSortable(table) {
  const heads = [...table.tHead.rows[0].cells];
  const rows = [...table.tBodies[0].rows];
  for (const head of heads) head.append(element("button", { type: "button", class: "sort" }, [...head.childNodes]));
  let drawn;
  onView((view) => {
    if (drawn === (drawn = sortOf(view, table))) return;
    const [, column, direction] = drawn?.split(".") ?? [];
    for (const head of heads) head.removeAttribute("aria-sort");
    const head = heads[Number(column)];
    head?.setAttribute("aria-sort", direction);
    table.tBodies[0].append(...(head ? sorted(rows, head.cellIndex, direction) : rows));
  });
}

// The best comes first: the highest rate, or the lowest cost. A second click turns it round, and a third undoes it.
function nextSort(head) {
  const table = head.closest("table");
  const isLowFirst = head.cellIndex === 0 || /cost|per (solve|attempt)|false alarms/i.test(head.textContent);
  const order = isLowFirst ? [null, "ascending", "descending"] : [null, "descending", "ascending"];
  const direction = order[order.indexOf(head.getAttribute("aria-sort")) + 1];
  const others = currentView().getAll("sort").filter((each) => each !== sortOf(currentView(), table));
  return direction ? [...others, `${table.id}.${head.cellIndex}.${direction}`] : others;
}

// A header sticks to what scrolls. So a table that fits scrolls with the page, and a wider one in its own frame.
function watchWidth(frame) {
  const table = frame.firstElementChild;
  const fadeEdges = () => {
    frame.classList.toggle("more-right", frame.scrollLeft + frame.clientWidth < table.offsetWidth - 2);
    frame.classList.toggle("more-below", frame.scrollTop + frame.clientHeight < table.offsetHeight - 2);
  };
  const observer = new ResizeObserver(() => requestAnimationFrame(() => {
    frame.classList.toggle("fits", table.offsetWidth <= frame.clientWidth && !table.matches(".long"));
    fadeEdges();
  }));
  frame.addEventListener("scroll", fadeEdges);
  observer.observe(frame);
  observer.observe(table);
}

export function startTables() {
  all("table.sortable").forEach(makeSortable);
  all(".scroll").forEach(watchWidth);
  onClick("button.sort", (button) => changeView({ sort: nextSort(button.parentElement) }, { replace: true }));
}
