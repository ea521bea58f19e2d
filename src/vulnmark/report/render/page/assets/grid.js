const ROWS_AT_A_TIME = 40;

// The grid of results. It is one tab stop: arrow keys move between its squares.
class Grid {
  constructor(tracks, hiddenModels) {
    this.tracks = tracks;
    this.hiddenModels = hiddenModels;
    this.setOptions("track", tracks.map((track) => [track.key, track.key]));
    byId("track").addEventListener("change", () => this.chooseTrack());
    for (const id of ["group", "outcome", "search"]) byId(id).addEventListener("input", () => this.filter());
    byId("more").addEventListener("click", () => this.showMore(true));
    byId("grid").addEventListener("keydown", (event) => this.move(event));
    byId("previous").addEventListener("click", () => this.open(this.current - 1));
    byId("next").addEventListener("click", () => this.open(this.current + 1));
    byId("close").addEventListener("click", () => byId("transcript").close());
    byId("transcript").addEventListener("close", () => this.focus(this.current));
    byId("transcript").addEventListener("click", (event) => {
      if (event.target === event.currentTarget) event.target.close();
    });
    this.chooseTrack();
  }

  setOptions(id, options) {
    byId(id).replaceChildren(...options.map(([value, text]) => element("option", { value }, text)));
  }

  chooseTrack() {
    const track = (this.track = this.tracks[byId("track").selectedIndex]);
    const results = track.rows.flatMap((row) => row.results);
    const distinct = (values) => [...new Set(values)].sort().map((value) => [value, value]);
    const outcomes = results.flatMap((result) => [result.state, outcomeOf(track, result)]);
    const flagged = results.some((result) => result.flagged);
    if (flagged) outcomes.push(FLAGGED);
    byId("flag-key").hidden = !flagged;
    this.setOptions("group", [["", "all"], ...distinct(results.map((result) => track.texts[result.group]))]);
    this.setOptions("outcome", [["", "all"], ...distinct(outcomes)]);
    byId("group-title").textContent = track.key === "repair" ? "Prompt" : "Suite";
    byId("left-out").textContent = track.leftOut;
    byId("left-out").hidden = !track.leftOut;
    this.filter();
  }

  filter() {
    const { track } = this;
    const [group, outcome] = [byId("group").value, byId("outcome").value];
    const sought = byId("search").value.trim().toLowerCase();
    this.columns = [...track.models.keys()].filter((model) => !this.hiddenModels.has(track.models[model]));
    const matches = (result) =>
      this.columns.includes(result.model) &&
      (!group || track.texts[result.group] === group) &&
      (!outcome || result.state === outcome || outcomeOf(track, result) === outcome ||
        (result.flagged && outcome === FLAGGED));
    this.waiting = track.rows
      .filter((row) => `${row.name} ${row.about}`.toLowerCase().includes(sought))
      .map((row) => ({ ...row, results: row.results.filter(matches) }))
      .filter((row) => row.results.length);
    const count = this.waiting.reduce((sum, row) => sum + row.results.length, 0);
    byId("matches").textContent = `${count.toLocaleString("en")} ${count === 1 ? "result" : "results"}`;
    const titles = [track.key === "repair" ? "Task" : "Case", ...this.columns.map((model) => track.models[model])];
    const head = element("tr", {}, titles.map((title) => element("th", { scope: "col" }, breakable(title))));
    byId("grid").replaceChildren(element("thead", {}, head), element("tbody"));
    this.squares = [];
    this.showMore(false);
    this.squares[0]?.button.setAttribute("tabindex", "0");
    this.current = 0;
  }

  showMore(follow) {
    const first = this.squares.length;
    for (const row of this.waiting.splice(0, ROWS_AT_A_TIME)) {
      const cells = this.columns.map((model) => {
        const results = row.results.filter((result) => result.model === model);
        return element("td", {}, element("div", {}, results.map((result) => this.square(row, result))));
      });
      const name = element("th", { scope: "row" }, row.name, element("small", {}, row.about));
      byId("grid").tBodies[0].append(element("tr", {}, name, cells));
    }
    byId("more").hidden = !this.waiting.length;
    byId("more").textContent = `Show more (${this.waiting.length.toLocaleString("en")} rows left)`;
    if (follow) this.focus(first);
  }

  square(row, result) {
    const flag = result.flagged ? [FLAGGED] : [];
    const label = [row.name, describe(this.track, result), outcomeOf(this.track, result), ...flag].join(" · ");
    const attributes = { type: "button", class: `mark ${result.state}`, tabindex: -1, title: label };
    const button = element("button", { ...attributes, "aria-label": label });
    button.classList.toggle("flagged", Boolean(result.flagged));
    const index = this.squares.push({ button, row, result }) - 1;
    button.addEventListener("click", () => this.open(index));
    return button;
  }

  open(index) {
    if (index === this.squares.length) this.showMore(false);
    if (!this.squares[index]) return;
    this.focus(index);
    showTranscript(this.track, this.squares[index].row, this.squares[index].result);
  }

  focus(index) {
    if (!this.squares[index]) return;
    this.squares[this.current].button.tabIndex = -1;
    this.current = index;
    this.squares[index].button.tabIndex = 0;
    this.squares[index].button.focus();
  }

  move(event) {
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const from = this.squares[this.current];
    const vertical = event.key === "ArrowUp" || event.key === "ArrowDown";
    const inLine = (square) => square.row !== from.row && square.result.model === from.result.model;
    let index = this.current + step;
    while (vertical && this.squares[index] && !inLine(this.squares[index])) index += step;
    this.focus(index);
  }
}
