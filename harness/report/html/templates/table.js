"use strict";
// The query table. Its data comes from table.py. Users' text only ever becomes text nodes.

const FIRST_PAGE = 25;
const NEXT_PAGES = 100;
const MARKS = {
  relevant: ["✓", "Relevant"],
  irrelevant: ["✕", "Not relevant"],
  unjudged: ["?", "Unjudged"],
  repeat: ["=", "Repeat"],
};
const STATUSES = {
  empty: "Nothing was returned",
  missing: "Absent from the results",
  error: "Failed",
  no_relevant: "Nothing is relevant",
  unlabelled: "No labels",
  unscorable: "The trace lost its list",
  unseen: "Never asked",
};
// `true` marks a filter that only a comparison has.
const FILTERS = [
  ["Lost", (row) => row.lost, true],
  ["Worse", (row, metric) => row.moves[metric] < 0, true],
  ["Better", (row, metric) => row.moves[metric] > 0, true],
  ["No hit", (row) => row.noHit],
  ["Missed evidence", (row) => row.hasMiss],
  ["Under a ceiling", (row) => row.capped],
  ["Unjudged", (row) => row.unjudged],
  ["Not scored", (row) => !row.counted],
];
const collator = new Intl.Collator("en", { numeric: true });

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value != null) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

const span = (style, ...children) => element("span", { class: style }, ...children);
const whole = (value) => value.toLocaleString("en");
const sentence = (words) => words[0].toUpperCase() + words.slice(1);
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function figure(value, digits = 2) {
  if (value == null) return "–";
  return Math.abs(value) >= 100 ? whole(Math.round(value)) : value.toFixed(digits);
}

function changeOf(row, metric) {
  return row.counted && row.was ? row.now[metric] - row.was[metric] : null;
}

class QueryTable {
  constructor(part) {
    this.section = part.querySelector(".queries");
    this.data = JSON.parse(this.find("script").textContent);
    this.rows = this.data.rows.map((values, place) => {
      const row = Object.fromEntries(this.data.fields.map((name, at) => [name, values[at]]));
      return Object.assign(row, { place, tags: row.tags ?? [] });
    });
    this.form = this.find("form");
    this.fields = this.form.elements;
    this.opened = new Set();
    this.sorting = null;
    this.fillControls();
    this.listen(part);
    this.refresh();
    this.find(".unscripted").remove();
    this.find(".panel").hidden = false;
  }

  find(selector) {
    return this.section.querySelector(selector);
  }

  fillControls() {
    const { causes, metrics, lead, isPair } = this.data;
    const options = {
      tag: [...new Set(this.rows.flatMap((row) => row.tags))].sort(collator.compare).map((tag) => [tag, tag]),
      cause: Object.keys(causes)
        .filter((code) => this.rows.some((row) => row.cause === code))
        .map((code) => [code, sentence(causes[code])]),
      metric: isPair ? metrics.map((key, place) => [place, key]) : [],
    };
    for (const [name, choices] of Object.entries(options)) {
      for (const [value, words] of choices) this.fields[name].append(element("option", { value }, words));
      this.fields[name].hidden = !choices.length;
    }
    this.fields.metric.value = lead;
    this.chips = FILTERS.filter(([, , forPairs]) => isPair || !forPairs).map(([name, test]) => {
      const [box, size] = [element("input", { type: "checkbox", name }), span("quiet")];
      this.find(".chips").append(element("label", {}, box, name, " ", size));
      return { box, size, test: (row) => test(row, this.metric) };
    });
  }

  listen(part) {
    this.form.addEventListener("input", () => this.refresh());
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.find("[name=more]").addEventListener("click", () => this.showMore(NEXT_PAGES)?.focus());
    this.find("[name=clear]").addEventListener("click", () => this.filterBy({}));
    part.addEventListener("click", (event) => {
      const asked = event.target.closest("[data-row], [data-cause], [data-tag]")?.dataset;
      if (asked?.row) this.reveal(Number(asked.row));
      else if (asked) this.filterBy(asked);
    });
  }

  filterBy({ cause = "", tag = '""', fell }) {
    this.fields.search.value = "";
    this.fields.metric.value = this.data.lead;
    this.fields.cause.value = cause;
    this.fields.tag.value = JSON.parse(tag);
    for (const { box } of this.chips) box.checked = box.name === "Worse" && fell !== undefined;
    this.refresh();
    this.fields.search.focus({ preventScroll: true });
    this.section.scrollIntoView();
  }

  reveal(place) {
    this.sorting = null;
    this.opened.add(place);
    this.filterBy({});
    this.showMore(place + 1 - this.shown);
    this.find(`[data-place="${place}"]`)?.focus();
  }

  // Each has a name, a CSS class, the value to sort by, and the cell's content.
  columns() {
    const { metrics, lead, isPair } = this.data;
    const { metric } = this;
    const score = (name, place, style) => {
      const isCapped = (row) => row.relevant > 0 && (row.ceilings[place] ?? 1) < 1;
      const hasCeilings = this.rows.some(isCapped); // Then all cells keep room for one, to stay in line.
      const ceiling = (row) => span("ceiling", isCapped(row) && `of ${figure(row.ceilings[place])}`);
      const content = (row) => [figure(row.now[place]), hasCeilings && ceiling(row)];
      return [name, `number ${style}`, (row) => row.now[place], content];
    };
    const scores = isPair
      ? [
          ["Baseline", "number minor", (row) => row.was?.[metric], (row) => figure(row.was?.[metric])],
          score("Candidate", metric, "minor"),
          ["Change", "number", (row) => changeOf(row, metric), (row) => this.change(row, metric)],
        ]
      : metrics.map((key, place) => score(key, place, place === lead ? "" : "minor"));
    return [
      ["Query", "query", (row) => row.id, (row) => this.opener(row)],
      ["Likely cause", "cause minor", (row) => this.finding(row) || null, (row) => this.finding(row)],
      ["Relevant", "number minor", (row) => row.relevant, (row) => whole(row.relevant)],
      ...scores,
    ];
  }

  change(row, metric) {
    const change = changeOf(row, metric);
    const lost = row.lost && span("badge bad", "Lost");
    const sign = row.moves[metric];
    if (!sign) return [lost, span("quiet", change == null ? "–" : "0")];
    const tone = !this.data.isQuality[metric] ? "" : sign < 0 ? "bad" : "good";
    const size = figure(Math.abs(change), Math.abs(change) < 0.005 ? 4 : 2);
    return [lost, span(tone, sign < 0 ? `▼ −${size}` : `▲ +${size}`)];
  }

  finding(row) {
    if (!row.cause) return STATUSES[row.status] ?? (row.moves?.[this.data.lead] < 0 ? "Ranked lower, within k" : "");
    const share = row.missed < row.requests ? `; ${whole(row.missed)} of ${whole(row.requests)} requests missed` : "";
    return this.describe(row.cause, row.foundAt, row.k) + share;
  }

  describe(cause, rank, k) {
    if (rank && rank <= k) return `Found only in the deeper call, at rank ${whole(rank)}`;
    return sentence(this.data.causes[cause]) + (rank ? `, at rank\u00a0${whole(rank)}` : "");
  }

  opener(row) {
    const attributes = {
      type: "button",
      "data-place": row.place,
      "aria-expanded": this.opened.has(row.place),
    };
    const tags = row.tags.slice(0, 8).map((tag) => span("tag", tag));
    const name = row.text ? [span("id", row.id), " ", span("text", row.text)] : span("text", row.id);
    return element("button", attributes, span("name", name, tags, span("narrow quiet", this.finding(row))));
  }

  matching() {
    const { search, tag, cause } = this.fields;
    const words = folded(search.value).split(/\s+/).filter(Boolean);
    const tests = this.chips.filter(({ box }) => box.checked).map(({ test }) => test);
    if (tag.value) tests.push((row) => row.tags.includes(tag.value));
    if (cause.value) tests.push((row) => row.cause === cause.value);
    if (words.length) tests.push((row) => words.every((word) => this.searchable(row).includes(word)));
    this.find("[name=clear]").hidden = !tests.length;
    return this.rows.filter((row) => tests.every((test) => test(row)));
  }

  searchable(row) {
    if (!row.searchable) {
      const ids = Object.values(this.data.lists[row.place] ?? {}).flat().map(([passage]) => this.data.ids[passage]);
      row.searchable = folded([row.id, row.text, ...row.tags, ...ids].join("\n"));
    }
    return row.searchable;
  }

  refresh() {
    this.metric = Number(this.fields.metric.value);
    for (const { box, size, test } of this.chips) {
      const passing = this.rows.filter(test).length;
      size.textContent = whole(passing);
      box.disabled = !passing && !box.checked;
    }
    this.layout = this.columns();
    this.matches = this.matching();
    if (this.sorting) {
      const { column, direction } = this.sorting;
      const values = new Map(this.matches.map((row) => [row, this.layout[column][2](row)]));
      this.matches.sort((one, other) => {
        const [a, b] = [values.get(one), values.get(other)];
        if (a == null || b == null) return (a == null) - (b == null); // Blanks come last either way.
        return direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
      });
    }
    this.find("thead").replaceChildren(element("tr", {}, this.layout.map((column, place) => this.header(column, place))));
    this.find("tbody").replaceChildren();
    this.shown = 0;
    this.showMore(FIRST_PAGE);
  }

  header([name, style], column) {
    const direction = this.sorting?.column === column ? this.sorting.direction : 0;
    const onclick = () => {
      // Ascending, descending, then back to the order of what matters most.
      this.sorting = direction < 0 ? null : { column, direction: direction ? -1 : 1 };
      this.refresh();
      this.section.querySelectorAll("thead button")[column].focus();
    };
    const sort = { 1: "ascending", "-1": "descending" }[direction];
    return element("th", { scope: "col", class: style, "aria-sort": sort }, element("button", { type: "button", onclick }, name));
  }

  // Returns the button of the first row that it added.
  showMore(size) {
    const added = this.matches.slice(this.shown, this.shown + Math.max(size, 0)).map((row) => this.addLine(row));
    this.shown += added.length;
    const total = this.matches.length;
    const of = `${whole(total)} ${total === 1 ? "query" : "queries"}`;
    this.find("[role=status]").textContent = !total ? "No query matches." : this.shown < total ? `${whole(this.shown)} of ${of}` : of;
    this.find("[name=more]").hidden = this.shown >= total;
    return added[0];
  }

  addLine(row) {
    const line = element("tr", { class: "line" }, this.layout.map(([, style, , content]) => element("td", { class: style }, content(row))));
    const button = line.querySelector("button");
    const open = () => line.after(element("tr", { class: "opened" }, element("td", { colspan: this.layout.length }, this.inside(row))));
    line.addEventListener("click", (event) => {
      if (!button.contains(event.target) && String(getSelection())) return; // Text is being selected.
      if (this.opened.delete(row.place)) line.nextSibling.remove();
      else this.opened.add(row.place), open();
      button.setAttribute("aria-expanded", this.opened.has(row.place));
    });
    this.find("tbody").append(line);
    if (this.opened.has(row.place)) open();
    return button;
  }

  inside(row) {
    const lists = this.data.lists[row.place];
    const facts = this.data.metrics
      .map((key, place) => [key, row.was?.[place], row.now[place], row.ceilings[place]])
      .filter(([, , now]) => now != null)
      .map(([key, was, now, ceiling]) =>
        span("fact", span("quiet", key), " ", was != null && `${figure(was, 3)} → `, figure(now, 3), ceiling != null && ceiling < 1 && ` of ${figure(ceiling, 3)} possible`),
      );
    if (row.trace) {
      const among = row.requests > 1 && `, one of ${whole(row.requests)} requests`;
      facts.push(span("fact", span("quiet", "trace"), " ", span("id", row.trace), among));
    }
    const top = [element("p", { class: "facts" }, facts), row.error && element("p", { class: "bad" }, `Error: ${row.error}`)];
    if (!lists) return [...top, element("p", { class: "quiet" }, "This query's results were left out, to keep the file small.")];
    const sides = [
      lists.was && this.results("Baseline", lists.was, lists.now, "gone", row.wasStatus),
      this.results(lists.was ? "Candidate" : "Results", lists.now, lists.was, "new", row.status, Math.min(row.k ?? Infinity, row.returned)),
      lists.evidence.length > 0 && this.evidence(row, lists.evidence),
    ];
    return [...top, element("div", { class: "sides" }, sides)];
  }

  passage(number, grade, badge, ...notes) {
    const text = this.data.texts[number];
    const graded = this.data.isGraded && grade != null && span("quiet", `grade ${grade}`);
    return element("li", {}, element("p", { class: "about" }, badge, span("id", this.data.ids[number]), graded, notes), text && element("p", { class: "passage" }, text));
  }

  results(title, items, others, ifAlone, status, size = 0) {
    const elsewhere = new Set(others?.map(([passage]) => this.data.ids[passage]));
    const listed = items.map(([passage, number, grade, isSibling]) => {
      const mark = this.data.marks[number];
      const [sign, words] = MARKS[mark];
      const badge = span(`badge ${mark}`, element("span", { "aria-hidden": true }, sign), " ", words);
      const isAlone = others && !elsewhere.has(this.data.ids[passage]);
      return this.passage(passage, grade, badge, isSibling && span("tag", "same document"), isAlone && span("tag", ifAlone));
    });
    const more = listed.length > 0 && size > listed.length && element("p", { class: "quiet" }, `And ${whole(size - listed.length)} more.`);
    const none = element("p", { class: "quiet" }, `${STATUSES[status] ?? STATUSES.empty}.`);
    return element("section", {}, element("h3", {}, title), listed.length ? element("ol", {}, listed) : none, more);
  }

  evidence(row, items) {
    const listed = items.map(([passage, cause, grade, rank, earlier]) => {
      const badge = cause ? span("badge bad", "Missed") : span("badge relevant", "Found");
      const where = cause ? this.describe(cause, rank, row.k) : `At rank ${whole(rank)}`;
      return this.passage(passage, grade, badge, span("where", where, earlier && ` (rank ${whole(earlier)} before reranking)`));
    });
    const more = row.relevant > items.length && element("p", { class: "quiet" }, `And ${whole(row.relevant - items.length)} more.`);
    return element("section", {}, element("h3", {}, "Evidence"), element("ul", {}, listed), more);
  }
}

for (const part of document.querySelectorAll(".part")) new QueryTable(part);

// In a notebook's frame, a link to a section would load the notebook instead.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const heading = document.querySelector(link.getAttribute("href"));
    heading.tabIndex = -1;
    heading.focus({ preventScroll: true });
    heading.scrollIntoView();
  });
}
